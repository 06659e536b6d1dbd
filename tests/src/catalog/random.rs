//! Random programs: a few for every run, and very many on request.

use super::machines::*;
use crate::case::{Case, Driver};

/// The same command on each transport, with seeds of its own.
fn on_every_transport(group: &str, scenario: &str, amount: u32) -> Vec<Case> {
    let mut first_seeds = (1..).map(|index| index * 10_000_000);
    let mut case = |name: &str, ranks, words: &str| {
        let first = first_seeds.next().unwrap_or_default();
        let command = format!("random {scenario} {first} {amount} {words}");
        let driver = if words.contains("gpu") { Driver::Any } else { Driver::None };
        Case::new(format!("{group}/{name}"), ranks, command).on(driver)
    };
    vec![
        case("host", 5, ""),
        case("host/staged", 2, "").with(NO_SINGLE_COPY).with(CACHES_APART),
        case("host/one-cache", 2, "").with(ONE_CACHE),
        case("host/two-nodes", 4, "").across_nodes("2"),
        case("gpu", 3, "gpu"),
        case("gpu/two-gpus", 4, "gpu late").with(TWO_GPUS),
        case("gpu/two-nodes", 3, "gpu").across_nodes("2"),
        case("host/copier", 2, "").with(COPIER),
    ]
}

pub(super) fn cases() -> Vec<Case> {
    let wrong = |name, command| Case::new(name, 2, command).on(Driver::None);
    let mut cases = on_every_transport("random", "programs", 6);
    cases.extend([
        wrong("random/sees-a-wrong-bit", "random programs 0 1 spoilt").fails_with("round 0: word"),
        wrong("random/sees-a-leak", "random soak 0 0.1 leaky").fails_with("descriptors grew"),
    ]);
    cases
}

/// Five minutes on each transport.
pub(super) fn soaks() -> Vec<Case> {
    on_every_transport("soak", "soak", 300).into_iter().map(|case| case.within(420)).collect()
}
