//! The promises, one scenario at a time.

use super::machines::*;
use crate::case::{Case, Driver};

const GIANT_KINDS: [&str; 3] = ["host", "device", "pool"];

/// A case named after its command.
pub(super) fn scenario(ranks: usize, command: &str) -> Case {
    Case::new(command.replace(' ', "/"), ranks, command)
}

/// The same, with a name for how it differs from the plain one.
pub(super) fn variant(ranks: usize, command: &str, difference: &str) -> Case {
    Case::new(format!("{}/{difference}", command.replace(' ', "/")), ranks, command)
}

pub(super) fn cases() -> Vec<Case> {
    [
        host(),
        copier(),
        gpu_deposits(),
        budgets(),
        callbacks(),
        overlap(),
        one_sided(),
        lifetimes(),
        limits(),
    ]
    .concat()
}

pub(super) fn giants() -> Vec<Case> {
    let case = |kind| {
        Case::new(format!("giant-alltoall/{kind}"), 2, format!("limits big-alltoall {kind} 30"))
    };
    GIANT_KINDS.map(|kind| case(kind).on(Driver::Real).alone().within(300)).into()
}

fn host() -> Vec<Case> {
    vec![
        scenario(2, "host never-initialises-cuda").on(Driver::Standin),
        scenario(2, "host makes-no-context"),
        variant(1, "host reports-support", "driver"),
        variant(1, "host reports-support", "no-driver").on(Driver::None),
        variant(1, "host reports-support", "gpu-off").with(GPU_OFF),
        scenario(2, "host ancient-driver").on(Driver::None),
        scenario(2, "host waits-idly").on(Driver::None),
        scenario(16, "host crowded-barriers").on(Driver::None).alone(),
        scenario(3, "host dead-rank killed").on(Driver::None).fails_with("rank 1").within(15),
        scenario(3, "host dead-rank exits").on(Driver::None).fails_with("rank 1").within(15),
        scenario(2, "host fork host").on(Driver::None),
        scenario(2, "host fork device"),
        scenario(2, "host last-first").on(Driver::None),
        scenario(2, "host exchanges").on(Driver::None).with(CACHES_APART),
        scenario(2, "deposits more-than-fit").on(Driver::None).with(NO_SINGLE_COPY),
        scenario(2, "deposits truncated").on(Driver::None).with(NO_SINGLE_COPY),
        scenario(2, "deposits cancelled").on(Driver::None).with(NO_SINGLE_COPY),
        scenario(3, "deposits sender-ends-first").on(Driver::None).with(NO_SINGLE_COPY),
        scenario(2, "deposits sender-ends-first met").on(Driver::None).with(NO_SINGLE_COPY),
        scenario(4, "deposits broadcasts").on(Driver::None),
        Case::new("guest/host", 2, "guest libmpi.so.12").on(Driver::None),
        Case::new("guest/device", 2, "guest libmpi.so.12 gpu"),
    ]
}

fn copier() -> Vec<Case> {
    let case = |ranks, command, name| variant(ranks, command, name).on(Driver::None);
    let works = |name| case(2, "copier works", name).with(COPIER);
    vec![
        works("single-copy").with(CACHES_APART),
        works("staged").with(NO_SINGLE_COPY).with(CACHES_APART),
        works("one-cache").with(ONE_CACHE),
        case(1, "copier works", "spare-core"),
        case(1, "copier absent", "off").with(NO_COPIER),
        case(1, "copier absent", "one-core").launched_with("--bind-to core"),
    ]
}

fn gpu_deposits() -> Vec<Case> {
    vec![
        scenario(2, "gpu_deposits more-than-fit"),
        scenario(3, "gpu_deposits truncated"),
        scenario(2, "gpu_deposits beside-stream"),
        scenario(2, "gpu_deposits unreadable host").on(Driver::Standin),
        scenario(2, "gpu_deposits unreadable pool").on(Driver::Standin),
    ]
}

fn budgets() -> Vec<Case> {
    let memories = [
        ("no-driver", Driver::None),
        ("with-context", Driver::Standin),
        ("device", Driver::Standin),
    ];
    let each = |pattern| {
        memories
            .map(|(memory, driver)| scenario(2, &format!("budget {pattern} {memory}")).on(driver))
    };
    let mut cases = ["blocking", "window", "allreduce"].map(each).concat();
    let foreseen = scenario(2, "budget window device foreseen").on(Driver::Standin);
    cases.push(foreseen.with(MPS).with(NO_COURIER));
    cases
}

fn callbacks() -> Vec<Case> {
    vec![
        scenario(2, "callbacks blocking"),
        scenario(2, "callbacks blocking late own-stream"),
        scenario(2, "callbacks ordered"),
        scenario(2, "callbacks unattended"),
        scenario(2, "callbacks unattended late own-stream"),
        scenario(2, "callbacks collective"),
        scenario(2, "callbacks partition"),
        variant(2, "callbacks partition", "gpu-sync").with(&[("WEFT_GPU_SYNC", "on")]),
        scenario(2, "callbacks beside-main multiple"),
        scenario(2, "callbacks beside-main multiple late"),
        variant(2, "callbacks unattended", "two-gpus").with(TWO_GPUS),
        variant(2, "callbacks unattended", "apart").with(FOUR_APART),
    ]
}

