//! A datatype as it lies in a file whose numbers have other sizes than in memory.
//!
//! The type is built again from its recipe, over blocks of bytes in place of its numbers. So distances
//! that were given in extents scale, those given in bytes do not, and nothing is aligned.

use super::slice::Widths;
use super::{Argument, Basic, Combiner, Datatype, Grid, Lengths, Recipe, Signature, Unit, Width};
use crate::Result;

fn signed(arguments: &[Argument]) -> Vec<isize> {
    let number = |argument: &Argument| match *argument {
        Argument::Count(number) | Argument::Address(number) => Some(number),
        Argument::Integer(number) => number.map(|number| number as isize),
        _ => None,
    };
    arguments.iter().filter_map(number).collect()
}

impl Datatype {
    /// A block of bytes that stands for a named type, and so adds no level of nesting.
    fn opaque(len: usize) -> Result<Datatype> {
        let (byte, recipe) =
            (Datatype::named(Basic::Byte), Recipe::new(Combiner::Named, Width::Large));
        Datatype::derived(byte.shape().block(len)?, Signature::of([(len, byte)]), recipe)
    }

    /// The same arrangement, of numbers that have these widths.
    pub(crate) fn with_widths(&self, widths: Widths) -> Result<Datatype> {
        use Combiner::*;
        const WIDTH: Width = Width::Large;

        let Recipe { combiner, ref arguments, ref datatypes, .. } = *self.recipe();
        let parts = datatypes.iter().map(|part| part.with_widths(widths));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let numbers = signed(arguments);
        let sizes: Vec<usize> = numbers.iter().map(|&number| number as usize).collect();
        let in_bytes = matches!(combiner, Hvector | Hindexed | HindexedBlock);
        let unit = if in_bytes { Unit::Bytes } else { Unit::Extents };
        let order = || match arguments.last() {
            Some(&Argument::Order(order)) => order,
            _ => unreachable!("an array's order is its last argument"),
        };
        match combiner {
            Named | F90Real | F90Complex | F90Integer | ValueIndex => match self.size() {
                0 => Ok(self.clone()),
                _ => Datatype::opaque(self.foreign_size(1, widths)?),
            },
            Dup => Ok(parts[0].clone()),
            Contiguous => parts[0].contiguous(WIDTH, sizes[0]),
            Vector | Hvector => parts[0].vector(WIDTH, sizes[0], sizes[1], numbers[2], unit),
            Indexed | Hindexed => {
                let lengths = Lengths::Each(&sizes[1..=sizes[0]]);
                parts[0].indexed(WIDTH, lengths, &numbers[1 + sizes[0]..], unit)
            }
            IndexedBlock | HindexedBlock => {
                parts[0].indexed(WIDTH, Lengths::Same(sizes[1]), &numbers[2..], unit)
            }
            Struct => {
                let (count, parts) = (parts.len(), parts.iter().collect::<Vec<_>>());
                Datatype::structure(WIDTH, &sizes[1..=count], &numbers[1 + count..], &parts)
            }
            Resized => parts[0].resized(WIDTH, numbers[0], numbers[1]),
            Subarray => {
                let lists: Vec<_> = sizes[1..].chunks(sizes[0]).collect();
                parts[0].subarray(WIDTH, lists[0], lists[1], lists[2], order())
            }
            Darray => {
                let (gsizes, psizes) = sizes[3..].split_at(sizes[2]);
                let (gsizes, psizes) = (gsizes.to_vec(), psizes.to_vec());
                let (mut distribs, mut dargs) = (Vec::new(), Vec::new());
                for argument in arguments {
                    match *argument {
                        Argument::Distribution(distribution) => distribs.push(distribution),
                        Argument::Block(length) => dargs.push(length),
                        _ => {}
                    }
                }
                let (size, rank, order) = (sizes[0], sizes[1], order());
                parts[0].darray(WIDTH, &Grid { size, rank, gsizes, distribs, dargs, psizes, order })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Distribution, Order};

    /// Every constructor that counts in extents, over one type.
    fn portable(item: &Datatype) -> Result<Vec<Datatype>> {
        let (width, unit) = (Width::Int, Unit::Extents);
        let grid = Grid {
            size: 6,
            rank: 4,
            gsizes: vec![9, 7],
            distribs: vec![Distribution::Cyclic, Distribution::Block],
            dargs: vec![Some(2), None],
            psizes: vec![2, 3],
            order: Order::Fortran,
        };
        Ok(vec![
            item.contiguous(width, 3)?.vector(width, 2, 3, 5, unit)?,
            item.indexed(width, Lengths::Each(&[1, 2]), &[3, 7], unit)?,
            item.indexed(width, Lengths::Each(&[]), &[], unit)?,
            item.indexed(width, Lengths::Same(2), &[1, 5, 11], unit)?,
            item.subarray(width, &[4, 5], &[2, 3], &[1, 2], Order::C)?,
            item.darray(width, &grid)?,
        ])
    }

    fn bytes(datatype: &Datatype) -> (isize, Vec<isize>) {
        let layout = datatype.layout_of(1).unwrap();
        let runs = layout.runs(0..datatype.size());
        (
            datatype.extent(),
            runs.flat_map(|run| run.offset..run.offset + run.len as isize).collect(),
        )
    }

    #[test]
    fn distances_in_extents_scale() {
        let [long, int] = [Basic::Long, Basic::Int].map(|basic| portable(Datatype::named(basic)));
        for (long, int) in long.unwrap().iter().zip(int.unwrap()) {
            assert_eq!(bytes(&long.with_widths(&|_| Ok(4)).unwrap()), bytes(&int));
        }
    }

    #[test]
    fn distances_in_bytes_stay() {
        let long = Datatype::named(Basic::Long);
        let spaced = long.vector(Width::Int, 2, 1, 16, Unit::Bytes).unwrap();
        let both = Datatype::structure(Width::Int, &[1, 1], &[0, 24], &[&spaced, long]).unwrap();
        assert_eq!(bytes(&both.with_widths(&|_| Ok(1)).unwrap()), (25, vec![0, 16, 24]));
    }
}
