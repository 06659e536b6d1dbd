//! Makes what a release publishes: a wheel, its source distribution, and a tarball of the tree.

use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::install::install;
use crate::suite::Cache;
use crate::workspace::{
    VERSION, Workspace, capture, files_in, linker_variable, make_executable, run,
};

/// The minor version of the oldest glibc that a release runs on.
const GLIBC: u32 = 28;

const TOOLS: [&str; 2] = ["hatchling==1.33.0", "auditwheel==6.8.2"];

/// Fills `folder`. With `native`, the files need whatever this machine's glibc gives them.
pub(crate) fn make(workspace: Workspace, folder: &Path, native: bool) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {folder:?}"))?;
    let cache = Cache::of(&workspace)?;
    let python = cache.python("dist-tools", &TOOLS)?.join("bin/python");
    let workspace = if native { workspace } else { portable(workspace, &cache)? };

    // Nothing reaches `folder` until all has been made and checked.
    let scratch = tempfile::tempdir_in(folder)?;
    let (name, made) = (format!("weft-{VERSION}"), scratch.path().join("made"));
    let tree = scratch.path().join(&name);
    install(&workspace, &tree, true)?;

    let mut hatch = Command::new(&python);
    hatch.args(["-m", "hatchling", "build", "--directory"]).arg(&made);
    hatch.current_dir(&workspace.root).env("WEFT_WHEEL_TREE", &tree);
    capture(hatch.env(linker_variable(), &workspace.linker))?;
    let wheel = files_in(&made)?.into_iter().find(|file| file.extension() == Some("whl".as_ref()));
    let wheel = wheel.context("no wheel was made")?;
    let tag = wheel.file_stem().and_then(|stem| stem.to_str()?.rsplit('-').next());
    let tag = tag.context("the wheel's name has no tag")?;
    if !native {
        let promised = format!("manylinux_2_{GLIBC}_{ARCH}");
        ensure!(tag == promised, "the binaries fit {tag}, and not {promised}");
        audit(&python, &wheel)?;
    }

    let mut tar = Command::new("tar");
    tar.args(["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mode=go=rX", "-czf"]);
    run(tar.arg(made.join(format!("{name}-{tag}.tar.gz"))).arg(&name).current_dir(&scratch))?;

    for file in files_in(&made)? {
        let published = folder.join(file.strip_prefix(&made)?);
        fs::rename(file, &published)?;
        println!("{} ({} KiB)", published.display(), published.metadata()?.len() / 1024);
    }
    Ok(())
}

/// A workspace that links against the old glibc, with a build folder of its own.
fn portable(workspace: Workspace, cache: &Cache) -> Result<Workspace> {
    let platform = if ARCH == "x86_64" { "64" } else { ARCH };
    let package = format!("sysroot_linux-{platform}=2.{GLIBC}");
    let environment = cache.conda(&format!("glibc-2.{GLIBC}"), &[&package]).context(
        "an old glibc to link against comes through micromamba; --native uses this machine's",
    )?;
    let linker = write_linker(&environment)?;
    Ok(Workspace { target: workspace.target.join("portable"), linker, ..workspace })
}

/// Writes a C compiler that uses the glibc of a conda `environment`.
fn write_linker(environment: &Path) -> Result<PathBuf> {
    // The compiler's own folders lead to this machine's glibc, so the old one's must come first.
    // Its libgcc_s names newer symbols, but only its soname is recorded.
    let script = format!(
        r#"#!/bin/sh
root=$(dirname "$0")/{ARCH}-conda-linux-gnu/sysroot
exec cc --sysroot="$root" -B"$root/usr/lib64" -L"$root/usr/lib64" -Wl,--allow-shlib-undefined "$@"
"#
    );
    let linker = environment.join("cc");
    fs::write(&linker, script)?;
    make_executable(&linker)?;
    Ok(linker)
}

/// Has auditwheel confirm the tag that the build hook chose.
fn audit(python: &Path, wheel: &Path) -> Result<()> {
    let report = capture(Command::new(python).args(["-m", "auditwheel", "show"]).arg(wheel))?;
    let needed = glibc_in(&report);
    ensure!(needed.is_some_and(|needed| needed <= GLIBC), "auditwheel disagrees:\n{report}");
    Ok(())
}

/// The minor version of glibc in auditwheel's verdict, if that is a manylinux tag.
fn glibc_in(report: &str) -> Option<u32> {
    report.split('"').nth(1)?.strip_prefix("manylinux_2_")?.split('_').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_verdict_counts() {
        let report =
            |tag| format!("a-manylinux_2_17_x.whl has the tag: \"{tag}\". \"manylinux_2_5_x\"");
        assert_eq!(glibc_in(&report("manylinux_2_34_x86_64")), Some(34));
        assert_eq!(glibc_in(&report("linux_x86_64")), None);
    }
}
