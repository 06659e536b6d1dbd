//! Counts which routes messages took, and who did the GPU's work.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt::Write;

use crate::Peer;

/// What is counted: first the routes, by the receiver, then the kinds of GPU work.
#[derive(Clone, Copy)]
pub(crate) enum Counter {
    Eager,
    Local,
    SingleCopy,
    Mapped,
    GpuStaged,
    HostStaged,
    Kernel,
    CopyEngine,
    Revoked,
    Delegated,
}

const LABELS: [(&str, &str); 10] = [
    ("route eager", "messages"),
    ("route local", "messages"),
    ("route single-copy", "messages"),
    ("route mapped", "messages"),
    ("route gpu-staged", "messages"),
    ("route host-staged", "messages"),
    ("work kernel", "jobs"),
    ("work copy-engine", "jobs"),
    ("work revoked", "jobs"),
    ("work delegated", "jobs"),
];
const MAX_REASONS: usize = 32;

#[derive(Default)]
pub(crate) struct Report {
    totals: [Cell<(u64, u64)>; LABELS.len()],
    reasons: RefCell<BTreeSet<String>>,
}

impl Report {
    #[inline]
    pub(crate) fn count(&self, counter: Counter, bytes: usize) {
        self.totals[counter as usize].update(|(count, total)| (count + 1, total + bytes as u64));
    }

    /// Records why something took a slower way than it might have.
    pub(crate) fn explain(&self, reason: &str) {
        let mut reasons = self.reasons.borrow_mut();
        if reasons.len() < MAX_REASONS && !reasons.contains(reason) {
            reasons.insert(reason.to_owned());
        }
    }

    pub(crate) fn text(&self, rank: Peer) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        for ((label, unit), total) in LABELS.iter().zip(&self.totals) {
            if let (count @ 1.., bytes) = total.get() {
                let _ = writeln!(text, "weft: rank {rank} {label}: {count} {unit}, {bytes} bytes");
            }
        }
        for reason in self.reasons.borrow().iter() {
            let _ = writeln!(text, "weft: rank {rank} took a slower way: {reason}");
        }
        text
    }
}