fn overlap() -> Vec<Case> {
    let resident = |words: &str| scenario(2, &format!("overlap resident-kernel {words}"));
    let full = |difference| variant(2, "overlap resident-kernel device full warm", difference);
    vec![
        resident("device"),
        resident("device full"),
        resident("device full warm own-stream"),
        resident("device late own-stream"),
        resident("pool full late own-stream"),
        resident("virtual full"),
        resident("managed").work("cpu", false).alone_on_gpu(),
        resident("managed full").work("cpu", true),
        resident("managed full late own-stream"),
        variant(2, "overlap resident-kernel managed full", "pre-pascal")
            .with(PRE_PASCAL)
            .work("cpu", false),
        variant(2, "overlap resident-kernel device full warm first-rank", "mps").with(MPS),
        full("two-gpus").with(TWO_GPUS),
        variant(2, "overlap resident-kernel device late own-stream", "old-driver")
            .on(Driver::OldStandin),
        // Mapping waits for the driver while other jobs make their contexts, which can outlast the kernel.
        scenario(2, "overlap resident-burst device own-stream").alone_on_gpu(),
        scenario(2, "overlap resident-burst virtual own-stream").alone_on_gpu(),
        scenario(2, "overlap resident-burst pool late own-stream"),
        scenario(2, "overlap resident-burst pool batched").on(Driver::Standin),
        variant(2, "overlap resident-burst pool", "refused")
            .with(&[("STANDIN_FAIL", "cuMemcpyBatchAsync")]),
        variant(2, "overlap resident-burst device", "old-driver").on(Driver::OldStandin),
        scenario(2, "overlap revoked-launch").work("revoked", true),
        scenario(2, "overlap early-receive"),
        scenario(3, "lifetimes stopped-bystander").on(Driver::Standin).within(30),
        scenario(2, "overlap after-memcpy"),
        scenario(2, "overlap after-memcpy late"),
        variant(2, "overlap after-memcpy", "old-driver").on(Driver::OldStandin),
        scenario(2, "overlap managed-overlap"),
        variant(2, "overlap managed-overlap", "pre-pascal").with(PRE_PASCAL),
        variant(2, "overlap managed-overlap memcpy", "pre-pascal")
            .with(PRE_PASCAL)
            .fails_with("SIGSEGV"),
        scenario(2, "overlap managed-on-cpu"),
        variant(2, "overlap managed-on-cpu", "pre-pascal").with(PRE_PASCAL),
        scenario(2, "overlap graph-capture"),
        scenario(2, "overlap graph-capture own-stream"),
        scenario(2, "overlap graph-capture late"),
        scenario(2, "overlap graph-capture late own-stream").with(NO_IDLE_TEST),
    ]
}

fn one_sided() -> Vec<Case> {
    vec![
        scenario(2, "one_sided unattended"),
        scenario(2, "one_sided unattended dynamic late"),
        scenario(2, "one_sided unattended kernel"),
        scenario(2, "one_sided unattended kernel full").alone_on_gpu(),
        variant(2, "one_sided unattended host", "no-single-copy").with(NO_SINGLE_COPY),
        variant(2, "one_sided unattended", "two-gpus").with(TWO_GPUS),
        scenario(3, "one_sided tickets"),
        scenario(3, "one_sided tickets dynamic"),
        scenario(2, "one_sided callback"),
    ]
}

fn lifetimes() -> Vec<Case> {
    vec![
        scenario(2, "lifetimes address-reuse"),
        scenario(2, "lifetimes chunk-replaced"),
        scenario(2, "lifetimes persistent-reuse"),
        scenario(2, "lifetimes freed-is-free device").alone(),
        scenario(2, "lifetimes freed-is-free virtual").alone(),
        scenario(2, "lifetimes reset"),
        variant(2, "lifetimes reset", "two-gpus").with(TWO_GPUS),
        variant(2, "lifetimes reset", "old-driver").on(Driver::OldStandin),
        scenario(2, "lifetimes own-contexts"),
        scenario(1, "lifetimes survivor late"),
        variant(2, "lifetimes survivor late", "two-gpus").with(TWO_GPUS),
        scenario(2, "lifetimes fresh-thread multiple"),
        scenario(2, "lifetimes fresh-thread multiple other-context"),
        variant(2, "lifetimes fresh-thread multiple late", "two-gpus").with(TWO_GPUS),
        scenario(2, "lifetimes many-threads multiple"),
        scenario(3, "lifetimes every-kind late"),
    ]
}

fn limits() -> Vec<Case> {
    let small = |command| scenario(2, command).with(&[("STANDIN_MEMORY_MIB", "128")]);
    let mut cases = vec![
        scenario(2, "limits overrun"),
        scenario(2, "limits truncation"),
        scenario(3, "limits spare-room"),
        scenario(2, "limits read-only-window").on(Driver::Standin),
        scenario(2, "limits lost-buffered-send").on(Driver::Standin),
        variant(2, "lifetimes every-kind", "copies-fail")
            .with(&[("STANDIN_FAIL", "cuMemcpyDtoHAsync_v2")])
            .fails_with("CUDA_ERROR_NOT_SUPPORTED")
            .within(15),
        scenario(2, "limits large-types"),
        // The stand-in's kernels are so slow that copy engines would rightly take over.
        variant(2, "limits large-types", "by-kernels")
            .on(Driver::Real)
            .alone()
            .work("copy-engine", false),
        small("limits out-of-memory"),
        small("limits out-of-memory late"),
    ];
    // On a real GPU, other processes' memory would be counted too.
    let staging = |command| scenario(2, command).with(MPS);
    cases.extend([
        staging("limits staging 32"),
        staging("limits staging 4").with(&[("WEFT_GPU_STAGING", "5 MiB")]).timed("gpu-staged"),
        staging("limits staging 0")
            .with(&[("WEFT_GPU_STAGING", "0")])
            .routes("gpu-staged", 0)
            .prints("took a slower way: the GPU has no memory left for staging, within WEFT_GPU_STAGING"),
    ]);
    cases.extend(GIANT_KINDS.map(|kind| scenario(2, &format!("limits big-alltoall {kind} 20"))));
    cases
}
