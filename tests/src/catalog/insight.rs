//! What Weft tells of a job: checking mode, `weft status`, and ranges for a profiler.

use super::behaviour::{scenario, variant};
use crate::case::{Case, Driver, Settings};

const CHECK: Settings = &[("WEFT_CHECK", "1")];
const FATAL: Settings = &[("WEFT_CHECK", "fatal")];
const FINDING: &str = " check: ";

/// The cases whose programs make mistakes on purpose.
const ERRONEOUS: [&str; 6] =
    ["errors", "mismatches", "limits/truncation", "spare-room", "dead-rank", "early-receive"];
/// Those that bound what a call costs, or count on a long send's ending unmatched.
const FRUGAL: [&str; 6] = [
    "budget",
    "crowded-barriers",
    "deposits/more-than-fit",
    "deposits/truncated",
    "deposits/broadcasts",
    "deposits/unreadable",
];
/// Those that never begin MPI.
const WITHOUT_MPI: [&str; 2] = ["standin/", "matrix/coverage"];
/// The correct cases that always run in checking mode too. A filter can ask for all the others.
const QUICK: [&str; 9] = [
    "api/",
    "callbacks/",
    "overlap/resident-kernel/device/full",
    "overlap/after-memcpy",
    "one_sided/unattended/kernel",
    "stream/calls/in-order",
    "stream/calls/partitions",
    "stream/halo/steps/1048576",
    "stream/tie/waits",
];

pub(super) fn cases() -> Vec<Case> {
    [mistakes(), hangs(), profiling()].concat()
}

/// The correct ones among `cases` in checking mode, which must find nothing.
pub(super) fn checked(cases: &[Case], all: bool) -> Vec<Case> {
    let is_wanted = |case: &&Case| {
        !ERRONEOUS.iter().chain(&FRUGAL).any(|part| case.name.contains(part))
            && !WITHOUT_MPI.iter().any(|start| case.name.starts_with(start))
            && (all || QUICK.iter().any(|start| case.name.starts_with(start)))
    };
    let check = |case: &Case| {
        let case = case.clone().renamed(format!("checked/{}", case.name)).with(CHECK);
        // Asking whether a context is idle ends a capture on a non-blocking stream.
        let captures = case.name.contains("graph-capture");
        case.with(if captures { super::machines::NO_IDLE_TEST } else { &[] }).never_prints(FINDING)
    };
    cases.iter().filter(is_wanted).map(check).collect()
}

fn mistakes() -> Vec<Case> {
    let table = [
        (
            2,
            "forgotten-sync device",
            "rank 0 check: MPI_Send: the GPU was still writing buf (1048576 bytes",
        ),
        (
            2,
            "forgotten-sync pool own-stream",
            "rank 0 check: MPI_Send: the GPU was still writing buf",
        ),
        (
            2,
            "forgotten-sync pinned own-stream late",
            "rank 0 check: MPI_Send: the GPU was still writing buf",
        ),
        (
            2,
            "forgotten-sync managed receiver",
            "rank 1 check: MPI_Recv: the GPU was still writing buf",
        ),
        (2, "changed-buffer host", "rank 0 check: MPI_Isend: buf (1024 bytes at 0x"),
        (2, "changed-buffer device", "was changed before the operation was complete"),
        (
            2,
            "changed-buffer device collective",
            "rank 0 check: MPI_Iallreduce: sendbuf (1024 bytes",
        ),
        (3, "disagreement call", "the ranks of MPI_COMM_WORLD disagree on the call: it is a b"),
        (3, "disagreement root", "disagree on the root: it is "),
        (3, "disagreement operation", "disagree on the operation: it is MPI_"),
        (3, "disagreement size", "disagree on the size of the data: it is "),
        (3, "disagreement types", "disagree on the types of the data: it is 8 MPI_"),
        (
            3,
            "disagreement block",
            "rank 0 check: MPI_Gatherv: the ranks of MPI_COMM_WORLD disagree on the \
          size of a block: it is 8 bytes here, but 4 bytes in rank 2's MPI_Gatherv",
        ),
        (3, "disagreement skipped", "the end of MPI"),
        (
            2,
            "signature",
            "rank 1 check: MPI_Recv: the message from rank 0 with tag 5 was sent as \
          2 MPI_INT + 1 MPI_DOUBLE, but is received as 2 MPI_FLOAT + 1 MPI_DOUBLE",
        ),
        (2, "signature long probed", "rank 1 check: MPI_Mrecv: the message from rank 0 with tag 5"),
        (2, "overlap", "check: MPI_Irecv: buf overlaps, at 0x"),
        (
            2,
            "forgotten-request",
            "check: MPI_Finalize: 2 requests from MPI_Isend were never completed",
        ),
    ];
    let twins = |(ranks, words, sentence)| {
        let wrong = scenario(ranks, &format!("mistakes {words}")).with(FATAL).fails_with(sentence);
        [
            wrong,
            scenario(ranks, &format!("mistakes {words} right")).with(CHECK).never_prints(FINDING),
        ]
    };
    let mut cases = Vec::from_iter(table.into_iter().flat_map(twins));
    cases.extend([
        scenario(3, "mistakes long-disagreement host"),
        scenario(3, "mistakes long-disagreement device"),
        scenario(1, "mistakes repeated").with(CHECK).prints("MPI_Sendrecv: the same 7 more times"),
        variant(1, "mistakes repeated", "unchecked").never_prints(FINDING),
        variant(2, "mistakes forgotten-sync device", "old-driver")
            .on(Driver::OldStandin)
            .with(CHECK)
            .prints("the GPU was still writing"),
    ]);
    cases
}

