//! Lays out the relocatable tree that users run.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::workspace::{Workspace, run};

/// Builds Weft and installs it under `prefix`.
pub(crate) fn install(workspace: &Workspace, prefix: &Path, strip: bool) -> Result<()> {
    // Before the long build, so that a prefix that cannot be written fails at once.
    for folder in ["bin", "include", "lib"].map(|name| prefix.join(name)) {
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {folder:?}"))?;
    }
    run(&mut workspace.cargo("build --release --package weft-libmpi --package weft-cli"))?;

    for (built, installed) in [("libmpi.so", "lib/libmpi.so.12"), ("weft", "bin/weft")] {
        replace(&prefix.join(installed), |new| {
            fs::copy(workspace.target.join("release").join(built), new)?;
            if strip {
                run(Command::new("strip").arg("--strip-unneeded").arg(new))?;
            }
            Ok(fs::set_permissions(new, Permissions::from_mode(0o755))?)
        })?;
    }
    replace(&prefix.join("lib/libmpi.so"), |new| Ok(symlink("libmpi.so.12", new)?))?;
    for name in ["mpiexec", "mpirun", "mpicc", "mpicxx"] {
        replace(&prefix.join("bin").join(name), |new| Ok(symlink("weft", new)?))?;
    }
    for (name, text) in weft_api::headers() {
        let path = prefix.join("include").join(name);
        // An unchanged header keeps its date, so that users' builds stay fresh.
        if !fs::read_to_string(&path).is_ok_and(|old| old == text) {
            replace(&path, |new| Ok(fs::write(new, &text)?))?;
        }
    }
    eprintln!("Installed Weft in {}", prefix.display());
    Ok(())
}

/// Has `make` create a file nearby and renames it to `path`, so that a running job keeps the old
/// file and a starting one never sees half of the new.
fn replace(path: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let attempt = || -> Result<()> {
        let folder = tempfile::tempdir_in(path.parent().context("it has no folder")?)?;
        let new = folder.path().join("new");
        make(&new)?;
        Ok(fs::rename(new, path)?)
    };
    attempt().with_context(|| format!("cannot install {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replacing_spares_open_files_and_leaves_nothing_behind() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("library");
        fs::write(&path, "old").unwrap();
        let open = fs::File::open(&path).unwrap();
        replace(&path, |new| Ok(fs::write(new, "new")?)).unwrap();
        replace(&path, |new| Ok(fs::write(new, "half").and(Err(std::io::Error::other("full")))?))
            .unwrap_err();
        assert_eq!(std::io::read_to_string(open).unwrap(), "old");
        assert_eq!(fs::read_to_string(&path).unwrap(), "new");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
