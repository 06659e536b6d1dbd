//! The launcher's command line. Its grammar, with long options behind one dash and programs
//! separated by colons, is the MPI standard's, and is beyond the usual parsing crates.

mod completion;
mod settle;
mod table;
mod words;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub(crate) use self::completion::complete;
use self::words::{Sort, Words};
use super::file;
use super::hand_over::{Launcher, Order};
use super::hosts::Host;
use super::options::{ForeignOption, Options, Program};
use super::placement::Policy;

pub(super) const HELP: &str = include_str!("help.txt");

const NO_PROGRAM: &str = "no program to run; try `mpiexec -n 4 ./program`, or --help";

pub(super) enum Request {
    Help,
    Version,
    Run(Box<Options>),
    HandOver(Box<Order>),
}

/// One program, and the options before it.
#[derive(Clone, Default)]
struct Section {
    program: Program,
    count: Option<usize>,
    hosts: Vec<Host>,
}

#[derive(Default)]
struct Parser {
    job: Options,
    policy: Policy,
    per_node: Option<usize>,
    sections: Vec<Section>,
    /// The one that is being read.
    section: Section,
    /// Where the programs are listed, if not on the command line.
    file: Option<PathBuf>,
    /// The one that is to start the ranks, if the user has said.
    launcher: Option<Launcher>,
    foreign: Vec<ForeignOption>,
    /// Asked for in place of a job.
    instead: Option<Request>,
}

pub(super) fn parse(arguments: &[OsString]) -> Result<Request, String> {
    let job = Options { reader: Some(0), ..Options::default() };
    let mut parser = Parser { job, ..Parser::default() };
    parser.read_command_line(Words::new(arguments.to_vec()))?;
    match parser.instead.take() {
        Some(request) => Ok(request),
        None => parser.settle(),
    }
}

impl Parser {
    fn read_command_line(&mut self, mut words: Words) -> Result<(), String> {
        loop {
            self.read_options(&mut words)?;
            let (command, has_colon) = words.command();
            match self.file.take() {
                _ if self.instead.is_some() => return Ok(()),
                Some(file) if command.is_empty() && !has_colon && self.sections.is_empty() => {
                    return self.read_file(&file);
                }
                Some(file) => {
                    let file = file.display();
                    return Err(format!(
                        "programs go in `{file}` or on the command line, not both"
                    ));
                }
                None if command.is_empty() => return Err(NO_PROGRAM.into()),
                None => self.add_program(command),
            }
            if !has_colon {
                return Ok(());
            }
        }
    }

    /// Each line is a section, and starts from the options on the command line.
    fn read_file(&mut self, path: &Path) -> Result<(), String> {
        let mut defaults = self.section.clone();
        for line in file::read(path)? {
            defaults.program.source = Some(line.source.clone());
            self.read_line(Words::new(line.words), &defaults)
                .map_err(|error| format!("{}: {error}", line.source))?;
        }
        match self.sections.is_empty() {
            true => Err(format!("`{}` names no program", path.display())),
            false => Ok(()),
        }
    }

    fn read_line(&mut self, mut words: Words, defaults: &Section) -> Result<(), String> {
        while !words.is_empty() {
            self.section = defaults.clone();
            self.read_options(&mut words)?;
            let (command, _) = words.command();
            if !command.is_empty() {
                self.add_program(command);
            } else if self.section.hosts != defaults.hosts {
                return Err(
                    "hosts, but no program; name the job's hosts on the command line".into()
                );
            } else if (self.section.count, &self.section.program)
                != (defaults.count, &defaults.program)
            {
                // Options for the whole job may have a line to themselves. These would be lost.
                return Err("options for a program, but no program; to go on in the next line, \
                            end this one with a backslash"
                    .into());
            }
        }
        Ok(())
    }

    fn read_options(&mut self, words: &mut Words) -> Result<(), String> {
        while self.instead.is_none() && words.next_option()? {
            table::find(&words.option)?(self, words)?;
        }
        Ok(())
    }

    fn name_file(&mut self, words: &mut Words) -> Result<(), String> {
        if self.file.is_some() || self.section.program.source.is_some() {
            return Err("a job has only one file of programs".into());
        }
        self.file = Some(words.value(Sort::File, "a file of programs")?.into());
        Ok(())
    }

    fn add_program(&mut self, mut command: Vec<OsString>) {
        let mut section = std::mem::take(&mut self.section);
        (section.program.name, section.program.arguments) = (command.remove(0), command);
        self.sections.push(section);
    }
}
