//! The collectives that only move data.

use proptest::collection::vec;
use proptest::prelude::*;
use weft_schedule::{Schedule, Shape, Sizes, Step, plan};

use crate::memory::{Buffer, Stretch, Term};
use crate::world::{BYTES, Rank, finishers, run};
use crate::{config, lengths, size_and_root};

fn data(at: usize, len: usize) -> Stretch {
    Stretch { term: Term::of(0), at, len }
}

/// One block for each rank, which the program holds as one buffer or as one each.
struct Blocks {
    sizes: Sizes,
    blocks: Vec<Stretch>,
}

impl Blocks {
    fn new(is_even: bool, blocks: Vec<Stretch>) -> Blocks {
        let each = || Sizes::Each(blocks.iter().map(|block| block.len).collect());
        Blocks { sizes: if is_even { Sizes::Even(blocks[0].len) } else { each() }, blocks }
    }

    /// Consecutive parts of one stream. A single length stands for equal blocks.
    fn consecutive(size: usize, lens: &[usize]) -> Blocks {
        let mut end = 0;
        let blocks = lens.iter().cycle().take(size).map(|&len| {
            end += len;
            data(end - len, len)
        });
        Blocks::new(lens.len() == 1, blocks.collect())
    }

    /// What a rank other than the root says of the root's blocks.
    fn seen_from(&self, is_root: bool) -> Sizes {
        match self.sizes {
            Sizes::Each(_) if !is_root => Sizes::Each(vec![]),
            _ => self.sizes.clone(),
        }
    }

    fn full(&self) -> Vec<Buffer> {
        match self.sizes {
            Sizes::Even(_) => vec![Buffer::holding(&self.blocks)],
            Sizes::Each(_) => self.blocks.iter().map(|&block| Buffer::holding(&[block])).collect(),
        }
    }

    /// Buffers that hold at most one block.
    fn blank_but(&self, kept: Option<usize>) -> Vec<Buffer> {
        let (mut buffers, slot, offset) = match (&self.sizes, kept.unwrap_or(0)) {
            (Sizes::Even(len), i) => (vec![Buffer::blank(len * self.blocks.len())], 0, i * len),
            (Sizes::Each(lens), i) => (lens.iter().map(|&len| Buffer::blank(len)).collect(), i, 0),
        };
        buffers[slot].write(offset, kept.map(|i| self.blocks[i]).as_slice());
        buffers
    }

    fn one(&self, i: usize, is_present: bool) -> Vec<Buffer> {
        Vec::from_iter(is_present.then(|| Buffer::holding(&[self.blocks[i]])))
    }
}

fn contents(buffers: &[Buffer]) -> Vec<Vec<Stretch>> {
    buffers.iter().map(|buffer| buffer.read(0, buffer.len)).collect()
}

/// Runs the ranks that `setup` gives as shape, inputs and outputs, and returns their outputs.
fn outputs(
    size: usize,
    setup: impl Fn(usize) -> (Shape, Vec<Buffer>, Vec<Buffer>),
) -> impl Iterator<Item = (usize, Vec<Vec<Stretch>>)> {
    let mut ranks = Vec::from_iter((0..size).map(|rank| {
        let (shape, inputs, outputs) = setup(rank);
        Rank::new(plan(rank, size, &shape), inputs, outputs)
    }));
    run(&mut ranks, BYTES);
    ranks.into_iter().map(|rank| contents(&rank.outputs)).enumerate()
}

fn check_broadcast(size: usize, root: usize, len: usize) {
    let full = vec![Buffer::holding(&[data(0, len)])];
    let start = |rank| if rank == root { full.clone() } else { vec![Buffer::blank(len)] };
    for (_, got) in outputs(size, |rank| (Shape::Broadcast { root, len }, vec![], start(rank))) {
        assert_eq!(got, contents(&full));
    }
}

fn check_gather(size: usize, root: usize, lens: &[usize], in_place: bool) {
    let all = Blocks::consecutive(size, lens);
    let mut results = outputs(size, |rank| {
        let (len, in_place) = (all.blocks[rank].len, in_place && rank == root);
        let shape = Shape::Gather { root, len, outputs: all.seen_from(rank == root), in_place };
        let outputs = if rank == root { all.blank_but(in_place.then_some(root)) } else { vec![] };
        (shape, all.one(rank, !in_place), outputs)
    });
    assert_eq!(results.nth(root), Some((root, contents(&all.full()))));
}

fn check_scatter(size: usize, root: usize, lens: &[usize], in_place: bool) {
    let all = Blocks::consecutive(size, lens);
    let results = outputs(size, |rank| {
        let (len, in_place) = (all.blocks[rank].len, in_place && rank == root);
        let shape = Shape::Scatter { root, len, inputs: all.seen_from(rank == root), in_place };
        let inputs = if rank == root { all.full() } else { vec![] };
        (shape, inputs, Vec::from_iter((!in_place).then(|| Buffer::blank(len))))
    });
    for (rank, got) in results {
        assert_eq!(got, contents(&all.one(rank, !(in_place && rank == root))));
    }
}

fn check_allgather(size: usize, lens: &[usize], in_place: bool) {
    let all = Blocks::consecutive(size, lens);
    let expected = contents(&all.full());
    let results = outputs(size, |rank| {
        let shape = Shape::Allgather { outputs: all.sizes.clone(), in_place };
        (shape, all.one(rank, !in_place), all.blank_but(in_place.then_some(rank)))
    });
    results.for_each(|(_, got)| assert_eq!(got, expected));
}

