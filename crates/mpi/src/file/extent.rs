//! The bytes of a file that one access touches.

use std::ops::Range;

use weft_layout::Layout;

/// A part of a view's stream. The layout's offsets are those of the file.
#[derive(Clone)]
pub(super) struct Extent {
    pub(super) layout: Layout,
    pub(super) stream: Range<usize>,
    /// Each byte lies further into the file than the one before.
    pub(super) ascends: bool,
}

/// Bytes of the stream that lie close together in the file.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Cluster {
    pub(super) stream: Range<usize>,
    pub(super) file: Range<usize>,
}

impl Extent {
    pub(super) const EMPTY: Extent =
        Extent { layout: Layout::block(0), stream: 0..0, ascends: true };

    pub(super) fn len(&self) -> usize {
        self.stream.len()
    }

    /// Some of its bytes, counted from its own first.
    pub(super) fn part(&self, bytes: Range<usize>) -> Extent {
        let start = self.stream.start;
        Extent { stream: start + bytes.start..start + bytes.end, ..self.clone() }
    }

    /// Where in the file one of its bytes lies.
    pub(super) fn offset_of(&self, byte: usize) -> usize {
        let at = self.stream.start + byte;
        self.layout.runs(at..at + 1).next().expect("a byte lies somewhere").offset as usize
    }

    /// A range of the file that holds all of it.
    pub(super) fn span(&self) -> Range<usize> {
        match (self.len(), self.layout.bounds()) {
            (0, _) => 0..0,
            (len, _) if self.ascends => self.offset_of(0)..self.offset_of(len - 1) + 1,
            (_, bounds) => bounds.start as usize..bounds.end as usize,
        }
    }

    /// How many of its bytes lie before an offset of the file. It must ascend.
    pub(super) fn bytes_before(&self, offset: usize) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) =
                if self.offset_of(middle) < offset { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    /// Its runs in stream order, joined across holes of up to `hole` bytes for up to `reach` bytes.
    pub(super) fn clusters(&self, hole: usize, reach: usize) -> impl Iterator<Item = Cluster> {
        let runs = self.layout.runs(self.stream.clone());
        let mut runs =
            runs.map(|run| run.offset as usize..run.offset as usize + run.len).peekable();
        let mut at = self.stream.start;
        std::iter::from_fn(move || {
            let (start, mut file) = (at, runs.next()?);
            at += file.len();
            while let Some(run) = runs.next_if(|run| {
                (file.end..=file.end + hole).contains(&run.start) && run.end - file.start <= reach
            }) {
                at += run.len();
                file.end = run.end;
            }
            Some(Cluster { stream: start..at, file })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Bytes 2 to 14 of four-byte runs at 100, 110, 120 and 130.
    fn example() -> Extent {
        let layout = Layout::block(4).repeated(4, 10).unwrap().shifted(100).unwrap();
        Extent { layout, stream: 2..14, ascends: true }
    }

    #[test]
    fn offsets_and_bytes_correspond() {
        assert_eq!(example().span(), 102..132);
        let counts = [0, 103, 104, 110, 111, 999].map(|offset| example().bytes_before(offset));
        assert_eq!(counts, [0, 1, 2, 2, 3, 12]);
    }

    #[test]
    fn clusters_respect_both_limits() {
        assert_eq!(example().clusters(5, 100).count(), 4);
        assert_eq!(
            example().clusters(6, 20).collect::<Vec<_>>(),
            [Cluster { stream: 2..8, file: 102..114 }, Cluster { stream: 8..14, file: 120..132 }]
        );
    }
}
