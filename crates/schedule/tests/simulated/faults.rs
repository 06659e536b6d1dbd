//! The simulator notices each kind of broken schedule.

use weft_schedule::{Schedule, Slot, Span, Step};

use crate::memory::{Buffer, Stretch, Term};
use crate::world::{BYTES, Rank, run};

const INPUT: Span = Span { slot: Slot::Input(0), offset: 0, len: 8 };
const OUTPUT: Span = Span { slot: Slot::Output(0), ..INPUT };
const SCRATCH: Span = Span { slot: Slot::Scratch, ..INPUT };

/// Runs two ranks, each with the steps made from its peer's rank.
fn pair(steps: impl Fn(usize) -> Vec<Step>) {
    let mut ranks = [0, 1].map(|rank| {
        let input = Buffer::holding(&[Stretch { term: Term::of(rank), at: 0, len: 8 }]);
        Rank::new(
            Schedule { steps: steps(1 - rank), scratch: 8 },
            vec![input],
            vec![Buffer::blank(8)],
        )
    });
    run(&mut ranks, BYTES);
}

fn exchange(peer: usize, between: Option<Step>, after: &[Step]) -> Vec<Step> {
    let (send, receive) =
        (Step::Send { to: peer, span: INPUT }, Step::Receive { from: peer, span: SCRATCH });
    [&[send], between.as_slice(), &[receive], after].concat()
}

#[test]
#[should_panic(expected = "deadlock")]
fn relying_on_buffering() {
    pair(|peer| exchange(peer, Some(Step::Fence), &[]));
}

#[test]
#[should_panic(expected = "conflict")]
fn a_missing_fence() {
    pair(|peer| exchange(peer, None, &[Step::Copy { from: SCRATCH, to: OUTPUT }]));
}

#[test]
#[should_panic(expected = "out of rank order")]
fn commuting() {
    let fold = Step::Fold { sources: [INPUT, SCRATCH].into(), into: OUTPUT };
    pair(|peer| exchange(peer, None, &[Step::Fence, fold.clone()]));
}

#[test]
#[should_panic(expected = "unwritten")]
fn reading_fresh_scratch() {
    pair(|_| vec![Step::Copy { from: SCRATCH, to: OUTPUT }]);
}

#[test]
#[should_panic(expected = "out of range")]
fn passing_the_end() {
    pair(|_| vec![Step::Copy { from: INPUT, to: Span { offset: 1, ..SCRATCH } }]);
}

#[test]
#[should_panic(expected = "write to an input")]
fn writing_an_input() {
    pair(|peer| exchange(peer, None, &[Step::Fence, Step::Copy { from: SCRATCH, to: INPUT }]));
}

#[test]
fn bracketing_shows() {
    let [a, b, c] = [0, 1, 2].map(Term::of);
    assert_ne!(a.then(b).then(c), a.then(b.then(c)));
}
