//! Probes and matched probes.

use weft_engine::Pattern;

use super::receive_into;
use crate::environment::{self, engine};
use crate::{Comm, Data, Id, Operation, Rank, Result, Status, Tag, Work};

/// A message that a matched probe has taken out of matching.
pub struct Message(Option<(Comm, weft_engine::Message)>);

impl Message {
    /// What a matched probe of `MPI_PROC_NULL` gives.
    pub const FROM_NULL: Message = Message(None);

    /// Whether it is [`Message::FROM_NULL`].
    pub fn is_from_null(&self) -> bool {
        self.0.is_none()
    }

    fn with_status(self) -> (Message, Status) {
        let status =
            self.0.as_ref().map_or(Status::FROM_NULL, |(_, message)| message.status().into());
        (self, status)
    }

    /// Its receive.
    pub fn receive(self, data: Data) -> Operation<impl FnOnce() -> Result<Work>> {
        let owner = self.0.as_ref().map_or_else(Id::fresh, |(comm, _)| comm.id());
        let post = move || match self.0 {
            Some((comm, message)) => {
                comm.await_stream()?;
                Ok(receive_into(data.buffer()?, |buffer| engine().receive_message(buffer, message)))
            }
            None => Ok(Work::FROM_NULL),
        };
        Operation::new(owner, post)
    }
}

impl Comm {
    /// Looks for a message: once after a round of progress, or until there is one.
    fn search<T>(
        &self,
        (source, tag): (Rank, Tag),
        wait: bool,
        from_null: T,
        look: impl Fn(Pattern) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(pattern) = self.filter(source, "tag", tag)?.0 else { return Ok(Some(from_null)) };
        if !wait {
            environment::progress();
            return Ok(look(pattern));
        }
        let mut found = None;
        environment::wait_until(|| {
            found = found.take().or_else(|| look(pattern));
            found.is_some()
        });
        Ok(found)
    }

    fn look(&self, source: Rank, tag: Tag, wait: bool) -> Result<Option<Status>> {
        self.search((source, tag), wait, Status::FROM_NULL, |pattern| {
            engine().probe(pattern).map(Status::from)
        })
    }

    fn claim(&self, source: Rank, tag: Tag, wait: bool) -> Result<Option<(Message, Status)>> {
        let take =
            |pattern| engine().take(pattern).map(|message| Message(Some((self.clone(), message))));
        Ok(self.search((source, tag), wait, Message::FROM_NULL, take)?.map(Message::with_status))
    }

    /// Describes the message that a receive would get, if it has come.
    pub fn try_probe(&self, source: Rank, tag: Tag) -> Result<Option<Status>> {
        self.look(source, tag, false)
    }

    /// Describes the message that a receive would get, once it has come.
    pub fn probe(&self, source: Rank, tag: Tag) -> Result<Status> {
        Ok(self.look(source, tag, true)?.expect("the search waited"))
    }

    /// Takes the message that a receive would get, if it has come.
    pub fn try_take(&self, source: Rank, tag: Tag) -> Result<Option<(Message, Status)>> {
        self.claim(source, tag, false)
    }

    /// Takes the message that a receive would get, once it has come.
    pub fn take(&self, source: Rank, tag: Tag) -> Result<(Message, Status)> {
        Ok(self.claim(source, tag, true)?.expect("the search waited"))
    }
}
