//! Collectives: a call becomes a shape, the shape a schedule, and a task runs that.

#[expect(unsafe_code, reason = "reads and writes other processes' buffers")]
mod across;
mod call;
mod direct;
mod plans;
mod run;
mod shadow;
mod steps;
mod team;

pub use self::call::{Blocks, Call, Collective};
pub(crate) use self::plans::Plans;
pub(crate) use self::shadow::Copies;
pub(crate) use self::steps::{Receipts, Running, Steps, judge};
pub use self::team::{Team, Turn};
pub(crate) use self::team::{is_internal, whereabouts_of_step};
