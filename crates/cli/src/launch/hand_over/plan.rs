//! All that a rank must know of the command line, in words that pass through any launcher unchanged.

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Launcher, Order};
use crate::launch::hosts::Run;
use crate::launch::options::{Environment, Program};
use crate::launch::placement::Policy;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Linux limits the length of each word.
const BYTES_PER_WORD: usize = 16 << 10;

#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub(super) launcher: Launcher,
    pub(super) runs: Vec<Run>,
    pub(super) programs: Vec<Program>,
    pub(super) environment: Environment,
    pub(super) policy: Policy,
    pub(super) universe_size: Option<usize>,
    pub(super) gpus_per_rank: Option<usize>,
    pub(super) reports_bindings: bool,
    pub(super) reader: Option<usize>,
    pub(super) merges_output: bool,
    pub(super) quiet: bool,
}

impl Plan {
    pub(super) fn new(launcher: Launcher, Order { job, policy, layout, .. }: Order) -> Plan {
        Plan {
            launcher,
            runs: layout.runs,
            programs: job.programs,
            environment: job.environment,
            policy,
            universe_size: job.universe_size,
            gpus_per_rank: job.gpus_per_rank,
            reports_bindings: job.reports_bindings,
            reader: job.reader,
            merges_output: job.merges_output,
            quiet: job.quiet,
        }
    }

    /// The version, and then hexadecimal digits.
    pub(super) fn to_words(&self) -> Result<Vec<String>> {
        let bytes =
            postcard::to_allocvec(self).context("cannot pass on a -wdir that is not UTF-8")?;
        Ok([VERSION.into()]
            .into_iter()
            .chain(bytes.chunks(BYTES_PER_WORD).map(hex::encode))
            .collect())
    }

    pub(super) fn from_words(words: &[OsString]) -> Result<Plan> {
        let (version, words) = words.split_first().context("the plan is missing")?;
        ensure!(
            version == VERSION,
            "this is Weft {VERSION}, but the job was started with {}; install one version on every host",
            version.display()
        );
        let bytes = hex::decode(words.join("".as_ref()).as_encoded_bytes()).ok();
        bytes.and_then(|bytes| postcard::from_bytes(&bytes).ok()).context("the plan is damaged")
    }
}
