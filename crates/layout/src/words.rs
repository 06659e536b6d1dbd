//! A layout as a list of numbers, for another process.

use crate::Layout;
use crate::node::Body;

// What a layout's item is. A positive number is the length of a list of layouts.
const BLOCK: i64 = 0;
const BLOCKS: i64 = -1;

/// The most levels that are read, which keeps the reader within any thread's stack. A datatype has at
/// most 1,024 of lists, and 63 of loops, each of which doubles its size.
const DEEPEST: usize = 1100;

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

    /// Reads what [`Layout::describe`] wrote, and no more. Any other words give `None` or a valid layout.
    pub fn described(words: &mut impl Iterator<Item = i64>) -> Option<Layout> {
        Layout::read(words, DEEPEST)
    }

    fn read(words: &mut impl Iterator<Item = i64>, levels: usize) -> Option<Layout> {
        let size = |word: Option<i64>| usize::try_from(word?).ok();
        let (offset, count, stride) = (words.next()?, size(words.next())?, words.next()?);
        let item = match words.next()? {
            BLOCK => Layout::block(size(words.next())?),
            BLOCKS => {
                let mut done = 0;
                let blocks = (0..size(words.next())?).map(|_| {
                    let (offset, end) = (words.next()?, size(words.next())?);
                    let len = end.checked_sub(std::mem::replace(&mut done, end))?;
                    Layout::block(len).shifted(offset as isize).ok()
                });
                Layout::concat(blocks.collect::<Option<Vec<_>>>()?).ok()?
            }
            len => {
                let parts =
                    (0..size(Some(len))?).map(|_| Layout::read(words, levels.checked_sub(1)?));
                Layout::concat(parts.collect::<Option<Vec<_>>>()?).ok()?
            }
        };
        item.repeated(count, stride as isize).and_then(|all| all.shifted(offset as isize)).ok()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(20_000))]

        #[test]
        fn any_words_give_nothing_or_a_layout_within_its_bounds(
            words in prop::collection::vec(prop_oneof![9 => -1..4i64, 1 => any::<i64>(), 1 => Just(i64::MAX)], 0..24),
        ) {
            if let Some(layout) = Layout::described(&mut words.into_iter()) {
                let bounds = layout.bounds();
                for run in layout.runs(0..layout.size()).take(64) {
                    prop_assert!(bounds.start <= run.offset && run.offset + run.len as isize <= bounds.end);
                }
            }
        }
    }

    #[test]
    fn endless_nesting_is_refused() {
        assert!(Layout::described(&mut [0, 1, 0, 1].into_iter().cycle()).is_none());
    }
}
