//! Buffered sends.
//!
//! An attached buffer is a budget. The copies themselves live on the heap, so the buffer never
//! fragments, and its own memory is never touched, whatever kind it is.

use std::sync::Arc;

use parking_lot::Mutex;
use weft_engine::{Buffer, Usage};

use super::{Route, SendMode};
use crate::request::{Described, Repeatable, Task};
use crate::staging::Staging;
use crate::{Comm, Data, Outcome, Rank, Request, Result, Status, Tag, Work};
use crate::{Session, ensure, environment, error};

/// What a program attaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attachment {
    /// Its own memory.
    Memory {
        /// Where that starts.
        address: usize,
        /// Its bytes.
        size: usize,
    },
    /// As much as is needed.
    Automatic,
}

/// The buffer of the process, of a session or of a communicator.
#[derive(Default)]
pub struct SendBuffer(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    attachment: Option<Attachment>,
    /// Bytes of the sends below, and of those being copied.
    used: usize,
    sends: Vec<(usize, Arc<Work>)>,
    /// The first send to have failed since the last flush, which has to report it.
    failed: Option<Arc<Work>>,
}

impl Contents {
    fn reclaim(&mut self) {
        for (len, send) in self.sends.extract_if(.., |(_, send)| send.is_complete()) {
            self.used -= len;
            if self.failed.is_none() && send.outcome().error.is_some() {
                self.failed = Some(send);
            }
        }
    }
}

/// The sends that a flush waits for.
struct Flush {
    sends: Vec<Arc<Work>>,
}

impl Task for Flush {
    fn is_complete(&self) -> bool {
        self.sends.iter().all(|send| send.is_complete())
    }

    fn outcome(&self) -> Outcome {
        Outcome {
            status: Status::EMPTY,
            error: self.sends.iter().find_map(|send| send.outcome().error),
        }
    }
}

impl SendBuffer {
    /// The buffer for communicators that have no other.
    pub fn of_process() -> &'static SendBuffer {
        static BUFFER: SendBuffer = SendBuffer(Mutex::new(Contents {
            attachment: None,
            used: 0,
            sends: Vec::new(),
            failed: None,
        }));
        &BUFFER
    }

    /// Gives it room.
    pub fn attach(&self, attachment: Attachment) -> Result<()> {
        let mut contents = self.0.lock();
        ensure!(
            contents.attachment.is_none(),
            Buffer,
            "a buffer is attached already; detach it first"
        );
        contents.attachment = Some(attachment);
        Ok(())
    }

    /// Waits until its messages are sent, and takes its room away even if one has failed.
    pub fn detach(&self) -> Result<Option<Attachment>> {
        let flushed = self.flush().wait();
        let mut contents = self.0.lock();
        contents.reclaim();
        let attachment = contents.attachment.take();
        contents.failed = None;
        flushed.map(|()| attachment)
    }

    /// A request that completes when the messages now in it are sent.
    pub fn flush(&self) -> Request {
        let Contents { sends, failed, .. } = &mut *self.0.lock();
        let under_way = sends.iter().map(|(_, send)| send.clone());
        let sends = failed.take().into_iter().chain(under_way).collect();
        Request::new(None, Work::task(Flush { sends }))
    }

    fn reserve(&self, len: usize) -> Result<()> {
        let mut contents = self.0.lock();
        contents.reclaim();
        let free = match contents.attachment {
            Some(Attachment::Memory { size, .. }) => size.saturating_sub(contents.used),
            Some(Attachment::Automatic) => usize::MAX,
            None => {
                return Err(error!(Buffer, "no buffer is attached; call MPI_Buffer_attach first"));
            }
        };
        ensure!(
            len <= free,
            Buffer,
            "the message has {len} bytes, but the attached buffer has {free} free"
        );
        contents.used += len;
        Ok(())
    }

    fn send(
        &self,
        route: Route,
        len: usize,
        buffer: impl FnOnce() -> Result<Buffer>,
    ) -> Result<()> {
        self.reserve(len).or_else(|_| {
            environment::progress();
            self.reserve(len)
        })?;
        let sent = route.post(SendMode::Standard, || Staging::stand_in(&buffer()?));
        let mut contents = self.0.lock();
        match sent {
            Ok(send) => contents.sends.push((len, Arc::new(send))),
            Err(error) => {
                contents.used -= len;
                return Err(error);
            }
        }
        Ok(())
    }
}

impl Comm {
    /// A send that copies its data and is then complete.
    pub fn send_buffered(&self, data: Data, dest: Rank, tag: Tag) -> Result<Repeatable<Buffered>> {
        Ok(Repeatable(Buffered { comm: self.clone(), data, route: self.route(dest, "tag", tag)? }))
    }
}

/// A buffered send that has been checked and not yet begun.
#[derive(Clone)]
pub struct Buffered {
    comm: Comm,
    data: Data,
    route: Route,
}

impl Described for Buffered {
    fn parts(&self) -> (&Comm, &Data, Usage) {
        (&self.comm, &self.data, Usage::Read)
    }

    fn post_on(&self, buffer: impl FnOnce() -> Result<Buffer>) -> Result<Work> {
        let Buffered { comm, data, route } = self;
        if route.0.is_some() {
            let nearer =
                [Some(comm.send_buffer()), comm.group().session().map(Session::send_buffer)];
            let attached = nearer.into_iter().flatten().find(|it| it.0.lock().attachment.is_some());
            attached.unwrap_or(SendBuffer::of_process()).send(*route, data.len(), buffer)?;
        }
        Ok(Work::DONE)
    }
}
