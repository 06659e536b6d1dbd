//! Ranks, tags and what a completed operation reports.

use crate::{Error, Id, Result};

/// A rank as a program gives it. The call that takes it checks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    /// One process.
    At(i32),
    /// `MPI_ANY_SOURCE`.
    Any,
    /// `MPI_PROC_NULL`.
    Null,
}

/// A tag as a program gives it. `None` is `MPI_ANY_TAG`.
pub type Tag = Option<i32>;

/// What an operation transferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// The sender.
    pub source: Rank,
    /// The message's tag.
    pub tag: Tag,
    /// Packed bytes.
    pub len: usize,
    /// Whether the operation was cancelled.
    pub cancelled: bool,
}

impl Status {
    /// The status of an operation that has nothing to report.
    pub const EMPTY: Status = Status { source: Rank::Any, tag: None, len: 0, cancelled: false };
    /// The status of a receive from `MPI_PROC_NULL`.
    pub const FROM_NULL: Status = Status { source: Rank::Null, ..Status::EMPTY };
}

impl From<weft_engine::Status> for Status {
    #[inline(always)]
    fn from(status: weft_engine::Status) -> Status {
        let weft_engine::Status { source, tag, len, cancelled } = status;
        Status { source: Rank::At(source as i32), tag: Some(tag as i32), len, cancelled }
    }
}

/// How an operation ended. A truncated receive has both a status and an error.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// What it transferred.
    pub status: Status,
    /// Why it failed, if it did.
    pub error: Option<Error>,
}

impl Outcome {
    /// Names the object whose error handler should hear of its failure.
    #[inline(always)]
    pub(crate) fn owned_by(self, owner: Id) -> Outcome {
        Outcome { error: self.error.map(|error| error.owned_by(Some(owner))), ..self }
    }

    /// Its error, if it has one.
    #[inline]
    pub fn check(self) -> Result<()> {
        self.error.map_or(Ok(()), Err)
    }
}

impl From<Status> for Outcome {
    #[inline(always)]
    fn from(status: Status) -> Outcome {
        Outcome { status, error: None }
    }
}

impl From<weft_engine::Outcome> for Outcome {
    #[inline(always)]
    fn from(outcome: weft_engine::Outcome) -> Outcome {
        Outcome { status: outcome.status.into(), error: outcome.error.map(|error| (*error).into()) }
    }
}
