//! What an access does, how it is described to its target, and its arithmetic on the host.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use weft_layout::{Layout, Op, Scalar};

use crate::mover::fold_onto_host;
use crate::task::{Address, pieces};
use crate::{Buffer, Reduction};

/// An update travels and is applied in parts of about this size, which bounds the target's scratch space.
const PART: usize = 4 << 20;

/// One access. Its buffers have equal lengths, which `place` has room for.
pub struct Access {
    /// The target's rank.
    pub rank: usize,
    /// Where the bytes lie, from the start of the target's part.
    pub place: Layout,
    /// What is done there.
    pub action: Action,
    /// The data that goes to the target, if any does.
    pub operand: Option<Buffer>,
    /// Where the target's earlier data goes, if that is wanted.
    pub result: Option<Buffer>,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// Writes the operand or reads the result, in no order with other accesses.
    Move,
    /// Changes elements of this size one at a time, in the order in which the origin asked.
    Update(Update, usize),
}

/// What becomes of an element at the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Update {
    /// Nothing.
    Keep,
    /// It becomes the operand.
    Replace,
    /// It becomes the operand if it starts like these bytes.
    ReplaceIf([u8; 16]),
    /// It is combined with the operand. Make this with [`Update::combining`].
    Combine(u8, u8),
}

/// An access, as its target hears of it.
#[derive(Serialize, Deserialize)]
pub(super) struct Order<'a> {
    pub reply: Address,
    pub action: Action,
    pub len: usize,
    pub place: Vec<i64>,
    pub has_operand: bool,
    pub has_result: bool,
    /// The operand, unless it comes in messages of its own.
    #[serde(borrow, with = "serde_bytes")]
    pub operand: Option<&'a [u8]>,
}

impl Access {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.operand.as_ref().or(self.result.as_ref()).map_or(0, Buffer::len)
    }
}

impl Order<'_> {
    /// Whether its lengths fit each other. It may have come over the network.
    pub(super) fn is_sound(&self) -> bool {
        let suits_action = match self.action {
            Action::Move => self.has_operand != self.has_result,
            Action::Update(update, unit) => {
                let suits_update = match update {
                    Update::Keep | Update::Replace => true,
                    Update::ReplaceIf(expected) => self.len <= expected.len(),
                    Update::Combine(op, scalar) => {
                        let scalar = Scalar::ALL.get(usize::from(scalar));
                        usize::from(op) < Op::ALL.len()
                            && scalar.is_some_and(|it| it.size() == unit)
                    }
                };
                suits_update && unit > 0 && self.len.is_multiple_of(unit)
            }
        };
        let has_whole_operand =
            self.operand.is_none_or(|bytes| self.has_operand && bytes.len() == self.len);
        suits_action && has_whole_operand && self.len > 0 && self.reply >> 32 < 1 << 30
    }

    /// The tags of the operand's messages and of the result's. A mailbox's serial number has 30 bits.
    pub(super) fn tags(&self) -> [u32; 2] {
        let serial = (self.reply >> 32) as u32;
        [2 * serial, 2 * serial + 1]
    }

    /// The parts that are a message each.
    pub(super) fn parts(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let size = match self.action {
            Action::Move => self.len,
            Action::Update(_, unit) => (PART / unit).max(1) * unit,
        };
        pieces(self.len, size)
    }
}

impl Update {
    /// The update that has a loop in `weft-layout`.
    pub fn combining(op: Op, scalar: Scalar) -> Update {
        Update::Combine(op as u8, scalar as u8)
    }

    pub(super) fn reduction(self) -> Option<Reduction> {
        let Update::Combine(op, scalar) = self else { return None };
        Some(Reduction::Builtin(Op::ALL[usize::from(op)], Scalar::ALL[usize::from(scalar)]))
    }

    /// Does it to host buffers of one length, and says whether `place` may have changed.
    pub(super) fn apply(
        self,
        place: &Buffer,
        operand: Option<&Buffer>,
        result: Option<&Buffer>,
    ) -> bool {
        result.inspect(|result| place.copy_to(result));
        let Some(operand) = operand else { return false };
        if let Update::ReplaceIf(expected) = self {
            let mut found = expected;
            place.pack(&mut found[..place.len()]);
            if found != expected {
                return false;
            }
        }
        match self.reduction() {
            Some(reduction) => fold_onto_host(place, operand, &reduction),
            None => operand.copy_to(place),
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_whose_lengths_disagree_is_unsound() {
        let order = |action, len, operand: &'static [u8]| {
            let (place, operand) = (Vec::new(), Some(operand));
            Order { reply: 1, action, len, place, has_operand: true, has_result: false, operand }
                .is_sound()
        };
        let sum = Update::combining(Op::Sum, Scalar::F64);
        assert!(order(Action::Move, 8, &[0; 8]) && order(Action::Update(sum, 8), 16, &[0; 16]));
        assert!(!order(Action::Move, 9, &[0; 8]) && !order(Action::Move, 0, &[]));
        assert!(!order(Action::Update(sum, 4), 16, &[0; 16]));
        assert!(!order(Action::Update(sum, 8), 12, &[0; 12]));
        assert!(!order(Action::Update(Update::Replace, 0), 8, &[0; 8]));
        assert!(!order(Action::Update(Update::Combine(200, 0), 1), 8, &[0; 8]));
        assert!(!order(Action::Update(Update::ReplaceIf([0; 16]), 8), 24, &[0; 24]));
    }
}
