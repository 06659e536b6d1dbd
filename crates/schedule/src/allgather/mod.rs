//! Allgather algorithms. Each takes `own`: where the block of this rank is at first.

mod bruck;
mod direct;
mod ring;

pub(crate) use bruck::bruck;
pub(crate) use direct::direct;
pub(crate) use ring::ring;
