//! The answers of one job, as a user reads them.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use crate::{Kind, Operation, Snapshot, Wait, deadlock, near_miss};

/// The most operations that are printed in one list.
const SHOWN: usize = 4;

/// What came of asking a rank.
#[derive(Clone, Debug, Serialize)]
pub enum Answer {
    /// It answered.
    Given(Snapshot),
    /// Its process has ended.
    Gone,
    /// It is on another node.
    Elsewhere,
    /// It did not answer in time.
    Silent,
    /// It runs a version of Weft whose answer this one cannot read.
    OtherVersion,
}

impl Answer {
    pub(crate) fn snapshot(&self) -> Option<&Snapshot> {
        if let Answer::Given(snapshot) = self { Some(snapshot) } else { None }
    }

    /// Whether it will send nothing more.
    pub(crate) fn has_left(&self) -> bool {
        matches!(self, Answer::Gone | Answer::Given(Snapshot { is_finished: true, .. }))
    }
}

/// What a job's ranks said at about one time.
#[derive(Clone, Debug, Serialize)]
pub struct Survey {
    /// The job's name.
    pub job: String,
    /// What its first rank runs.
    pub program: String,
    /// An answer for each rank.
    pub ranks: Vec<Answer>,
    /// A sentence for each.
    pub deadlocks: Vec<String>,
    /// A sentence for each message that all but matches a receive.
    pub near_misses: Vec<String>,
}

impl Survey {
    pub(crate) fn new(
        job: String,
        program: String,
        mut ranks: Vec<Answer>,
        seconds: f64,
    ) -> Survey {
        let lists = ranks.iter().filter_map(Answer::snapshot).map(|it| &it.neighbours);
        let here = BTreeSet::from_iter(lists.flatten().copied());
        for (rank, answer) in (0..).zip(&mut ranks) {
            if matches!(answer, Answer::Gone) && !here.is_empty() && !here.contains(&rank) {
                *answer = Answer::Elsewhere;
            }
        }
        let (deadlocks, near_misses) = (deadlock::find(&ranks, seconds), near_miss::find(&ranks));
        Survey { job, program, ranks, deadlocks, near_misses }
    }
}

fn duration(seconds: f64) -> String {
    match seconds as u64 {
        0..60 => format!("{seconds:.1} s"),
        whole @ 60..3600 => format!("{} min {} s", whole / 60, whole % 60),
        whole => format!("{} h {} min", whole / 3600, whole / 60 % 60),
    }
}

/// Prints a list whose first line begins with `first`, and whose others with `next`.
fn list(
    f: &mut fmt::Formatter,
    [first, next]: [&str; 2],
    operations: &[&Operation],
    omitted: usize,
) -> fmt::Result {
    for (index, operation) in operations.iter().take(SHOWN).enumerate() {
        writeln!(f, "    {} {operation}", if index == 0 { first } else { next })?;
    }
    match operations.len().saturating_sub(SHOWN) + omitted {
        0 => Ok(()),
        more => writeln!(f, "    and {more} more"),
    }
}

fn write_wait(f: &mut fmt::Formatter, rank: usize, wait: &Wait) -> fmt::Result {
    writeln!(f, "rank {rank} has waited {} in {}", duration(wait.seconds), wait.call_in_words())?;
    let operations: Vec<_> = wait.any_of.iter().flatten().collect();
    list(f, ["for", if wait.any_of.len() > 1 { "or" } else { "and" }], &operations, 0)
}

fn write_snapshot(f: &mut fmt::Formatter, rank: usize, snapshot: &Snapshot) -> fmt::Result {
    match (&snapshot.waits[..], &snapshot.last_call) {
        _ if snapshot.is_finished => writeln!(f, "rank {rank} has finalised MPI")?,
        ([], Some(call)) => {
            writeln!(f, "rank {rank} is not blocked in MPI; it last called {call}")?
        }
        ([], None) => writeln!(f, "rank {rank} is not blocked in MPI")?,
        (waits, _) => waits.iter().try_for_each(|wait| write_wait(f, rank, wait))?,
    }
    if let Some(work) = &snapshot.busy_with {
        writeln!(f, "    busy with {work}")?;
    }
    let is_awaited = |operation: &Operation| {
        snapshot
            .waits
            .iter()
            .flat_map(|wait| wait.any_of.iter().flatten())
            .any(|it| it == operation)
    };
    let (arrived, pending): (Vec<_>, Vec<_>) = (snapshot.unmatched.iter())
        .filter(|operation| !operation.is_internal && !is_awaited(operation))
        .partition(|operation| operation.kind == Kind::Arrived);
    list(f, ["pending:"; 2], &pending, 0)?;
    list(f, ["not received:"; 2], &arrived, snapshot.omitted)
}

impl fmt::Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Survey { job, program, ranks, .. } = self;
        let plural = if ranks.len() == 1 { "" } else { "s" };
        writeln!(f, "{job}: {} rank{plural} of {program}", ranks.len())?;
        let is_unanswered = ranks.iter().all(|answer| answer.snapshot().is_none());
        for (rank, answer) in ranks.iter().enumerate() {
            match answer {
                Answer::Given(snapshot) => write_snapshot(f, rank, snapshot)?,
                // Only a rank that answers says which others are on this node.
                Answer::Gone if is_unanswered => {
                    writeln!(f, "rank {rank} has ended, or is on another node")?
                }
                Answer::Gone => writeln!(f, "rank {rank} has ended")?,
                Answer::Elsewhere => {}
                Answer::Silent => {
                    writeln!(f, "rank {rank} does not answer: it may be stopped, or in a debugger")?
                }
                Answer::OtherVersion => {
                    writeln!(f, "rank {rank} runs another version of Weft: ask with that one")?
                }
            }
        }
        match ranks.iter().filter(|answer| matches!(answer, Answer::Elsewhere)).count() {
            0 => {}
            1 => writeln!(f, "1 rank is on another node: ask there too")?,
            count => writeln!(f, "{count} ranks are on other nodes: ask there too")?,
        }
        self.deadlocks.iter().try_for_each(|sentence| writeln!(f, "Deadlock: {sentence}"))?;
        self.near_misses.iter().try_for_each(|sentence| writeln!(f, "Near miss: {sentence}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_rank_has_ended_only_if_a_neighbour_knows_it() {
        let text = |first| {
            Survey::new("job".into(), "a.out".into(), vec![first, Answer::Gone], 1.0).to_string()
        };
        let knowing = |neighbours| Answer::Given(Snapshot { neighbours, ..Snapshot::default() });
        assert!(text(knowing(vec![0, 1])).contains("rank 1 has ended\n"));
        assert!(text(knowing(vec![0])).contains("1 rank is on another node"));
        assert!(text(Answer::Silent).contains("rank 1 has ended, or is on another node"));
    }
}
