//! Checks that the ranks of a collective, and the two ends of a message, mean the same.
//!
//! Each rank tells its neighbour what it has called, and tells the receiver of each block that has a
//! size of its own what that holds. Nobody waits for this: whoever has both versions compares them.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weft_schedule::{Shape, Sizes, Target};

use super::calls;
use super::findings::{Mistake, report};
use crate::core::Core;
use crate::message::wire::Notice;
use crate::{Buffer, Call, Engine, Envelope, Reduction, Team, Turn};

impl Buffer {
    /// Compares its types with those that `len` bytes were `sent` as.
    pub(crate) fn check_signature(&self, sent: &str, len: usize, envelope: Envelope) {
        let Envelope { source, tag, .. } = envelope;
        if let Some(own) =
            self.signature(len.min(self.len())).filter(|own| own != sent && len <= self.len())
        {
            report(
                Mistake::Signature,
                self.contents().and_then(|contents| contents.call),
                format_args!(
                    "the message from rank {source} with tag {tag} was sent as {sent}, \
                     but is received as {own}: use the same datatypes at both ends"
                ),
            );
        }
    }
}

/// One thing that two ranks must agree on: its subject, and one rank's value for it.
type Term = (String, Option<String>);

/// What is being compared: the whole call, or the nth block from one rank to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Topic {
    context: u64,
    turn: u32,
    sender: u32,
    block: Option<u32>,
}

/// One rank's version of a topic.
#[derive(Serialize, Deserialize)]
pub(crate) struct Version {
    topic: Topic,
    call: Option<String>,
    terms: Vec<Term>,
}

struct Expectation {
    call: Option<&'static str>,
    comm: String,
    terms: Vec<Term>,
}

/// A persistent collective has one turn for all starts, so a topic may have several of either.
type Versions = (VecDeque<Expectation>, VecDeque<Version>);

/// The versions that wait for their counterparts.
#[derive(Default)]
pub(crate) struct Agreements(RefCell<FxHashMap<Topic, Versions>>);

impl Agreements {
    fn add(&self, topic: Topic, own: Option<Expectation>, theirs: Option<Version>) {
        let mut waiting = self.0.borrow_mut();
        let (expectations, claims) = waiting.entry(topic).or_default();
        expectations.extend(own);
        claims.extend(theirs);
        if let (Some(own), Some(theirs)) = (expectations.front(), claims.front()) {
            compare(own, theirs);
            expectations.pop_front();
            claims.pop_front();
        }
        if expectations.is_empty() && claims.is_empty() {
            waiting.remove(&topic);
        }
    }

    pub(crate) fn hear(&self, version: Version) {
        self.add(version.topic, None, Some(version));
    }
}

fn compare(own: &Expectation, theirs: &Version) {
    let mut pairs = own.terms.iter().zip(&theirs.terms);
    let difference = pairs.find_map(|((subject, here), (_, there))| {
        Some((subject, here.as_ref()?, there.as_ref()?)).filter(|_| here != there)
    });
    let Some((subject, here, there)) = difference else { return };
    let (rank, call) = (theirs.topic.sender, theirs.call.as_deref().unwrap_or("call"));
    report(
        Mistake::Disagreement,
        own.call,
        format_args!(
            "the ranks of {} disagree on {subject}: it is {here} here, but {there} in rank {rank}'s {call}",
            own.comm
        ),
    );
}

fn term(subject: &str, value: impl ToString) -> Term {
    (subject.to_owned(), Some(value.to_string()))
}

/// The terms of `len` bytes at the start of a buffer.
fn data(subject: &str, buffer: Option<&Buffer>, len: usize) -> Vec<Term> {
    let types =
        (format!("the types of {subject}"), buffer.and_then(|buffer| buffer.signature(len)));
    vec![term(&format!("the size of {subject}"), format_args!("{len} bytes")), types]
}

fn counts(lens: &[usize]) -> Term {
    let digest = || BuildHasherDefault::<DefaultHasher>::new().hash_one(lens);
    let text = if lens.len() <= 16 { format!("{lens:?}") } else { format!("list {:x}", digest()) };
    term("the bytes for each rank", text)
}

