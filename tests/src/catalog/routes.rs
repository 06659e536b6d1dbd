//! Which route known traffic takes, and which GPUs work for it.

use super::machines::*;
use crate::case::{Case, Driver, Settings};

const EAGER_LIMIT: u64 = 16 << 10;
const LARGE: u64 = 1 << 20;
/// Without MPS, staging on a shared GPU pays for its context switches only from here.
const WORTH_STAGING: u64 = 8 << 20;
/// From each even rank to the next.
const MESSAGES: u64 = 4;

fn route(machine: &str, kinds: &str, size: u64, expected: &'static str) -> Case {
    let name = format!("routes/{machine}/{}/{size}", kinds.replace(' ', "-to-"));
    Case::new(name, 2, format!("routes messages {kinds} {size}")).routes(expected, MESSAGES * size)
}

pub(super) fn cases() -> Vec<Case> {
    let device = |machine, expected| route(machine, "device device", LARGE, expected);
    let mut cases = vec![
        route("one-gpu", "host host", EAGER_LIMIT, "eager"),
        route("one-gpu", "host host", LARGE, "single-copy").with(CACHES_APART),
        route("one-cache", "host host", 64 << 10, "host-staged")
            .with(ONE_CACHE)
            .never_prints("slower"),
        route("no-single-copy", "host host", LARGE, "host-staged")
            .with(NO_SINGLE_COPY)
            .with(CACHES_APART)
            .prints(
                "rank 1 took a slower way: single-copy access to another rank is off or denied",
            ),
        route("one-gpu", "device device", EAGER_LIMIT, "eager"),
        route("one-gpu", "device device", EAGER_LIMIT + 4, "mapped"),
        device("one-gpu", "mapped").work("kernel", true).never_prints("slower"),
        route("one-gpu", "virtual virtual", LARGE, "mapped"),
        route("one-gpu", "pool device", LARGE, "mapped"),
        route("one-gpu", "device pool", LARGE, "mapped"),
        route("one-gpu", "pool pool", LARGE, "host-staged").on(Driver::Standin),
        route("one-gpu", "pool device", 64 << 10, "host-staged")
            .prints("rank 1 took a slower way: a sender's GPU memory could not be mapped"),
        route("no-events", "pool host", LARGE, "host-staged")
            .with(&[("STANDIN_FAIL", "cuEventCreate")]),
        route("mps", "pool device", 64 << 10, "mapped").with(MPS),
        route("one-gpu", "pool pool", WORTH_STAGING, "gpu-staged"),
        route("mps", "pool pool", LARGE, "gpu-staged")
            .with(MPS)
            .prints("took a slower way: neither end of a GPU message could be mapped"),
        route("one-gpu", "virtual-private managed", WORTH_STAGING, "gpu-staged"),
        route("one-gpu", "managed managed", LARGE, "gpu-staged")
            .prints("rank 0 took a slower way: managed memory cannot be mapped")
            .alone_on_gpu(),
        route("mps", "managed device", LARGE, "mapped").with(MPS),
        Case::new("routes/staged-ahead", 2, "routes staged-ahead").alone(),
        route("one-gpu", "device host", LARGE, "host-staged"),
        route("export-staging", "device device", WORTH_STAGING, "gpu-staged").with(EXPORT_STAGING),
        device("no-kernels", "host-staged")
            .with(NO_KERNELS)
            .work("kernel", false)
            .work("copy-engine", true),
        device("rejected-ptx", "host-staged")
            .with(NO_PTX)
            .work("kernel", false)
            .prints("took a slower way: Weft's kernels could not be loaded"),
        device("old-driver", "gpu-staged")
            .on(Driver::OldStandin)
            .with(TWO_GPUS)
            .work("kernel", true),
        device("mps", "mapped").with(MPS).work("delegated", false),
        device("hidden-peers-apart", "host-staged")
            .with(HIDDEN_APART)
            .prints("took a slower way: "),
    ];
    for (kind, block, expected) in
        [("device", 8 << 10, "mapped"), ("device", 4 << 10, "eager"), ("pool", 8 << 10, "eager")]
    {
        let (name, command) =
            (format!("routes/alltoall/{kind}/{block}"), format!("routes alltoall {kind} {block}"));
        cases.push(Case::new(name, 3, command).routes(expected, 6 * block));
    }
    cases.extend(four_gpus("four-gpus", FOUR_GPUS, "mapped", "gpu-staged"));
    cases.extend(four_gpus("four-gpus-apart", FOUR_APART, "host-staged", "host-staged"));
    cases
}

fn four_gpus(name: &str, machine: Settings, device: &'static str, pool: &'static str) -> Vec<Case> {
    let case = |what: &str, command: String| {
        Case::new(format!("routes/{name}/{what}"), 4, format!("routes {command}")).with(machine)
    };
    let pairs = |what, kind: &str, words: &str| {
        case(what, format!("pairs-keep-to-themselves {kind} {kind} {LARGE} {words}"))
    };
    vec![
        pairs("device-pairs", "device", "").routes(device, 2 * MESSAGES * LARGE),
        pairs("pool-pairs", "pool", "").routes(pool, 2 * MESSAGES * LARGE),
        pairs("one-pair", "device", "upper-half").routes(device, MESSAGES * LARGE),
        case("even-shares/device", "shares-are-even device".into()),
        case("even-shares/pool", "shares-are-even pool".into()),
    ]
}
