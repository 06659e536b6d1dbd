//! Watches a running job, and ends all of it when any of it fails.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::sys::signal::{Signal, raise};
use nix::unistd::Pid;
use weft_pmi::{Failure, Server};

use super::group::Group;
use super::options::Options;
use super::output::{Forwarder, Output, readable};
use super::signals::{ENDING, Signals};
use super::spawn::{self, Rank, Started};
use super::terminal;
use crate::exit::Exit;

/// When ranks all meet one error, the first to exit should not silence the one that explains it.
/// Helpers that outlive the ranks, such as a `tee`, get as long to write what they hold.
const LINGER: Duration = Duration::from_millis(500);

/// From SIGTERM to SIGKILL, after a failure.
const GRACE: Duration = Duration::from_secs(2);

/// From a signal that is passed on to SIGKILL: time for a handler to save its work.
const HANDLER_GRACE: Duration = Duration::from_secs(10);

/// The status that `timeout` gives.
const TIMED_OUT: u8 = 124;

/// Kinds of failure. When several show at once, the first kind most likely caused the others,
/// because ranks abort on seeing a peer die.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Outside,
    Signal,
    Status,
    Protocol,
    Abort,
}

#[derive(Clone, Copy)]
enum Alarm {
    Timeout(Duration),
    Terminate,
    Kill,
}

struct Job {
    group: Group,
    ranks: Vec<Rank>,
    server: Server,
    /// `None` once all output has been written, or none can be.
    forwarder: Option<Forwarder>,
    /// The failures of this round of events.
    suspects: Vec<(Cause, Option<usize>, Exit)>,
    verdict: Option<Exit>,
    alarm: Option<(Instant, Alarm)>,
    /// A signal or the time limit ended the job, so the launcher must not wait long for a reader.
    hurried: bool,
}

pub(super) fn run(options: &Options) -> Result<(), Exit> {
    let group = Group::new().context("cannot make a process group")?;
    let signals = Signals::catch().context("cannot catch signals")?;
    let alarm = options.timeout.map(|limit| (Instant::now() + limit, Alarm::Timeout(limit)));
    let mut output = Output::new().context("cannot use standard output and error")?;
    let Started { ranks, keyboard } =
        spawn::start(options, group.id, signals.original, &mut output)?;
    let forwarder = Some(output.start().context("cannot forward output")?);
    if let Some(keyboard) = keyboard {
        let forward = || terminal::forward_input(keyboard);
        thread::Builder::new().spawn(forward).context("cannot forward input")?;
    }
    let server = Server::new(format!("weft_{}", std::process::id()), options.appnums());
    let suspects = Vec::new();
    let mut job =
        Job { group, ranks, server, forwarder, suspects, verdict: None, alarm, hurried: false };
    while job.ranks.iter().any(|rank| rank.process.is_some()) {
        job.advance(&signals);
    }
    drop(signals);
    job.finish()
}

impl Job {
    /// Waits for events, and handles one round of them.
    fn advance(&mut self, signals: &Signals) {
        let own = [Some(signals.as_fd()), self.forwarder.as_ref().map(AsFd::as_fd)];
        let sockets = self.ranks.iter().map(|rank| rank.socket.as_ref().map(AsFd::as_fd));
        let limit = self.alarm.map(|(at, _)| at.saturating_duration_since(Instant::now()));
        let ready = readable(own.into_iter().chain(sockets), limit);
        let (output_ended, requests) = (ready[1], &ready[2..]);

        while let Some(signal) = signals.next() {
            self.handle_signal(signal);
        }
        if let Some(Err(exit)) = self.forwarder.take_if(|_| output_ended).map(Forwarder::finish) {
            self.suspects.push((Cause::Outside, None, exit));
        }
        for rank in (0..self.ranks.len()).filter(|&rank| requests[rank]) {
            self.serve(rank);
        }
        // After serving, so that a death which led to an abort is seen in the same round.
        while let Some((process, status)) = reap() {
            if let Some(rank) = self.ranks.iter().position(|rank| rank.process == Some(process)) {
                self.handle_status(rank, status);
            }
        }
        if let Some((_, alarm)) = self.alarm.take_if(|(at, _)| *at <= Instant::now()) {
            self.handle_alarm(alarm);
        }
        self.judge();
    }

    /// Of failures of one kind, blames a rank that has gone before one that still runs.
    fn judge(&mut self) {
        let runs =
            |rank: &Option<usize>| rank.is_some_and(|rank| self.ranks[rank].process.is_some());
        let culprit = self.suspects.drain(..).min_by_key(|(cause, rank, _)| (*cause, runs(rank)));
        if let Some((cause, _, exit)) = culprit.filter(|_| self.verdict.is_none()) {
            self.verdict = Some(exit);
            let delay = if cause == Cause::Status { LINGER } else { Duration::ZERO };
            self.alarm = Some((Instant::now() + delay, Alarm::Terminate));
        }
    }

