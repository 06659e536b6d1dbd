//! A time limit for the last output of a job, which a slow reader does not use up. No I/O, and time is
//! an argument.

use std::time::{Duration, Instant};

/// What has been written so far, and how long that took.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    bytes: usize,
    /// Of the writes that have ended.
    time: Duration,
    writing_since: Option<Instant>,
}

impl Progress {
    pub(super) fn begin_write(&mut self, now: Instant) {
        self.writing_since = Some(now);
    }

    pub(super) fn end_write(&mut self, bytes: usize, now: Instant) {
        *self = Progress { bytes: self.bytes + bytes, time: self.time(now), writing_since: None };
    }

    fn time(&self, now: Instant) -> Duration {
        self.time + self.writing_since.map_or(Duration::ZERO, |since| now.duration_since(since))
    }
}

pub(super) struct Patience {
    end: Instant,
    /// Until [`Progress::bytes`] reaches this, the time that writes take moves the end.
    excused_until: usize,
    time_before: Duration,
}

impl Patience {
    /// Lasts for `limit` from `now`, and for as long as the next `excused` bytes take to write.
    pub(super) fn new(limit: Duration, excused: usize, done: Progress, now: Instant) -> Patience {
        Patience {
            end: now + limit,
            excused_until: done.bytes + excused,
            time_before: done.time(now),
        }
    }

    /// `None` once it has run out.
    pub(super) fn left(&self, done: Progress, now: Instant) -> Option<Duration> {
        let extension = match done.bytes < self.excused_until {
            true => done.time(now).saturating_sub(self.time_before),
            false => Duration::ZERO,
        };
        (self.end + extension).checked_duration_since(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    #[test]
    fn a_stalled_write_uses_up_nothing_during_or_after_it() {
        let (start, mut done) = (Instant::now(), Progress::default());
        done.begin_write(start);
        let patience = Patience::new(ms(500), 1000, done, start + ms(100));
        assert_eq!(patience.left(done, start + ms(2000)), Some(ms(500)));
        done.end_write(999, start + ms(2099));
        assert_eq!(patience.left(done, start + ms(2100)), Some(ms(499)));
        assert_eq!(patience.left(done, start + ms(2600)), None);
    }

    #[test]
    fn endless_output_runs_it_out() {
        let (start, mut done) = (Instant::now(), Progress::default());
        done.end_write(5000, start);
        let patience = Patience::new(ms(500), 1000, done, start);
        let left = [1, 2].map(|second| {
            done.begin_write(start + ms(1000 * (second - 1)));
            done.end_write(500, start + ms(1000 * second));
            patience.left(done, start + ms(1000 * second))
        });
        assert_eq!(left, [Some(ms(500)), None]);
    }

    #[test]
    fn with_nothing_excused_it_is_a_plain_limit() {
        let (start, mut done) = (Instant::now(), Progress::default());
        done.begin_write(start);
        let patience = Patience::new(ms(500), 0, done, start);
        assert_eq!(patience.left(done, start + ms(200)), Some(ms(300)));
        assert_eq!(patience.left(done, start + ms(501)), None);
    }
}
