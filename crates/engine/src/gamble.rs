//! Keeps to a way that saves time when it works, and costs some when it does not.

use std::cell::Cell;

/// The most chances that are passed up after an attempt in vain.
const LONGEST_PAUSE: u32 = 1024;

/// Makes attempts in vain rare.
#[derive(Default)]
pub(crate) struct Gamble {
    pause: Cell<u32>,
    left: Cell<u32>,
}

impl Gamble {
    /// Counts a chance, and says whether to take it.
    pub(crate) fn is_worth_it(&self) -> bool {
        self.left.replace(self.left.get().saturating_sub(1)) == 0
    }

    pub(crate) fn judge(&self, has_paid: bool) {
        self.pause.update(|pause| if has_paid { 0 } else { (4 * pause + 1).min(LONGEST_PAUSE) });
        self.left.set(self.pause.get());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attempts_in_vain_grow_rare_until_one_pays() {
        let gamble = Gamble::default();
        let passed = [false, false, false, true, false, true].map(|has_paid| {
            gamble.judge(has_paid);
            (0..).take_while(|_| !gamble.is_worth_it()).count()
        });
        assert_eq!(passed, [1, 5, 21, 0, 1, 0]);
    }
}
