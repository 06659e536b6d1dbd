//! Whether a peer's core shares a cache with this one, which decides how host data best gets there.
//!
//! It is measured, since a virtual machine hides its topology and moves its cores about.

use std::cell::Cell;
use std::time::Duration;

/// On an EPYC 9005 a line comes in about 25 ns from the same group of cores, and in 100 from another.
const CLOSE: Duration = Duration::from_nanos(55);
/// A measurement takes about as long as a short message, so only one question in so many leads to one.
const EVERY: u8 = 8;
/// After a long agreement, it takes so many measurements to change the answer.
const DOUBTS: i8 = 3;

#[derive(Default)]
pub(super) struct Distance {
    asked: Cell<u8>,
    /// Positive if the peer is close, and zero if that is open.
    evidence: Cell<i8>,
}

impl Distance {
    /// `measure` gives the time that a line from the peer's cache took, if there was one to fetch.
    pub(super) fn is_close(&self, measure: impl FnOnce() -> Option<Duration>) -> bool {
        self.asked.update(|asked| (asked + 1) % EVERY);
        let is_due = self.asked.get() == 0 || self.evidence.get().abs() < DOUBTS;
        if let Some(time) = is_due.then(measure).flatten() {
            let step = if time < CLOSE { 1 } else { -1 };
            self.evidence.update(|evidence| (evidence + step).clamp(-DOUBTS, DOUBTS));
        }
        self.evidence.get() > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_a_lasting_change_but_no_outlier() {
        let distance = Distance::default();
        let ask = |nanoseconds| distance.is_close(|| Some(Duration::from_nanos(nanoseconds)));
        assert!(!distance.is_close(|| None));
        assert!((0..100).all(|_| ask(25)));
        assert!((0..100).all(|turn| ask(if turn % 4 == 0 { 5000 } else { 25 })));
        let patience = (0..100).take_while(|_| ask(100)).count();
        assert!(patience < usize::from(EVERY) + DOUBTS as usize && !ask(100));
    }
}
