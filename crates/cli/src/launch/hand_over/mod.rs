//! Has the cluster's own launcher start a job that runs on other machines.
//!
//! That launcher is told only which host each rank goes to. What it starts there is this program
//! again ([`rank`]), which reads the [`plan`], sets up the rank as on one machine, and becomes it. So
//! the options mean the same under every launcher, and each node's own cores and GPUs count.

mod dialects;
mod launchers;
mod plan;
pub(super) mod rank;
mod watch;

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use self::dialects::Translation;
pub(super) use self::launchers::Launcher;
use self::plan::Plan;
use super::hosts::Layout;
use super::options::{ForeignOption, Options, TIMEOUT_VARIABLE};
use super::placement::Policy;
use crate::exit::Exit;

/// Set for the other launcher and not for its ranks, so that one which leads back here is noticed.
const MARK: &str = "MPIEXEC_HANDED_TO";

/// A job that is not for this machine alone.
pub(super) struct Order {
    pub(super) job: Options,
    pub(super) policy: Policy,
    pub(super) layout: Layout,
    /// Whether the hosts are the user's choice, and not just those of the allocation.
    pub(super) names_hosts: bool,
    pub(super) launcher: Option<Launcher>,
    pub(super) foreign: Vec<ForeignOption>,
}

pub(super) fn run(mut order: Order) -> Result<(), Exit> {
    if let Some(file) = env::var_os(MARK).filter(|_| !crate::enclosing::is_rank()) {
        return Err(Exit::usage(format!(
            "`{}` leads back to Weft; {}",
            file.display(),
            launchers::CURE
        )));
    }
    let (launcher, file) = launchers::choose(&order).map_err(|why| Exit::new(127, why))?;
    let mut command = Command::new(&file);
    for (name, _) in env::vars_os().filter(|(name, _)| is_stale(name)) {
        command.env_remove(name);
    }
    command.env(MARK, &file);
    if order.job.reader.is_none() {
        command.stdin(Stdio::null());
    }
    let Translation { notes, host_file: _kept_open } =
        dialects::translate(launcher, &mut order, &mut command)?;
    notes.iter().for_each(|note| order.job.note(note));

    let timeout = order.job.timeout;
    command.arg(crate::tree::program()?);
    command.args(["mpiexec", rank::OPTION]).args(Plan::new(launcher, order).to_words()?);
    match timeout {
        Some(limit) => watch::run(command, limit),
        None => Err(Exit::cannot_run(&file, &command.exec())),
    }
}

/// Whether a variable belongs to an enclosing job, or to something that is done here.
fn is_stale(name: &OsString) -> bool {
    let others = [
        "PMIX_RANK",
        "PMIX_NAMESPACE",
        weft_pmi::APPNUM_VARIABLE,
        weft_pmi::UNIVERSE_VARIABLE,
        TIMEOUT_VARIABLE,
    ];
    name.as_bytes().starts_with(b"PMI_") || others.iter().any(|other| name == other)
}
