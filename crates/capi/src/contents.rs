//! A datatype's recipe, sorted into the arrays of `MPI_Type_get_contents`.

use weft_mpi::{Argument, Combiner, Datatype, Result, Width, ensure};

use crate::{Abi, Binding};

/// The arguments of a datatype's constructor, by their C types.
pub struct Contents {
    combiner: Combiner,
    integers: Vec<isize>,
    addresses: Vec<isize>,
    large_counts: Vec<isize>,
    datatypes: Vec<Datatype>,
}

type Numbers = Vec<isize>;

impl Contents {
    /// The lengths of the four arrays, and the combiner.
    pub fn envelope(&self) -> (usize, usize, usize, usize, Combiner) {
        (
            self.integers.len(),
            self.addresses.len(),
            self.large_counts.len(),
            self.datatypes.len(),
            self.combiner,
        )
    }

    /// The envelope without its large counts.
    pub fn small_envelope(&self) -> (usize, usize, usize, Combiner) {
        (self.integers.len(), self.addresses.len(), self.datatypes.len(), self.combiner)
    }

    /// The four arrays, if the caller has room for them.
    pub fn lists(self, room: [usize; 4]) -> Result<(Numbers, Numbers, Numbers, Vec<Datatype>)> {
        ensure!(
            self.combiner != Combiner::Named,
            Type,
            "datatype is a named type, which has no contents"
        );
        let (integers, addresses, large_counts, datatypes, _) = self.envelope();
        let needs = [
            (integers, "integers"),
            (addresses, "addresses"),
            (large_counts, "large_counts"),
            (datatypes, "datatypes"),
        ];
        for ((need, name), room) in needs.into_iter().zip(room) {
            ensure!(room >= need, Arg, "max_{name} is {room}, but the datatype has {need}");
        }
        Ok((self.integers, self.addresses, self.large_counts, self.datatypes))
    }

    /// The arrays without the large counts.
    pub fn small_lists(
        self,
        integers: usize,
        addresses: usize,
        datatypes: usize,
    ) -> Result<(Numbers, Numbers, Vec<Datatype>)> {
        self.lists([integers, addresses, 0, datatypes]).map(|lists| (lists.0, lists.1, lists.3))
    }
}

impl<A: Abi> Binding<A> {
    /// The arguments of a datatype's constructor.
    pub fn contents(self, datatype: &Datatype) -> Contents {
        let recipe = datatype.recipe();
        let (mut integers, mut addresses, mut large_counts) = (Vec::new(), Vec::new(), Vec::new());
        for &argument in &recipe.arguments {
            match argument {
                Argument::Count(value) | Argument::Address(value)
                    if recipe.width == Width::Large =>
                {
                    large_counts.push(value);
                }
                Argument::Address(value) => addresses.push(value),
                Argument::Count(value) => integers.push(value),
                Argument::Integer(value) => {
                    integers.push(value.map_or(A::UNDEFINED, |value| value as isize))
                }
                Argument::Order(order) => integers.push(A::encode(order)),
                Argument::Distribution(distribution) => integers.push(A::encode(distribution)),
                Argument::Block(length) => {
                    integers.push(length.map_or(A::DISTRIBUTE_DFLT_DARG, |n| n as isize))
                }
            }
        }
        Contents {
            combiner: recipe.combiner,
            integers,
            addresses,
            large_counts,
            datatypes: recipe.datatypes.clone(),
        }
    }

    /// The same, for the calls that cannot report large counts.
    pub fn small_contents(self, datatype: &Datatype) -> Result<Contents> {
        let small = datatype.recipe().width == Width::Int;
        ensure!(
            small,
            Type,
            "datatype was made with large counts; use the call whose name ends in _c"
        );
        Ok(self.contents(datatype))
    }
}
