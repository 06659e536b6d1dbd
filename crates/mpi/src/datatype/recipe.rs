//! How a datatype was made, as `MPI_Type_get_contents` reports it.

use super::{Datatype, Distribution, Order};

/// The constructor that made a datatype.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant is the name of a constructor")]
pub enum Combiner {
    Named,
    Dup,
    Contiguous,
    Vector,
    Hvector,
    Indexed,
    Hindexed,
    IndexedBlock,
    HindexedBlock,
    Struct,
    Subarray,
    Darray,
    F90Real,
    F90Complex,
    F90Integer,
    Resized,
    ValueIndex,
}

/// Which of a function's two C forms was called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// The one whose counts are `int`.
    Int,
    /// The one whose name ends in `_c`.
    Large,
}

/// A number given to a constructor.
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    /// One that is an `int` in both forms. `None` is `MPI_UNDEFINED`.
    Integer(Option<i32>),
    /// One that is an `int` or a large count.
    Count(isize),
    /// One that is an address or a large count.
    Address(isize),
    /// An array's order.
    Order(Order),
    /// A dimension's distribution.
    Distribution(Distribution),
    /// A distribution's block length. `None` is the default.
    Block(Option<usize>),
}

/// A constructor and its arguments.
pub struct Recipe {
    /// The constructor.
    pub combiner: Combiner,
    /// Its form.
    pub width: Width,
    /// Its numbers, in the order of its parameters.
    pub arguments: Vec<Argument>,
    /// Its datatypes.
    pub datatypes: Vec<Datatype>,
}

impl Recipe {
    pub(super) fn new(combiner: Combiner, width: Width) -> Recipe {
        Recipe { combiner, width, arguments: Vec::new(), datatypes: Vec::new() }
    }

    pub(super) fn with(mut self, arguments: impl IntoIterator<Item = Argument>) -> Recipe {
        self.arguments.extend(arguments);
        self
    }

    pub(super) fn counts(self, counts: &[usize]) -> Recipe {
        self.with(counts.iter().map(|&count| Argument::Count(count as isize)))
    }

    pub(super) fn integers(self, integers: &[usize]) -> Recipe {
        self.with(integers.iter().map(|&integer| Argument::Integer(Some(integer as i32))))
    }
}