    fn handle_signal(&mut self, signal: Signal) {
        match signal {
            Signal::SIGCHLD => {}
            Signal::SIGINT if self.verdict.is_some() => self.signal(Signal::SIGKILL),
            _ => self.signal(signal),
        }
        if signal == Signal::SIGTSTP {
            let _ = raise(Signal::SIGSTOP);
        } else if ENDING.contains(&signal) {
            self.hurried = true;
            if self.verdict.is_none() {
                let exit = Exit::signalled(signal as i32, format!("ended the job on {signal}"));
                self.verdict = Some(Exit { interrupted: signal == Signal::SIGINT, ..exit });
                self.alarm = Some((Instant::now() + HANDLER_GRACE, Alarm::Kill));
            }
        }
    }

    fn handle_alarm(&mut self, alarm: Alarm) {
        match alarm {
            Alarm::Timeout(limit) => {
                self.hurried = true;
                let message =
                    format!("the job ran past its time limit of {} s", limit.as_secs_f64());
                self.suspects.push((Cause::Outside, None, Exit::new(TIMED_OUT, message)));
            }
            Alarm::Terminate => {
                self.signal(Signal::SIGTERM);
                self.signal(Signal::SIGCONT);
                self.alarm = Some((Instant::now() + GRACE, Alarm::Kill));
            }
            Alarm::Kill => self.signal(Signal::SIGKILL),
        }
    }

    fn handle_status(&mut self, rank: usize, status: ExitStatus) {
        if let Some(signal) = status.stopped_signal() {
            // It would stay stopped for ever.
            if signal == libc::SIGTTIN || signal == libc::SIGTTOU {
                let message = "a rank tried to use the terminal itself; ranks have only their \
                               standard input, output and error";
                self.suspects.push((Cause::Signal, None, Exit::signalled(signal, message)));
            }
            return;
        }
        // Its last words may say that it finalized or aborted.
        self.serve(rank);
        self.ranks[rank] = Rank { process: None, socket: None };
        if self.suspects.iter().any(|(_, suspect, _)| *suspect == Some(rank)) {
            return;
        }
        if let Some(signal) = status.signal() {
            let name =
                Signal::try_from(signal).map_or(format!("signal {signal}"), |s| s.to_string());
            let core = if status.core_dumped() { " (core dumped)" } else { "" };
            let exit = Exit::signalled(signal, format!("rank {rank} was killed by {name}{core}"));
            self.suspects.push((Cause::Signal, Some(rank), exit));
        } else if let Some(code @ 1..) = status.code() {
            let exit = Exit::new(code as u8, format!("rank {rank} exited with status {code}"));
            self.suspects.push((Cause::Status, Some(rank), exit));
        } else if let Err(failure) = self.server.handle_exit(rank) {
            self.suspect(rank, &failure);
        }
    }

    /// Answers all that `rank` has sent.
    fn serve(&mut self, rank: usize) {
        let mut bytes = [0; 4096];
        while let Some(socket) = &mut self.ranks[rank].socket {
            let len = match socket.read(&mut bytes) {
                Ok(len @ 1..) => len,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                _ => return self.ranks[rank].socket = None,
            };
            let replies = match self.server.handle_input(rank, &bytes[..len]) {
                Ok(replies) => replies,
                Err(failure) => return self.suspect(rank, &failure),
            };
            for reply in replies {
                // A rank awaits each reply, so this fails only if it has gone, which reaping shows.
                if let Some(socket) = &mut self.ranks[reply.rank].socket {
                    let _ = socket.write_all(reply.line.as_bytes());
                }
            }
        }
    }

    fn suspect(&mut self, rank: usize, failure: &Failure) {
        let (cause, status) = match *failure {
            Failure::Aborted { code, .. } => (Cause::Abort, code as u8),
            _ => (Cause::Protocol, 1),
        };
        self.suspects.push((cause, Some(rank), Exit::new(status, failure.to_string())));
    }

    fn signal(&self, signal: Signal) {
        self.group.signal(signal, self.ranks.iter().filter_map(|rank| rank.process));
    }

    /// With every rank gone, ends what they left running and writes the last of their output.
    fn finish(mut self) -> Result<(), Exit> {
        let ends_within = |limit| match &self.forwarder {
            Some(forwarder) => readable([Some(forwarder.as_fd())].into_iter(), Some(limit))[0],
            None => true,
        };
        ends_within(LINGER);
        self.signal(Signal::SIGKILL);
        if self.hurried && !ends_within(GRACE) {
            self.forwarder = None;
        }
        if let Some(Exit { status, .. }) = self.verdict.as_ref().filter(|_| self.hurried) {
            // The report, too, may be bound for a reader that has stalled.
            let status = i32::from(*status);
            let _ = thread::Builder::new().spawn(move || {
                thread::sleep(GRACE);
                std::process::exit(status)
            });
        }
        let written = self.forwarder.map_or(Ok(()), Forwarder::finish);
        self.verdict.map_or(written, Err)
    }
}

/// The next child that has ended or stopped. nix's `waitpid` cannot report a real-time signal.
fn reap() -> Option<(Pid, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` is a valid place for the one integer that the call writes.
    let process = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG | libc::WUNTRACED) };
    (process > 0).then(|| (Pid::from_raw(process), ExitStatus::from_raw(status)))
}
