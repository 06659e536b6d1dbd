//! Where a datatype's bytes lie, with MPI's rules for its bounds.

use std::cmp::Ordering;

use weft_layout::Layout;

use super::Basic;
use crate::{Error, Result};

/// What set a bound. Each outranks those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    /// Nothing did, and it stays at 0.
    Nothing,
    Data,
    Program,
}

/// A lower or upper bound.
#[derive(Clone, Copy)]
struct Bound {
    at: isize,
    origin: Origin,
}

/// A layout with bounds.
#[derive(Clone)]
pub(super) struct Shape {
    pub(super) layout: Layout,
    lower: Bound,
    upper: Bound,
    alignment: usize,
}

pub(super) fn product(a: isize, b: isize) -> Result<isize> {
    a.checked_mul(b).ok_or_else(Error::overflow)
}

impl Bound {
    const UNSET: Bound = Bound { at: 0, origin: Origin::Nothing };

    fn moved(self, by: isize) -> Result<Bound> {
        if self.origin == Origin::Nothing {
            return Ok(self);
        }
        Ok(Bound { at: self.at.checked_add(by).ok_or_else(Error::overflow)?, ..self })
    }

    fn merged(self, other: Bound, pick: fn(isize, isize) -> isize) -> Bound {
        match self.origin.cmp(&other.origin) {
            Ordering::Greater => self,
            Ordering::Less => other,
            Ordering::Equal => Bound { at: pick(self.at, other.at), ..self },
        }
    }
}

impl Shape {
    const EMPTY: Shape =
        Shape { layout: Layout::block(0), lower: Bound::UNSET, upper: Bound::UNSET, alignment: 1 };

    pub(super) fn basic(basic: Basic) -> Shape {
        let marker = Bound { at: 0, origin: Origin::Program };
        match basic {
            Basic::Lb => Shape { lower: marker, ..Shape::EMPTY },
            Basic::Ub => Shape { upper: marker, ..Shape::EMPTY },
            _ => Shape {
                layout: Layout::block(basic.size()),
                lower: Bound { at: 0, origin: Origin::Data },
                upper: Bound { at: basic.size() as isize, origin: Origin::Data },
                alignment: basic.word_size(),
            },
        }
    }

    /// A C struct of two basic members.
    pub(super) fn pair(first: &Shape, second: &Shape) -> Shape {
        let offset = first.layout.size().next_multiple_of(second.alignment) as isize;
        let pair =
            Shape::joined([Ok(first.clone()), second.shifted(offset)]).and_then(Shape::padded);
        pair.expect("a pair is a few bytes")
    }

    fn new(layout: Layout, lower: Bound, upper: Bound, alignment: usize) -> Result<Shape> {
        upper.at.checked_sub(lower.at).ok_or_else(Error::overflow)?;
        Ok(Shape { layout, lower, upper, alignment })
    }

    pub(super) fn lower(&self) -> isize {
        self.lower.at
    }

    pub(super) fn extent(&self) -> isize {
        self.upper.at - self.lower.at
    }

    fn stretched(&self, layout: Layout, down: isize, up: isize) -> Result<Shape> {
        Shape::new(layout, self.lower.moved(down)?, self.upper.moved(up)?, self.alignment)
    }

    pub(super) fn shifted(&self, by: isize) -> Result<Shape> {
        self.stretched(self.layout.shifted(by)?, by, by)
    }

    pub(super) fn repeated(&self, count: usize, stride: isize) -> Result<Shape> {
        let Some(steps) = count.checked_sub(1) else { return Ok(Shape::EMPTY) };
        let last = product(steps.try_into().map_err(|_| Error::overflow())?, stride)?;
        self.stretched(self.layout.repeated(count, stride)?, last.min(0), last.max(0))
    }

    /// `count` items side by side.
    pub(super) fn block(&self, count: usize) -> Result<Shape> {
        self.repeated(count, self.extent())
    }

    /// The parts one after another in the packed stream.
    pub(super) fn joined(parts: impl IntoIterator<Item = Result<Shape>>) -> Result<Shape> {
        let (mut layouts, mut whole) = (Vec::new(), Shape::EMPTY);
        for part in parts {
            let part = part?;
            whole.lower = whole.lower.merged(part.lower, isize::min);
            whole.upper = whole.upper.merged(part.upper, isize::max);
            whole.alignment = whole.alignment.max(part.alignment);
            layouts.push(part.layout);
        }
        Shape::new(Layout::concat(layouts)?, whole.lower, whole.upper, whole.alignment)
    }

    /// Rounds the extent up as a C compiler does for a struct, unless the program set a bound.
    pub(super) fn padded(self) -> Result<Shape> {
        if self.lower.origin.max(self.upper.origin) == Origin::Program {
            return Ok(self);
        }
        let padding = self.extent().wrapping_neg().rem_euclid(self.alignment as isize);
        self.stretched(self.layout.clone(), 0, padding)
    }

    pub(super) fn resized(&self, lower: isize, extent: isize) -> Result<Shape> {
        let lower = Bound { at: lower, origin: Origin::Program };
        Shape::new(self.layout.clone(), lower, lower.moved(extent)?, self.alignment)
    }
}
