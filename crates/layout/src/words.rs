//! A layout as a list of numbers, for another process.

use crate::node::Body;
use crate::{Layout, Overflow};

// What a layout's item is. A positive number is the length of a list of layouts.
const BLOCK: i64 = 0;
const BLOCKS: i64 = -1;

impl Layout {
    /// Appends a description, whose length does not grow with the count of any loop.
    pub fn describe(&self, words: &mut Vec<i64>) {
        words.extend([self.offset as i64, self.count as i64, self.stride as i64]);
        match self.node.as_ref().map(|node| &node.body) {
            None => words.extend([BLOCK, self.width as i64]),
            Some(Body::Loop(inner)) => {
                words.push(1);
                inner.describe(words);
            }
            Some(Body::Parts(parts)) => {
                words.push(parts.len() as i64);
                parts.iter().for_each(|part| part.layout.describe(words));
            }
            Some(Body::Blocks(blocks)) => {
                words.extend([BLOCKS, blocks.len() as i64]);
                words.extend(blocks.iter().flat_map(|b| [b.offset as i64, b.end as i64]));
            }
        }
    }

    /// Reads what [`Layout::describe`] wrote, and no more.
    ///
    /// # Panics
    /// If the words end too soon.
    pub fn described(words: &mut impl Iterator<Item = i64>) -> Result<Layout, Overflow> {
        let mut next = || words.next().expect("a layout's description is whole");
        let (offset, count, stride) = (next() as isize, next() as usize, next() as isize);
        let item = match next() {
            BLOCK => Layout::block(next() as usize),
            BLOCKS => {
                let mut done = 0;
                let blocks = (0..next()).map(|_| {
                    let (offset, end) = (next() as isize, next() as usize);
                    Layout { offset, ..Layout::block(end - std::mem::replace(&mut done, end)) }
                });
                Layout::concat(blocks)?
            }
            len => {
                let parts = (0..len).map(|_| Layout::described(words));
                Layout::concat(parts.collect::<Result<Vec<_>, _>>()?)?
            }
        };
        item.repeated(count, stride)?.shifted(offset)
    }
}
