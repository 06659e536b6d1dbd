//! A short wait for another thread.

use std::time::{Duration, Instant};

/// A thread that spins for longer may be keeping the other from its core.
const YIELD_AFTER: Duration = Duration::from_micros(5);

/// Spins until `condition` holds, but for at most `limit`. Says whether it held.
pub(crate) fn spin_within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        match began.elapsed() {
            waited if waited >= limit => return false,
            waited if waited >= YIELD_AFTER => std::thread::yield_now(),
            _ => std::hint::spin_loop(),
        }
    }
    true
}
