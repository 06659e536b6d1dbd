//! Notices writes to a buffer that MPI has been given, by comparing digests of it.

use std::hash::{DefaultHasher, Hasher};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weft_engine::findings::{Mistake, report};
use weft_engine::{Buffer, calls};

use super::origin;
use crate::environment::engine;
use crate::staging::Staging;

/// A buffer is fetched in parts of this size.
const PART: usize = 512 << 10;
/// A copy that takes longer is held up by the program's own GPU work, which may need this thread.
const COPY_PATIENCE: Duration = Duration::from_secs(2);
/// How long to wait for the GPU's work, at least and at most. A kernel may be waiting for this very
/// call, so the wait shrinks each time that it runs out, until the GPU has been idle again.
const KERNEL_PATIENCE: (Duration, Duration) = (Duration::from_millis(1), Duration::from_secs(1));

/// Makes progress until `done`, but for at most `limit`. Says whether it was done.
fn within(limit: Duration, done: impl Fn() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    engine().poll_until(|| done() || Instant::now() >= deadline);
    done()
}

/// `None` if the bytes cannot be had now. A CUDA callback must not wait for them at all.
fn digest(buffer: &Buffer) -> Option<u64> {
    if !buffer.is_host() && weft_engine::in_callback() {
        return None;
    }
    let (room, mut hasher) = (Staging::new(buffer.len().min(PART)).ok()?, DefaultHasher::new());
    for start in (0..buffer.len()).step_by(PART) {
        let len = PART.min(buffer.len() - start);
        if buffer.is_host() {
            buffer.window(start..start + len).copy_to(&room.buffer().window(0..len));
        } else {
            let copy =
                engine().copy(buffer.window(start..start + len), room.buffer().window(0..len));
            within(COPY_PATIENCE, || copy.is_complete());
            copy.outcome().filter(|outcome| outcome.error.is_none())?;
        }
        // SAFETY: the copy has ended, and nothing else uses the room.
        hasher.write(unsafe { std::slice::from_raw_parts(room.start(), len) });
    }
    Some(hasher.finish())
}

/// Checks that no GPU work that is under way writes to a buffer which a call is about to use.
pub(crate) fn is_at_rest(buffer: &Buffer, name: &str) {
    static PATIENCE: Mutex<Duration> = Mutex::new(KERNEL_PATIENCE.1);
    if weft_engine::in_callback() || !buffer.is_within_gpus_reach() {
        return;
    }
    let Some(work) = buffer.work_in_reach() else { return *PATIENCE.lock() = KERNEL_PATIENCE.1 };
    let Some(before) = digest(buffer) else { return };
    let patience = *PATIENCE.lock();
    if !within(patience, || work.is_passed() != Ok(false)) {
        *PATIENCE.lock() = (patience / 4).max(KERNEL_PATIENCE.0);
    }
    if digest(buffer).is_some_and(|after| after != before) {
        report(
            Mistake::Unsynchronised,
            calls::current(),
            format_args!(
                "the GPU was still writing {name} ({} bytes at {:#x}) when the call began: \
                 synchronise the stream that writes it first",
                buffer.len(),
                buffer.span().start
            ),
        );
    }
}

/// What a buffer held when an operation began to read it.
pub(super) struct Reading {
    buffer: Buffer,
    digest: u64,
}

impl Reading {
    pub(super) fn take(buffer: &Buffer) -> Option<Reading> {
        Some(Reading { buffer: buffer.clone(), digest: digest(buffer)? })
    }

    /// Checks that it still holds the same.
    pub(super) fn repeat(self) {
        let (Reading { buffer, .. }, (call, name)) = (&self, origin(&self.buffer));
        if digest(buffer).is_some_and(|now| now != self.digest) {
            report(
                Mistake::Changed,
                call,
                format_args!(
                    "{name} ({} bytes at {:#x}) was changed before the operation was complete: \
                     leave it alone until a wait or a test has said so",
                    buffer.len(),
                    buffer.span().start
                ),
            );
        }
    }
}
