//! Sections of Fortran arrays, such as `a(9:1:-2, 2:3)`.
//!
//! A call must treat a section as if its items were contiguous (MPI 5.0, 19.1.12). So each open section
//! has a range of addresses that no memory can have, in which they are. Counts, datatypes and
//! displacements apply there as anywhere, and only at the end is the layout mapped onto the real items.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use slab::Slab;
use weft_layout::Layout;

use crate::{Result, ensure, error};

/// An address is this mark, which no processor takes for user memory, a slot, and a place in the slot.
const MARK: usize = 0x14b;
const SLOT_BITS: u32 = 16;
const PLACE_BITS: u32 = 39;
/// The place of the first item. It is in the middle, so that a negative displacement stays in the slot.
const ORIGIN: usize = 1 << (PLACE_BITS - 1);

struct Section {
    first: usize,
    size: usize,
    /// For each dimension, from the fastest: the layout of one step along it, and the stride.
    dimensions: Vec<(Layout, isize)>,
}

/// The open sections.
static SLOTS: Mutex<Slab<Arc<Section>>> = Mutex::new(Slab::new());

/// Whether an address is in the range of a section.
#[inline(always)]
pub(crate) fn holds(address: usize) -> bool {
    address >> (SLOT_BITS + PLACE_BITS) == MARK
}

fn slot_of(address: usize) -> usize {
    (address >> PLACE_BITS) % (1 << SLOT_BITS)
}

/// Opens the section whose first item is at `first`, and returns the address that stands for it. Each
/// dimension is an extent and a stride in bytes.
pub fn open(
    first: usize,
    item_size: isize,
    shape: impl IntoIterator<Item = (isize, isize)>,
) -> Result<usize> {
    let (mut whole, mut dimensions) = (Layout::block(item_size.max(0) as usize), Vec::new());
    for (extent, stride) in shape {
        let outer = whole.repeated(extent.max(0) as usize, stride)?;
        dimensions.push((std::mem::replace(&mut whole, outer), stride));
    }
    let size = whole.size();
    ensure!(size < ORIGIN, Buffer, "an array section has {size} bytes; give a datatype instead");

    let mut sections = SLOTS.lock();
    let slot = sections.vacant_key();
    ensure!(slot < 1 << SLOT_BITS, NoMem, "{slot} array sections are held by persistent requests");
    sections.insert(Arc::new(Section { first, size, dimensions }));
    Ok((MARK << SLOT_BITS | slot) << PLACE_BITS | ORIGIN)
}

/// Closes a section. Operations that have begun on it go on.
pub fn close(address: usize) {
    if holds(address) {
        SLOTS.lock().try_remove(slot_of(address));
    }
}

/// The real address and layout of the bytes that `layout` describes from an address in a section.
#[cold]
pub(crate) fn resolve(address: usize, layout: &Layout) -> Result<(usize, Layout)> {
    let section = SLOTS.lock().get(slot_of(address)).cloned();
    let section = section.ok_or_else(|| error!(Buffer, "its array section is gone"))?;
    let layout = layout.shifted((address % (1 << PLACE_BITS)) as isize - ORIGIN as isize)?;
    let (Range { start, end }, size) = (layout.bounds(), section.size);
    ensure!(
        start >= 0 && end as usize <= size,
        Buffer,
        "the array section has {size} bytes, but the call describes those from {start} to {end}"
    );
    let parts = layout.runs(0..layout.size()).map(|run| {
        let start = run.offset as usize;
        part(&section.dimensions, start..start + run.len)
    });
    Ok((section.first, Layout::concat(parts.collect::<Result<Vec<_>>>()?)?))
}

/// Where some consecutive bytes of a section lie: the end of one step along its slowest dimension,
/// whole steps, and the start of another.
fn part(dimensions: &[(Layout, isize)], bytes: Range<usize>) -> Result<Layout> {
    let (Some(((step, stride), inner)), false) = (dimensions.split_last(), bytes.is_empty()) else {
        return Ok(Layout::block(bytes.len()).shifted(bytes.start as isize)?);
    };
    let size = step.size();
    let within_step = |bytes: Range<usize>| {
        let (index, start) = (bytes.start / size, bytes.start % size);
        Ok(part(inner, start..start + bytes.len())?.shifted(index as isize * stride)?)
    };
    let whole = bytes.start.div_ceil(size)..bytes.end / size;
    if whole.start > whole.end {
        return within_step(bytes);
    }
    Ok(Layout::concat([
        within_step(bytes.start..whole.start * size)?,
        step.repeated(whole.len(), *stride)?.shifted(whole.start as isize * stride)?,
        within_step(whole.end * size..bytes.end)?,
    ])?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(layout: &Layout) -> Vec<isize> {
        layout
            .runs(0..layout.size())
            .flat_map(|run| run.offset..run.offset + run.len as isize)
            .collect()
    }

    #[test]
    fn every_range_and_stride_lands_on_the_right_bytes() {
        let address = open(4096, 2, [(3, -6), (2, 40), (2, -200)]).unwrap();
        let real = |at: isize| at % 2 - 6 * (at / 2 % 3) + 40 * (at / 6 % 2) - 200 * (at / 12);
        for (start, end) in (0..=24).flat_map(|start| (start..=24).map(move |end| (start, end))) {
            let strided = Layout::block(2).repeated((end - start) / 5, 5).unwrap();
            for layout in [Layout::block(end - start), strided] {
                let expected = bytes(&layout).into_iter().map(|at| real(at + start as isize));
                let (first, found) = resolve(address + start, &layout).unwrap();
                assert_eq!((first, bytes(&found)), (4096, expected.collect()), "{start}..{end}");
            }
        }
        assert!(resolve(address + 1, &Layout::block(24)).is_err());
        assert!(resolve(address - 1, &Layout::block(2)).is_err());
    }

    #[test]
    fn closing_frees_the_slot() {
        for _ in 0..2 << SLOT_BITS {
            close(open(4096, 4, [(2, 8)]).unwrap());
        }
    }
}
