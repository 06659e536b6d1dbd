//! A window of a layout as one- and two-dimensional pieces.

use std::ops::Range;

use crate::Layout;
use crate::node::Block;
use crate::seek::{Grain, Piece, Rows};

/// Contiguous bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// The first byte's distance from the base.
    pub offset: isize,
    /// The number of bytes; never 0.
    pub len: usize,
}

/// Rows of equal width at equal distances: what one two-dimensional copy moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    /// The first byte's distance from the base.
    pub offset: isize,
    /// Bytes in a row; never 0.
    pub width: usize,
    /// Bytes from one row to the next: at least `width`, and equal to it for a single row.
    pub pitch: usize,
    /// The number of rows; never 0.
    pub rows: usize,
}

impl Layout {
    /// Where the packed bytes of `window` live, in stream order.
    ///
    /// # Panics
    /// If the window passes the end of the stream.
    pub fn runs(&self, window: Range<usize>) -> impl Iterator<Item = Run> {
        self.rows(window).flat_map(|Rows { offset, width, stride, count }| {
            (0..count).map(move |row| Run { offset: offset + row as isize * stride, len: width })
        })
    }

    /// The bytes of [`runs`](Layout::runs) in the same order, as tiles. Rows that overlap or run
    /// backwards come one to a tile.
    ///
    /// # Panics
    /// If the window passes the end of the stream.
    pub fn tiles(&self, window: Range<usize>) -> impl Iterator<Item = Tile> {
        self.rows(window).flat_map(|Rows { offset, width, stride, count }| {
            let (tiles, pitch, rows) = if count > 1 && stride >= width as isize {
                (1, stride as usize, count)
            } else {
                (count, width, 1)
            };
            (0..tiles).map(move |i| Tile {
                offset: offset + i as isize * stride,
                width,
                pitch,
                rows,
            })
        })
    }

    fn rows(&self, window: Range<usize>) -> impl Iterator<Item = Rows> {
        let mut pieces = self.pieces(window, Grain::Blocks);
        let mut list = List { offset: 0, start: 0, blocks: &[] };
        std::iter::from_fn(move || {
            list.next().or_else(|| match pieces.next()? {
                Piece::Rows(rows) => Some(rows),
                Piece::Blocks { offset, start, blocks } => {
                    list = List { offset, start, blocks };
                    list.next()
                }
                Piece::Items { .. } => unreachable!("the descent goes down to blocks"),
            })
        })
    }
}

/// The members of a list, with each stretch of equal and equally spaced ones taken together.
struct List<'a> {
    offset: isize,
    start: usize,
    blocks: &'a [Block],
}

impl Iterator for List<'_> {
    type Item = Rows;

    fn next(&mut self) -> Option<Rows> {
        let first = self.blocks.first()?;
        let width = first.end - self.start;
        let stride = self.blocks.get(1).map_or(0, |second| second.offset - first.offset);
        let regular = |pair: &&[Block]| {
            pair[1].end - pair[0].end == width && pair[1].offset - pair[0].offset == stride
        };
        let count = 1 + self.blocks.windows(2).take_while(regular).count();
        self.blocks = &self.blocks[count..];
        self.start += count * width;
        Some(Rows { offset: self.offset + first.offset, width, stride, count })
    }
}
