//! Cutting data into slices that are converted one at a time, so that memory use is bounded.

use std::ops::Range;

use weft_engine::Buffer;

use super::{Basic, Datatype, external};
use crate::{Error, Result, staging};

/// A slice ends once it has this many bytes in either representation, or this many runs.
const MOST_BYTES: usize = 4 << 20;
const MOST_RUNS: usize = 1 << 16;

/// The bytes that one value of a named type takes in another representation. Never 0.
pub(crate) type Widths<'a> = &'a dyn Fn(Basic) -> Result<usize>;

/// Numbers of one type.
pub(crate) struct Run {
    pub(crate) basic: Basic,
    pub(crate) count: usize,
    /// The bytes of each in the other representation.
    pub(crate) width: usize,
}

/// Consecutive numbers of some data.
#[derive(Default)]
pub(crate) struct Slice {
    pub(crate) runs: Vec<Run>,
    /// Which of the data's numbers they are.
    pub(crate) numbers: Range<usize>,
    /// Where they are in its packed bytes.
    pub(crate) native: Range<usize>,
    /// The same in the other representation.
    pub(crate) foreign: Range<usize>,
}

impl Slice {
    fn push(&mut self, run: Run) {
        self.numbers.end += run.count;
        self.native.end += run.count * run.basic.size();
        self.foreign.end += run.count * run.width;
        match self.runs.last_mut() {
            Some(last) if last.basic == run.basic => last.count += run.count,
            _ => self.runs.push(run),
        }
    }

    /// How many more bytes it takes.
    fn room(&self) -> usize {
        let used = self.native.len().max(self.foreign.len());
        if self.runs.len() < MOST_RUNS { MOST_BYTES.saturating_sub(used) } else { 0 }
    }

    /// An empty slice at one end of this one.
    fn edge(&self, end: fn(&Range<usize>) -> usize) -> Slice {
        let at = |range| end(range)..end(range);
        let (numbers, native, foreign) = (at(&self.numbers), at(&self.native), at(&self.foreign));
        Slice { runs: Vec::new(), numbers, native, foreign }
    }

    /// Keeps only the numbers that lie wholly in its first `len` foreign bytes.
    pub(crate) fn truncate(&mut self, len: usize) {
        if len >= self.foreign.len() {
            return;
        }
        for run in std::mem::replace(self, self.edge(|range| range.start)).runs {
            let count = run.count.min((len - self.foreign.len()) / run.width);
            if count > 0 {
                self.push(Run { count, ..run });
            }
            if count < run.count {
                return;
            }
        }
    }

    /// Gives its bytes in `external32`, from a buffer in any memory that holds just this slice.
    pub(crate) fn encode(&self, from: Buffer, mut foreign: &mut [u8]) -> Result<()> {
        let mut native = vec![0; from.len()];
        staging::read(from, &mut native)?;
        let mut native = &native[..];
        self.runs
            .iter()
            .for_each(|run| external::encode(run.basic, run.count, &mut native, &mut foreign));
        Ok(())
    }

    /// The reverse of [`Slice::encode`].
    pub(crate) fn decode(&self, mut foreign: &[u8], into: Buffer) -> Result<()> {
        let mut native = vec![0; into.len()];
        let mut rest = &mut native[..];
        self.runs
            .iter()
            .for_each(|run| external::decode(run.basic, run.count, &mut foreign, &mut rest));
        staging::write(&native, into)
    }
}

impl Datatype {
    /// The bytes that `count` items take in another representation.
    pub(crate) fn foreign_size(&self, count: usize, widths: Widths) -> Result<usize> {
        let mut size = Ok(0usize);
        self.for_each_run(count.min(1), &mut |basic, numbers| {
            if let (Ok(sum), 1..) = (&size, numbers) {
                size = widths(basic).map(|width| sum.saturating_add(width.saturating_mul(numbers)));
            }
        });
        size?
            .checked_mul(count)
            .filter(|&len| len <= isize::MAX as usize)
            .ok_or_else(Error::overflow)
    }

    /// Calls `visit` for each slice of `count` items, in order, for as long as it returns true.
    pub(crate) fn for_each_slice(
        &self,
        count: usize,
        widths: Widths,
        visit: &mut dyn FnMut(&mut Slice) -> Result<bool>,
    ) -> Result<()> {
        let (mut slice, mut going) = (Slice::default(), Ok(true));
        let mut add = |basic: Basic, mut left: usize| -> Result<bool> {
            while left > 0 {
                let width = widths(basic)?;
                let count = left.min(slice.room().div_ceil(width.max(basic.size())));
                slice.push(Run { basic, count, width });
                left -= count;
                if slice.room() == 0 {
                    let next = slice.edge(|range| range.end);
                    if !visit(&mut std::mem::replace(&mut slice, next))? {
                        return Ok(false);
                    }
                }
            }
            Ok(true)
        };
        self.for_each_run(count, &mut |basic, count| {
            if let Ok(true) = going {
                going = add(basic, count);
            }
        });
        if going? && !slice.runs.is_empty() {
            visit(&mut slice)?;
        }
        Ok(())
    }
}
