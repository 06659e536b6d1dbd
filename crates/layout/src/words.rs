//! A layout as a list of numbers, for another process.

use crate::Layout;
use crate::node::Body;

// What a layout's item is. A positive number is the length of a list of layouts.
const BLOCK: i64 = 0;
const BLOCKS: i64 = -1;

/// The most levels that are read, which keeps whatever walks a layout within its stack. A datatype has
/// at most 1,024 of lists, and 63 of loops, each of which doubles its size.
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
        // The lists that have begun, each with its length and its parts so far.
        let mut open: Vec<(Repetition, usize, Vec<Layout>)> = Vec::new();
        loop {
            let repetition = Repetition::read(words)?;
            let mut layout = match words.next()? {
                BLOCK => repetition.of(Layout::block(size(words)?))?,
                BLOCKS => repetition.of(read_blocks(words)?)?,
                len => {
                    (open.len() < DEEPEST).then_some(())?;
                    open.push((repetition, usize::try_from(len).ok()?, Vec::new()));
                    continue;
                }
            };
            while let Some((repetition, _, mut parts)) =
                open.pop_if(|(_, len, parts)| parts.len() + 1 == *len)
            {
                parts.push(layout);
                layout = repetition.of(Layout::concat(parts).ok()?)?;
            }
            match open.last_mut() {
                Some((_, _, parts)) => parts.push(layout),
                None => return Some(layout),
            }
        }
    }
}

/// What a layout does with its item.
struct Repetition {
    offset: isize,
    count: usize,
    stride: isize,
}

impl Repetition {
    fn read(words: &mut impl Iterator<Item = i64>) -> Option<Repetition> {
        let (offset, count, stride) = (words.next()?, size(words)?, words.next()?);
        Some(Repetition { offset: offset as isize, count, stride: stride as isize })
    }

    fn of(self, item: Layout) -> Option<Layout> {
        item.repeated(self.count, self.stride).and_then(|all| all.shifted(self.offset)).ok()
    }
}

fn size(words: &mut impl Iterator<Item = i64>) -> Option<usize> {
    usize::try_from(words.next()?).ok()
}

fn read_blocks(words: &mut impl Iterator<Item = i64>) -> Option<Layout> {
    let mut done = 0;
    let blocks = (0..size(words)?).map(|_| {
        let (offset, end) = (words.next()?, size(words)?);
        let len = end.checked_sub(std::mem::replace(&mut done, end))?;
        Layout::block(len).shifted(offset as isize).ok()
    });
    Layout::concat(blocks.collect::<Option<Vec<_>>>()?).ok()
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
