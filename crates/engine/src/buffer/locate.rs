//! Finds where each byte of a layout lives, with as few driver queries as that takes.

use std::ops::Range;
use std::sync::Arc;

use weft_gpu::{Allocation, BLOCK, Unanswered, classify, gpu_memory_can_exist};
use weft_layout::{Layout, Tile};

use super::{Buffer, Detail, GpuMemory, Home};
use crate::error::{Error, ErrorKind, Result};
use crate::settings;

pub(super) fn span(base: usize, layout: &Layout) -> Range<usize> {
    let bounds = layout.bounds();
    base.wrapping_add_signed(bounds.start)..base.wrapping_add_signed(bounds.end)
}

#[inline(always)]
pub(super) fn may_be_gpu(len: usize) -> bool {
    len > 0 && gpu_memory_can_exist() && settings::get().is_ok_and(|settings| settings.gpu)
}

/// `None` if the block is host memory.
#[inline(never)]
pub(super) fn block(base: usize, len: usize) -> Result<Option<Arc<Detail>>> {
    let layout = Layout::block(len);
    Ok(match home(base, &layout)? {
        Home::Host => None,
        home => Some(Detail::new(base, layout, home)),
    })
}

pub(super) fn buffer(base: usize, layout: Layout) -> Result<Buffer> {
    let len = layout.size();
    let home = if may_be_gpu(len) { home(base, &layout)? } else { Home::Host };
    Ok(match (layout.as_block(), &home) {
        (Some(offset), Home::Host) => {
            Buffer { start: base.wrapping_add_signed(offset), len, detail: None }
        }
        _ => Buffer { start: 0, len, detail: Some(Detail::new(base, layout, home)) },
    })
}

#[inline]
fn home(base: usize, layout: &Layout) -> Result<Home> {
    let span = span(base, layout);
    match classify(span.start) {
        Err(Unanswered::InCallback) => Ok(Home::Unknown),
        Err(why) => Err(unknown(span.start, why)),
        Ok(None) if layout.as_block().is_some() || is_all_host(base, layout, &span) => {
            Ok(Home::Host)
        }
        Ok(Some(allocation)) if reach(&allocation, &span) == span.end => {
            Ok(GpuMemory::home(allocation, false))
        }
        Ok(_) => by_runs(base, layout),
    }
}

/// A failure takes the layout to [`by_runs`], which meets it again.
fn allocation_at(address: usize) -> Option<Allocation> {
    classify(address).ok().flatten()
}

/// The first address of each block that `span` reaches after its first.
fn later_blocks(span: &Range<usize>) -> impl ExactSizeIterator<Item = usize> {
    ((span.start | (BLOCK - 1)).saturating_add(1)..span.end).step_by(BLOCK)
}

/// Whether a layout whose lowest byte is in host memory stays there. It asks about one byte in each
/// block that the layout touches: an untouched one could lie between two GPU allocations.
fn is_all_host(base: usize, layout: &Layout, span: &Range<usize>) -> bool {
    if later_blocks(span).len() == 0 {
        return true;
    }
    let mut host_blocks = [span.start / BLOCK; 64];
    let mut is_host = |address: usize| {
        let remembered = &mut host_blocks[address / BLOCK % 64];
        std::mem::replace(remembered, address / BLOCK) == address / BLOCK
            || classify(address) == Ok(None)
    };
    layout.tiles(0..layout.size()).all(|Tile { offset, pitch, rows, .. }| {
        let (first, mut row) = (base.wrapping_add_signed(offset), 0);
        while row + 1 < rows {
            if !is_host(first + row * pitch) {
                return false;
            }
            row += (BLOCK - (first + row * pitch) % BLOCK).div_ceil(pitch);
        }
        is_host(first + (rows - 1) * pitch)
    })
}

/// How far into `span` the memory of `allocation` goes. A virtual range may have unmapped holes.
fn reach(allocation: &Allocation, span: &Range<usize>) -> usize {
    let inside = span.start..span.end.min(allocation.range.end);
    let is_one_piece = allocation.context.is_some()
        || later_blocks(&inside).len() == 0
        || allocation_at(inside.end - 1).is_some_and(|last| last.id == allocation.id);
    if is_one_piece {
        return inside.end;
    }
    later_blocks(&inside).find(|&block| allocation_at(block).is_none()).unwrap_or(inside.end)
}

/// The general case: a struct whose fields lie in different allocations, or an overrun.
#[cold]
fn by_runs(base: usize, layout: &Layout) -> Result<Home> {
    let mut regions: Vec<(Range<usize>, Option<Allocation>)> = Vec::new();
    // Addresses that are known to be in the last region's memory.
    let mut known = 0..0;
    // A run can pass from one allocation into its neighbour only where two fields happen to touch.
    let may_cross = layout.as_block().is_none();
    let mut gpu_end = None;
    for run in layout.runs(0..layout.size()) {
        let mut at = base.wrapping_add_signed(run.offset);
        let (first, end) = (at, at.saturating_add(run.len));
        while at < end {
            let packed = regions.last().map_or(0, |(range, _)| range.end);
            if !known.contains(&at) {
                let found = classify(at).map_err(|why| unknown(at, why))?;
                let ran_off = at > first && !(may_cross && found.is_some());
                let fell_in_gap = found.is_none()
                    && gpu_end.is_some_and(|end: usize| (end - 1) / BLOCK == at / BLOCK);
                if let Some(gpu_end) = gpu_end.filter(|_| ran_off || fell_in_gap) {
                    return Err(overrun(base, layout, gpu_end));
                }
                let block_end = (at | (BLOCK - 1)).saturating_add(1);
                known = at..found
                    .as_ref()
                    .map_or(end.max(block_end), |gpu| reach(gpu, &(at..end.max(block_end))));
                gpu_end = found.is_some().then_some(known.end);
                if regions.last().is_none_or(|(_, last)| *last != found) {
                    regions.push((packed..packed, found));
                }
            }
            let taken = end.min(known.end) - at;
            regions.last_mut().expect("the first address was not known").0.end += taken;
            at += taken;
        }
    }
    let home_of =
        |found: Option<Allocation>| found.map_or(Home::Host, |gpu| GpuMemory::home(gpu, false));
    if regions.len() == 1 {
        return Ok(home_of(regions.remove(0).1));
    }
    let detail_of = |(range, found)| (range, Detail::new(base, layout.clone(), home_of(found)));
    Ok(Home::Mixed(regions.into_iter().map(detail_of).collect()))
}

#[cold]
fn unknown(address: usize, why: Unanswered) -> Error {
    let cause = match why {
        Unanswered::Failed(error) => return error.into(),
        Unanswered::TooOld => "is too old for Weft; install one for CUDA 11.4 or later",
        Unanswered::InCallback => "answers no question in a callback",
    };
    Error::new(
        ErrorKind::Gpu,
        format!("{address:#x} is not host memory, and the CUDA driver {cause}"),
    )
}

fn overrun(base: usize, layout: &Layout, gpu_end: usize) -> Error {
    let span = span(base, layout);
    let message = format!(
        "the data at {:#x} runs {} bytes past the end of its GPU allocation at {gpu_end:#x}: \
         check the count and the datatype against the size that was allocated",
        span.start,
        span.end.saturating_sub(gpu_end),
    );
    Error::new(ErrorKind::Buffer, message)
}
