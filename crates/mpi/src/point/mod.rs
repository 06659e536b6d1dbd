//! Point-to-point communication.

mod buffered;
mod exchange;
mod probe;

use weft_engine::{Buffer, Envelope, Pattern, Peer};

pub use buffered::{Attachment, SendBuffer};
pub use probe::Message;
pub use weft_engine::Mode as SendMode;

use crate::environment::engine;
use crate::request::State;
use crate::{Comm, Data, Operation, Post, Rank, Result, Status, Tag, Work, error};

/// Where a message goes. `None` is `MPI_PROC_NULL`.
#[derive(Clone, Copy)]
struct Route(Option<(Peer, Envelope)>);

/// Which messages a receive takes. `None` is `MPI_PROC_NULL`.
#[derive(Clone, Copy)]
struct Filter(Option<Pattern>);

#[inline]
pub(crate) fn send_tag(name: &str, tag: Tag) -> Result<u32> {
    match tag {
        Some(tag) => {
            tag.try_into().map_err(|_| error!(Tag, "{name} is {tag}, but must not be negative"))
        }
        None => Err(error!(Tag, "{name} is MPI_ANY_TAG, which only a receive may use")),
    }
}

impl Route {
    #[inline]
    fn post(self, mode: SendMode, buffer: impl FnOnce() -> Result<Buffer>) -> Result<Work> {
        let Some((peer, envelope)) = self.0 else { return Ok(Work::done(Status::EMPTY)) };
        Ok(Work(State::Send(engine().send(buffer()?, peer, envelope, mode))))
    }
}

impl Filter {
    #[inline]
    fn post(self, buffer: impl FnOnce() -> Result<Buffer>) -> Result<Work> {
        let Some(pattern) = self.0 else { return Ok(Work::done(Status::FROM_NULL)) };
        Ok(Work(State::Receive(engine().receive(buffer()?, pattern))))
    }
}

impl Comm {
    #[inline]
    fn route(&self, dest: Rank, tag_name: &str, tag: Tag) -> Result<Route> {
        let (context, tag) = (self.channel()?.context.public(), send_tag(tag_name, tag)?);
        let peer = match dest {
            Rank::At(rank) => self.group().peers()[self.member("dest", rank)?],
            Rank::Null => return Ok(Route(None)),
            Rank::Any => {
                return Err(error!(Rank, "dest is MPI_ANY_SOURCE, which only a receive may use"));
            }
        };
        Ok(Route(Some((peer, Envelope { context, source: self.rank() as u32, tag }))))
    }

    #[inline]
    fn filter(&self, source: Rank, tag_name: &str, tag: Tag) -> Result<Filter> {
        let context = self.channel()?.context.public();
        let tag = if tag.is_some() { Some(send_tag(tag_name, tag)?) } else { None };
        let source = match source {
            Rank::At(rank) => Some(self.member("source", rank)? as u32),
            Rank::Any => None,
            Rank::Null => return Ok(Filter(None)),
        };
        Ok(Filter(Some(Pattern { context, source, tag })))
    }

    /// A send. A ready send is a standard one.
    #[inline]
    pub fn send(
        &self,
        data: Data,
        dest: Rank,
        tag: Tag,
        mode: SendMode,
    ) -> Result<Operation<impl Post + use<>>> {
        let route = self.route(dest, "tag", tag)?;
        Ok(Operation { owner: self.id(), post: move || route.post(mode, || data.buffer()) })
    }

    /// A receive.
    #[inline]
    pub fn receive(
        &self,
        data: Data,
        source: Rank,
        tag: Tag,
    ) -> Result<Operation<impl Post + use<>>> {
        let filter = self.filter(source, "tag", tag)?;
        Ok(Operation { owner: self.id(), post: move || filter.post(|| data.buffer()) })
    }
}
