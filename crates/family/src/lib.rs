//! Which MPI a library's name stands for.

#![forbid(unsafe_code)]

/// A binary interface of MPI libraries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// That of MPICH and its relatives, which Weft has.
    Mpich,
    /// MPICH's Fortran bindings.
    MpichFortran,
    /// MPI 5.0's, which Weft has too.
    Standard,
    /// Open MPI's, in any language.
    OpenMpi,
}

/// Cray names its library after the compiler, and sometimes its version: `libmpi_gnu_123.so.12`.
const CRAY_COMPILERS: [&str; 7] = ["amd", "aocc", "cray", "crayclang", "gnu", "intel", "nvidia"];
/// Open MPI's libraries for other languages, and IBM's derivative.
const OPEN_MPI_PARTS: [&str; 5] = ["cxx", "ibm", "mpifh", "usempi", "usempif08"];
/// Open MPI 2.0's `libmpi` had this number, and later ones have higher numbers.
const FIRST_OPEN_MPI: u32 = 20;

impl Family {
    /// The family of a library that is asked for by name or by path, if it is an MPI.
    pub fn of(library: &str) -> Option<Family> {
        let (name, version) = library.rsplit('/').next()?.split_once(".so")?;
        // A wheel that carries its own copy of a library adds a hash to the name.
        let name = match name.split_once('-') {
            Some((name, hash)) if hash.bytes().all(|byte| byte.is_ascii_hexdigit()) => name,
            _ => name,
        };
        let major = version.split('.').nth(1).map(str::parse::<u32>).transpose().ok()?;
        let is_mpich = matches!(major, None | Some(0 | 12));
        match name.split('_').collect::<Vec<_>>()[..] {
            ["libmpi" | "libmpich"] if is_mpich => Some(Family::Mpich),
            // A path is a choice of that very library, which programs need that gfortran did not build.
            ["libmpifort" | "libmpichfort"] | ["libmpifort", "gnu", ..]
                if is_mpich && !library.contains('/') =>
            {
                Some(Family::MpichFortran)
            }
            ["libmpi"] if major >= Some(FIRST_OPEN_MPI) => Some(Family::OpenMpi),
            ["libmpi", "abi"] if matches!(major, None | Some(1)) => Some(Family::Standard),
            ["libmpi", compiler, ..] if is_mpich && CRAY_COMPILERS.contains(&compiler) => {
                Some(Family::Mpich)
            }
            ["libmpi", part, ..] if OPEN_MPI_PARTS.contains(&part) => Some(Family::OpenMpi),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_sorted_into_families() {
        let families = [
            (
                Some(Family::Mpich),
                "libmpi.so libmpi.so.12 /venv/lib/libmpi.so.12.6.2 libmpich.so.12 libmpi.so.0 \
                 libmpi_cray.so.12 libmpi_gnu_123.so.12 libmpi-3fa9c1d2.so.12.4.1",
            ),
            (
                Some(Family::MpichFortran),
                "libmpifort.so.12 libmpichfort.so.12 libmpifort_gnu_123.so.12",
            ),
            (Some(Family::Standard), "libmpi_abi.so libmpi_abi.so.1"),
            (
                Some(Family::OpenMpi),
                "libmpi.so.40 /usr/lib/libmpi.so.40.30.4 libmpi_usempi_ignore_tkr.so.40 libmpi_ibm.so.3",
            ),
            (
                None,
                "/opt/lib/libmpifort.so.12 libmpifort_cray.so.12 libmpifort_abi.so.1 \
                 libmpicxx.so.12 libmpi_gtl_cuda.so.0 libmpifr.so.0 \
                 libmpi_abi.so.0 libmpi-profiler.so libmpi.so.old /libmpi.so.12/libc.so.6 libmpi.a",
            ),
        ];
        for (family, names) in families {
            for name in names.split(' ') {
                assert_eq!(Family::of(name), family, "{name}");
            }
        }
    }
}
