//! A send and a receive as one operation.

use weft_engine::{Buffer, Usage};

use super::{Filter, Route, SendMode};
use crate::request::{Described, Repeatable, Task};
use crate::staging::Staging;
use crate::{Comm, Data, Datatype, Outcome, Rank, Request, Result, Tag, Work, environment};

struct Both {
    send: Work,
    receive: Work,
}

impl Both {
    /// Takes buffers that are already checked, so that neither half is posted if the other would fail.
    fn post(route: Route, outgoing: Buffer, filter: Filter, incoming: Buffer) -> Result<Work> {
        environment::batch(|| {
            let receive = filter.post(|| Ok(incoming))?;
            let send = route.post(SendMode::Standard, || Ok(outgoing))?;
            // Most small sends are over at once, and then there is nothing to allocate.
            let sent = send.is_complete() && send.outcome().error.is_none();
            Ok(if sent { receive } else { Work::task(Both { send, receive }) })
        })
    }
}

impl Task for Both {
    fn is_complete(&self) -> bool {
        self.receive.is_complete() && self.send.is_complete()
    }

    fn outcome(&self) -> Outcome {
        let Outcome { status, error } = self.receive.outcome();
        Outcome { status, error: error.or(self.send.outcome().error) }
    }

    /// The status is the receive's, so the send stays unless that will say "cancelled".
    fn cancel(&self) -> Result<()> {
        self.receive.cancel()?;
        let is_cancelled = self.receive.is_complete() && self.receive.outcome().status.cancelled;
        if is_cancelled { self.send.cancel() } else { Ok(()) }
    }
}

/// A send and a receive that have been checked and not yet begun.
#[must_use]
pub struct Exchange<'a> {
    comm: &'a Comm,
    outgoing: (Data<&'a Datatype>, Route),
    incoming: (Data<&'a Datatype>, Filter),
}

impl Exchange<'_> {
    /// A buffer may be anything if its peer is `MPI_PROC_NULL`.
    #[inline(always)]
    fn buffers(&self) -> Result<(Buffer, Buffer)> {
        self.comm.await_stream()?;
        let ((outgoing, route), (incoming, filter)) = (&self.outgoing, &self.incoming);
        Ok((
            if route.0.is_some() { outgoing.buffer()? } else { Buffer::empty() },
            if filter.0.is_some() { incoming.buffer()? } else { Buffer::empty() },
        ))
    }

    /// Runs both to their end, and tells how the receive ended.
    #[inline(always)]
    pub fn run(self) -> Result<Outcome> {
        let (outgoing, incoming) = self.buffers()?;
        environment::batch(|| {
            let send = self.outgoing.1.post_awaited(outgoing)?;
            let Outcome { status, error } = self.incoming.1.run(|| Ok(incoming))?;
            Ok(Outcome { status, error: error.or(send.wait().error) }.owned_by(self.comm.id()))
        })
    }

    /// Begins both.
    pub fn start(self) -> Result<Request> {
        let (outgoing, incoming) = self.buffers()?;
        let work = Both::post(self.outgoing.1, outgoing, self.incoming.1, incoming)?;
        Ok(Request::new(Some(self.comm.id()), work))
    }
}

impl Comm {
    /// Sends one buffer while receiving another. Each comes with its peer and its tag.
    #[inline(always)]
    pub fn exchange<'a>(
        &'a self,
        (outgoing, dest, send_tag): (Data<&'a Datatype>, Rank, Tag),
        (incoming, source, receive_tag): (Data<&'a Datatype>, Rank, Tag),
    ) -> Result<Exchange<'a>> {
        Ok(Exchange {
            comm: self,
            outgoing: (outgoing, self.route(dest, "sendtag", send_tag)?),
            incoming: (incoming, self.filter(source, "recvtag", receive_tag)?),
        })
    }

    /// Sends a buffer and receives into it.
    pub fn replace(
        &self,
        data: Data,
        (dest, send_tag): (Rank, Tag),
        (source, receive_tag): (Rank, Tag),
    ) -> Result<Repeatable<Replacement>> {
        let route = self.route(dest, "sendtag", send_tag)?;
        let filter = self.filter(source, "recvtag", receive_tag)?;
        Ok(Repeatable(Replacement { comm: self.clone(), data, route, filter }))
    }
}

/// A send and a receive on one buffer that have been checked and not yet begun.
#[derive(Clone)]
pub struct Replacement {
    comm: Comm,
    data: Data,
    route: Route,
    filter: Filter,
}

impl Described for Replacement {
    fn parts(&self) -> (&Comm, &Data, Usage) {
        (&self.comm, &self.data, Usage::Update)
    }

    fn post_on(&self, buffer: impl FnOnce() -> Result<Buffer>) -> Result<Work> {
        let (buffer, both) = (buffer()?, self.route.0.is_some() && self.filter.0.is_some());
        let outgoing = if both { Staging::stand_in(&buffer)? } else { buffer.clone() };
        Both::post(self.route, outgoing, self.filter, buffer)
    }
}
