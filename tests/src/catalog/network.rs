//! Jobs that span nodes: runs of ranks on loopback, and network namespaces of the tests' own.

use super::behaviour::{scenario, variant};
use crate::case::{Case, Driver, LOOPBACK, Settings};

const MIB: u64 = 1 << 20;
const IMPATIENT: Settings = &[("WEFT_NETWORK_TIMEOUT", "2")];

/// The cases that are about one node, or do not begin MPI.
const ON_ONE_NODE: [&str; 20] = [
    "standin/",
    "lifetimes/stopped-bystander",
    "deposits/",
    "gpu_deposits/",
    "loans/nonblocking/",
    "loans/oddities/device/lent/",
    "loans/unreadable/",
    "routes/",
    "launch/",
    "budget/",
    "abi/",
    "bench/",
    "host/crowded-barriers",
    "matrix/coverage",
    "api/tools/",
    "standard-abi/api/tools/",
    "limits/staging/",
    "limits/read-only-window",
    "limits/lost-buffered-send",
    "confined/own-pid-namespaces",
];
/// The cases that always run across nodes too. A filter can ask for all the others.
const QUICK: [&str; 18] = [
    "matrix/4-ranks/1",
    "matrix/host/7-ranks",
    "api/collectives/4",
    "api/point_to_point/2",
    "api/windows/4",
    "api/files/3",
    "api/ports/",
    "api/sessions/",
    "api/spawn/3",
    "callbacks/unattended/late",
    "overlap/resident-kernel/device/full/warm/own-stream",
    "one_sided/unattended/kernel/full",
    "stream/calls/in-order",
    "stream/halo/steps/1048576",
    "host/waits-idly",
    "host/fork/host",
    "host/last-first",
    "host/never-initialises-cuda",
];

/// Those of `cases` that have ranks to spread, on two nodes or more.
pub(super) fn across_nodes(cases: &[Case], all: bool) -> Vec<Case> {
    let is_wanted = |case: &&Case| {
        case.ranks > 1
            && !ON_ONE_NODE.iter().any(|start| case.name.starts_with(start))
            && !case.environment.iter().any(|(name, _)| *name == "WEFT_RANKS_PER_NODE")
            && (all || QUICK.iter().any(|start| case.name.starts_with(start)))
    };
    let spread = |case: &Case| {
        let ranks_per_node = if case.ranks > 2 { "2" } else { "1" };
        case.clone().renamed(format!("networked/{}", case.name)).across_nodes(ranks_per_node)
    };
    cases.iter().filter(is_wanted).map(spread).collect()
}

pub(super) fn cases() -> Vec<Case> {
    [routes(), promises(), refusals(), namespaces()].concat()
}

fn routes() -> Vec<Case> {
    let route = |kinds: &str, size: u64, expected| {
        let name = format!("network/routes/{}/{size}", kinds.replace(' ', "-to-"));
        let case = Case::new(name, 2, format!("routes messages {kinds} {size}"));
        case.across_nodes("1").routes(expected, 4 * size)
    };
    vec![
        route("host host", 16 << 10, "eager"),
        route("host host", (16 << 10) + 4, "eager"),
        route("host host", 64 << 10, "eager").never_prints("slower"),
        route("device pool", 64 << 10, "eager"),
        route("managed virtual", 40_004, "eager"),
        route("host host", 256 << 10, "network"),
        route("host host", 4 * MIB, "network").never_prints("slower").prints("network: tcp"),
        route("device host", 4 * MIB, "network-staged").prints("rank 0 took a slower way"),
        route("host pool", 4 * MIB, "network-staged").prints("rank 1 took a slower way"),
        route("managed device", MIB, "network-staged"),
    ]
}

fn promises() -> Vec<Case> {
    let on_host = |ranks, command, ranks_per_node| {
        scenario(ranks, command).on(Driver::None).across_nodes(ranks_per_node)
    };
    vec![
        on_host(3, "network nodes 3", "3"),
        on_host(5, "network nodes 2", "2"),
        on_host(4, "network wildcards", "2"),
        on_host(2, "network flood", "1"),
        variant(2, "network flood", "one-node").on(Driver::None),
        on_host(2, "network flood long", "1"),
        on_host(2, "network held-up", "1"),
        on_host(2, "network held-up strided", "1"),
        on_host(16, "network few-contacts", "1"),
        on_host(8, "network unattended", "1"),
        on_host(2, "network patience", "1").with(IMPATIENT),
        on_host(6, "network asks-the-departed", "1")
            .with(IMPATIENT)
            .launched_with("-initial-errhandler mpi_errors_return"),
        on_host(2, "network ends-in-handler", "1"),
        on_host(2, "network ends-in-handler stopped", "1")
            .with(IMPATIENT)
            .fails_with("has not answered"),
        on_host(2, "network wrong-key", "1"),
        on_host(3, "network late-lock", "1"),
    ]
}

fn refusals() -> Vec<Case> {
    let cases = [
        scenario(2, "nodes other-version")
            .fails_with("rank 0 runs Weft 99.0.0, but this rank runs"),
        scenario(2, "nodes other-provider")
            .across_nodes("1")
            .fails_with("Set FI_PROVIDER to one that"),
        variant(2, "network nodes 1", "no-provider")
            .across_nodes("1")
            .with(&[("FI_PROVIDER", "pigeon")])
            .fails_with("the job spans several nodes, but")
            .prints("FI_PROVIDER"),
    ];
    cases.map(|case| case.on(Driver::None).within(20)).into()
}

fn namespaces() -> Vec<Case> {
    let lost = |words: &str| scenario(4, &format!("nodes loses-one {words}"));
    let cases = [
        scenario(4, "nodes are-found").routes("network", 4 * MIB),
        scenario(2, "nodes spawns-elsewhere")
            .with(&[("WEFT_NETWORK_PORTS", "on")])
            .routes("network", 4 * MIB),
        variant(2, "nodes spawns-elsewhere", "closed").fails_with("WEFT_NETWORK_PORTS=on"),
        scenario(4, "nodes are-found deaf").with(IMPATIENT).fails_with("Check that its node is up"),
        scenario(4, "nodes status")
            .prints("from rank 1 with tag 0")
            .prints("2 ranks are on other nodes"),
        scenario(2, "nodes slow-wire").with(IMPATIENT).routes("network", 128 * MIB),
        lost("killed long").fails_with("rank 1"),
        lost("unplugged").with(IMPATIENT).fails_with("Check that its node is up"),
        lost("stopped")
            .with(IMPATIENT)
            .fails_with("rank 1, on another node, has not answered for 2 s"),
        lost("silenced").with(IMPATIENT).fails_with("has not answered for 2 s"),
        // With the default timeout.
        lost("silenced long").fails_with("has not answered for 20 s"),
    ];
    cases.map(|case| case.on(Driver::None).with(LOOPBACK).needing_root().within(30)).into()
}
