//! Starts the ranks' processes.

use std::fs::File;
use std::io::{self, IsTerminal, PipeWriter};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use nix::errno::Errno;
use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{Pid, getpid, getppid};
use rustix::io::fcntl_dupfd_cloexec;

use super::environment::Prepared;
use super::job::Member;
use super::options::Options;
use super::output::Inlet;
use crate::exit::{Exit, say};

/// The least value of `PMI_FD`: above the descriptors that wrapper scripts use by number.
const PMI_FD_FLOOR: i32 = 32;

pub(super) struct Rank {
    /// `None` once reaped, and for a process that started the launcher.
    pub(super) process: Option<Pid>,
    /// `None` once closed.
    pub(super) socket: Option<UnixStream>,
}

/// What every rank is started with.
pub(super) struct Starter {
    /// The process group.
    pub(super) group: Pid,
    /// The signal mask.
    pub(super) mask: SigSet,
    pub(super) inlet: Inlet,
}

/// The default is that of the job on the command line.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    pub(super) job: usize,
    /// How many ranks were running when one of them asked for it.
    pub(super) running: usize,
}

impl Starter {
    /// Adds each rank to `ranks` as it starts. Gives the reading rank's standard input, if that has
    /// to be fed from the terminal.
    pub(super) fn start(
        &self,
        options: &Options,
        Origin { job, running }: Origin,
        ranks: &mut Vec<Rank>,
    ) -> Result<Option<PipeWriter>, Exit> {
        let programs = Prepared::all(options)?;
        let appnums = options.appnums();
        let size = appnums.len();
        allow_descriptors((running + size) as u64)?;
        let pmi_fd = reserve_number().context("cannot reserve a descriptor")?;
        programs.iter().any(|program| program.note_missing_gpus(options));

        let mut keyboard = None;
        for (rank, appnum) in appnums.into_iter().enumerate() {
            let mut command = programs[appnum].command();
            command
                .process_group(self.group.as_raw())
                .env("PMI_FD", pmi_fd.as_raw_fd().to_string());
            command.envs(["PMI_RANK", "MPI_LOCALRANKID"].map(|name| (name, rank.to_string())));
            command.envs(["PMI_SIZE", "MPI_LOCALNRANKS"].map(|name| (name, size.to_string())));
            command.envs((job > 0).then_some(("PMI_SPAWNED", "1")));
            let own_gpus = programs[appnum].give_gpus(&mut command, options, running + rank);
            if options.reports_bindings {
                let cores = options.placement.describe(rank);
                say("mpiexec", &format!("rank {rank} {cores}{own_gpus}"));
            }
            let mut connect = || -> io::Result<_> {
                self.inlet.attach(&mut command, Member { job, rank })?;
                if options.reader != Some(rank) {
                    command.stdin(Stdio::null());
                } else if io::stdin().is_terminal() {
                    let (reader, writer) = io::pipe()?;
                    command.stdin(reader);
                    keyboard = Some(writer);
                }
                let (ours, theirs) = UnixStream::pair()?;
                ours.set_nonblocking(true).map(|()| (ours, theirs))
            };
            let (ours, theirs) =
                connect().with_context(|| format!("cannot connect to rank {rank}"))?;
            set_up_child(&mut command, theirs, &pmi_fd, self.mask, options.placement.mask(rank));
            let child =
                command.spawn().map_err(|error| refused(rank, &programs[appnum], &error))?;
            ranks
                .push(Rank { process: Some(Pid::from_raw(child.id() as i32)), socket: Some(ours) });
        }
        Ok(keyboard)
    }
}

fn set_up_child(
    command: &mut Command,
    socket: UnixStream,
    pmi_fd: &OwnedFd,
    mask: SigSet,
    cores: Option<CpuSet>,
) {
    let (launcher, pmi_fd) = (getpid(), pmi_fd.as_raw_fd());
    let set_up = move || {
        // This also reaches a rank that leaves the process group.
        nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
        if getppid() != launcher {
            return Err(Errno::ESRCH.into());
        }
        // SAFETY: `pmi_fd` was reserved for this, and nothing in the child uses what it replaces.
        Errno::result(unsafe { libc::dup2(socket.as_raw_fd(), pmi_fd) })?;
        if let Some(cores) = &cores {
            // Binding is for speed alone, so a sandbox that refuses it does not stop the job.
            let _ = sched_setaffinity(Pid::from_raw(0), cores);
        }
        Ok(mask.thread_set_mask()?)
    };
    // SAFETY: `set_up` makes only system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(set_up) };
}

fn refused(rank: usize, program: &Prepared, error: &io::Error) -> Exit {
    let mut exit = Exit::cannot_run(&program.file, error);
    let hint = match error.kind() {
        io::ErrorKind::NotFound => "; the file exists, so its interpreter or loader does not",
        io::ErrorKind::WouldBlock => "; the limit on processes (`ulimit -u`) may be too low",
        _ => "",
    };
    exit.message = format!("rank {rank}: {}{hint}", exit.message);
    exit
}

/// A descriptor number that no rank would otherwise inherit.
fn reserve_number() -> io::Result<OwnedFd> {
    Ok(fcntl_dupfd_cloexec(File::open("/dev/null")?, PMI_FD_FLOOR)?)
}

/// The launcher holds three descriptors for each rank. Ranks inherit the raised limit, since
/// they too hold some for each peer.
fn allow_descriptors(ranks: u64) -> anyhow::Result<()> {
    let (needed, ample) = (3 * ranks + 48, 4 * ranks + 512);
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    ensure!(
        needed <= hard,
        "{ranks} ranks need {needed} open files, but the hard limit (`ulimit -Hn`) is {hard}"
    );
    Ok(setrlimit(Resource::RLIMIT_NOFILE, ample.clamp(soft, hard), hard)?)
}
