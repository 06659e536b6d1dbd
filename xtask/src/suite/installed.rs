//! Weft as a user gets it: moved or installed by pip, and found by a build system or a language.
//!
//! The steps are scripts in `tests/installed`, since they are what that user would type.

use std::ffi::OsString;
use std::path::{PathBuf, absolute};

use anyhow::{Result, ensure};
use clap::Args;

use super::cache::Cache;
use super::job::{Job, Linkage, Mpi};
use super::{Entry, Source, select};
use crate::workspace::{Workspace, is_present};

/// Each entry as `ORIGIN/PROJECT[/LANGUAGE]`, with the programs and files that it needs.
const QUICK: &[(&str, &str)] = &[
    ("tree/cmake", "cmake make"),
    ("tree/cmake/fortran", "cmake make gfortran"),
    ("tree/meson", "meson ninja pkg-config"),
    ("tree/autotools", "automake make /usr/share/aclocal/ax_prog_cc_mpi.m4"),
    ("tree/pkg-config", "pkg-config make"),
    ("tree/lmod", "/usr/share/lmod/lmod/libexec/lmod pkg-config"),
    ("wheel/python", ""),
];
const LONG: &[(&str, &str)] = &[
    ("tree/meson/fortran", "meson ninja gfortran"),
    ("tree/autotools/fortran", "automake make /usr/share/aclocal/ax_prog_fc_mpi.m4 gfortran"),
    ("tree/pkg-config/fortran", "pkg-config make gfortran"),
    ("tree/environment-modules", "apt-get tclsh pkg-config"),
    ("tree/tags", ""),
    ("tree/rsmpi", "cargo clang"),
    ("tree/julia", "micromamba"),
    ("wheel/cmake", "cmake make"),
    ("wheel/cmake/fortran", "cmake make gfortran"),
    ("wheel/meson", "meson ninja pkg-config"),
    ("wheel/julia", "micromamba"),
    ("git/python", "cargo git"),
    ("sdist/python", "cargo"),
];

#[derive(Args, Default)]
#[group(skip)]
pub(crate) struct Options {
    /// Only these origins or entries, such as `wheel` or `tree/cmake`
    filters: Vec<String>,
    /// Only the entries that `cargo xtask test` runs
    #[arg(long)]
    quick: bool,
    /// Install this wheel, instead of one made of the installed tree
    #[arg(long, value_name = "FILE")]
    wheel: Option<PathBuf>,
}

impl Options {
    pub(super) fn quick() -> Options {
        Options { quick: true, ..Options::default() }
    }
}

impl Source for Options {
    const NAME: &str = "installed";

    fn entries(&self, cache: &Cache, mpi: &Mpi) -> Result<Vec<Entry>> {
        let script = Workspace::locate()?.root.join("tests/installed/run");
        let mut chosen = [QUICK, if self.quick { &[] } else { LONG }].concat();
        select(&mut chosen, &self.filters, |(name, _)| name)?;
        let entry = |(name, needs): (&str, &str)| {
            let mut words = vec![script.clone().into()];
            words.extend(name.split('/').map(OsString::from));
            let mut variables = vec![("TREE".into(), mpi.prefix.clone().into())];
            if let Some(wheel) = &self.wheel {
                variables.push(("WHEEL".into(), absolute(wheel)?.into()));
            }
            let missing = needs.split_whitespace().find(|need| !is_present(need));
            if name.ends_with("/julia") && missing.is_none() {
                let julia = cache.conda("julia-1.12.5", &["julia=1.12.5"])?.join("bin/julia");
                variables.push(("JULIA".into(), julia.into()));
            }
            // Some compile all of Weft.
            let seconds = if needs.contains("cargo") { 1800 } else { 300 };
            let job = Job { words, variables, seconds, linkage: Linkage::Own, ..Job::default() };
            let skip = missing.map(|need| format!("needs {need}"));
            Ok(Entry { skip, ..Entry::new(name.into(), job, judge) })
        };
        chosen.into_iter().map(entry).collect()
    }
}

fn judge(output: &str, success: bool) -> Result<String> {
    ensure!(success && output.ends_with("all steps passed\n"), "a step failed");
    Ok(String::new())
}
