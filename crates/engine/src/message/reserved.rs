//! The contexts and the tag that no communicator's messages have.

/// Communicators' contexts count up from zero, and never get as far as those below this.
const TOP: u64 = 1 << 63;

/// The context of the barriers at the end.
pub(crate) const FAREWELL: u64 = TOP - 1;
/// That in which the ranks tell each other their nodes.
pub(crate) const ROLL_CALL: u64 = TOP - 4;
/// That of ports on the network.
pub(crate) const PORTS: u64 = TOP - 5;

/// Set in the context of a collective's messages, so that they match no others.
pub(crate) const COLLECTIVE_CONTEXT: u64 = TOP;

/// The tag of an order to a window's target. Such a message never reaches the matcher.
pub(crate) const ACCESS_TAG: u32 = u32::MAX;
