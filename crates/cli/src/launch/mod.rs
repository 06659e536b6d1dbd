//! `mpiexec`: starts the ranks of a job on this machine, and sees them to their end. A job for other
//! machines goes to the cluster's own launcher ([`hand_over`]).
//!
//! The main thread serves PMI and watches signals and exits ([`supervisor`]). A second one forwards
//! output ([`output`]), so that a slow reader holds up neither.

mod adoption;
mod command_line;
mod environment;
mod file;
mod gpus;
mod group;
mod hand_over;
mod hosts;
mod job;
mod label;
mod lines;
mod options;
mod output;
mod patience;
mod placement;
mod poll;
mod signals;
mod spawn;
mod supervisor;
mod terminal;

use std::ffi::OsString;

use self::command_line::Request;
pub(crate) use self::command_line::complete;
use self::gpus::probe;
pub(crate) use self::options::MAX_RANKS;
use crate::VERSION;
use crate::exit::{Exit, print};

pub(crate) fn run(arguments: &[OsString]) -> Result<(), Exit> {
    match arguments {
        // From the library, in a process that has no launcher and wants to spawn.
        [only] if only == "--adopt" => adoption::run(),
        [only] if only == probe::DRIVER => probe::answer(probe::DRIVER),
        [only] if only == probe::COUNT => probe::answer(probe::COUNT),
        [first, plan @ ..] if first == hand_over::rank::OPTION => Err(hand_over::rank::run(plan)),
        _ => match command_line::parse(arguments).map_err(Exit::usage)? {
            Request::Help => print(command_line::HELP.trim_end()),
            Request::Version => print(VERSION),
            Request::Run(options) => supervisor::run(&options, None),
            Request::HandOver(order) => hand_over::run(*order),
        },
    }
}
