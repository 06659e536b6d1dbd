//! Notices when the holder of a shared GPU only ever works for one other rank, who had better hold it.

use std::cell::Cell;

use crate::Peer;

/// Each piece of work that is handed over costs its author a few microseconds. So many of them cost
/// several times the one context switch that ends this, even should the holder want the GPU back.
const ENOUGH: u32 = 256;

/// The rank that the last pieces of work were done for, and how many.
#[derive(Default)]
pub(super) struct Favours(Cell<(Peer, u32)>);

impl Favours {
    /// This rank has used the GPU for itself.
    pub(super) fn forget(&self) {
        self.0.take();
    }

    /// Counts one for `author`, or else says that it is time to leave the GPU to that rank.
    pub(super) fn grant(&self, author: Peer) -> bool {
        let (last, count) = self.0.take();
        let count = if last == author { count + 1 } else { 1 };
        if count <= ENOUGH {
            self.0.set((author, count));
        }
        count <= ENOUGH
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unbroken_run_for_one_rank_is_cut_short() {
        let favours = Favours::default();
        let run = |author| (0..2 * ENOUGH).take_while(|_| favours.grant(author)).count();
        assert_eq!([run(0), run(0), run(3)], [ENOUGH as usize; 3]);
        assert!((0..4 * ENOUGH).all(|turn| favours.grant(turn % 2)));
        assert!((0..4 * ENOUGH).all(|_| {
            favours.forget();
            favours.grant(1)
        }));
    }
}
