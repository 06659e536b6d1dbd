//! All-to-all algorithms.

mod bruck;
mod direct;
mod pairwise;

pub(crate) use bruck::bruck;
pub(crate) use direct::direct;
pub(crate) use pairwise::pairwise;
