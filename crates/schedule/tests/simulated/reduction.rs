//! Reductions and scans.

use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use weft_schedule::{Schedule, Shape, Target, plan, plan_slices, slices};

use crate::memory::{Buffer, Stretch, Term};
use crate::world::{Rank, Rules, run};
use crate::{config, lengths, size_and_root};

#[derive(Clone, Debug)]
struct Case {
    size: usize,
    to: Target,
    len: usize,
    unit: usize,
    in_place: bool,
}

impl Case {
    /// The bytes of the result that `rank` gets, if it has an output.
    fn share(&self, rank: usize) -> Option<Range<usize>> {
        match &self.to {
            Target::Root(root) if *root != rank => None,
            Target::Root(_) | Target::All => Some(0..self.len),
            Target::Scatter(lens) => {
                let start = lens[..rank].iter().sum();
                Some(start..start + lens[rank])
            }
        }
    }

    fn shape(&self, in_place: bool) -> Shape {
        Shape::Reduce { to: self.to.clone(), len: self.len, unit: self.unit, in_place }
    }

    fn run(&self, plan: impl Fn(usize, &Shape) -> Schedule) -> Vec<Rank> {
        let shapes = [self.shape(false), self.shape(true)];
        let mut ranks = Vec::from_iter((0..self.size).map(|rank| {
            let share = self.share(rank);
            let in_place = self.in_place && share.is_some();
            let schedule = plan(rank, &shapes[usize::from(in_place)]);
            contributor(schedule, rank, self.len, in_place, share.map(|share| share.len()))
        }));
        run(&mut ranks, rules(self.len, self.unit));
        ranks
    }

    /// Checks that every byte of every result is the same combination of all ranks, and returns it.
    fn check(&self) -> Option<Term> {
        let mut agreed = None;
        for (rank, state) in self.run(|rank, shape| plan(rank, self.size, shape)).iter().enumerate()
        {
            let Some(share) = self.share(rank).filter(|share| !share.is_empty()) else { continue };
            let got = state.outputs[0].read(0, share.len());
            let term = *agreed.get_or_insert(got[0].term);
            assert_eq!(got, [Stretch { term, at: share.start, len: share.len() }]);
            assert_eq!((term.first, term.last), (0, self.size - 1));
        }
        agreed
    }
}

fn rules(len: usize, unit: usize) -> Rules {
    Rules { unit, alignment: if len > 8 << 10 { 256 } else { 16 } }
}

fn vector(rank: usize, len: usize) -> Buffer {
    Buffer::holding(&[Stretch { term: Term::of(rank), at: 0, len }])
}

fn contributor(
    steps: Schedule,
    rank: usize,
    len: usize,
    in_place: bool,
    out: Option<usize>,
) -> Rank {
    if in_place {
        Rank::new(steps, vec![], vec![vector(rank, len)])
    } else {
        Rank::new(steps, vec![vector(rank, len)], Vec::from_iter(out.map(Buffer::blank)))
    }
}

fn left_to_right(size: usize) -> Term {
    (1..size).map(Term::of).fold(Term::of(0), Term::then)
}

fn check_scan(size: usize, exclusive: bool, len: usize, unit: usize, in_place: bool) -> Vec<Term> {
    let shape = Shape::Scan { exclusive, len, unit, in_place };
    let start = |rank| contributor(plan(rank, size, &shape), rank, len, in_place, Some(len));
    let mut ranks = Vec::from_iter((0..size).map(start));
    run(&mut ranks, rules(len, unit));
    let first = usize::from(exclusive);
    if exclusive {
        assert_eq!(ranks[0].outputs, start(0).outputs);
    }
    let results = ranks[first..].iter().filter(|_| len > 0).enumerate().map(|(last, rank)| {
        let got = rank.outputs[0].read(0, len);
        let term = got[0].term;
        assert_eq!((got, term.first, term.last), (vec![Stretch { term, at: 0, len }], 0, last));
        term
    });
    results.collect()
}

/// A unit and a number of them. Some units are too large for the scratch to hold one per rank.
fn vectors() -> impl Strategy<Value = (usize, usize)> {
    let small = prop::sample::select(vec![1usize, 2, 8, 12, 20, 256, 1001]);
    prop_oneof![
        4 => (small, lengths()).prop_map(|(unit, len)| (unit, len / unit)),
        1 => (1usize << 20..40 << 20, 1..20usize),
    ]
}

