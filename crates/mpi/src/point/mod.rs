//! Point-to-point communication.
//!
//! The path of a plain send or receive is forced inline, here and in what it calls. Left to itself the
//! compiler passes each small struct through memory, and the stalls cost more than the work.

mod buffered;
mod enqueue;
mod exchange;
mod partitioned;
mod probe;

use std::borrow::Borrow;
use std::slice;

use weft_engine::{Buffer, Envelope, Pattern, Peer};

pub use buffered::{Attachment, Buffered, SendBuffer};
pub use exchange::{Exchange, Replacement};
pub(crate) use partitioned::mark_ready;
pub use probe::Message;
pub use weft_engine::Mode as SendMode;

use crate::environment::engine;
use crate::request::{Recurring, State};
use crate::stream::Start;
use crate::{
    Comm, Data, Datatype, Outcome, Rank, Request, Result, Status, Tag, Work, check, ensure, error,
    precautions,
};

/// Where a message goes. `None` is `MPI_PROC_NULL`.
#[derive(Clone, Copy)]
struct Route(Option<(Peer, Envelope)>);

/// Which messages a receive takes, and the one process that can send them. No pattern is `MPI_PROC_NULL`.
#[derive(Clone, Copy)]
struct Filter(Option<Pattern>, Option<Peer>);

#[inline]
pub(crate) fn send_tag(name: &str, tag: Tag) -> Result<u32> {
    ensure!(tag.is_some(), Tag, "{name} is MPI_ANY_TAG, which only a receive may use");
    let tag = tag.unwrap_or_default();
    ensure!(tag >= 0, Tag, "{name} is {tag}, but must not be negative");
    Ok(tag.cast_unsigned())
}

impl Route {
    #[inline(always)]
    fn post(self, mode: SendMode, buffer: impl FnOnce() -> Result<Buffer>) -> Result<Work> {
        let Some((peer, envelope)) = self.0 else { return Ok(Work::DONE) };
        let buffer = buffer()?;
        if buffer.contents().is_some() {
            return Ok(send_watched(&buffer, peer, envelope, mode));
        }
        Ok(Work(State::Send(engine().send(buffer, peer, envelope, mode))))
    }

    /// The same for a standard send that this call will wait for.
    #[inline(always)]
    fn post_awaited(self, buffer: Buffer) -> Result<Work> {
        let Some((peer, envelope)) = self.0.filter(|_| buffer.contents().is_none()) else {
            return self.post(SendMode::Standard, || Ok(buffer));
        };
        Ok(Work(State::Send(engine().send_awaited(buffer, peer, envelope))))
    }
}

#[cold]
fn send_watched(buffer: &Buffer, peer: Peer, envelope: Envelope, mode: SendMode) -> Work {
    let post = || Work(State::Send(engine().send(buffer.clone(), peer, envelope, mode)));
    check::watch((slice::from_ref(buffer), &[]), post)
}

/// Has `post` start a receive into `buffer`.
#[inline(never)]
fn receive_into(buffer: Buffer, post: impl FnOnce(Buffer) -> weft_engine::Request) -> Work {
    let post = || Work(State::Receive(post(buffer.clone())));
    if buffer.contents().is_some() {
        check::watch((&[], slice::from_ref(&buffer)), post)
    } else {
        post()
    }
}

impl Filter {
    #[inline(always)]
    fn post(self, buffer: impl FnOnce() -> Result<Buffer>) -> Result<Work> {
        let Some(pattern) = self.0 else { return Ok(Work::FROM_NULL) };
        let buffer = buffer()?;
        if buffer.contents().is_some() {
            return Ok(receive_into(buffer, |buffer| engine().receive(buffer, pattern)));
        }
        Ok(Work(State::Receive(engine().receive(buffer, pattern))))
    }

    #[inline(always)]
    fn run(self, buffer: impl FnOnce() -> Result<Buffer>) -> Result<Outcome> {
        let Some(pattern) = self.0 else { return Ok(Status::FROM_NULL.into()) };
        let buffer = buffer()?;
        if buffer.contents().is_some() {
            return self.run_watched(buffer);
        }
        Ok(engine().receive_and_wait(buffer, pattern, self.1).into())
    }

    #[cold]
    fn run_watched(self, buffer: Buffer) -> Result<Outcome> {
        self.post(|| Ok(buffer)).map(Work::wait)
    }
}

impl Comm {
    #[inline(always)]
    fn route(&self, dest: Rank, tag_name: &str, tag: Tag) -> Result<Route> {
        let (context, tag) = (self.channel()?.context.public(), send_tag(tag_name, tag)?);
        let peer = match dest {
            Rank::At(rank) => self.partners().peers()[self.partners().member("dest", rank)?],
            Rank::Null => return Ok(Route(None)),
            Rank::Any => {
                return Err(error!(Rank, "dest is MPI_ANY_SOURCE, which only a receive may use"));
            }
        };
        Ok(Route(Some((peer, Envelope { context, source: self.rank() as u32, tag }))))
    }

    #[inline(always)]
    fn filter(&self, source: Rank, tag_name: &str, tag: Tag) -> Result<Filter> {
        let context = self.channel()?.context.public();
        let tag = if tag.is_some() { Some(send_tag(tag_name, tag)?) } else { None };
        let source = match source {
            Rank::At(rank) => Some(self.partners().member("source", rank)? as u32),
            Rank::Any => None,
            Rank::Null => return Ok(Filter(None, None)),
        };
        let peer = source.map(|rank| self.partners().peers()[rank as usize]);
        Ok(Filter(Some(Pattern { context, source, tag }), peer))
    }

