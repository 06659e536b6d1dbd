//! A running reduction, for the algorithms that combine two operands at a time.

use std::ops::Range;

use crate::builder::Builder;
use crate::segment::ALIGNMENT;
use crate::{Slot, Span};

/// The combination of the vectors of a range of ranks. No operand is ever copied into position.
pub(crate) struct Partial {
    /// Where it is now: the rank's own data until the first fold, and `home` from then on.
    pub(crate) value: Span,
    /// Where folds put it.
    pub(crate) home: Span,
    /// Where in the scratch an operand can land while `home` is taken.
    inbox: usize,
}

impl Partial {
    /// Starts with `value`, and accumulates in `result`, or in scratch if there is none.
    pub(crate) fn new(value: Span, result: Option<Span>) -> Partial {
        let home = result.unwrap_or(Span::scratch(0, value.len));
        let inbox =
            if home.slot == Slot::Scratch { home.len.next_multiple_of(ALIGNMENT) } else { 0 };
        Partial { value, home, inbox }
    }

    /// Folds in the partial result of `peer`, whose range of ranks adjoins ours. Ends with a fence.
    pub(crate) fn absorb(&mut self, plan: &mut Builder, peer: usize) {
        let Partial { value, home, inbox } = *self;
        let theirs = if value == home { Span::scratch(inbox, home.len) } else { home };
        plan.receive(peer, theirs);
        plan.fold(&if peer < plan.rank { [theirs, value] } else { [value, theirs] }, home);
        self.value = home;
    }

    /// Gives up all but the given bytes.
    pub(crate) fn narrow(&mut self, bytes: Range<usize>) {
        self.value = self.value.part(bytes.clone());
        self.home = self.home.part(bytes);
    }
}
