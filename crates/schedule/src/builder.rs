//! Collects an algorithm's steps, drops the idle ones and measures its scratch.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{Schedule, Slot, Span, Step};

/// One rank's schedule in the making.
///
/// Empty messages are dropped: in every collective, both ends know a message's length.
pub(crate) struct Builder {
    pub(crate) rank: usize,
    pub(crate) size: usize,
    schedule: Schedule,
}

impl Builder {
    pub(crate) fn new(rank: usize, size: usize) -> Builder {
        assert!(rank < size, "rank {rank} is not one of {size}");
        Builder { rank, size, schedule: Schedule { steps: Vec::with_capacity(8), scratch: 0 } }
    }

    /// Runs an algorithm on some of the ranks, which it sees numbered from 0: those of `group`, and
    /// then the `guest`. This rank is one of them.
    pub(crate) fn among<T>(
        &mut self,
        group: Range<usize>,
        guest: Option<usize>,
        algorithm: impl FnOnce(&mut Builder) -> T,
    ) -> T {
        let rank = if guest == Some(self.rank) { group.len() } else { self.rank - group.start };
        let mut inner = Builder::new(rank, group.len() + guest.iter().len());
        let result = algorithm(&mut inner);
        for mut step in inner.schedule.steps {
            if let Step::Send { to: peer, .. } | Step::Receive { from: peer, .. } = &mut step {
                *peer = guest.filter(|_| *peer == group.len()).unwrap_or(group.start + *peer);
            }
            self.schedule.steps.push(step);
        }
        self.schedule.scratch = self.schedule.scratch.max(inner.schedule.scratch);
        result
    }

    /// The rank `distance` above this one, around the ring.
    pub(crate) fn above(&self, distance: usize) -> usize {
        (self.rank + distance) % self.size
    }

    /// The rank `distance` below this one, around the ring; `distance` is at most the size.
    pub(crate) fn below(&self, distance: usize) -> usize {
        (self.rank + self.size - distance) % self.size
    }

    /// The other ranks, starting with the next, so that not all turn to the same one first.
    pub(crate) fn others(&self) -> impl Iterator<Item = usize> + use<> {
        (self.rank + 1..self.size).chain(0..self.rank)
    }

    /// The powers of two below the size.
    pub(crate) fn distances(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        (0..self.size.next_power_of_two().ilog2()).map(|level| 1 << level)
    }

    pub(crate) fn send(&mut self, to: usize, span: Span) {
        if span.len > 0 {
            self.schedule.steps.push(Step::Send { to, span });
        }
    }

    pub(crate) fn receive(&mut self, from: usize, span: Span) {
        if span.len > 0 {
            self.write(span, Step::Receive { from, span });
        }
    }

    /// Sends and receives an empty message.
    pub(crate) fn signal(&mut self, to: usize, from: usize) {
        let span = Span::scratch(0, 0);
        self.schedule.steps.extend([Step::Send { to, span }, Step::Receive { from, span }]);
    }

    /// Copies as much as both spans hold, extending the last step if this continues it.
    pub(crate) fn copy(&mut self, from: Span, to: Span) {
        let len = from.len.min(to.len);
        let (mut from, mut to) = (from.part(0..len), to.part(0..len));
        if len == 0 || from == to {
            return;
        }
        let continues =
            |last: Span, next: Span| last.slot == next.slot && last.end() == next.offset;
        if let Some(&Step::Copy { from: last_from, to: last_to }) = self.schedule.steps.last()
            && continues(last_from, from)
            && continues(last_to, to)
        {
            self.schedule.steps.pop();
            from = Span { len: last_from.len + len, ..last_from };
            to = Span { len: last_to.len + len, ..last_to };
        }
        self.write(to, Step::Copy { from, to });
    }

    /// Folds `sources` between two fences: its operands have just arrived, and its result is needed.
    pub(crate) fn fold(&mut self, sources: &[Span], into: Span) {
        self.fence();
        if into.len > 0 {
            self.write(into, Step::Fold { sources: SmallVec::from_slice(sources), into });
            self.fence();
        }
    }

    pub(crate) fn fence(&mut self) {
        if !matches!(self.schedule.steps.last(), None | Some(Step::Fence)) {
            self.schedule.steps.push(Step::Fence);
        }
    }

    /// Scratch is written before it is read, so the writes alone give its size.
    fn write(&mut self, span: Span, step: Step) {
        if span.slot == Slot::Scratch {
            self.schedule.scratch = self.schedule.scratch.max(span.end());
        }
        self.schedule.steps.push(step);
    }

    pub(crate) fn finish(mut self) -> Schedule {
        self.schedule.steps.pop_if(|step| matches!(step, Step::Fence));
        self.schedule
    }
}
