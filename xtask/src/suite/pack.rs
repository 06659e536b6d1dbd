//! Packs the suites that take GPU buffers: this program, Weft, and a cache with just what they run.

use std::path::{Path, absolute};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use super::cache::READY;
use super::{Places, mpi4py, mpich};
use crate::install::install;
use crate::workspace::{Workspace, capture, make_executable, run};

const SCRIPT: &str = r#"#!/bin/sh
# Runs an outside suite on this machine's GPU. Options that follow override those set here.
#
#   suite mpich      MPICH's 12 GPU entries, exactly as its lists give them
#   suite mpi4py     mpi4py's tests on CuPy arrays, with the mpi4py and CuPy of `python3`
here=$(cd "$(dirname "$0")" && pwd)
run() {
    name=$1
    shift
    exec "$here/suites/xtask" suite "$name" --prefix "$here/weft" --cache "$here/suites" "$@"
}
case $1 in
mpich) shift; run mpich --lists gpu "$@" ;;
mpi4py) shift; run mpi4py --python python3 --cupy "$@" ;;
*) sed -n '2,5s/^# \?//p' "$0"; exit 2 ;;
esac
"#;

pub(super) fn pack(places: &Places, folder: &Path) -> Result<()> {
    let cache = places.cache()?;
    let (root, packed) = (cache.path(""), folder.join("suites"));
    fs::create_dir_all(&packed).with_context(|| format!("cannot create {packed:?}"))?;

    let (tree, tests) = mpich::gpu_programs(&cache)?;
    let source = mpi4py::source_for_cupy(&cache)?;
    let lists = capture(Command::new("find").arg(&tree.folder).args(["-name", "testlist*"]))?;
    let mut files = vec![tree.folder.join(READY), source.join(READY), source.join("test")];
    files.extend(lists.lines().map(Into::into));
    files.extend(tree.libraries.iter().map(|libraries| libraries.join("libcudart.so.12")));
    let programs = tests.iter().map(|test| tree.folder.join(&test.folder).join(&test.program));
    for file in files.into_iter().chain(programs.clone()) {
        let mut copy = Command::new("cp");
        copy.args(["-r", "--parents"]).arg(file.strip_prefix(&root)?).arg(&packed);
        run(copy.current_dir(&root))?;
    }
    for program in programs {
        strip(&program, &packed.join(program.strip_prefix(&root)?))?;
    }
    strip(&env::current_exe()?, &packed.join("xtask"))?;

    let weft = folder.join("weft");
    match places.prefix.as_ref().map(absolute).transpose()? {
        None => install(&Workspace::locate()?, &weft, true)?,
        Some(prefix) if prefix == weft => {}
        Some(prefix) => run(Command::new("cp").arg("-aT").arg(prefix).arg(weft))?,
    }
    fs::write(folder.join("suite"), SCRIPT)?;
    make_executable(&folder.join("suite"))
}

fn strip(from: &Path, to: &Path) -> Result<()> {
    run(Command::new("strip").arg(from).arg("-o").arg(to))
}
