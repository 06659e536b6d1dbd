//! Watches a job and those that it spawns, and ends them all when any rank fails.

use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::sys::signal::{Signal, raise};
use nix::unistd::Pid;
use rustix::process::{WaitOptions, wait};

use super::group::Group;
use super::job::{Cause, Fault, Job, Member};
use super::options::Options;
use super::output::{Forwarder, Output};
use super::poll::readable;
use super::signals::{Caught, ENDING, HANDLER_GRACE, Signals};
use super::spawn::Starter;
use super::terminal;
use crate::exit::Exit;

/// When ranks all meet one error, the first to exit should not silence the one that explains it.
/// Helpers that outlive the ranks, such as a `tee`, get as long to write what they hold.
const LINGER: Duration = Duration::from_millis(500);

/// More bytes than such helpers hold. For that many, a slow reader uses up none of their time.
const HELD: usize = 1 << 20;

/// From SIGTERM to SIGKILL, after a failure.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
enum Alarm {
    Timeout(Duration),
    Terminate,
    Kill,
}

struct Supervisor<'a> {
    options: &'a Options,
    group: Group,
    /// `None` once nothing more will be started.
    starter: Option<Starter>,
    /// Those that still have ranks, by their numbers. The first is 0.
    jobs: BTreeMap<usize, Job>,
    spawned: usize,
    /// `None` once all output has been written, or none can be.
    forwarder: Option<Forwarder>,
    /// The failures of this round of events.
    suspects: Vec<(Cause, Option<Member>, Exit)>,
    verdict: Option<Exit>,
    /// The first failure of a spawned rank that had finalized. It ends nothing, but is reported.
    lapse: Option<Exit>,
    /// The verdict names a rank that gave up by itself, perhaps over a death that is yet to show.
    awaits_cause: bool,
    alarm: Option<(Instant, Alarm)>,
    /// A signal or the time limit ended the job, so the launcher must not wait long for a reader.
    hurried: bool,
}

/// Runs the job that `options` describe, or else serves the `adopted` process at the end of a socket.
pub(super) fn run(options: &Options, adopted: Option<UnixStream>) -> Result<(), Exit> {
    let group = Group::new().context("cannot make a process group")?;
    // The ranks are in a group of their own, which Ctrl-Z and `fg` do not reach.
    let signals =
        Signals::catch(&[Signal::SIGTSTP, Signal::SIGCONT]).context("cannot catch signals")?;
    let alarm = options.timeout.map(|limit| (Instant::now() + limit, Alarm::Timeout(limit)));
    let (output, inlet) = Output::new(options).context("cannot use standard output and error")?;
    let starter = Starter { group: group.id, mask: signals.original, inlet };
    let (first, keyboard) = match adopted {
        Some(socket) => (Job::adopt(options, socket), None),
        None => Job::start(options, &starter)?,
    };
    let forwarder = Some(output.start().context("cannot forward output")?);
    if let Some(keyboard) = keyboard {
        let forward = || terminal::forward_input(keyboard);
        thread::Builder::new().spawn(forward).context("cannot forward input")?;
    }
    let mut supervisor = Supervisor {
        options,
        group,
        starter: Some(starter),
        jobs: BTreeMap::from([(0, first)]),
        spawned: 0,
        forwarder,
        suspects: Vec::new(),
        verdict: None,
        lapse: None,
        awaits_cause: false,
        alarm,
        hurried: false,
    };
    while !supervisor.jobs.is_empty() {
        supervisor.advance(&signals);
    }
    drop(signals);
    supervisor.finish()
}

