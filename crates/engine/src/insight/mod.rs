//! What a process tells about itself: to `weft status`, to a profiler and in checking mode.

mod agreement;
#[expect(unsafe_code, reason = "keeps a name's address and length in one word")]
pub mod calls;
pub mod findings;
mod inquiry;
mod snapshot;

pub(crate) use self::agreement::{Agreements, Version};
pub(crate) use self::calls::is_threaded;
pub(crate) use self::inquiry::{Sought, Witness, is_open, note};
