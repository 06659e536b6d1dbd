//! A send and a receive as one operation.

use weft_engine::Buffer;

use super::{Filter, Route, SendMode};
use crate::request::Task;
use crate::staging::Staging;
use crate::{Comm, Data, Operation, Outcome, Post, Rank, Result, Tag, Work, environment};

struct Exchange {
    send: Work,
    receive: Work,
}

impl Exchange {
    /// Takes buffers that are already checked, so that neither half is posted if the other would fail.
    fn post(route: Route, outgoing: Buffer, filter: Filter, incoming: Buffer) -> Result<Work> {
        environment::batch(|| {
            let receive = filter.post(|| Ok(incoming))?;
            let send = route.post(SendMode::Standard, || Ok(outgoing))?;
            // Most small sends are over at once, and then there is nothing to allocate.
            let sent = send.is_complete() && send.outcome().error.is_none();
            Ok(if sent { receive } else { Work::task(Exchange { send, receive }) })
        })
    }
}

impl Task for Exchange {
    fn is_complete(&self) -> bool {
        self.receive.is_complete() && self.send.is_complete()
    }

    fn outcome(&self) -> Outcome {
        let Outcome { status, error } = self.receive.outcome();
        Outcome { status, error: error.or(self.send.outcome().error) }
    }

    fn cancel(&self) -> Result<()> {
        self.receive.cancel().and(self.send.cancel())
    }
}

/// A buffer that may be anything, if its peer is `MPI_PROC_NULL`.
fn buffer_if(used: bool, data: &Data) -> Result<Buffer> {
    if used { data.buffer() } else { Ok(Buffer::empty()) }
}

impl Comm {
    /// Sends one buffer while receiving another. Each comes with its peer and its tag.
    pub fn exchange(
        &self,
        (outgoing, dest, send_tag): (Data, Rank, Tag),
        (incoming, source, receive_tag): (Data, Rank, Tag),
    ) -> Result<Operation<impl Post + use<>>> {
        let route = self.route(dest, "sendtag", send_tag)?;
        let filter = self.filter(source, "recvtag", receive_tag)?;
        let post = move || {
            let outgoing = buffer_if(route.0.is_some(), &outgoing)?;
            Exchange::post(route, outgoing, filter, buffer_if(filter.0.is_some(), &incoming)?)
        };
        Ok(Operation::new(self.id(), post))
    }

    /// Sends a buffer and receives into it.
    pub fn replace(
        &self,
        data: Data,
        (dest, send_tag): (Rank, Tag),
        (source, receive_tag): (Rank, Tag),
    ) -> Result<Operation<impl Post + use<>>> {
        let route = self.route(dest, "sendtag", send_tag)?;
        let filter = self.filter(source, "recvtag", receive_tag)?;
        let post = move || {
            let buffer = data.buffer()?;
            let both = route.0.is_some() && filter.0.is_some();
            let outgoing =
                if both { Staging::copy_of(buffer.clone())?.buffer() } else { buffer.clone() };
            Exchange::post(route, outgoing, filter, buffer)
        };
        Ok(Operation::new(self.id(), post))
    }
}
