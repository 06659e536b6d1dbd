//! What a job is to run, and how.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::label::Label;
use super::placement::Placement;

/// Linux cannot have more processes than this.
pub(crate) const MAX_RANKS: usize = 1 << 22;

/// Hydra's way to set a time limit.
pub(super) const TIMEOUT_VARIABLE: &str = "MPIEXEC_TIMEOUT";

#[derive(Debug, Default)]
pub(super) struct Options {
    pub(super) programs: Vec<Program>,
    pub(super) environment: Environment,
    pub(super) timeout: Option<Duration>,
    pub(super) universe_size: Option<usize>,
    pub(super) placement: Placement,
    pub(super) gpus_per_rank: Option<usize>,
    pub(super) reports_bindings: bool,
    /// The rank that reads standard input.
    pub(super) reader: Option<usize>,
    pub(super) label: Option<Label>,
    /// Ranks' standard error goes to standard output.
    pub(super) merges_output: bool,
    /// The launcher prints no notes.
    pub(super) quiet: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Program {
    pub(super) count: usize,
    pub(super) name: OsString,
    pub(super) arguments: Vec<OsString>,
    pub(super) environment: Environment,
    pub(super) folder: Option<PathBuf>,
    /// Folders to look in before `PATH`.
    pub(super) path: Option<OsString>,
    /// The file and line that ask for it.
    pub(super) source: Option<String>,
}

/// What the options of a job, or of one program, say about variables.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Environment {
    pub(super) set: Vec<(OsString, OsString)>,
    /// Whether all the launcher's variables are inherited, if an option has said.
    pub(super) inherits_all: Option<bool>,
    /// Inherited in any case. A name that ends in `*` stands for all that start so.
    pub(super) listed: Vec<OsString>,
}

/// An option for another launcher's own machinery, which counts only if that one starts the ranks.
pub(super) struct ForeignOption {
    /// As it was typed.
    pub(super) name: String,
    pub(super) values: Vec<OsString>,
}

impl ForeignOption {
    pub(super) fn bare_name(&self) -> &str {
        self.name.trim_start_matches('-')
    }

    /// How a note names it, unless it is ignored in silence.
    pub(super) fn complaint(&self) -> Option<String> {
        let values: String = self.values.iter().map(|it| format!(" {}", it.display())).collect();
        (self.bare_name() != "allow-run-as-root").then(|| format!("`{}{values}`", self.name))
    }
}

impl Environment {
    pub(super) fn lists(&self, name: &OsStr) -> bool {
        self.listed.iter().any(|listed| match listed.as_bytes().strip_suffix(b"*") {
            Some(start) => name.as_bytes().starts_with(start),
            None => listed == name,
        })
    }
}

impl Options {
    /// For each rank in order, the index of its program.
    pub(super) fn appnums(&self) -> Vec<usize> {
        let programs = self.programs.iter().enumerate();
        programs.flat_map(|(index, program)| std::iter::repeat_n(index, program.count)).collect()
    }

    /// Tells the user something that does not stop the job.
    pub(super) fn note(&self, text: &str) {
        if !self.quiet {
            crate::exit::say("mpiexec", text);
        }
    }
}

/// Reads a number of ranks, slots or the like. The error says what is needed.
pub(super) fn count(text: &str, things: &str) -> Result<usize, String> {
    let count = text.trim().parse().ok().filter(|count| (1..=MAX_RANKS).contains(count));
    count.ok_or_else(|| format!("a number of {things} from 1 to {MAX_RANKS}"))
}

/// The variable that carries a key of `MPI_INFO_ENV`.
pub(super) fn launch_variable(key: &str) -> OsString {
    let mut all = weft_pmi::LAUNCH_VARIABLES.into_iter();
    all.find(|entry| entry.0 == key).expect("the key is one of those").1.into()
}
