//! Counts which routes messages took, and who did the GPU's work.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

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
    Network,
    NetworkStaged,
    Kernel,
    CopyEngine,
    Revoked,
    Delegated,
    Cpu,
    Courier,
}

/// One line of the report.
pub struct Line {
    /// Whether it is about a `route` or about `work`.
    pub group: &'static str,
    /// Its name in the group.
    pub name: &'static str,
    /// What it counts, besides bytes.
    pub unit: &'static str,
    /// Which of those it counts.
    pub meaning: &'static str,
}

const fn route(name: &'static str, meaning: &'static str) -> Line {
    Line { group: "route", name, unit: "messages", meaning }
}

const fn work(name: &'static str, meaning: &'static str) -> Line {
    Line { group: "work", name, unit: "jobs", meaning }
}

/// A line for each [`Counter`], in its order.
pub const LINES: &[Line] = &[
    route("eager", "that came with their envelopes"),
    route("local", "that the process sent to itself"),
    route("single-copy", "that were copied straight from another process's host memory"),
    route("mapped", "that were copied between mapped GPU buffers"),
    route("gpu-staged", "that came through staging memory on a GPU"),
    route("host-staged", "that came through shared host memory"),
    route("network", "that were read straight from a buffer on another node"),
    route("network-staged", "that came from another node through staging memory"),
    work("kernel", "that a kernel did"),
    work("copy-engine", "that a copy engine did"),
    work("revoked", "whose kernel starved and was taken back"),
    work("delegated", "that were left to the rank that held the GPU"),
    work("cpu", "that the CPU did on managed memory, since no kernel could run"),
    work("courier", "that a kernel did which had stayed on the GPU, and so needed no launch"),
];

/// Each line's count and bytes. They are written under the engine's lock, and tools read them without it.
static TOTALS: [[AtomicU64; 2]; LINES.len()] =
    [const { [const { AtomicU64::new(0) }; 2] }; LINES.len()];

/// The count and the bytes so far of one of the [`LINES`].
pub fn totals(line: usize) -> [u64; 2] {
    TOTALS[line].each_ref().map(|total| total.load(Relaxed))
}

const MAX_REASONS: usize = 32;

/// When a message was matched, if the report will be printed.
#[derive(Clone, Copy)]
pub(crate) struct Stopwatch(Option<Instant>);

pub(crate) struct Report {
    is_timed: bool,
    times: [Cell<Duration>; LINES.len()],
    reasons: RefCell<BTreeSet<String>>,
}

impl Report {
    pub(crate) fn new(is_timed: bool) -> Report {
        Report { is_timed, times: Default::default(), reasons: RefCell::default() }
    }

    #[inline(always)]
    pub(crate) fn stopwatch(&self) -> Stopwatch {
        Stopwatch(self.is_timed.then(Instant::now))
    }

    /// Counts a message that has been delivered.
    #[inline(always)]
    pub(crate) fn deliver(&self, route: Counter, bytes: usize, Stopwatch(matched): Stopwatch) {
        self.count(route, bytes);
        if let Some(matched) = matched {
            self.times[route as usize].update(|time| time + matched.elapsed());
        }
    }

    #[inline]
    pub(crate) fn count(&self, counter: Counter, bytes: usize) {
        for (total, more) in TOTALS[counter as usize].iter().zip([1, bytes as u64]) {
            total.store(total.load(Relaxed) + more, Relaxed);
        }
    }

    /// Records why something took a slower way than it might have.
    pub(crate) fn explain(&self, reason: &str) {
        let mut reasons = self.reasons.borrow_mut();
        if reasons.len() < MAX_REASONS && !reasons.contains(reason) {
            reasons.insert(reason.to_owned());
        }
    }

    pub(crate) fn text(&self, rank: Peer, network: Option<String>) -> String {
        let network = network.map(|network| format!("weft: rank {rank} network: {network}\n"));
        let mut text = network.unwrap_or_default();
        // Writing to a string cannot fail.
        for (line, Line { group, name, unit, .. }) in LINES.iter().enumerate() {
            if let [count @ (1..), bytes] = totals(line) {
                let _ =
                    write!(text, "weft: rank {rank} {group} {name}: {count} {unit}, {bytes} bytes");
                let _ = match self.times[line].get() {
                    Duration::ZERO => writeln!(text),
                    time => writeln!(text, ", {time:.1?}"),
                };
            }
        }
        for reason in self.reasons.borrow().iter() {
            let _ = writeln!(text, "weft: rank {rank} took a slower way: {reason}");
        }
        text
    }
}
