//! The datatype constructors, other than those for arrays.

use super::shape::product;
use super::{Argument, Combiner, Datatype, Recipe, Shape, Signature, Width};
use crate::{Attributed, Result};

/// What strides and displacements are measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Extents of the old type.
    Extents,
    /// Bytes.
    Bytes,
}

/// The lengths of an indexed type's blocks.
#[derive(Clone, Copy, Debug)]
pub enum Lengths<'a> {
    /// One for all.
    Same(usize),
    /// One for each displacement.
    Each(&'a [usize]),
}

impl Unit {
    fn argument(self, distance: isize) -> Argument {
        if self == Unit::Bytes { Argument::Address(distance) } else { Argument::Count(distance) }
    }

    fn bytes(self, distance: isize, old: &Datatype) -> Result<isize> {
        if self == Unit::Bytes { Ok(distance) } else { product(distance, old.extent()) }
    }
}

impl Datatype {
    /// A type that is this one's items, arranged in some shape.
    pub(super) fn arranged(&self, shape: Shape, recipe: Recipe) -> Result<Datatype> {
        let count = shape.layout.size().checked_div(self.size()).unwrap_or(0);
        let recipe = Recipe { datatypes: vec![self.clone()], ..recipe };
        Datatype::derived(shape, Signature::of([(count, self)]), recipe)
    }

    /// `count` items side by side.
    pub fn contiguous(&self, width: Width, count: usize) -> Result<Datatype> {
        self.arranged(
            self.shape().block(count)?,
            Recipe::new(Combiner::Contiguous, width).counts(&[count]),
        )
    }

    /// `count` blocks of `length` items, `stride` apart.
    pub fn vector(
        &self,
        width: Width,
        count: usize,
        length: usize,
        stride: isize,
        unit: Unit,
    ) -> Result<Datatype> {
        let combiner = if unit == Unit::Bytes { Combiner::Hvector } else { Combiner::Vector };
        let shape = self.shape().block(length)?.repeated(count, unit.bytes(stride, self)?)?;
        self.arranged(
            shape,
            Recipe::new(combiner, width).counts(&[count, length]).with([unit.argument(stride)]),
        )
    }

    /// A block of items at each displacement.
    pub fn indexed(
        &self,
        width: Width,
        lengths: Lengths,
        displacements: &[isize],
        unit: Unit,
    ) -> Result<Datatype> {
        let (combiner, given) = match (&lengths, unit) {
            (Lengths::Each(each), Unit::Extents) => (Combiner::Indexed, *each),
            (Lengths::Each(each), Unit::Bytes) => (Combiner::Hindexed, *each),
            (Lengths::Same(one), Unit::Extents) => {
                (Combiner::IndexedBlock, std::slice::from_ref(one))
            }
            (Lengths::Same(one), Unit::Bytes) => {
                (Combiner::HindexedBlock, std::slice::from_ref(one))
            }
        };
        let blocks = given.iter().cycle().zip(displacements);
        let shape = Shape::joined(
            blocks.map(|(&length, &at)| self.shape().block(length)?.shifted(unit.bytes(at, self)?)),
        )?;
        let recipe = Recipe::new(combiner, width).counts(&[displacements.len()]).counts(given);
        self.arranged(shape, recipe.with(displacements.iter().map(|&at| unit.argument(at))))
    }

    /// A block of each type at each byte displacement.
    pub fn structure(
        width: Width,
        lengths: &[usize],
        displacements: &[isize],
        types: &[&Datatype],
    ) -> Result<Datatype> {
        let blocks = || lengths.iter().copied().zip(types.iter().copied());
        let placed = blocks()
            .zip(displacements)
            .map(|((length, part), &at)| part.shape().block(length)?.shifted(at));
        let shape = Shape::joined(placed)?.padded()?;
        let mut recipe =
            Recipe::new(Combiner::Struct, width).counts(&[lengths.len()]).counts(lengths);
        recipe.datatypes.extend(types.iter().copied().cloned());
        let recipe = recipe.with(displacements.iter().copied().map(Argument::Address));
        Datatype::derived(shape, Signature::of(blocks()), recipe)
    }

    /// The same bytes with other bounds.
    pub fn resized(&self, width: Width, lower: isize, extent: isize) -> Result<Datatype> {
        let recipe =
            Recipe::new(Combiner::Resized, width).with([lower, extent].map(Argument::Address));
        self.arranged(self.shape().resized(lower, extent)?, recipe)
    }

    /// An equal type, with copied attributes. It is committed if this one is.
    pub fn duplicate(&self) -> Result<Datatype> {
        let duplicate =
            self.arranged(self.shape().clone(), Recipe::new(Combiner::Dup, Width::Int))?;
        if self.is_committed() {
            duplicate.commit();
        }
        self.copy_attributes(&duplicate)?;
        Ok(duplicate)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Basic;

    fn bounds(datatype: &Datatype) -> (isize, isize, usize) {
        (datatype.lower(), datatype.extent(), datatype.size())
    }

    #[test]
    fn a_struct_is_padded_unless_a_bound_is_explicit() {
        let [double, char] = [Basic::Double, Basic::Char].map(Datatype::named);
        let padded = Datatype::structure(Width::Int, &[1, 1], &[0, 8], &[double, char]).unwrap();
        assert_eq!(bounds(&padded), (0, 16, 9));
        let tight = char.resized(Width::Int, -2, 3).unwrap();
        let marked = Datatype::structure(Width::Int, &[1, 1], &[0, 8], &[double, &tight]).unwrap();
        assert_eq!(bounds(&marked), (6, 3, 9));
    }

    #[test]
    fn a_marker_sets_only_its_own_bound() {
        let alone = |marker| {
            bounds(
                &Datatype::structure(Width::Int, &[1], &[10], &[Datatype::named(marker)]).unwrap(),
            )
        };
        assert_eq!([Basic::Lb, Basic::Ub].map(alone), [(10, -10, 0), (0, 10, 0)]);
    }

    #[test]
    fn a_negative_stride_lowers_the_bound() {
        let vector =
            Datatype::named(Basic::Int).vector(Width::Int, 3, 2, -4, Unit::Extents).unwrap();
        assert_eq!(bounds(&vector), (-32, 40, 24));
    }

    #[test]
    fn elements_are_counted_inside_an_item() {
        let pairs = Datatype::named(Basic::DoubleInt).contiguous(Width::Int, 2).unwrap();
        assert_eq!(bounds(&pairs), (0, 32, 24));
        assert_eq!(
            [8, 10, 12, 44].map(|bytes| pairs.elements_in(bytes)),
            [Some(1), None, Some(2), Some(7)]
        );
        assert_eq!(pairs.bytes_of(7).unwrap(), 44);
    }

    #[test]
    fn overflow_is_an_error() {
        let huge = Datatype::named(Basic::Int).resized(Width::Int, 0, isize::MAX / 2).unwrap();
        assert!(huge.contiguous(Width::Int, 3).is_err());
    }
}
