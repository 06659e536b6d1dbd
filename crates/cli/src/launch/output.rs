//! Carries the ranks' standard output and error to the launcher's, on a thread of its own.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;

use super::job::Member;
use super::label::Label;
use super::lines::Lines;
use super::options::Options;
use super::patience::{Patience, Progress};
use super::poll::readable;
use super::terminal;
use crate::exit::Exit;

/// The least that a wait for the output's end sleeps, since a stalled reader stops its clock.
const TICK: Duration = Duration::from_millis(50);

/// One of the launcher's own files, and each rank's channel to it until that closes.
struct Sink {
    name: &'static str,
    file: File,
    sources: Vec<Option<File>>,
    lines: Lines,
}

/// A new rank's channel to a sink.
struct Arrival {
    sink: usize,
    channel: File,
    label: String,
}

/// Output before its thread has started.
pub(super) struct Output {
    sinks: Vec<Sink>,
    arrivals: Receiver<Arrival>,
    /// Tells of arrivals. `None` once there will be no more.
    bell: Option<PipeReader>,
}

/// Connects ranks to the output, which does not end before this is dropped.
pub(super) struct Inlet {
    files: Vec<File>,
    /// For each of a rank's channels, the stream's name and the index of its sink.
    streams: Vec<(&'static str, usize)>,
    label: Option<Label>,
    arrivals: Sender<Arrival>,
    bell: PipeWriter,
}

/// The running thread. As a descriptor, it is ready once the thread has ended.
pub(super) struct Forwarder {
    thread: JoinHandle<Result<(), Exit>>,
    ended: PipeReader,
    stop: PipeWriter,
    progress: Arc<Mutex<Progress>>,
}

fn lock(progress: &Mutex<Progress>) -> MutexGuard<'_, Progress> {
    progress.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Output {
    pub(super) fn new(options: &Options) -> io::Result<(Output, Inlet)> {
        let open = |name, fd: BorrowedFd| -> io::Result<_> {
            let file = File::from(fd.try_clone_to_owned()?);
            let identity = file.metadata().map(|file| (file.dev(), file.ino()))?;
            Ok((Sink { name, file, sources: Vec::new(), lines: Lines::new(0) }, identity))
        };
        let (out, out_identity) = open("standard output", io::stdout().as_fd())?;
        let (error, error_identity) = open("standard error", io::stderr().as_fd())?;
        let is_one_file = out_identity == error_identity || options.merges_output;
        let sinks = if is_one_file { vec![out] } else { vec![out, error] };
        // For one file a rank gets one channel, which keeps its output in order, unless the label
        // has to tell the streams apart.
        let is_tagged = matches!(options.label, Some(Label::Tag)) && !options.merges_output;
        let mut streams = vec![("stdout", 0)];
        streams.extend((!is_one_file || is_tagged).then_some(("stderr", sinks.len() - 1)));
        let files = sinks.iter().map(|sink| sink.file.try_clone()).collect::<io::Result<_>>()?;
        let ((sender, arrivals), (bell, ringer)) = (channel(), io::pipe()?);
        Ok((
            Output { sinks, arrivals, bell: Some(bell) },
            Inlet { files, streams, label: options.label.clone(), arrivals: sender, bell: ringer },
        ))
    }

    fn admit_arrivals(&mut self) {
        for Arrival { sink, channel, label } in self.arrivals.try_iter() {
            let sink = &mut self.sinks[sink];
            let index = sink.lines.open(label);
            sink.sources.resize_with(sink.sources.len().max(index + 1), || None);
            sink.sources[index] = Some(channel);
        }
    }

    pub(super) fn start(self) -> io::Result<Forwarder> {
        let ((ended, alive), (stopped, stop)) = (io::pipe()?, io::pipe()?);
        let progress = Arc::<Mutex<Progress>>::default();
        let shared = Arc::clone(&progress);
        let thread = thread::Builder::new().spawn(move || {
            // The channels close after `alive`, so that a failure to write is known before any
            // rank can die of it.
            let (mut output, _alive) = (self, alive);
            output.forward(stopped.as_fd(), &shared)
        })?;
        Ok(Forwarder { thread, ended, stop, progress })
    }

    fn forward(&mut self, stopped: BorrowedFd, progress: &Mutex<Progress>) -> Result<(), Exit> {
        let (mut buffer, mut due) = (vec![0; 64 << 10], Vec::new());
        // Runs only while waiting for the ranks, so that a slow reader uses up nobody's patience.
        let mut clock = Duration::ZERO;
        // Bounds the reading after a stop, in case a process outside the job writes without end.
        let mut last_rounds = 256;
        while self.bell.is_some()
            || self.sinks.iter().any(|sink| sink.sources.iter().any(Option::is_some))
        {
            let sources = self.sinks.iter().flat_map(|sink| &sink.sources);
            let watched = sources.map(|source| source.as_ref().map(File::as_fd));
            let deadline = self.sinks.iter().filter_map(|sink| sink.lines.deadline()).min();
            let start = Instant::now();
            let ready = readable(
                watched.chain([self.bell.as_ref().map(AsFd::as_fd), Some(stopped)]),
                deadline.map(|at| at.saturating_sub(clock)),
            );
            clock += start.elapsed();
            let (rang, stopping) = (ready[ready.len() - 2], ready[ready.len() - 1]);
            last_rounds -= i32::from(stopping);

            let mut ready = ready.into_iter();
            for sink in &mut self.sinks {
                for (index, (slot, ready)) in sink.sources.iter_mut().zip(&mut ready).enumerate() {
                    let Some(source) = slot.as_mut().filter(|_| ready || stopping) else {
                        continue;
                    };
                    // A terminal reports its end as an error.
                    let len = if ready && last_rounds > 0 {
                        source.read(&mut buffer).unwrap_or(0)
                    } else {
                        0
                    };
                    sink.lines.handle(index, &buffer[..len], clock);
                    slot.take_if(|_| len == 0);
                }
                sink.lines.take(clock, &mut due);
                lock(progress).begin_write(Instant::now());
                sink.write(&due)?;
                lock(progress).end_write(due.len(), Instant::now());
                due.clear();
            }
            if rang {
                self.bell.take_if(|bell| !matches!(bell.read(&mut buffer), Ok(1..)));
                self.admit_arrivals();
            }
        }
        Ok(())
    }
}

impl Inlet {
    /// Connects the next rank, which is heard after the next [`Inlet::announce`].
    pub(super) fn attach(&self, command: &mut Command, member: Member) -> io::Result<()> {
        for (index, &(stream, sink)) in self.streams.iter().enumerate() {
            let (ours, theirs) = terminal::channel(self.files[sink].as_fd())?;
            if index == 0 {
                command.stdout(theirs.try_clone()?);
            }
            command.stderr(theirs);
            let label = self.label.as_ref().map(|it| it.text(member, stream)).unwrap_or_default();
            // If forwarding has failed, the job is ending already.
            let _ = self.arrivals.send(Arrival { sink, channel: ours.into(), label });
        }
        Ok(())
    }

