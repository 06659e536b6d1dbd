//! `mpiexec`: starts the ranks of a job on this machine, and sees them to their end.
//!
//! The main thread serves PMI and watches signals and exits ([`supervisor`]). A second one forwards
//! output ([`output`]), so that a slow reader holds up neither.

mod adoption;
mod cores;
mod environment;
mod group;
mod job;
mod lines;
mod options;
mod output;
mod signals;
mod spawn;
mod supervisor;
mod terminal;

use std::ffi::OsString;

use self::options::Request;
use crate::VERSION;
use crate::exit::{Exit, print};

pub(crate) fn run(arguments: &[OsString]) -> Result<(), Exit> {
    match options::parse(arguments).map_err(Exit::usage)? {
        Request::Help => print(options::HELP),
        Request::Version => print(VERSION),
        Request::Run(options) => supervisor::run(&options, None),
        Request::Adopt => adoption::run(),
    }
}
