//! Starts ranks that repeat this command, and brings back what they have to tell.
//!
//! The process that the user started has the terminal, so it does the talking: rank 0 sends it events,
//! one line of JSON each. Under a launcher there is no such process, and rank 0 listens to itself.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weft_live::{Agreed, Rank};

use crate::enclosing::is_task;
use crate::exit::{Exit, print, say};

/// The first argument of a rank that [`Job::run`] has started. The command's own follow it.
pub(crate) const FOR_PARENT: &str = "--for-parent";

#[derive(Serialize, Deserialize)]
enum Line<E> {
    Event(E),
    Failure(String),
}

/// The job to start, if this process is not a rank already.
pub(crate) struct Job {
    pub(crate) ranks: usize,
}

impl Job {
    /// Has every rank do `work`, and gives `listen` the events that rank 0 tells on the way.
    ///
    /// The ranks get here by running this command again, so what comes before runs in each of them too.
    /// Only one process listens, and only that one is told of an [`Agreed`] failure.
    pub(crate) fn run<E: Serialize + DeserializeOwned>(
        &self,
        work: impl FnOnce(&Rank, &mut dyn FnMut(E)) -> Result<()>,
        mut listen: impl FnMut(E),
    ) -> Result<(), Exit> {
        let has_parent = std::env::args_os().nth(1).is_some_and(|first| first == FOR_PARENT);
        if !has_parent && !is_task() {
            return self.start(listen);
        }
        let rank = Rank::join()?;
        let is_first = rank.world.rank() == 0;
        // If the parent has gone, the launcher is about to end the job.
        let send = |line: Line<E>| drop(serde_json::to_string(&line).map(|text| print(&text)));
        let outcome = work(&rank, &mut |event| match (is_first, has_parent) {
            (true, true) => send(Line::Event(event)),
            (true, false) => listen(event),
            (false, _) => {}
        });
        let failure = outcome.err().map(anyhow::Error::downcast::<Agreed>).transpose();
        let failure = failure.with_context(|| format!("rank {}", rank.world.rank()))?;
        rank.universe.finalize().map_err(anyhow::Error::from)?;
        match failure.filter(|_| is_first) {
            Some(Agreed(why)) if has_parent => send(Line::Failure(why)),
            Some(Agreed(why)) => return Err(Exit::new(1, why)),
            None => {}
        }
        Ok(())
    }

    fn start<E: DeserializeOwned>(&self, mut listen: impl FnMut(E)) -> Result<(), Exit> {
        let weft = crate::tree::program()?;
        let mut command = Command::new(&weft);
        command.arg0("mpiexec").args(["-n", &self.ranks.to_string()]);
        command.arg(&weft).arg(FOR_PARENT).args(std::env::args_os().skip(1));
        // SAFETY: that is one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(|| Ok(set_pdeathsig(Signal::SIGTERM)?)) };
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
        let mut child = child.map_err(|error| Exit::cannot_run(&weft, &error))?;

        let mut failure = None;
        let output = BufReader::new(child.stdout.take().expect("it is piped"));
        for line in output.split(b'\n').map_while(Result::ok) {
            match serde_json::from_slice(&line) {
                Ok(Line::Event(event)) => listen(event),
                Ok(Line::Failure(why)) => failure = Some(why),
                // From a preloaded tool, say. Standard output is kept for the results.
                Err(_) => say("a rank", &String::from_utf8_lossy(&line)),
            }
        }
        let status = child.wait().context("cannot wait for the launcher")?;
        match failure {
            Some(why) => Err(Exit::new(1, why)),
            None => Exit::like(status, "the ranks did not finish"),
        }
    }
}
