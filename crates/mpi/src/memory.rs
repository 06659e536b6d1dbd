//! Memory that the library allocates for the program.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::staging::Staging;
use crate::{Info, Result, error};

static LENT: Mutex<BTreeMap<usize, Staging>> = Mutex::new(BTreeMap::new());

/// The alignment that a hint asks for, or else one that suits any type.
pub(crate) fn alignment_asked(info: &Info) -> usize {
    let asked =
        info.get("mpi_minimum_memory_alignment").and_then(|text| text.parse::<usize>().ok());
    asked.filter(|bytes| bytes.is_power_of_two()).unwrap_or(0).max(16)
}

/// Allocates host memory, and returns its address.
pub fn allocate(size: isize, info: &Info) -> Result<usize> {
    let len =
        size.try_into().map_err(|_| error!(Arg, "size is {size}, but must not be negative"))?;
    let memory = Staging::aligned(len, alignment_asked(info))?;
    let address = memory.start() as usize;
    LENT.lock().insert(address, memory);
    Ok(address)
}

/// Frees what [`allocate`] returned. A null address is ignored.
pub fn free(address: usize) -> Result<()> {
    match LENT.lock().remove(&address) {
        None if address != 0 => Err(error!(
            Base,
            "base ({address:#x}) did not come from MPI_Alloc_mem, or is already freed"
        )),
        _ => Ok(()),
    }
}
