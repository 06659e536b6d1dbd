//! Runs Weft's process tests: C programs as real ranks, on the stand-in CUDA driver or a real GPU.

mod case;
mod catalog;
mod compile;
mod job;
mod report;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf, absolute};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser};
use libtest_mimic::{Arguments, Trial};

use crate::job::Site;

/// Runs Weft's process tests
#[derive(Parser)]
enum Task {
    /// Build what is stale, and run the cases on the stand-in driver
    Run {
        /// Where Weft is installed
        #[arg(long)]
        prefix: PathBuf,
        /// Where to build
        #[arg(long)]
        work: PathBuf,
        #[command(flatten)]
        selection: Selection,
    },
    /// Put the programs and a `run` script in a folder, for a GPU machine that has no Rust
    Pack {
        /// Where Weft is installed: FOLDER/weft
        #[arg(long)]
        prefix: PathBuf,
        folder: PathBuf,
    },
    /// Run a packed folder's cases on the real GPU, as its `run` script does
    Packed {
        folder: PathBuf,
        #[command(flatten)]
        selection: Selection,
    },
}

#[derive(Args)]
struct Selection {
    /// Only the cases whose name contains this
    filter: Option<String>,
    /// How many cases run at once
    #[arg(long, short)]
    jobs: Option<usize>,
    /// Name the cases and run none
    #[arg(long)]
    list: bool,
}

const RUN_SCRIPT: &str = r#"#!/bin/sh
# Runs Weft's tests on this machine's GPU: run [FILTER]
here=$(dirname "$0")
exec "$here/tests/weft-tests" packed "$here" "$@"
"#;

fn main() -> Result<ExitCode> {
    match Task::parse() {
        Task::Run { prefix, work, selection } => {
            let (prefix, work) = (absolute(prefix)?, absolute(work)?);
            let bin = work.join("bin");
            compile::standin(&work)?;
            compile::programs(&prefix, &bin, &work.join("objects"), false)?;
            run(Site { prefix, bin, standins: Some(work) }, &compile::api_list()?, selection)
        }
        Task::Pack { prefix, folder } => pack(&prefix, &folder).map(|()| ExitCode::SUCCESS),
        Task::Packed { folder, selection } => {
            let folder = absolute(folder)?;
            let bin = folder.join("tests");
            let api = fs::read_to_string(bin.join("api.txt")).context("not a packed folder")?;
            run(Site { prefix: folder.join("weft"), bin, standins: None }, &api, selection)
        }
    }
}

fn run(site: Site, api_list: &str, selection: Selection) -> Result<ExitCode> {
    let filter = selection.filter.unwrap_or_default();
    let mut cases = catalog::all(api_list, &filter)?;
    cases.retain(|case| case.name.contains(&filter));
    ensure!(!cases.is_empty(), "no case's name contains {filter:?}; --list names them");
    for case in &mut cases {
        case.alone |= case.alone_on_gpu && site.standins.is_none();
    }
    cases.sort_by_key(|case| case.alone);

    let cores = thread::available_parallelism().map_or(1, usize::from);
    let arguments = Arguments {
        test_threads: Some(selection.jobs.unwrap_or(cores.div_ceil(3).clamp(3, 6))),
        list: selection.list,
        ..Arguments::default()
    };
    let site = Arc::new(site);
    let trials = cases.into_iter().map(|case| {
        let (site, obstacle) = (Arc::clone(&site), site.obstacle(&case));
        let name = match &obstacle {
            Some(why) => format!("{} (skipped: {why})", case.name),
            None => case.name.clone(),
        };
        Trial::test(name, move || site.run(&case).map_err(|error| format!("{error:#}").into()))
            .with_ignored_flag(obstacle.is_some())
    });
    Ok(libtest_mimic::run(&arguments, trials.collect()).exit_code())
}

fn pack(prefix: &Path, folder: &Path) -> Result<()> {
    let (prefix, folder) = (absolute(prefix)?, absolute(folder)?);
    ensure!(prefix == folder.join("weft"), "the prefix must be {}/weft", folder.display());
    let bin = folder.join("tests");
    compile::programs(&prefix, &bin, tempfile::tempdir()?.path(), true)?;
    fs::write(bin.join("api.txt"), compile::api_list()?)?;

    let mut strip = Command::new("strip");
    strip.arg(std::env::current_exe()?).arg("-o").arg(bin.join("weft-tests"));
    ensure!(strip.status().context("cannot run strip")?.success(), "{strip:?} failed");
    let script = folder.join("run");
    fs::write(&script, RUN_SCRIPT)?;
    Ok(fs::set_permissions(script, fs::Permissions::from_mode(0o755))?)
}