fn check_alltoall(size: usize, lens: &[usize], in_place: bool) {
    let block = |from: usize, to: usize| {
        // In place, a pair must send each other equal lengths.
        let pick = if in_place { from + to + from * to } else { 3 * from + to };
        data((from * size + to) << 32, lens[pick % lens.len()])
    };
    let sent = |rank| Blocks::new(lens.len() == 1, (0..size).map(|to| block(rank, to)).collect());
    let due = |rank| Blocks::new(lens.len() == 1, (0..size).map(|by| block(by, rank)).collect());
    let results = outputs(size, |rank| {
        let (sent, due) = (sent(rank), due(rank));
        let inputs = (!in_place).then(|| sent.sizes.clone());
        let shape = Shape::Alltoall { inputs, outputs: due.sizes.clone() };
        if in_place {
            (shape, vec![], sent.full())
        } else {
            (shape, sent.full(), due.blank_but(None))
        }
    });
    results.for_each(|(rank, got)| assert_eq!(got, contents(&due(rank).full())));
}

/// Counts the ranks that leave a barrier which `absent` never enters.
fn barrier_finishers(size: usize, absent: Option<usize>) -> usize {
    let mut ranks = Vec::from_iter((0..size).map(|rank| {
        let schedule = if Some(rank) == absent {
            Schedule::default()
        } else {
            plan(rank, size, &Shape::Barrier)
        };
        Rank::new(schedule, vec![], vec![])
    }));
    finishers(&mut ranks, BYTES) - usize::from(absent.is_some())
}

/// One length for equal blocks, or several to cycle through.
fn block_lengths() -> impl Strategy<Value = Vec<usize>> {
    prop_oneof![2 => vec(lengths(), 1), 1 => vec(lengths(), 2..6), 1 => vec(0..3usize, 2..6)]
}

proptest! {
    #![proptest_config(config(128))]

    #[test]
    fn barrier_waits_for_everyone((size, late) in size_and_root()) {
        assert_eq!(barrier_finishers(size, None), size);
        assert_eq!(barrier_finishers(size, Some(late)), 0);
    }

    #[test]
    fn broadcast((size, root) in size_and_root(), len in lengths()) {
        check_broadcast(size, root, len);
    }

    #[test]
    fn gather_and_scatter((size, root) in size_and_root(), lens in block_lengths(), in_place: bool) {
        check_gather(size, root, &lens, in_place);
        check_scatter(size, root, &lens, in_place);
    }

    #[test]
    fn allgather(size in 1..=40usize, lens in block_lengths(), in_place: bool) {
        check_allgather(size, &lens, in_place);
    }

    #[test]
    fn alltoall(size in 1..=40usize, lens in block_lengths(), in_place: bool) {
        check_alltoall(size, &lens, in_place);
    }

    /// Few ranks and many edges give loops and parallel edges.
    #[test]
    fn neighbors(size in 1..6usize, edges in vec((0..60usize, 0..60usize, lengths()), 0..30)) {
        let edges = Vec::from_iter(edges.iter().enumerate().map(|(i, &(from, to, len))| {
            ([from % size, to % size], data(i << 32, len))
        }));
        let list = |rank: usize, end: usize| {
            let mine = edges.iter().filter(|(ends, _)| ends[end] == rank);
            mine.map(|&(ends, data)| ((ends[1 - end], data.len), Buffer::holding(&[data])))
                .collect::<(Vec<_>, Vec<_>)>()
        };
        let results = outputs(size, |rank| {
            let ((sends, inputs), (receives, _)) = (list(rank, 0), list(rank, 1));
            let outputs = receives.iter().map(|&(_, len)| Buffer::blank(len)).collect();
            (Shape::Neighbors { sends, receives }, inputs, outputs)
        });
        results.for_each(|(rank, got)| assert_eq!(got, contents(&list(rank, 1).1)));
    }
}

#[test]
fn thousands_of_ranks() {
    assert_eq!(barrier_finishers(4096, None), 4096);
    assert_eq!(barrier_finishers(4096, Some(77)), 0);
    check_broadcast(4096, 1234, 8);
    check_broadcast(4096, 1234, 1 << 20);
    check_gather(4096, 1234, &[8], false);
    check_scatter(4096, 1234, &[8], false);
    check_allgather(4096, &[8], false);
}

/// The data of an all-to-all grows with the square of the ranks, so it runs at fewer.
#[test]
fn small_alltoall_on_many_ranks() {
    check_alltoall(100, &[8], false);
    check_alltoall(64, &[256], true);
}

fn count(schedule: Schedule, is_counted: fn(&Step) -> bool) -> usize {
    schedule.steps.into_iter().filter(is_counted).count()
}

#[test]
fn small_blocks_take_logarithmically_many_messages() {
    let even = || Sizes::Even(8);
    for shape in [
        Shape::Barrier,
        Shape::Broadcast { root: 5, len: 8 },
        Shape::Scatter { root: 5, len: 8, inputs: even(), in_place: false },
        Shape::Allgather { outputs: even(), in_place: false },
        Shape::Alltoall { inputs: Some(even()), outputs: even() },
    ] {
        let sends = count(plan(5, 4096, &shape), |step| matches!(step, Step::Send { .. }));
        assert_eq!(sends, 12, "{shape:?}");
    }
}

#[test]
fn a_node_moves_large_blocks_in_one_round() {
    let even = || Sizes::Even(1 << 30);
    for (size, shape) in [
        (8, Shape::Broadcast { root: 1, len: 1 << 30 }),
        (16, Shape::Allgather { outputs: even(), in_place: false }),
        (32, Shape::Alltoall { inputs: Some(even()), outputs: even() }),
    ] {
        for rank in 0..size {
            assert_eq!(
                count(plan(rank, size, &shape), |step| *step == Step::Fence),
                0,
                "{shape:?}"
            );
        }
    }
}