    pub(super) fn announce(&self) {
        // Likewise.
        let _ = (&self.bell).write(&[0]);
    }
}

impl Sink {
    fn write(&mut self, mut bytes: &[u8]) -> Result<(), Exit> {
        while !bytes.is_empty() {
            match self.file.write(bytes) {
                Ok(len) => bytes = &bytes[len..],
                // Whoever shares the file may have made it non-blocking.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let room = PollFd::new(self.file.as_fd(), PollFlags::POLLOUT);
                    let _ = poll(&mut [room], PollTimeout::NONE);
                }
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                    let message = format!("{} was closed by its reader", self.name);
                    return Err(Exit::signalled(Signal::SIGPIPE as i32, message));
                }
                Err(error) => {
                    return Err(Exit::new(1, format!("cannot write to {}: {error}", self.name)));
                }
            }
        }
        Ok(())
    }
}

impl Forwarder {
    /// Waits for all channels to close, and says whether they did within `limit`. The time that the
    /// reader takes over the next `excused` bytes does not count.
    pub(super) fn ends_within(&self, limit: Duration, excused: usize) -> bool {
        let done = || *lock(&self.progress);
        let patience = Patience::new(limit, excused, done(), Instant::now());
        while let Some(left) = patience.left(done(), Instant::now()) {
            if readable([Some(self.as_fd())].into_iter(), Some(left.max(TICK)))[0] {
                return true;
            }
        }
        false
    }

    /// Writes out what the ranks have left, without waiting for channels that are still open.
    pub(super) fn finish(self) -> Result<(), Exit> {
        drop(self.stop);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl AsFd for Forwarder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.ended.as_fd()
    }
}