fn operation(reduction: &Reduction) -> Term {
    let name = match reduction {
        Reduction::User { .. } => "user-defined".to_owned(),
        Reduction::Builtin(op, _) => {
            let name = format!("{op:?}").replace("Logical", "L").replace("Bit", "B");
            format!("MPI_{}", name.to_uppercase())
        }
    };
    term("the operation", name)
}

/// What all ranks of a call must agree on.
fn common_terms(call: &Call) -> Vec<Term> {
    let vector = |len| data("the data", call.inputs.first().or(call.outputs.first()), len);
    let form = |name: &str, sizes: &Sizes| match sizes {
        Sizes::Even(_) => name.to_owned(),
        Sizes::Each(_) => format!("{name} with a count for each rank"),
    };
    let block = |sizes: &Sizes| match sizes {
        Sizes::Even(len) => data("each block", call.outputs.first(), *len),
        Sizes::Each(lens) => vec![counts(lens)],
    };
    let (kind, root, rest) = match &call.shape {
        Shape::Barrier => ("a barrier".to_owned(), None, Vec::new()),
        Shape::Broadcast { root, len } => ("a broadcast".to_owned(), Some(*root), vector(*len)),
        Shape::Gather { root, outputs, .. } => (form("a gather", outputs), Some(*root), Vec::new()),
        Shape::Scatter { root, inputs, .. } => (form("a scatter", inputs), Some(*root), Vec::new()),
        Shape::Allgather { outputs, .. } => (form("an all-gather", outputs), None, block(outputs)),
        Shape::Alltoall { outputs: outputs @ Sizes::Even(_), .. } => {
            (form("an all-to-all", outputs), None, block(outputs))
        }
        Shape::Alltoall { outputs, .. } => (form("an all-to-all", outputs), None, Vec::new()),
        Shape::Reduce { to: Target::All, len, .. } => {
            ("an all-reduce".to_owned(), None, vector(*len))
        }
        Shape::Reduce { to: Target::Root(root), len, .. } => {
            ("a reduction to one rank".to_owned(), Some(*root), vector(*len))
        }
        Shape::Reduce { to: Target::Scatter(lens), len, .. } => {
            ("a reduce-scatter".to_owned(), None, [vec![counts(lens)], vector(*len)].concat())
        }
        Shape::Scan { exclusive: true, len, .. } => {
            ("an exclusive scan".to_owned(), None, vector(*len))
        }
        Shape::Scan { len, .. } => ("a scan".to_owned(), None, vector(*len)),
        // A rank that gave `MPI_PROC_NULL` as the root stands by like this, whatever the call.
        Shape::Neighbors { sends, receives } if sends.is_empty() && receives.is_empty() => {
            return Vec::new();
        }
        // The ranks of these have different parts, and only the kind in common.
        Shape::Neighbors { .. } => return vec![term("the call", "an exchange of blocks")],
        Shape::BroadcastBetween { .. } => {
            return vec![term("the call", "a broadcast between groups")];
        }
        Shape::ReduceBetween { .. } => return vec![term("the call", "a reduction between groups")],
    };
    let root = root.map(|root| term("the root", root));
    let operation = call.reduction.as_ref().map(operation);
    std::iter::once(term("the call", kind)).chain(root).chain(operation).chain(rest).collect()
}

