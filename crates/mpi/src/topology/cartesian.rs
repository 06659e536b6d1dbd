//! Grids, numbered in row-major order.

use super::Topology;
use crate::{Comm, Rank, Result, ensure};

/// A Cartesian topology.
pub struct Cartesian {
    dims: Vec<usize>,
    periods: Vec<bool>,
}

impl Cartesian {
    /// The number of dimensions.
    pub fn dimensions(&self) -> usize {
        self.dims.len()
    }

    /// The distance in ranks between neighbours along a dimension.
    fn stride(&self, dimension: usize) -> usize {
        self.dims[dimension + 1..].iter().product()
    }

    fn coordinate(&self, rank: usize, dimension: usize) -> usize {
        rank / self.stride(dimension) % self.dims[dimension]
    }

    /// A coordinate brought into range, unless it lies past an edge that does not wrap.
    fn wrap(&self, dimension: usize, coordinate: i64) -> Option<usize> {
        let wrapped = coordinate.rem_euclid(self.dims[dimension] as i64);
        (self.periods[dimension] || wrapped == coordinate).then_some(wrapped as usize)
    }

    fn step(&self, rank: usize, dimension: usize, distance: i64) -> Option<usize> {
        let (here, stride) = (self.coordinate(rank, dimension), self.stride(dimension));
        Some(rank - here * stride + self.wrap(dimension, here as i64 + distance)? * stride)
    }

    /// The sizes, the periods and a rank's coordinates, for a caller with room for `room` of each.
    pub fn describe(
        &self,
        rank: usize,
        room: usize,
    ) -> Result<(Vec<usize>, Vec<bool>, Vec<usize>)> {
        let count = self.dimensions();
        ensure!(room >= count, Arg, "maxdims is {room}, but the grid has {count} dimensions");
        let coordinates = (0..count).map(|dimension| self.coordinate(rank, dimension)).collect();
        Ok((self.dims.clone(), self.periods.clone(), coordinates))
    }

    /// The rank at some coordinates.
    pub fn rank(&self, coordinates: &[i32]) -> Result<usize> {
        let mut rank = 0;
        for (dimension, (&given, &size)) in coordinates.iter().zip(&self.dims).enumerate() {
            let coordinate = self.wrap(dimension, given.into());
            ensure!(
                coordinate.is_some(),
                Arg,
                "coords[{dimension}] is {given}, outside a dimension of {size}"
            );
            rank = rank * size + coordinate.unwrap_or_default();
        }
        Ok(rank)
    }

    /// The ranks `distance` before and after one, along a dimension.
    pub fn shift(&self, rank: usize, direction: usize, distance: i32) -> Result<(Rank, Rank)> {
        let count = self.dimensions();
        ensure!(
            direction < count,
            Arg,
            "direction is {direction}, but the grid has {count} dimensions"
        );
        let step =
            |by| self.step(rank, direction, by).map_or(Rank::Null, |rank| Rank::At(rank as i32));
        Ok((step(-i64::from(distance)), step(distance.into())))
    }

    pub(super) fn neighbors(&self, rank: usize) -> Vec<Option<usize>> {
        (0..self.dimensions())
            .flat_map(|dimension| [-1, 1].map(|by| self.step(rank, dimension, by)))
            .collect()
    }
}

impl Comm {
    fn grid_size(&self, dims: &[i32]) -> Result<usize> {
        ensure!(
            dims.iter().all(|&size| size > 0),
            Dims,
            "dims is {dims:?}, but each must be at least 1"
        );
        let size = dims.iter().fold(1usize, |product, &size| product.saturating_mul(size as usize));
        ensure!(
            size <= self.size(),
            Arg,
            "dims {dims:?} needs {size} ranks, but comm has {}",
            self.size()
        );
        Ok(size)
    }

    /// A communicator on a grid. Ranks beyond it get none.
    pub fn with_cartesian(&self, dims: &[i32], periods: &[bool]) -> Result<Option<Comm>> {
        let size = self.grid_size(dims)?;
        let dims = dims.iter().map(|&size| size as usize).collect();
        self.prefix(size, Some(Topology::Cartesian(Cartesian { dims, periods: periods.to_vec() })))
    }

    /// The rank that this process would have on a grid.
    pub fn map_cartesian(&self, dims: &[i32]) -> Result<Option<usize>> {
        Ok((self.rank() < self.grid_size(dims)?).then_some(self.rank()))
    }

    /// The part of the grid that passes through this rank along the dimensions kept.
    pub fn subgrid(&self, keep: &[bool]) -> Result<Option<Comm>> {
        let grid = self.cartesian()?;
        let mut part = Cartesian { dims: Vec::new(), periods: Vec::new() };
        let mut color = 0;
        for (dimension, (&keep, &size)) in keep.iter().zip(&grid.dims).enumerate() {
            if keep {
                part.dims.push(size);
                part.periods.push(grid.periods[dimension]);
            } else {
                color = color * size + grid.coordinate(self.rank(), dimension);
            }
        }
        self.split_with(Some(color as i32), 0, Some(Topology::Cartesian(part)))
    }
}
