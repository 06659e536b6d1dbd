//! Gather algorithms.

mod binomial;
mod direct;

pub(crate) use binomial::binomial;
pub(crate) use direct::direct;