impl Supervisor<'_> {
    /// Waits for events, and handles one round of them.
    fn advance(&mut self, signals: &Signals) {
        let own = [Some(signals.as_fd()), self.forwarder.as_ref().map(AsFd::as_fd)];
        let (members, sockets): (Vec<_>, Vec<_>) =
            self.jobs.values().flat_map(Job::sockets).unzip();
        let limit = self.alarm.map(|(at, _)| at.saturating_duration_since(Instant::now()));
        let ready = readable(own.into_iter().chain(sockets.into_iter().map(Some)), limit);
        let (output_ended, requests) = (ready[1], &ready[2..]);

        while let Some(Caught { signal, .. }) = signals.next() {
            self.handle_signal(signal);
        }
        if let Some(Err(exit)) = self.forwarder.take_if(|_| output_ended).map(Forwarder::finish) {
            self.suspects.push((Cause::Outside, None, exit));
        }
        for (member, _) in members.into_iter().zip(requests).filter(|(_, ready)| **ready) {
            let served = self.job(member).serve(member.rank);
            self.note(member, served);
        }
        // After serving, so that a death which led to an abort is seen in the same round.
        while let Some((process, status)) = reap() {
            if let Some(member) = self.jobs.values().find_map(|job| job.member(process)) {
                self.handle_status(member, status);
            }
        }
        if let Some((_, alarm)) = self.alarm.take_if(|(at, _)| *at <= Instant::now()) {
            self.handle_alarm(alarm);
        }
        self.judge();
        self.spawn();
        let is_ending = self.verdict.is_some();
        self.jobs
            .retain(|_, job| job.processes().next().is_some() || (!is_ending && job.has_adopted()));
    }

    fn job(&mut self, member: Member) -> &mut Job {
        self.jobs.get_mut(&member.job).expect("jobs go only at the end of a round")
    }

    /// Starts the jobs that ranks have asked for, and tells them of those that have started or failed to.
    fn spawn(&mut self) {
        while let Some((parent, request)) = self.jobs.values_mut().find_map(Job::poll_spawn) {
            let Some(starter) = self.starter.as_ref().filter(|_| self.verdict.is_none()) else {
                continue;
            };
            self.spawned += 1;
            let running = self.jobs.values().flat_map(Job::processes).count();
            let job = Job::spawn(self.spawned, (parent, request), self.options, starter, running);
            self.jobs.insert(self.spawned, job);
        }
        while let Some((parent, outcome)) = self.jobs.values_mut().find_map(Job::poll_start) {
            if let Some(job) = self.jobs.get_mut(&parent.job) {
                job.answer_spawn(parent.rank, outcome);
            }
        }
    }

    fn note(&mut self, member: Member, outcome: Result<(), Fault>) {
        match outcome {
            Ok(()) => {}
            Err(Fault::Harmless(exit)) => drop(self.lapse.get_or_insert(exit)),
            Err(Fault::Fatal(cause, exit)) => self.suspects.push((cause, Some(member), exit)),
        }
    }

    /// Of failures of one kind, blames a rank that has gone before one that still runs.
    fn judge(&mut self) {
        let runs =
            |member: &Option<Member>| member.is_some_and(|it| self.jobs[&it.job].runs(it.rank));
        let culprit =
            self.suspects.drain(..).min_by_key(|(cause, member, _)| (*cause, runs(member)));
        if let Some((cause, _, exit)) = culprit.filter(|_| self.verdict.is_none()) {
            self.verdict = Some(exit);
            self.awaits_cause = matches!(cause, Cause::Status | Cause::Abort);
            let delay = if cause == Cause::Status { LINGER } else { Duration::ZERO };
            self.alarm = Some((Instant::now() + delay, Alarm::Terminate));
        }
    }

    fn handle_signal(&mut self, signal: Signal) {
        self.awaits_cause &= signal == Signal::SIGCHLD;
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
                let mut exit = Exit::timed_out(limit);
                exit.message
                    .extend(crate::status::of_own_ranks().map(|waits| format!("\n{waits}")));
                self.suspects.push((Cause::Outside, None, exit));
            }
            Alarm::Terminate => {
                self.signal(Signal::SIGTERM);
                self.signal(Signal::SIGCONT);
                self.alarm = Some((Instant::now() + GRACE, Alarm::Kill));
            }
            Alarm::Kill => {
                self.awaits_cause = false;
                self.signal(Signal::SIGKILL);
            }
        }
    }

    fn handle_status(&mut self, member: Member, status: ExitStatus) {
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
        let served = self.job(member).serve(member.rank);
        self.note(member, served);
        let ended = self.job(member).handle_exit(member.rank, status);
        // Its peers can find a large process gone long before it can be reaped.
        if let (Err(Fault::Fatal(Cause::Signal, death)), Some(verdict)) =
            (&ended, &mut self.verdict)
            && status.signal() != Some(libc::SIGTERM)
            && std::mem::take(&mut self.awaits_cause)
        {
            verdict.message += &format!(", and {}", death.message);
        }
        if !self.suspects.iter().any(|(_, suspect, _)| *suspect == Some(member)) {
            self.note(member, ended);
        }
    }

    fn signal(&self, signal: Signal) {
        self.group.signal(signal, self.jobs.values().flat_map(Job::processes));
    }

    /// With every rank gone, ends what they left running and writes the last of their output.
    fn finish(mut self) -> Result<(), Exit> {
        self.starter = None;
        if let Some(forwarder) = &self.forwarder {
            forwarder.ends_within(LINGER, if self.verdict.is_none() { HELD } else { 0 });
        }
        self.signal(Signal::SIGKILL);
        if self.hurried && self.forwarder.as_ref().is_some_and(|it| !it.ends_within(GRACE, 0)) {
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
        self.verdict.or(self.lapse).map_or(written, Err)
    }
}

/// The next child that has ended or stopped. nix's `waitpid` cannot report a real-time signal.
fn reap() -> Option<(Pid, ExitStatus)> {
    let (process, status) = wait(WaitOptions::NOHANG | WaitOptions::UNTRACED).ok()??;
    Some((Pid::from_raw(process.as_raw_nonzero().get()), ExitStatus::from_raw(status.as_raw())))
}
