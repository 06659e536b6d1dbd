//! A rank's slice of a long reduction in host memory, read from and written to the other processes.
//!
//! It goes in parts that stay in the cache, so each byte passes through memory once each way.

use std::ops::Range;

use weft_layout::combine;
use weft_schedule::{Shape, Target};
use weft_shm::Process;

use super::direct::Operands;
use super::run::Run;
use crate::Reduction;
use crate::error::{Error, ErrorKind, Failure};
use crate::task::pieces;

/// Long enough to hide a system call, and short enough for a second-level cache.
const PART: usize = 128 << 10;

impl Run {
    /// If it is unavailable, no operand has changed.
    pub(super) async fn reduce_across(
        &self,
        all: &[Operands<usize>],
        slice: Range<usize>,
    ) -> Result<(), Failure> {
        let (Shape::Reduce { to, in_place, .. }, Some(&Reduction::Builtin(op, scalar))) =
            (&self.call.shape, self.call.reduction.as_ref())
        else {
            unreachable!("this rank has described its operands");
        };
        let (core, rank) = (self.core, self.team.rank());
        let links = (0..self.team.size()).map(|rank| core.node.link(self.team.peer(rank)));
        let processes: Option<Vec<Process>> = links.map(|link| link.process.get()).collect();
        let processes =
            processes.ok_or_else(|| Failure::unavailable("single-copy access is denied"))?;
        let size = (PART / scalar.size() * scalar.size()).min(slice.len());
        let scratch = core.scratch.take(2 * size)?;
        let spare = scratch.buffer().address().expect("scratch is contiguous");

        let mut has_written = false;
        for part in pieces(slice.len(), size) {
            let (at, len) = (slice.start + part.start, part.len());
            let output = |owner: usize| match to {
                Target::Scatter(_) if owner == rank => Some(all[owner].output? + part.start),
                Target::Scatter(_) => None,
                _ => Some(all[owner].output? + at),
            };
            // A rank that has died is for the launcher to report, unless an operand has changed.
            let is_gone =
                |error: &std::io::Error| error.raw_os_error() == Some(libc::ESRCH) && !in_place;
            let failed = |error: std::io::Error, has_written| match has_written && !is_gone(&error)
            {
                false => Failure::Unavailable(format!("single-copy access failed: {error}")),
                true => Error::new(
                    ErrorKind::Buffer,
                    format!("another rank's buffer cannot be reached: {error}"),
                )
                .into(),
            };
            let total = output(rank).filter(|_| !in_place).unwrap_or(spare + size);
            let mut left = None;
            for (owner, operands) in all.iter().enumerate() {
                let mut operand = operands.input + at;
                // SAFETY: all vectors are equally long and hold the part, which only this rank uses.
                // `total` and `spare` have room for it, and lie apart from every input.
                unsafe {
                    if owner != rank {
                        let copy = if left == Some(total) { spare } else { total };
                        processes[owner]
                            .read(operand, copy, len)
                            .map_err(|it| failed(it.error, has_written))?;
                        operand = copy;
                    }
                    if let Some(left) = left {
                        combine(
                            op,
                            scalar,
                            left as _,
                            operand as _,
                            total as _,
                            len / scalar.size(),
                        );
                    }
                }
                left = Some(left.map_or(operand, |_| total));
            }
            // This rank's own output comes last, since it may hold an operand.
            for owner in (1..=all.len()).map(|distance| (rank + distance) % all.len()) {
                let Some(target) = output(owner) else { continue };
                // SAFETY: the owner gave that output for the same call, and waits for this rank.
                unsafe {
                    if owner != rank {
                        processes[owner]
                            .write(target, total, len)
                            .map_err(|it| failed(it.error, has_written || it.is_partial))?;
                    } else if target != total {
                        std::ptr::copy_nonoverlapping(total as *const u8, target as *mut u8, len);
                    }
                }
                has_written = true;
            }
            if part.end < slice.len() {
                core.tasks.next_round().await;
            }
        }
        Ok(())
    }
}