fn cases(sizes: impl Strategy<Value = (usize, usize)>) -> impl Strategy<Value = Case> {
    let cuts = vec(prop_oneof![Just(0.0), 0.0..0.001, 0.0..1.0], 40);
    (sizes, vectors(), 0..3, cuts, any::<bool>()).prop_map(
        |((size, root), (unit, count), kind, cuts, in_place)| {
            let inner = cuts[1..size].iter().map(|cut| (cut * count as f64) as usize);
            let mut cuts = Vec::from_iter(inner.chain([0, count]));
            cuts.sort_unstable();
            let to = match kind {
                0 => Target::Root(root),
                1 => Target::All,
                _ => Target::Scatter(cuts.windows(2).map(|cut| (cut[1] - cut[0]) * unit).collect()),
            };
            Case { size, to, len: unit * count, unit, in_place }
        },
    )
}

fn node_sizes() -> impl Strategy<Value = (usize, usize)> {
    (2..=16usize).prop_flat_map(|size| (Just(size), 0..size))
}

proptest! {
    #![proptest_config(config(256))]

    #[test]
    fn bracketing_ignores_the_unit_and_being_in_place(case in cases(size_and_root())) {
        assert_eq!(case.check(), Case { unit: 1, in_place: !case.in_place, ..case }.check());
    }

    #[test]
    fn slices_tile_the_vector_and_fold_from_the_left(case in cases(node_sizes())) {
        let Case { size, len, unit, in_place, .. } = case;
        if len > 8 << 10 {
            assert_eq!(case.check(), Some(left_to_right(size)));
        }
        let is_scattered = matches!(case.to, Target::Scatter(_));
        let slices = slices(size, &case.shape(in_place));
        assert_eq!(slices.is_some(), len > 8 << 10 && !(is_scattered && in_place));
        if let Some(slices) = slices {
            assert_eq!((slices.len(), slices[0].start, slices[size - 1].end), (size, 0, len));
            assert!(slices.windows(2).all(|pair| pair[0].end == pair[1].start));
            let is_roomy = !is_scattered && len >= size * unit * 256;
            for slice in slices {
                assert!(slice.start.is_multiple_of(unit) && (slice.start.is_multiple_of(256) || !is_roomy));
            }
        }
    }

    #[test]
    fn only_pending_slices_are_touched(case in cases(node_sizes()), pending: [bool; 16]) {
        let Some(slices) = slices(case.size, &case.shape(case.in_place)) else { return Ok(()) };
        let ranks = case.run(|rank, shape| plan_slices(rank, case.size, shape, &pending));
        for (rank, state) in ranks.iter().enumerate() {
            let Some(share) = case.share(rank) else { continue };
            for (slice, pending) in slices.iter().zip(pending) {
                if slice.is_empty() || !share.contains(&slice.start) {
                    continue;
                }
                let (output, offset) = (&state.outputs[0], slice.start - share.start);
                if pending || case.in_place {
                    let term = if pending { left_to_right(case.size) } else { Term::of(rank) };
                    let expected = Stretch { term, at: slice.start, len: slice.len() };
                    assert_eq!(output.read(offset, slice.len()), [expected]);
                } else {
                    assert!(!output.is_written(offset, slice.len()));
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(config(128))]

    #[test]
    fn scans(size in 1..=40usize, (unit, count) in vectors(), exclusive: bool) {
        let terms = check_scan(size, exclusive, unit * count, unit, false);
        assert_eq!(terms, check_scan(size, exclusive, unit * count, 1, true));
    }
}

#[test]
fn thousands_of_ranks() {
    let case = |size, to, len| Case { size, to, len, unit: 8, in_place: false };
    for case in [
        case(4096, Target::Root(1234), 8),
        case(4096, Target::All, 8),
        case(4096, Target::All, 1 << 20),
        case(4099, Target::Root(3), 1 << 20),
        case(4096, Target::Scatter(vec![264; 4096]), 264 * 4096),
    ] {
        assert!(case.check().is_some());
    }
    assert_eq!(check_scan(4096, true, 8, 8, false).len(), 4095);
}

#[test]
fn a_short_allreduce_on_two_ranks_needs_no_copy_and_no_scratch() {
    for rank in 0..2 {
        let shape = Shape::Reduce { to: Target::All, len: 8, unit: 8, in_place: false };
        let schedule = plan(rank, 2, &shape);
        assert_eq!((schedule.steps.len(), schedule.scratch), (4, 0));
    }
}

#[test]
fn slices_stop_at_their_limits() {
    let shape = |len| Shape::Reduce { to: Target::All, len, unit: 1, in_place: false };
    assert_eq!(slices(2, &shape(8193)), Some(vec![0..4096, 4096..8193]));
    for (size, len) in [(2, 8192), (1, 8193), (17, 8193)] {
        assert_eq!(slices(size, &shape(len)), None);
    }
}
