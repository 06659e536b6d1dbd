//! Stream-ordered operations, graphs, and communicators that are tied to a stream.

use super::machines::*;
use crate::case::{Case, Driver, Settings};

const NO_MEMORY_OPERATIONS: Settings = &[("STANDIN_FAIL", "cuStreamBatchMemOp_v2")];

fn case(ranks: usize, command: &str) -> Case {
    let name = command.replacen('_', "/", 1).replace(' ', "/");
    Case::new(format!("{name}/{ranks}-ranks"), ranks, command)
}

fn renamed(case: Case, difference: &str) -> Case {
    let name = format!("{}/{difference}", case.name);
    case.renamed(name)
}

/// A case in each of the ways in which a stream can be made to wait, signal and copy.
fn in_every_way(case: Case) -> [Case; 6] {
    let other = |difference| renamed(case.clone(), difference);
    [
        other("mps").with(MPS),
        other("no-kernels").with(NO_KERNELS),
        other("no-memory-operations").with(NO_MEMORY_OPERATIONS),
        other("old-driver").on(Driver::OldStandin),
        other("old-driver-pre-pascal").with(PRE_PASCAL).on(Driver::OldStandin),
        case,
    ]
}

pub(super) fn cases() -> Vec<Case> {
    [calls(), errors(), graphs(), halos(), ties(), matrix()].concat()
}

/// A thousand steps at each size, which takes a real GPU.
pub(super) fn long_runs() -> Vec<Case> {
    let sizes =
        [8, 4 << 10, 1 << 20, 64 << 20].map(|size| format!("{size} 1000 traffic first-launch"));
    let runs = [&sizes[..], &["4096 1000 traffic first-launch 40-streams".to_owned()]].concat();
    let mut cases = Vec::new();
    for (ranks, form) in [(2, ""), (2, " graph"), (4, ""), (4, " graph")] {
        for run in &runs {
            let case = case(ranks, &format!("stream_halo steps {run}{form}"));
            let name = case.name.replace("stream/halo/steps", "long-halo");
            cases.push(case.renamed(name).on(Driver::Real).within(240));
        }
    }
    cases
}

fn calls() -> Vec<Case> {
    let call = |ranks, words: &str| case(ranks, &format!("stream_calls {words}"));
    let mut cases = vec![
        call(3, "in-order"),
        call(2, "in-order default-stream late"),
        call(2, "meets-ordinary"),
        call(2, "statuses"),
        call(2, "partitions"),
        call(2, "finalize"),
        call(2, "disconnect"),
        call(2, "host-ahead"),
        call(2, "user-threads"),
    ];
    cases.extend(in_every_way(call(2, "short-messages")));
    cases.extend(in_every_way(call(2, "host-waits")));
    cases
}

fn errors() -> Vec<Case> {
    let error = |words: &str| case(2, &format!("stream_errors {words}"));
    vec![
        error("deferred"),
        error("deferred fatal").fails_with("that MPIX_Recv_enqueue enqueued has failed"),
        error("refused"),
        error("two-streams"),
        error("driver-refuses").with(&[("STANDIN_FAIL", "cuMemcpyDtoHAsync_v2")]).with(MPS),
        error("unheard"),
        error("freed-in-graph").fails_with("part of a graph cannot be freed"),
        error("dead-rank").fails_with("rank 1").within(15),
        error("dead-rank graph").fails_with("rank 1").within(15),
    ]
}

fn graphs() -> Vec<Case> {
    let graph = |ranks, words: &str| case(ranks, &format!("stream_graphs {words}"));
    let mut cases = vec![
        graph(3, "uneven"),
        graph(2, "order-kept"),
        graph(2, "keeps-objects"),
        graph(2, "released"),
        graph(2, "allocates"),
        graph(2, "beside-capture"),
        renamed(graph(2, "many-starts"), "mps").with(MPS),
        graph(3, "start-after-wait"),
        renamed(graph(3, "start-after-wait"), "mps").with(MPS),
        graph(2, "many-starts").on(Driver::Real),
        renamed(graph(2, "forgotten-wait"), "errors").fails_with("no MPIX_Wait_enqueue"),
    ];
    cases.extend(in_every_way(graph(3, "matches-anew")));
    cases
}

fn halos() -> Vec<Case> {
    let halo = |ranks, words: &str| case(ranks, &format!("stream_halo steps {words}"));
    let mut cases = vec![
        halo(2, "8 1000 traffic first-launch"),
        halo(2, "8 1000 traffic first-launch graph"),
        halo(4, "1048576 10 traffic pool"),
        halo(4, "1048576 10 traffic graph virtual"),
        halo(2, "4096 10 40-streams traffic"),
        halo(2, "4096 10 40-streams graph managed"),
        renamed(halo(4, "65536 20 graph traffic first-launch"), "four-gpus").with(FOUR_GPUS),
        renamed(halo(2, "65536 20 traffic"), "no-single-copy").with(NO_SINGLE_COPY),
        case(2, "stream_halo full-queue"),
        case(2, "stream_halo full-queue warm"),
        renamed(case(2, "stream_halo full-queue"), "old-driver").on(Driver::OldStandin),
    ];
    cases.extend(in_every_way(halo(3, "4096 30 graph")));
    cases
}

fn ties() -> Vec<Case> {
    vec![
        case(2, "stream_tie waits"),
        case(2, "stream_tie waits default-stream late"),
        case(2, "stream_tie waits setting").with(&[("WEFT_GPU_SYNC", "on")]),
        case(2, "stream_tie untie-errors"),
    ]
}

/// The persistent calls of the generated matrix.
fn matrix() -> Vec<Case> {
    let rounds = |name: &str, ranks, words: &str| {
        Case::new(format!("matrix/{name}"), ranks, format!("matrix rounds {words}")).within(150)
    };
    vec![
        rounds("enqueued", 3, "0 9 enqueued"),
        rounds("captured", 2, "9 9 captured"),
        rounds("captured/own-gpus", 2, "18 3 captured").with(TWO_GPUS),
        rounds("enqueued/no-kernels", 2, "21 2 enqueued").with(NO_KERNELS),
        // Ordinary calls go to the driver by another way while a stream exists.
        rounds("beside-stream", 2, "25 2 beside-stream"),
        rounds("beside-stream/old-driver", 2, "27 1 beside-stream").on(Driver::OldStandin),
        rounds("beside-stream/failing-launches", 2, "28 1 beside-stream").with(FAILING_CALLS[0]),
        rounds("captured/old-driver", 2, "23 2 captured").on(Driver::OldStandin),
    ]
}
