//! The `weft` command. Under the names `mpiexec`, `mpirun`, `mpicc` and so on, it is that tool.

mod bench;
mod commands;
mod compile;
mod completions;
mod enclosing;
mod exit;
mod info;
mod launch;
mod run;
mod status;
mod tree;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::Subcommand;
use weft_settings::spelling;

use crate::commands::Command;
use crate::compile::{Abi, Language};
use crate::exit::{Exit, print};

const VERSION: &str = concat!("Weft ", env!("CARGO_PKG_VERSION"));

const HELP: &str = "\
Weft, a CUDA-aware MPI

Usage: weft COMMAND [ARGUMENTS]

Commands:
  run               Start a program that was built for another MPI, on Weft
  status            Show what each rank of a running job waits for, and name any deadlock
  doctor            Find what is wrong with this machine, its variables or a program
  bench             Measure latency, bandwidth and collectives in any kind of memory
  info              List every setting with its value, origin and meaning
  completions       Print the completion script for bash, zsh or fish

These are also installed under their own names:
  mpiexec, mpirun   Start the ranks of a job
  mpicc             Compile and link a C program
  mpicxx, mpic++    Compile and link a C++ program
  mpifort, mpif90   Compile and link a Fortran program
  mpif77            As mpifort, and lets a routine's calls differ in their types
  mpicc_abi         As mpicc, for the standard ABI
  mpicxx_abi        As mpicxx, for the standard ABI

Options:
  -h, --help        Print this help; `weft COMMAND --help` describes a command
  -V, --version     Print the version";

type Tool = fn(&[OsString]) -> Result<(), Exit>;

fn tool(name: &str) -> Option<Tool> {
    match name {
        "mpiexec" | "mpirun" => Some(launch::run),
        "mpicc" => Some(|arguments| compile::run(Language::C, Abi::MPICH, arguments)),
        "mpicxx" | "mpic++" => Some(|arguments| compile::run(Language::Cxx, Abi::MPICH, arguments)),
        "mpifort" | "mpif90" => Some(|words| compile::run(Language::Fortran, Abi::MPICH, words)),
        "mpif77" => Some(|arguments| compile::run(Language::OldFortran, Abi::MPICH, arguments)),
        "mpicc_abi" => Some(|arguments| compile::run(Language::C, Abi::STANDARD, arguments)),
        "mpicxx_abi" => Some(|arguments| compile::run(Language::Cxx, Abi::STANDARD, arguments)),
        _ => None,
    }
}

/// The tool that a program's name stands for. By its stem, so that a distribution's `mpiexec.weft` works too.
fn tool_name(program: &Path) -> Option<String> {
    let name = program.file_stem()?.to_string_lossy().into_owned();
    tool(&name).map(|_| name)
}

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().peekable();
    let name = tool_name(arguments.next().unwrap_or_default().as_ref()).unwrap_or_else(|| {
        arguments.next_if(|first| first == bench::FOR_PARENT);
        arguments.next().unwrap_or_default().to_string_lossy().into_owned()
    });
    let (speaker, outcome) = dispatch(&name, &Vec::from_iter(arguments));
    outcome.map_or_else(|exit| exit.report(&speaker), |()| ExitCode::SUCCESS)
}

/// Runs a command, and gives the name under which it complains.
fn dispatch(name: &str, arguments: &[OsString]) -> (String, Result<(), Exit>) {
    match (tool(name), name, arguments) {
        (Some(tool), ..) => (name.into(), tool(arguments)),
        (_, "run", _) => ("weft run".into(), run::run(arguments)),
        (_, "help", [command]) => dispatch(&command.to_string_lossy(), &["--help".into()]),
        (_, completions::REQUEST, _) => ("weft".into(), completions::answer(arguments)),
        _ if Command::has_subcommand(name) => {
            (format!("weft {name}"), commands::run(name, arguments))
        }
        _ => ("weft".into(), describe(name)),
    }
}

fn describe(request: &str) -> Result<(), Exit> {
    match request {
        "-h" | "--help" | "help" => print(HELP),
        "-V" | "--version" => print(VERSION),
        "" => Err(Exit::usage(format!("no command given\n\n{HELP}"))),
        _ => {
            let meant = spelling::meant(request, completions::listed().map(|(name, _)| name));
            let guess = meant.map(|name| format!(". Did you mean `{name}`?")).unwrap_or_default();
            Err(Exit::usage(format!("unknown command `{request}`; see `weft --help`{guess}")))
        }
    }
}
