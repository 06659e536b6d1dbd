//! The runs of irregular layouts, kept in GPU memory for the kernels to search.

use rustc_hash::FxHashMap;
use weft_layout::{Layout, Leaf};

use super::Side;
use crate::stream::CopyStream;
use crate::{Context, Direction, Operand};

/// A table's guide has an entry for at least so many runs on average, and a kernel searches only those.
const RUNS_PER_GUIDE: usize = 4;

#[derive(Clone, Copy, Default)]
struct Table {
    address: u64,
    runs: u32,
    guide_shift: u32,
}

/// For each multiple of `1 << shift` below `len`, the run that holds that byte. Then the last run.
fn guide(runs: &[[u64; 2]], len: usize, shift: u32) -> impl Iterator<Item = u32> {
    let run_of = |byte: u64| runs.partition_point(|&[start, _]| start <= byte) as u32 - 1;
    (0..len as u64).step_by(1 << shift).chain([u64::MAX]).map(run_of)
}

/// The most bytes that the table of an irregular leaf takes.
fn table_size(leaf: &Layout) -> usize {
    let per_run = size_of::<[u64; 2]>() + size_of::<u32>() / RUNS_PER_GUIDE;
    leaf.run_count().saturating_add(2).saturating_mul(per_run)
}

/// A cache by layout id, filled from the front and emptied all at once.
pub(crate) struct Tables {
    capacity: usize,
    memory: Option<usize>,
    used: usize,
    overflowed: bool,
    known: FxHashMap<u64, Table>,
}

impl Tables {
    /// For messages, with room for 2.2 million runs.
    pub(crate) fn for_messages() -> Tables {
        Tables::of(36 << 20)
    }

    /// For streams, with room for 1.4 million. With the staging memory, the two stay below 128 MiB.
    pub(crate) fn for_streams() -> Tables {
        Tables::of(24 << 20)
    }

    fn of(capacity: usize) -> Tables {
        Tables { capacity, memory: None, used: 0, overflowed: false, known: FxHashMap::default() }
    }

    /// `operand` as a kernel takes it. `None` if it needs a table, for which there is no room now.
    pub(crate) fn side(
        &mut self,
        context: &Context,
        copies: CopyStream,
        operand: Operand,
    ) -> Option<Side> {
        let strided = operand.layout.strided();
        let (leaf, table) = match &strided.leaf {
            Leaf::Block(len) => (*len, Table::default()),
            Leaf::Irregular { id, layout } => {
                (layout.size(), self.get(context, copies, *id, layout)?)
            }
        };
        Some(Side {
            base: operand.base.wrapping_add_signed(strided.offset) as u64,
            start: operand.start as u64,
            leaf: leaf as u64,
            table: table.address,
            runs: table.runs,
            guide_shift: table.guide_shift,
            counts: std::array::from_fn(|i| {
                strided.dims.get(i).map_or(u64::MAX, |dim| dim.count as u64)
            }),
            strides: std::array::from_fn(|i| {
                strided.dims.get(i).map_or(0, |dim| dim.stride as i64)
            }),
        })
    }

    fn get(
        &mut self,
        context: &Context,
        copies: CopyStream,
        id: u64,
        layout: &Layout,
    ) -> Option<Table> {
        if let Some(&table) = self.known.get(&id) {
            return Some(table);
        }
        let most = table_size(layout);
        if most > self.capacity - self.used {
            self.overflowed |= most <= self.capacity;
            return None;
        }
        if self.memory.is_none() {
            self.memory = context.allocate(self.capacity).ok();
        }
        let address = self.memory? + self.used;
        let mut packed = 0;
        let mut entries: Vec<[u64; 2]> = layout
            .runs(0..layout.size())
            .map(|run| {
                packed += run.len;
                [(packed - run.len) as u64, run.offset as u64]
            })
            .collect();
        let (runs, len) = (entries.len(), layout.size());
        let guide_shift = len.div_ceil(runs.div_ceil(RUNS_PER_GUIDE)).next_power_of_two().ilog2();
        let mut guide: Vec<u32> = guide(&entries, len, guide_shift).collect();
        guide.resize(guide.len().next_multiple_of(4), 0);
        let (packs, _) = guide.as_chunks::<4>();
        entries.extend(packs.iter().map(|&pack| bytemuck::cast::<_, [u64; 2]>(pack)));
        // SAFETY: no table lies at or beyond `used`, and this one fits.
        unsafe {
            copies.copy_now(
                context,
                Direction::ToGpu,
                address,
                bytemuck::cast_slice_mut(&mut entries),
            )
        }
        .ok()?;
        self.used += size_of_val(entries.as_slice());
        let table = Table { address: address as u64, runs: runs as u32, guide_shift };
        self.known.insert(id, table);
        Some(table)
    }

    /// Whether the tables of these operands do not fit now, and would if the others went.
    pub(crate) fn are_in_the_way(&self, operands: &[Operand]) -> bool {
        let (mut all, mut missing) = (0usize, 0usize);
        for operand in operands.iter().filter(|operand| operand.block().is_none()) {
            if let Leaf::Irregular { id, layout } = &operand.layout.strided().leaf {
                let size = table_size(layout);
                all = all.saturating_add(size);
                missing =
                    missing.saturating_add(if self.known.contains_key(id) { 0 } else { size });
            }
        }
        missing > self.capacity - self.used && all <= self.capacity
    }

    /// Forgets every table. No launch may be using one.
    pub(crate) fn clear(&mut self) {
        (self.used, self.overflowed) = (0, false);
        self.known.clear();
    }

    /// The same if a table was turned away.
    pub(crate) fn recycle(&mut self) {
        if self.overflowed {
            self.clear();
        }
    }
}
