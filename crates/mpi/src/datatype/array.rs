//! Datatypes for parts of multidimensional arrays.

use super::shape::product;
use super::{Argument, Combiner, Datatype, Recipe, Shape, Width};
use crate::{Error, Result, ensure};

/// Which index of an array varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The last.
    C,
    /// The first.
    Fortran,
}

/// How one dimension of an array is dealt to processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// One block each.
    Block,
    /// Blocks in turn, round and round.
    Cyclic,
    /// Not at all.
    None,
}

/// An array dealt to a grid of processes. The lists have one entry per dimension.
#[derive(Clone, Debug)]
pub struct Grid {
    /// The number of processes.
    pub size: usize,
    /// The process whose part is wanted.
    pub rank: usize,
    /// The array's sizes.
    pub gsizes: Vec<usize>,
    /// How each dimension is dealt.
    pub distribs: Vec<Distribution>,
    /// The block lengths, with `None` for the default.
    pub dargs: Vec<Option<usize>>,
    /// The process grid's sizes.
    pub psizes: Vec<usize>,
    /// The array's order. The process grid's is always C's.
    pub order: Order,
}

impl Grid {
    fn block_length(&self, dimension: usize) -> Result<usize> {
        let (size, processes) = (self.gsizes[dimension], self.psizes[dimension]);
        let length = match self.distribs[dimension] {
            Distribution::Cyclic => return Ok(self.dargs[dimension].unwrap_or(1)),
            Distribution::Block => self.dargs[dimension].unwrap_or(size.div_ceil(processes)),
            Distribution::None => {
                ensure!(
                    processes == 1,
                    Arg,
                    "psizes[{dimension}] must be 1 for MPI_DISTRIBUTE_NONE"
                );
                size
            }
        };
        let covered = length.saturating_mul(processes) >= size;
        ensure!(
            covered,
            Arg,
            "dargs[{dimension}] is {length}, too short for {processes} blocks to cover {size}"
        );
        Ok(length)
    }

    /// This rank's part of one dimension, whose items are `item`, `stride` bytes apart.
    fn part(&self, dimension: usize, item: &Shape, stride: isize) -> Result<Shape> {
        let (size, processes) = (self.gsizes[dimension], self.psizes[dimension]);
        let length = self.block_length(dimension)?.clamp(1, size.max(1));
        let coordinate =
            self.rank / self.psizes[dimension + 1..].iter().product::<usize>() % processes;
        let period = length.checked_mul(processes).ok_or_else(Error::overflow)?;
        let first = (coordinate * length).min(size);
        let whole = (size - first).checked_sub(length).map_or(0, |beyond| beyond / period + 1);
        let last = first.saturating_add(whole.saturating_mul(period)).min(size);

        let bytes = |items: usize| product(items as isize, stride);
        let blocks = item.repeated(length, stride)?.repeated(whole, bytes(period.min(size))?)?;
        Shape::joined([
            blocks.shifted(bytes(first)?),
            item.repeated(size - last, stride)?.shifted(bytes(last)?),
        ])
    }
}

impl Datatype {
    /// Builds a part of an array from the fastest dimension outwards. Its extent is the whole array's.
    fn array_part(
        &self,
        sizes: &[usize],
        order: Order,
        part: &dyn Fn(usize, &Shape, isize) -> Result<Shape>,
    ) -> Result<Shape> {
        ensure!(!sizes.is_empty(), Dims, "ndims is 0, but must be at least 1");
        let (mut shape, mut stride) = (self.shape().clone(), self.extent());
        for step in 0..sizes.len() {
            let dimension = if order == Order::C { sizes.len() - 1 - step } else { step };
            shape = part(dimension, &shape, stride)?;
            stride = product(stride, sizes[dimension] as isize)?;
        }
        shape.resized(0, stride)
    }

    /// A box within an array.
    pub fn subarray(
        &self,
        width: Width,
        sizes: &[usize],
        subsizes: &[usize],
        starts: &[usize],
        order: Order,
    ) -> Result<Datatype> {
        let shape = self.array_part(sizes, order, &|d, item, stride| {
            let (size, subsize, start) = (sizes[d], subsizes[d], starts[d]);
            ensure!(
                start + subsize <= size,
                Arg,
                "starts[{d}] ({start}) plus subsizes[{d}] ({subsize}) is more than sizes[{d}] ({size})"
            );
            item.repeated(subsize, stride)?.shifted(product(start as isize, stride)?)
        })?;
        let recipe = Recipe::new(Combiner::Subarray, width).integers(&[sizes.len()]);
        self.arranged(
            shape,
            recipe.counts(sizes).counts(subsizes).counts(starts).with([Argument::Order(order)]),
        )
    }

    /// One process's part of a distributed array.
    pub fn darray(&self, width: Width, grid: &Grid) -> Result<Datatype> {
        let Grid { size, rank, ref psizes, .. } = *grid;
        ensure!(rank < size, Rank, "rank is {rank}, but size is {size}");
        let processes = psizes.iter().fold(1usize, |product, &count| product.saturating_mul(count));
        ensure!(
            processes == size,
            Arg,
            "psizes {psizes:?} makes {processes} processes, but size is {size}"
        );
        let shape = self
            .array_part(&grid.gsizes, grid.order, &|d, item, stride| grid.part(d, item, stride))?;
        let recipe = Recipe::new(Combiner::Darray, width)
            .integers(&[size, rank, psizes.len()])
            .counts(&grid.gsizes)
            .with(grid.distribs.iter().copied().map(Argument::Distribution))
            .with(grid.dargs.iter().copied().map(Argument::Block))
            .integers(psizes)
            .with([Argument::Order(grid.order)]);
        self.arranged(shape, recipe)
    }
}
