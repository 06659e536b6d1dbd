//! The sources of messages in a private context, which keep the library's own uses of it apart.
//!
//! A source with neither bit below is a process's badge, while ranks agree on a context, or else a rank
//! of a file's communicator, from which no other is ever made.

/// Set in the source of the messages between the leaders of two groups.
pub(crate) const LEADER: u32 = 1 << 30;

/// Set in the source of a partitioned send's plan.
pub(crate) const PLAN: u32 = 1 << 31;

/// That of a generalised request's signal. No other has both bits.
pub(crate) const SIGNAL: u32 = PLAN | LEADER;
