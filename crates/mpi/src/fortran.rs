//! What Weft takes Fortran's types to be, for bindings that are built apart from it.
//!
//! The sizes and values are those of the named datatypes, and cannot be changed. A binding may still
//! declare its own once, and so learns whether they are the same.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::{Basic, Info, Result, ensure};

const SIZED: [Basic; 4] = [Basic::Logical, Basic::Integer, Basic::Real, Basic::DoublePrecision];

const OPTIONAL: [Basic; 19] = {
    use Basic::*;
    [
        Logical1,
        Logical2,
        Logical4,
        Logical8,
        Logical16,
        Integer1,
        Integer2,
        Integer4,
        Integer8,
        Integer16,
        Real2,
        Real4,
        Real8,
        Real16,
        Complex4,
        Complex8,
        Complex16,
        Complex32,
        DoubleComplex,
    ]
};

static DECLARED: AtomicBool = AtomicBool::new(false);

fn key(basic: Basic, property: &str) -> String {
    format!("{}_{property}", basic.name().to_lowercase())
}

fn sizes(types: &[Basic]) -> Info {
    let info = Info::default();
    types.iter().for_each(|&basic| info.set(&key(basic, "size"), &basic.size().to_string()));
    info
}

/// The sizes of the C types that Fortran has kinds for.
pub fn c_sizes() -> Info {
    sizes(&[Basic::Aint, Basic::Count, Basic::Offset])
}

/// The sizes of Fortran's default types, and the optional types that there are.
pub fn info() -> Info {
    let info = sizes(&SIZED);
    OPTIONAL.iter().for_each(|&basic| info.set(&key(basic, "supported"), "true"));
    info
}

/// Whether [`declare_info`] has succeeded.
pub fn is_declared() -> bool {
    DECLARED.load(Ordering::Relaxed)
}

/// Accepts a compiler's sizes if they are Weft's. It may lack optional types.
pub fn declare_info(info: &Info) -> Result<()> {
    for (key, size) in SIZED.map(|basic| (key(basic, "size"), basic.size())) {
        if let Some(given) = info.get(&key) {
            let same = given.trim().parse() == Ok(size);
            ensure!(same, Abi, "info has {key}={given}, but Weft's is always {size}");
        }
    }
    ensure!(!DECLARED.swap(true, Ordering::Relaxed), Abi, "the Fortran info has been set before");
    Ok(())
}

/// One size of `LOGICAL`.
#[derive(Clone, Copy)]
pub struct Logical(usize);

impl Logical {
    /// The one that has this many bytes.
    pub fn of_size(size: usize) -> Result<Logical> {
        let exists = size.is_power_of_two() && size <= Basic::Logical16.size();
        ensure!(exists, Arg, "logical_size is {size}, but must be 1, 2, 4, 8 or 16");
        Ok(Logical(size))
    }

    /// Its bytes.
    pub fn size(self) -> usize {
        self.0
    }

    /// The bytes of `.TRUE.` and `.FALSE.`, which are what logical reductions give: one and zero.
    pub fn values(self) -> [Vec<u8>; 2] {
        [1u128, 0].map(|value| value.to_le_bytes()[..self.0].to_vec())
    }

    /// Accepts a compiler's `.TRUE.` and `.FALSE.` if they are Weft's.
    pub fn declare(self, given: [&[u8]; 2]) -> Result<()> {
        static SIZES_DECLARED: AtomicUsize = AtomicUsize::new(0);
        ensure!(
            self.values() == given,
            Abi,
            "logical_true must be 1 and logical_false 0, as Weft's always are"
        );
        let first = SIZES_DECLARED.fetch_or(self.0, Ordering::Relaxed) & self.0 == 0;
        ensure!(first, Abi, "the values for a logical_size of {} have been set before", self.0);
        Ok(())
    }
}
