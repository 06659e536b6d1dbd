//! `weft run`: starts a program that was built for another MPI, with the loader told to give it Weft.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::enclosing::is_task;
use crate::exit::{Exit, print};
use crate::{launch, tree};

const HELP: &str = "\
Runs a program on Weft in place of the MPI that it was built for

Usage: weft run [OPTIONS] PROGRAM [ARGUMENTS]

The program, its libraries and the processes that it starts get Weft whenever they ask for a library
with MPICH's ABI or the standard one, wherever they would have found it. Open MPI cannot be replaced.

The options are those of `weft mpiexec --help`. Under another launcher, give none.

Examples:
  weft run -n 4 ./solver input.dat
  weft run -n 4 python3 solver.py
  srun --mpi=pmi2 weft run ./solver";

/// The loader's list of auditors, with Weft's added.
fn auditors() -> Result<OsString> {
    let path = tree::root()?.join("lib/libweft-redirect.so");
    // The loader would only warn of these, and the program would run on its old MPI.
    ensure!(path.is_file(), "{} is missing; install Weft again", path.display());
    ensure!(
        !path.as_os_str().as_bytes().contains(&b':'),
        "the loader cannot use {}, which has a colon in it; move Weft to another folder",
        path.display()
    );
    let others = env::var_os("LD_AUDIT").unwrap_or_default();
    let others = env::split_paths(&others)
        .filter(|other| other.file_name().is_some_and(|name| Some(name) != path.file_name()));
    Ok(env::join_paths(others.chain([path.clone()]))?)
}

pub(crate) fn run(arguments: &[OsString]) -> Result<(), Exit> {
    let Some((first, rest)) = arguments.split_first() else {
        return Err(Exit::usage("no program to run; try `weft run -n 4 ./program`, or --help"));
    };
    if first == "-h" || first == "--help" {
        return print(HELP);
    }
    // SAFETY: no other thread has been started.
    unsafe { env::set_var("LD_AUDIT", auditors()?) };

    if is_task() && !first.as_bytes().starts_with(b"-") {
        return Err(Exit::cannot_run(first.as_ref(), &Command::new(first).args(rest).exec()));
    }
    launch::run(arguments)
}
