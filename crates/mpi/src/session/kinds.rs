//! The info keys that name kinds of memory (MPI 5.0, section 11.4.3).

use crate::{Info, environment};

/// Asks for kinds, and tells which are supported.
pub(crate) const SUPPORTED: &str = "mpi_memory_alloc_kinds";
/// Promises that an object is used with these kinds alone.
pub(crate) const ASSERTED: &str = "mpi_assert_memory_alloc_kinds";

/// Each kind, with the restrictors that may follow it.
const KINDS: [(&str, &[&str]); 3] = [
    ("mpi", &["alloc_mem", "win_allocate", "win_allocate_shared"]),
    ("system", &[]),
    ("cuda", &["host", "device", "managed"]),
];

fn is_supported(entry: &str) -> bool {
    let mut words = entry.split(':');
    let kind = words.next().and_then(|name| KINDS.iter().find(|kind| kind.0 == name));
    kind.is_some_and(|(name, restrictors)| {
        words.all(|word| restrictors.contains(&word))
            && (*name != "cuda" || environment::supports_cuda())
    })
}

/// Whether every entry of a list is supported.
pub(crate) fn are_supported(list: &str) -> bool {
    list.split(',').all(is_supported)
}

/// Every supported kind, and then the supported entries of the request, or else of the launcher's.
pub(crate) fn supported(requested: Option<&str>) -> String {
    let of_job = Info::of_job().get(SUPPORTED).unwrap_or_default();
    let mut entries = Vec::new();
    for entry in KINDS.iter().map(|kind| kind.0).chain(requested.unwrap_or(&of_job).split(',')) {
        if !entries.contains(&entry) && is_supported(entry) {
            entries.push(entry);
        }
    }
    entries.join(",")
}
