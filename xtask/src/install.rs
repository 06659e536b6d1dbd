//! Lays out the relocatable tree that users run.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use weft_api::{Abi, FORTRAN_SONAME};

use crate::discovery;
use crate::workspace::{Workspace, make_executable, run};

/// Which of the two libraries to build.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Abis {
    /// libmpi.so.12, which replaces MPICH's
    Mpich,
    /// libmpi_abi.so.1, with MPI 5.0's standard ABI
    Standard,
    Both,
}

/// A shared library.
struct Library {
    package: &'static str,
    soname: &'static str,
    /// Links to it. The first is also the name that Cargo gives it.
    aliases: &'static [&'static str],
}

/// What is installed for one ABI.
struct Parts {
    abi: Abi,
    libraries: &'static [Library],
    headers: &'static str,
    wrappers: &'static [&'static str],
}

const MPICH: Parts = Parts {
    abi: Abi::Mpich,
    libraries: &[
        Library {
            package: "weft-libmpi",
            soname: Abi::Mpich.soname(),
            aliases: &["libmpi.so", "libmpich.so.12"],
        },
        Library {
            package: "weft-libmpifort",
            soname: FORTRAN_SONAME,
            aliases: &["libmpifort.so", "libmpichfort.so.12"],
        },
    ],
    headers: "include",
    wrappers: &["mpicc", "mpicxx", "mpic++", "mpifort", "mpif90", "mpif77"],
};

const STANDARD: Parts = Parts {
    abi: Abi::Standard,
    libraries: &[Library {
        package: "weft-libmpi-abi",
        soname: Abi::Standard.soname(),
        aliases: &["libmpi_abi.so"],
    }],
    headers: "include/mpi_abi",
    wrappers: &["mpicc_abi", "mpicxx_abi"],
};

/// Each shell's completion script, and where that shell looks for a command's.
const COMPLETIONS: [(&str, &str, &[&str]); 3] = [
    ("weft.bash", "share/bash-completion/completions", &["weft", "mpiexec", "mpirun"]),
    ("weft.zsh", "share/zsh/site-functions", &["_weft"]),
    ("weft.fish", "share/fish/vendor_completions.d", &["weft.fish", "mpiexec.fish", "mpirun.fish"]),
];

/// Builds all of Weft and installs it under `prefix`.
pub(crate) fn install(workspace: &Workspace, prefix: &Path, strip: bool) -> Result<()> {
    install_for(workspace, prefix, strip, Abis::Both)
}

/// Builds Weft for some ABIs and installs it under `prefix`.
pub(crate) fn install_for(
    workspace: &Workspace,
    prefix: &Path,
    strip: bool,
    abis: Abis,
) -> Result<()> {
    let libraries: &[Parts] = match abis {
        Abis::Mpich => &[MPICH],
        Abis::Standard => &[STANDARD],
        Abis::Both => &[MPICH, STANDARD],
    };
    // Before the long build, so that a prefix that cannot be written fails at once.
    for folder in ["bin", "lib"].into_iter().chain(libraries.iter().map(|parts| parts.headers)) {
        let folder = prefix.join(folder);
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {folder:?}"))?;
    }
    let mut build = workspace.cargo("build --release --package weft-cli --package weft-redirect");
    let packages = libraries.iter().flat_map(|parts| parts.libraries).map(|it| it.package);
    run(build.args(packages.flat_map(|package| ["--package", package])))?;

    let copy = |built: &str, installed: PathBuf| {
        replace(&installed, |new| {
            fs::copy(workspace.release().join(built), new)?;
            if strip {
                run(Command::new("strip").arg("--strip-unneeded").arg(new))?;
            }
            make_executable(new)
        })
    };
    let link = |target: &str, folder: &str, names: &[&str]| {
        let link = |name| replace(&prefix.join(folder).join(name), |new| Ok(symlink(target, new)?));
        names.iter().try_for_each(link)
    };
    copy("weft", prefix.join("bin/weft"))?;
    copy("libweft_redirect.so", prefix.join("lib/libweft-redirect.so"))?;
    link("weft", "bin", &["mpiexec", "mpirun"])?;
    for Parts { abi, libraries, headers, wrappers } in libraries {
        for Library { soname, aliases, .. } in *libraries {
            copy(aliases[0], prefix.join("lib").join(soname))?;
            link(soname, "lib", aliases)?;
        }
        link("weft", "bin", wrappers)?;
        let fortran = (*abi == Abi::Mpich).then(weft_api::fortran_sources);
        for (name, text) in weft_api::headers(*abi).into_iter().chain(fortran.into_iter().flatten())
        {
            write(&prefix.join(headers).join(name), &text)?;
        }
    }
    let abis: Vec<_> = libraries.iter().map(|parts| parts.abi).collect();
    for (path, text) in discovery::files(workspace, &abis)? {
        write(&prefix.join(path), &text)?;
    }
    for (source, folder, names) in COMPLETIONS {
        let script =
            fs::read_to_string(workspace.root.join("crates/cli/src/completions").join(source))?;
        names.iter().try_for_each(|name| write(&prefix.join(folder).join(name), &script))?;
    }
    eprintln!("Installed Weft in {}", prefix.display());
    Ok(())
}

/// Installs a text file. An unchanged one keeps its date, so that users' builds stay fresh.
fn write(path: &Path, text: &str) -> Result<()> {
    if fs::read_to_string(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    let folder = path.parent().context("a file has no folder")?;
    fs::create_dir_all(folder).with_context(|| format!("cannot create {folder:?}"))?;
    replace(path, |new| Ok(fs::write(new, text)?))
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
