//! Runs entries, and writes down each result as it comes.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};

use super::job::{Ending, Job, Mpi};

const RESULTS: &str = "results.tsv";

/// Decides from a job's output, and whether it exited with 0, if it passed. Its text is a remark.
pub(super) type Judge = Box<dyn Fn(&str, bool) -> Result<String> + Send + Sync>;

/// One job of a suite.
pub(crate) struct Entry {
    pub(super) name: String,
    pub(super) job: Job,
    pub(super) judge: Judge,
    /// Why it is not to be run.
    pub(super) skip: Option<String>,
    /// Whether it needs the machine's memory to itself.
    pub(super) alone: bool,
}

impl Entry {
    pub(super) fn new(
        name: String,
        job: Job,
        judge: impl Fn(&str, bool) -> Result<String> + Send + Sync + 'static,
    ) -> Entry {
        Entry { name, job, judge: Box::new(judge), skip: None, alone: false }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Passed,
    Failed,
    Skipped,
}

impl Outcome {
    fn word(self) -> &'static str {
        match self {
            Outcome::Passed => "passed",
            Outcome::Failed => "FAILED",
            Outcome::Skipped => "skipped",
        }
    }
}

pub(super) struct Runner {
    mpi: Mpi,
    folder: PathBuf,
    results: File,
}

impl Runner {
    pub(super) fn new(mpi: Mpi, folder: PathBuf) -> Result<Runner> {
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {folder:?}"))?;
        let results = File::options().append(true).create(true).open(folder.join(RESULTS))?;
        Ok(Runner { mpi, folder, results })
    }

    /// Runs `entries`, `jobs` at a time, and fails if any does.
    pub(super) fn run(&self, mut entries: Vec<Entry>, jobs: usize, resume: bool) -> Result<()> {
        let (start, total) = (Instant::now(), entries.len());
        if resume {
            let results = fs::read_to_string(self.folder.join(RESULTS))?;
            let passed = last_passed(&results);
            entries.retain(|entry| !passed.contains(entry.name.as_str()));
        }
        let (alone, together): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.alone);
        let mut outcomes = self.run_at_once(&together, jobs)?;
        outcomes.extend(self.run_at_once(&alone, 1)?);

        let those = |outcome| outcomes.iter().filter(move |(_, found)| *found == outcome);
        let [passed, failed, skipped] =
            [Outcome::Passed, Outcome::Failed, Outcome::Skipped].map(|o| those(o).count());
        let earlier = match total - entries.len() {
            0 => String::new(),
            count => format!(", and {count} passed earlier"),
        };
        let seconds = start.elapsed().as_secs();
        println!("\n{passed} passed, {failed} failed, {skipped} skipped in {seconds} s{earlier}");
        for (name, _) in those(Outcome::Failed) {
            println!("{name}: see {}", self.log(name).display());
        }
        ensure!(failed == 0, "{failed} of {total} entries failed");
        Ok(())
    }

    fn run_at_once<'a>(
        &self,
        entries: &[&'a Entry],
        jobs: usize,
    ) -> Result<Vec<(&'a str, Outcome)>> {
        let queue = Mutex::new(entries.iter());
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || -> Result<Vec<_>> {
            std::iter::from_fn(next).map(|entry| Ok((&*entry.name, self.run_one(entry)?))).collect()
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
            let mut outcomes = Vec::new();
            for worker in workers {
                outcomes.extend(worker.join().map_err(|_| anyhow!("a worker panicked"))??);
            }
            Ok(outcomes)
        })
    }

    fn run_one(&self, entry: &Entry) -> Result<Outcome> {
        if let Some(why) = &entry.skip {
            return self.record(entry, Outcome::Skipped, 0.0, why);
        }
        let ending = self.mpi.launch(&entry.job)?;
        let (log, seconds) = (self.log(&entry.name), ending.time.as_secs_f64());
        match self.judge(entry, &ending) {
            Ok(remark) => {
                if log.exists() {
                    fs::remove_file(log)?;
                }
                self.record(entry, Outcome::Passed, seconds, &remark)
            }
            Err(why) => {
                let status = ending.status.map_or("stopped".into(), |status| status.to_string());
                fs::write(
                    log,
                    format!("$ {}\n{}[{status}] {why}\n", ending.command, ending.output),
                )?;
                self.record(entry, Outcome::Failed, seconds, &why.to_string())
            }
        }
    }

    fn judge(&self, entry: &Entry, ending: &Ending) -> Result<String> {
        let limit = entry.job.seconds;
        let status = ending.status.with_context(|| format!("still running after {limit} s"))?;
        let remark = (entry.judge)(&ending.output, status.success())?;
        self.mpi.check_loaded(&entry.job, ending)?;
        Ok(remark)
    }

    fn record(&self, entry: &Entry, outcome: Outcome, time: f64, remark: &str) -> Result<Outcome> {
        let (name, word) = (&entry.name, outcome.word());
        // One write, so that the lines of several jobs do not mix.
        (&self.results).write_all(format!("{name}\t{word}\t{time:.1}\t{remark}\n").as_bytes())?;
        println!("{}", format!("{word:7} {time:6.1} s  {name}  {remark}").trim_end());
        Ok(outcome)
    }

    fn log(&self, name: &str) -> PathBuf {
        self.folder.join(name.replace(['/', ':'], "-") + ".log")
    }
}

/// The entries whose last line in the `results` says that they passed.
fn last_passed(results: &str) -> HashSet<&str> {
    let mut passed = HashSet::new();
    for (name, rest) in results.lines().filter_map(|line| line.split_once('\t')) {
        match rest.starts_with(Outcome::Passed.word()) {
            true => passed.insert(name),
            false => passed.remove(name),
        };
    }
    passed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_result_counts() {
        let results =
            "a\tpassed\t1\t\nb\tFAILED\t1\t\nc\tskipped\t0\t\na\tFAILED\t1\t\nb\tpassed\t1\t";
        assert_eq!(last_passed(results), HashSet::from(["b"]));
    }
}