fn hangs() -> Vec<Case> {
    let hang = |ranks, words: &str, lines: &[&'static str]| {
        let driver = if words.contains("device") { Driver::Any } else { Driver::None };
        let case =
            scenario(ranks, &format!("hangs {words}")).on(driver).fails_with("ranks of hangs");
        lines.iter().fold(case, |case, line| case.prints(line))
    };
    const MISS: &str =
        "Near miss: rank 0 waits for a message from rank 1 with tag 7 on MPI_COMM_WORLD, but ";
    vec![
        hang(
            3,
            "both-send device",
            &[
                " s in MPI_Send\n    for a send to rank 2 with tag 3 on MPI_COMM_WORLD, 1048576 bytes of device memory",
                "Deadlock: rank 0 waits in MPI_Send for rank 1; rank 1 waits in MPI_Send for rank 2; \
             rank 2 waits in MPI_Send for rank 0. Each sends before it receives",
                "status gave 1",
            ],
        ),
        hang(
            2,
            "near-miss tag",
            &[
                MISS,
                "rank 1 has sent it one with tag 8.",
                "not received: a message from rank 1 with tag 8 on MPI_COMM_WORLD, 4 bytes",
                "rank 1 waits in MPI_Finalize for rank 0",
            ],
        ),
        hang(
            2,
            "near-miss comm named",
            &[MISS, "rank 1 has sent it one on rows.", "rank 1 (0 in the"],
        ),
        hang(2, "near-miss comm", &[MISS, "one on the communicator from MPI_Comm_split."]),
        hang(3, "near-miss dest", &[MISS, "rank 1 has sent one to rank 2."]),
        hang(3, "near-miss source", &[MISS, "one with tag 7 has come from rank 2."]),
        hang(
            2,
            "collectives",
            &[
                "for rank 1 on the communicator from MPI_Comm_dup",
                "rank 0 waits in MPI_Wait for rank 1; rank 1 waits in MPI_Allreduce for rank 0. Every rank must",
            ],
        ),
        hang(
            3,
            "several",
            &[
                "for a message from rank 0 with any tag",
                "pending: a receive from rank 2",
                "Deadlock: rank 0 waits in MPI_Waitall for rank 1; rank 1 waits in MPI_Probe for rank 0.",
            ],
        ),
        hang(
            3,
            "several any",
            &[
                "or a receive from rank 2",
                "rank 2 is not blocked in MPI; it last called MPI_Barrier",
                "status gave 0",
            ],
        )
        .never_prints("Deadlock"),
        hang(
            2,
            "threads",
            &[" s in MPI_Recv", " s in MPI_Probe", "Only a thread that is now outside MPI"],
        ),
        hang(2, "stopped", &["rank 1 does not answer"]).never_prints("Deadlock"),
        scenario(2, "hangs both-send host json")
            .on(Driver::None)
            .fails_with("\"memory\": \"host\""),
        hang(
            2,
            "both-send host unasked",
            &["ran past its time limit", "Deadlock: rank 0 waits in MPI_Send"],
        )
        .launched_with("--timeout 3"),
        scenario(1, "hangs other-user unasked").on(Driver::None).needing_root(),
    ]
}

fn profiling() -> Vec<Case> {
    let profiled = variant(2, "lifetimes every-kind", "profiled").on(Driver::Standin);
    vec![
        profiled
            .with(&[("NVTX_INJECTION64_PATH", "libcuda.so.1")])
            .prints("range MPI_Sendrecv at depth 0")
            .prints("range MPI_Finalize at depth 0"),
        variant(2, "lifetimes every-kind", "profiler-missing")
            .with(&[("NVTX_INJECTION64_PATH", "/nowhere/libprofiler.so")]),
        variant(2, "lifetimes every-kind", "timed").timed("mapped"),
    ]
}