    /// A send. A ready send is a standard one.
    #[inline(always)]
    pub fn send<'a>(
        &'a self,
        data: Data<&'a Datatype>,
        dest: Rank,
        tag: Tag,
        mode: SendMode,
    ) -> Result<Transfer<'a>> {
        Ok(Transfer { comm: self, data, side: Side::Send(self.route(dest, "tag", tag)?, mode) })
    }

    /// A receive.
    #[inline(always)]
    pub fn receive<'a>(
        &'a self,
        data: Data<&'a Datatype>,
        source: Rank,
        tag: Tag,
    ) -> Result<Transfer<'a>> {
        Ok(Transfer { comm: self, data, side: Side::Receive(self.filter(source, "tag", tag)?) })
    }
}

#[derive(Clone, Copy)]
enum Side {
    Send(Route, SendMode),
    Receive(Filter),
}

impl Side {
    #[inline(always)]
    fn post(self, data: &Data<impl Borrow<Datatype>>) -> Result<Work> {
        match self {
            Side::Send(route, mode) => route.post(
                mode,
                #[inline(always)]
                || data.buffer(),
            ),
            Side::Receive(filter) => filter.post(
                #[inline(always)]
                || data.buffer(),
            ),
        }
    }
}

/// A plain send or receive that has been checked and not yet begun. Unlike an [`Operation`] it has
/// nothing to drop, so it can live in registers, and a derived datatype costs it no reference count.
#[derive(Clone, Copy)]
#[must_use]
pub struct Transfer<'a> {
    comm: &'a Comm,
    data: Data<&'a Datatype>,
    side: Side,
}

/// A message that ends within one of the receive's elements was sent with another datatype.
#[cold]
fn check_whole_elements(Outcome { status, error }: Outcome, datatype: &Datatype) -> Outcome {
    let torn =
        || error!(Type, "the message's {} bytes end within an element of datatype", status.len);
    Outcome {
        status,
        error: error.or_else(|| datatype.elements_in(status.len).is_none().then(torn)),
    }
}

impl Transfer<'_> {
    /// Runs it to its end, and tells how it ended.
    #[inline(always)]
    pub fn run(self) -> Result<Outcome> {
        if let Side::Send(Route(Some((peer, envelope))), SendMode::Standard) = self.side
            && let Some(block) = self.data.as_certain_block()
            && engine().try_send_blocking(block, peer, envelope)
        {
            return Ok(Status::EMPTY.into());
        }
        let outcome = match self.side {
            _ if precautions::are_needed() => self.run_with_care()?,
            Side::Send(Route(None), _) => Status::EMPTY.into(),
            Side::Send(Route(Some((peer, envelope))), mode) => {
                engine().send_and_wait(self.data.buffer()?, peer, envelope, mode)?;
                Status::EMPTY.into()
            }
            Side::Receive(filter) => self.judge_received(filter.run(
                #[inline(always)]
                || self.data.buffer(),
            )?),
        };
        Ok(outcome.owned_by(self.comm.id()))
    }

    #[cold]
    fn run_with_care(self) -> Result<Outcome> {
        self.comm.await_stream()?;
        let outcome = self.side.post(&self.data)?.wait();
        Ok(if let Side::Receive(_) = self.side { self.judge_received(outcome) } else { outcome })
    }

    #[inline(always)]
    fn judge_received(self, outcome: Outcome) -> Outcome {
        if !self.data.datatype.is_dense() && outcome.status.len < self.data.len() {
            check_whole_elements(outcome, self.data.datatype)
        } else {
            outcome
        }
    }

    /// Runs it to its end.
    #[inline(always)]
    pub fn complete(self) -> Result<()> {
        self.run()?.check()
    }

    /// Begins it.
    #[inline(always)]
    pub fn start(self) -> Result<Request> {
        let owner = Some(self.comm.id());
        let work = match self.start_plainly() {
            Some(work) => work,
            None => {
                self.comm.await_stream()?;
                self.side.post(&self.data)?
            }
        };
        Ok(Request::new(owner, work))
    }

    #[inline(always)]
    fn start_plainly(self) -> Option<Work> {
        let block = self.data.as_certain_block()?;
        match self.side {
            Side::Send(Route(Some((peer, envelope))), SendMode::Standard) => {
                engine().try_send(block, peer, envelope).then_some(Work::DONE)
            }
            Side::Receive(Filter(Some(pattern), _)) => {
                Some(Work(State::Receive(engine().try_receive(block, pattern)?)))
            }
            _ => None,
        }
    }

    /// An inactive request that can begin it many times.
    pub fn persist(self) -> Request {
        let transfer = PersistentTransfer { side: self.side, data: self.data.owned() };
        Request::persistent(self.comm.clone(), transfer)
    }
}

struct PersistentTransfer {
    side: Side,
    data: Data,
}

impl Recurring for PersistentTransfer {
    fn post(&self) -> Result<Work> {
        self.side.post(&self.data)
    }

    fn plan(&self) -> Result<Start> {
        self.side.plan(&self.data).map(Start::Whole)
    }
}
