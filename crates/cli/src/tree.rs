//! The installed tree, found from this program's own path so that the tree can be moved.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// This program's file.
pub(crate) fn program() -> Result<PathBuf> {
    std::env::current_exe().context("cannot find where Weft is installed")
}

/// The folder that holds `bin`, `include` and `lib`. `cargo install` makes no such tree.
pub(crate) fn root() -> Result<PathBuf> {
    let program = program()?;
    let root = program.ancestors().nth(2).unwrap_or(Path::new("/"));
    // Every tree has this file, and no other MPI's does: `--root /usr` may put the launcher among those.
    ensure!(
        root.join("lib/libweft-redirect.so").exists(),
        "{} has no Weft libraries beside it, as after `cargo install`. That is enough for `mpiexec` and \
         Rust programs. For other languages, run `cargo xtask install FOLDER` in Weft's source, or \
         install the wheel `weft-mpi`",
        program.display()
    );
    Ok(root.into())
}
