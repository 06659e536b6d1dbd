//! The installed tree, found from this program's own path so that the tree can be moved.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The folder that holds `bin`, `include` and `lib`.
pub(crate) fn root() -> Result<PathBuf> {
    let program = std::env::current_exe().context("cannot find where Weft is installed")?;
    Ok(program.ancestors().nth(2).unwrap_or(Path::new("/")).into())
}