/// The blocks that this rank sends and receives, each with the rank at its other end, as far as the
/// common terms do not cover them.
fn blocks(call: &Call, rank: usize, size: usize) -> [Vec<(usize, Vec<Term>)>; 2] {
    let whole = |buffer: &Buffer| data("a block", Some(buffer), buffer.len());
    let one = |slots: &[Buffer], sizes: &Sizes, index: usize| match sizes {
        Sizes::Even(len) => (index, data("a block", slots.first(), *len)),
        Sizes::Each(_) => (index, whole(&slots[index])),
    };
    let all = |slots: &[Buffer], sizes: &Sizes, without_own: bool| -> Vec<_> {
        let ranks = (0..size).filter(|&other| !(without_own && other == rank));
        ranks.map(|other| one(slots, sizes, other)).collect()
    };
    let single =
        |slots: &[Buffer], other| Vec::from_iter(slots.first().map(|it| (other, whole(it))));
    let listed = |slots: &[Buffer], ends: &[(usize, usize)]| -> Vec<_> {
        ends.iter().zip(slots).map(|(&(other, _), buffer)| (other, whole(buffer))).collect()
    };
    let (inputs, outputs) = (&call.inputs[..], &call.outputs[..]);
    match &call.shape {
        Shape::Gather { root, outputs: sizes, in_place, .. } => [
            single(inputs, *root),
            if rank == *root { all(outputs, sizes, *in_place) } else { Vec::new() },
        ],
        Shape::Scatter { root, inputs: sizes, in_place, .. } => [
            if rank == *root { all(inputs, sizes, *in_place) } else { Vec::new() },
            single(outputs, *root),
        ],
        Shape::Allgather { outputs: sizes, in_place: false } => {
            [single(inputs, rank), vec![one(outputs, sizes, rank)]]
        }
        Shape::Alltoall { inputs: Some(given @ Sizes::Even(_)), outputs: room } => {
            [vec![one(inputs, given, rank)], vec![one(outputs, room, rank)]]
        }
        Shape::Alltoall { inputs: given, outputs: room @ Sizes::Each(_) } => [
            given.as_ref().map_or_else(|| all(outputs, room, false), |it| all(inputs, it, false)),
            all(outputs, room, false),
        ],
        Shape::Neighbors { sends, receives } => [listed(inputs, sends), listed(outputs, receives)],
        _ => Default::default(),
    }
}

/// Numbers the blocks between each pair of ranks.
fn numbered(blocks: Vec<(usize, Vec<Term>)>) -> Vec<(usize, Option<u32>, Vec<Term>)> {
    let mut counts = FxHashMap::<usize, u32>::default();
    let number = |(other, terms)| {
        (other, Some(*counts.entry(other).and_modify(|count| *count += 1).or_insert(0)), terms)
    };
    blocks.into_iter().map(number).collect()
}

impl Engine {
    /// Has the ranks compare a call that this one is about to begin.
    #[cold]
    pub(crate) fn declare(&self, team: &Arc<Team>, turn: Turn, call: &Call) {
        self.exchange_terms(team, turn, common_terms(call), blocks(call, team.rank(), team.size()));
    }

    /// Has the ranks check that none of them makes a blocking collective call after this one's last.
    pub fn declare_end(&self, team: &Arc<Team>) {
        let terms = vec![term("the call", "the end of MPI")];
        self.exchange_terms(team, team.next_turn(), terms, Default::default());
    }

    fn exchange_terms(
        &self,
        team: &Arc<Team>,
        turn: Turn,
        common: Vec<Term>,
        blocks: [Vec<(usize, Vec<Term>)>; 2],
    ) {
        let (team, call) = (team.clone(), calls::current());
        let (rank, size) = (team.rank(), team.size());
        let [mut sent, mut received] = blocks.map(numbered);
        sent.insert(0, ((rank + 1) % size, None, common.clone()));
        received.insert(0, ((rank + size - 1) % size, None, common));
        self.tell(move |core: &'static Core| {
            let topic = |sender: usize, block| {
                let envelope = team.envelope(turn);
                Topic {
                    context: envelope.context,
                    turn: envelope.tag,
                    sender: sender as u32,
                    block,
                }
            };
            for (to, block, terms) in sent {
                let version =
                    Version { topic: topic(rank, block), call: call.map(str::to_owned), terms };
                core.notify(team.peer(to), &Notice::Version(version));
            }
            for (from, block, terms) in received {
                let own = Expectation { call, comm: team.name(), terms };
                core.agreements.add(topic(from, block), Some(own), None);
            }
        });
    }
}
