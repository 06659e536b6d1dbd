//! Where a datatype's bytes lie, with MPI's rules for its bounds.

use weft_layout::Layout;

use super::{Basic, Category};
use crate::{Error, Result};

/// A lower or upper bound.
#[derive(Clone, Copy)]
struct Bound {
    at: isize,
    /// Whether the program set it. Such a bound outranks any that only follows from the data.
    explicit: bool,
}

/// A layout with bounds. An empty type map has none.
#[derive(Clone)]
pub(super) struct Shape {
    pub(super) layout: Layout,
    bounds: Option<(Bound, Bound)>,
    alignment: usize,
}

pub(super) fn product(a: isize, b: isize) -> Result<isize> {
    a.checked_mul(b).ok_or_else(Error::overflow)
}

impl Bound {
    fn moved(self, by: isize) -> Result<Bound> {
        Ok(Bound { at: self.at.checked_add(by).ok_or_else(Error::overflow)?, ..self })
    }

    fn merged(self, other: Bound, pick: fn(isize, isize) -> isize) -> Bound {
        match (self.explicit, other.explicit) {
            (true, false) => self,
            (false, true) => other,
            _ => Bound { at: pick(self.at, other.at), ..self },
        }
    }
}

impl Shape {
    const EMPTY: Shape = Shape { layout: Layout::block(0), bounds: None, alignment: 1 };

    pub(super) fn basic(basic: Basic) -> Shape {
        let lower = Bound { at: 0, explicit: basic == Basic::Lb };
        let upper = Bound { at: basic.size() as isize, explicit: basic == Basic::Ub };
        let alignment = if basic.category() == Category::Marker { 1 } else { basic.word_size() };
        Shape { layout: Layout::block(basic.size()), bounds: Some((lower, upper)), alignment }
    }

    /// A C struct of two basic members.
    pub(super) fn pair(first: &Shape, second: &Shape) -> Shape {
        let offset = first.layout.size().next_multiple_of(second.alignment) as isize;
        let pair =
            Shape::joined([Ok(first.clone()), second.shifted(offset)]).and_then(Shape::padded);
        pair.expect("a pair is a few bytes")
    }

    fn with_bounds(
        layout: Layout,
        bounds: Option<(Bound, Bound)>,
        alignment: usize,
    ) -> Result<Shape> {
        if let Some((lower, upper)) = bounds {
            upper.at.checked_sub(lower.at).ok_or_else(Error::overflow)?;
        }
        Ok(Shape { layout, bounds, alignment })
    }

    pub(super) fn lower(&self) -> isize {
        self.bounds.map_or(0, |(lower, _)| lower.at)
    }

    pub(super) fn extent(&self) -> isize {
        self.bounds.map_or(0, |(lower, upper)| upper.at - lower.at)
    }

    fn stretched(&self, layout: Layout, down: isize, up: isize) -> Result<Shape> {
        let bounds = match self.bounds {
            Some((lower, upper)) => Some((lower.moved(down)?, upper.moved(up)?)),
            None => None,
        };
        Shape::with_bounds(layout, bounds, self.alignment)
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
        let (mut layouts, mut bounds, mut alignment) = (Vec::new(), None::<(Bound, Bound)>, 1);
        for part in parts {
            let part = part?;
            bounds = match (bounds, part.bounds) {
                (Some(a), Some(b)) => {
                    Some((a.0.merged(b.0, isize::min), a.1.merged(b.1, isize::max)))
                }
                (a, b) => a.or(b),
            };
            alignment = part.alignment.max(alignment);
            layouts.push(part.layout);
        }
        Shape::with_bounds(Layout::concat(layouts)?, bounds, alignment)
    }

    /// Rounds the extent up as a C compiler does for a struct, unless the program set a bound.
    pub(super) fn padded(self) -> Result<Shape> {
        match self.bounds {
            Some((lower, upper)) if !lower.explicit && !upper.explicit => {
                let padding = self.extent().wrapping_neg().rem_euclid(self.alignment as isize);
                self.stretched(self.layout.clone(), 0, padding)
            }
            _ => Ok(self),
        }
    }

    pub(super) fn resized(&self, lower: isize, extent: isize) -> Result<Shape> {
        let lower = Bound { at: lower, explicit: true };
        Shape::with_bounds(self.layout.clone(), Some((lower, lower.moved(extent)?)), self.alignment)
    }
}
