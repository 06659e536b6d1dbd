//! Programs that others built against MPICH or Intel MPI, run unchanged.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::cache::{Cache, pip};
use super::job::{Job, Linkage, Mpi};
use super::{Entry, Source, select};
use crate::workspace::{capture, files_in, make_executable};

const SOLVER: &str = include_str!("../../../tests/suites/petsc_solve.py");
const SECONDS: u64 = 300;

/// Each client with what it is asked to do, and on how many ranks.
const CLIENTS: [(&str, usize); 7] = [
    ("h5py/mpi", 2),
    ("petsc/gamg", 4),
    ("petsc/hypre", 4),
    ("petsc/mumps", 4),
    ("imb/MPI1", 4),
    ("imb/NBC", 4),
    ("imb/RMA", 4),
];

#[derive(Args)]
#[group(skip)]
pub(crate) struct Options {
    /// Only these clients or entries, such as `petsc` or `imb/RMA`
    filters: Vec<String>,
}

impl Source for Options {
    const NAME: &str = "clients";

    fn entries(&self, cache: &Cache, _: &Mpi) -> Result<Vec<Entry>> {
        let mut clients = CLIENTS.to_vec();
        select(&mut clients, &self.filters, |(name, _)| name)?;
        let entry = |(name, ranks): (&str, usize)| {
            let job = |program: PathBuf, arguments: &str| {
                let mut words = vec![program.into()];
                words.extend(arguments.split(' ').map(OsString::from));
                Job { ranks, words, seconds: SECONDS, linkage: Linkage::Prebuilt, ..Job::default() }
            };
            Ok(match name.split_once('/') {
                Some(("petsc", method)) => {
                    let solver = cache.path("petsc_solve.py");
                    fs::write(&solver, SOLVER)?;
                    let mut job = job(petsc(cache)?.join("bin/python"), method);
                    job.words.insert(1, solver.into());
                    Entry::new(name.into(), job, judge_solve)
                }
                Some(("imb", part)) => {
                    let program = benchmarks(cache)?.join(format!("IMB-{part}"));
                    Entry::new(name.into(), job(program, "-msglog 0:18 -iter 10"), judge_benchmarks)
                }
                _ => {
                    let pytest = "-m pytest -q -p no:cacheprovider --with-mpi --pyargs h5py -m mpi";
                    let job = Job { apart: true, ..job(h5py(cache)?.join("bin/python"), pytest) };
                    Entry::new(name.into(), job, move |output, success| {
                        judge_pytest(output, success, ranks)
                    })
                }
            })
        };
        clients.into_iter().map(entry).collect()
    }
}

fn h5py(cache: &Cache) -> Result<PathBuf> {
    let packages = ["h5py=3.16.0=mpi_mpich_py312*", "hdf5=1.14.6", "pytest", "pytest-mpi"];
    cache.conda("h5py-3.16.0", &packages)
}

fn petsc(cache: &Cache) -> Result<PathBuf> {
    cache.conda("petsc-3.25.6", &["petsc=3.25.6=real*", "petsc4py", "mpich"])
}

/// The Intel MPI Benchmarks, without the rest of the wheel that they come in.
fn benchmarks(cache: &Cache) -> Result<PathBuf> {
    cache.folder("imb-2021.19.3", |folder| {
        let download = tempfile::tempdir_in(folder)?;
        let wheel = ["download", "--no-deps", "impi-rt==2021.19.3"];
        capture(pip(&cache.mpich()?).args(wheel).current_dir(&download))?;
        let mut unzip = Command::new("unzip");
        unzip.arg("-j").args(files_in(download.path())?).arg("*/bin/IMB-*");
        capture(unzip.current_dir(folder))?;
        files_in(folder)?.iter().try_for_each(|program| make_executable(program))
    })
}

/// Every rank must end with a line like `4 passed, 800 deselected in 1.50s`.
fn judge_pytest(output: &str, success: bool, ranks: usize) -> Result<String> {
    ensure!(success, "pytest failed");
    let summaries: Vec<_> = output.lines().filter(|line| line.contains(" passed, ")).collect();
    ensure!(summaries.len() == ranks, "{} of {ranks} ranks passed any test", summaries.len());
    ensure!(!summaries.iter().any(|line| line.contains("skipped")), "a test was skipped");
    Ok(summaries[0].split(',').next().unwrap_or_default().into())
}

fn judge_solve(output: &str, success: bool) -> Result<String> {
    match output.lines().find_map(|line| line.strip_prefix("solved: ")) {
        Some(figures) if success => Ok(figures.into()),
        _ => bail!("the solver failed"),
    }
}

/// The benchmarks check no data. Each one that the heading announces must have been run.
fn judge_benchmarks(output: &str, success: bool) -> Result<String> {
    ensure!(success && output.contains("entering MPI_Finalize"), "it did not finish");
    let lines = output.lines().skip_while(|line| !line.contains("List of Benchmarks to run"));
    let heading = lines.skip(1).take_while(|line| !line.starts_with("#-"));
    // A remark on a benchmark is indented.
    let names =
        heading.filter_map(|line| line.strip_prefix("# ")).filter(|it| !it.starts_with(' '));
    let names: Vec<_> = names.map(str::trim).collect();
    ensure!(!names.is_empty(), "it announced no benchmark");
    for name in &names {
        ensure!(output.contains(&format!("# Benchmarking {name} ")), "{name} did not run");
    }
    Ok(format!("{} benchmarks", names.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_benchmark_that_is_announced_must_run() {
        let output = |run: &str| {
            format!(
                "# List of Benchmarks to run:\n\n# Gather\n#     A remark\n# Gatherv\n\n#---\n\
                 # Benchmarking Gatherv \n{run}# All processes entering MPI_Finalize\n"
            )
        };
        let whole = output("# Benchmarking Gather \n");
        assert_eq!(judge_benchmarks(&whole, true).unwrap(), "2 benchmarks");
        assert!(judge_benchmarks(&whole, false).is_err());
        assert!(judge_benchmarks(&output(""), true).is_err());
    }

    #[test]
    fn a_skipped_test_is_not_a_passed_one() {
        assert_eq!(judge_pytest("4 passed, 8 deselected in 1s\n", true, 1).unwrap(), "4 passed");
        assert!(judge_pytest("3 passed, 1 skipped, 8 deselected in 1s\n", true, 1).is_err());
        assert!(judge_pytest("4 skipped, 8 deselected in 1s\n", true, 1).is_err());
    }
}
