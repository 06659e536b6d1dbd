//! Decides when the courier is worth summoning.
//!
//! A visit costs a launch, and its idle end can hold up a `cudaDeviceSynchronize` or a kernel that needs the
//! whole GPU. A visit that has done many jobs has saved more than that. After any other, the next is put off.

/// Each job saves 2 to 5 µs, and a visit costs up to 40.
const JOBS_THAT_PAY: u32 = 32;
/// The jobs that go by before the next visit, which double from the first of these to the second.
const PAUSES: (u32, u32) = (16, 512);

pub(super) struct Patronage {
    pause: u32,
    left: u32,
}

impl Default for Patronage {
    fn default() -> Self {
        Patronage { pause: PAUSES.0, left: PAUSES.0 }
    }
}

impl Patronage {
    /// A visit has ended after so many jobs.
    pub(super) fn judge(&mut self, jobs: u32) {
        self.pause =
            if jobs >= JOBS_THAT_PAY { 0 } else { (2 * self.pause).clamp(PAUSES.0, PAUSES.1) };
        self.left = self.pause;
    }

    /// Whether the last visit has.
    pub(super) fn has_paid(&self) -> bool {
        self.pause == 0
    }

    /// Counts a job that went by with no courier, and says whether to summon it.
    pub(super) fn wants_visit(&mut self) -> bool {
        self.left = self.left.saturating_sub(1);
        self.left == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn visits_in_vain_grow_rare_and_one_that_pays_is_followed_at_once() {
        let mut patronage = Patronage::default();
        let waits = [2, 0, 31, 2, 2, 2, 32, 256, 1, 0].map(|jobs| {
            let wait = (1..).find(|_| patronage.wants_visit()).unwrap();
            patronage.judge(jobs);
            wait
        });
        assert_eq!(waits, [16, 32, 64, 128, 256, 512, 512, 1, 1, 16]);
    }
}
