//! Foresees a burst of short sends, since a program mostly repeats its last one.

use std::cell::Cell;

/// The short sends that were started between two of the application's waits.
#[derive(Default)]
pub(super) struct Bursts {
    /// The number of waits before the present one.
    waits: Cell<u64>,
    present: Cell<usize>,
    previous: Cell<usize>,
}

impl Bursts {
    /// Counts a send that comes after so many waits. Gives the length that its burst will probably reach.
    pub(super) fn note_send(&self, waits: u64) -> usize {
        if self.waits.replace(waits) != waits {
            self.previous.set(self.present.take());
        }
        self.present.update(|count| count + 1);
        self.previous.get().max(self.present.get())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_expected_again_until_a_shorter_one_has_come() {
        let bursts = Bursts::default();
        let lengths = [0, 0, 0, 5, 5, 9, 10].map(|waits| bursts.note_send(waits));
        assert_eq!(lengths, [1, 2, 3, 3, 3, 2, 1]);
    }
}
