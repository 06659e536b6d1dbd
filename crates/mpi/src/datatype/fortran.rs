//! Finding a named datatype by its properties.

use parking_lot::Mutex;

use super::{Argument, Basic, Category, Combiner, Datatype, Recipe, Signature, Width};
use crate::{Result, ensure, error};

/// A kind of Fortran number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeClass {
    /// `REAL`.
    Real,
    /// `INTEGER`.
    Integer,
    /// `COMPLEX`.
    Complex,
}

impl TypeClass {
    fn sized(self) -> &'static [Basic] {
        use Basic::*;
        match self {
            TypeClass::Real => &[Real2, Real4, Real8, Real16],
            TypeClass::Integer => &[Integer1, Integer2, Integer4, Integer8, Integer16],
            TypeClass::Complex => &[Complex4, Complex8, Complex16, Complex32],
        }
    }

    /// The kinds that gfortran selects among, each with its decimal precision and range.
    fn selectable(self) -> &'static [(Basic, i32, i32)] {
        use Basic::*;
        match self {
            TypeClass::Real => {
                &[(Real4, 6, 37), (Real8, 15, 307), (LongDouble, 18, 4931), (Real16, 33, 4931)]
            }
            TypeClass::Integer => &[
                (Integer1, 0, 2),
                (Integer2, 0, 4),
                (Integer4, 0, 9),
                (Integer8, 0, 18),
                (Integer16, 0, 38),
            ],
            TypeClass::Complex => &[
                (Complex8, 6, 37),
                (Complex16, 15, 307),
                (CLongDoubleComplex, 18, 4931),
                (Complex32, 33, 4931),
            ],
        }
    }
}

impl Datatype {
    /// The named type of a class and a size in bytes.
    pub fn match_size(class: TypeClass, size: usize) -> Result<Datatype> {
        let basic = class.sized().iter().find(|basic| basic.size() == size);
        let basic = basic.ok_or_else(|| {
            error!(Arg, "size is {size}, and no type of that class has that size")
        })?;
        Ok(Datatype::named(*basic).clone())
    }

    /// The type of a Fortran kind with at least this precision and range. Equal arguments give the
    /// same type.
    pub fn f90(class: TypeClass, precision: Option<i32>, range: Option<i32>) -> Result<Datatype> {
        type Request = (TypeClass, Option<i32>, Option<i32>);
        static MADE: Mutex<Vec<(Request, Datatype)>> = Mutex::new(Vec::new());

        ensure!(precision.or(range).is_some(), Arg, "neither a precision nor a range is given");
        let (p, r) = (precision.unwrap_or(0), range.unwrap_or(0));
        let kind = class.selectable().iter().find(|kind| p <= kind.1 && r <= kind.2);
        let kind =
            kind.ok_or_else(|| error!(Arg, "no type has a precision of {p} and a range of {r}"))?;

        let mut made = MADE.lock();
        if let Some((_, datatype)) = made.iter().find(|entry| entry.0 == (class, precision, range))
        {
            return Ok(datatype.clone());
        }
        let (combiner, arguments) = match class {
            TypeClass::Real => (Combiner::F90Real, vec![precision, range]),
            TypeClass::Complex => (Combiner::F90Complex, vec![precision, range]),
            TypeClass::Integer => (Combiner::F90Integer, vec![range]),
        };
        let recipe =
            Recipe::new(combiner, Width::Int).with(arguments.into_iter().map(Argument::Integer));
        let datatype = Datatype::derived(
            Datatype::named(kind.0).shape().clone(),
            Signature::basic(kind.0),
            recipe,
        )?;
        datatype.commit();
        made.push(((class, precision, range), datatype.clone()));
        Ok(datatype)
    }

    /// The named pair of this value type and an index type, if there is one.
    pub fn paired_with(&self, index: &Datatype) -> Option<Datatype> {
        let wanted = Category::Pair(self.as_basic()?, index.as_basic()?);
        Basic::all()
            .find(|pair| pair.category() == wanted)
            .map(|pair| Datatype::named(pair).clone())
    }
}
