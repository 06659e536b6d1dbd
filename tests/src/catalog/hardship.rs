//! Deaths, failing calls, containers and limits.

use super::behaviour::{scenario, variant};
use super::machines::*;
use crate::case::{Case, Driver};

pub(super) fn cases() -> Vec<Case> {
    [deaths(), endings(), faults(), containers(), bounds()].concat()
}

fn deaths() -> Vec<Case> {
    const WAYS: [(&str, &str); 4] = [
        ("killed", "rank 1 was killed by SIGKILL"),
        ("crashes", "rank 1 was killed by SIGABRT"),
        ("aborts", "rank 1 aborted the job with code 7"),
        ("exits", "rank 1 exited"),
    ];
    const ON_HOST: [&str; 8] =
        ["messages", "barrier", "allreduce", "probe", "split", "lock", "file", "finalize"];
    const ON_GPU: [&str; 3] = ["messages", "allreduce", "stream"];
    let death = |call: &str, (way, words): (&str, &'static str), memory: &str| {
        let case = scenario(3, format!("deaths {call} {way} {memory}").trim_end());
        case.fails_with(words).prints("last words").within(5)
    };
    let mut cases = Vec::new();
    for way in WAYS {
        cases.extend(ON_HOST.map(|call| death(call, way, "").on(Driver::None)));
        cases.extend(ON_GPU.map(|call| death(call, way, "gpu").alone_on_gpu()));
        cases.extend((way.0 != "aborts").then(|| death("init", way, "").on(Driver::None)));
    }
    let slowly = |call| death(call, WAYS[3], "gpu slowly").with(&[("STANDIN_EXIT_MS", "300")]);
    cases.extend(ON_GPU.map(slowly));
    cases
}

fn endings() -> Vec<Case> {
    let cut_short = |signal, wrapper| {
        // The driver would keep its compiled kernels in the home folder.
        let case = variant(3, "deaths allreduce nobody gpu", signal);
        case.with(&[("CUDA_CACHE_DISABLE", "1")]).inside(wrapper).needing_root()
    };
    let at_exit = |command| scenario(2, command).prints("finalized at exit");
    vec![
        cut_short("launcher-killed", "confine tidy -- cut-short KILL"),
        cut_short("launcher-interrupted", "confine tidy -- cut-short INT"),
        at_exit("endings exit-handler").on(Driver::None),
        at_exit("endings exit-handler older").on(Driver::None),
        at_exit("endings exit-handler older gpu"),
        at_exit("endings context-gone"),
        at_exit("endings driver-gone"),
        scenario(2, "escapes throw").on(Driver::None),
        scenario(2, "escapes longjmp").on(Driver::None),
        scenario(2, "outsider").on(Driver::None).needing_root(),
    ]
}

fn sweep(words: &str) -> Case {
    let case = scenario(0, &format!("sweep {words}")).with(CACHES_APART);
    case.on(if words.starts_with("driver") { Driver::Standin } else { Driver::None }).within(300)
}

fn faults() -> Vec<Case> {
    vec![
        sweep("driver"),
        sweep("system"),
        sweep("interrupt"),
        scenario(3, "faults storm").on(Driver::None),
        scenario(2, "faults storm gpu"),
        variant(4, "faults storm", "two-nodes").on(Driver::None).across_nodes("2"),
    ]
}

/// Up to 48 uses of each call fail in turn.
pub(super) fn whole_sweeps() -> Vec<Case> {
    let whole = |name: &str, case: Case| case.renamed(format!("every-fault/{name}")).within(3600);
    vec![
        whole("driver", sweep("driver all")),
        whole("driver/four-ranks", sweep("driver all").with(TWO_GPUS).with(&[("RANKS", "4")])),
        whole("system", sweep("system all")),
        whole("interrupt", sweep("interrupt all")),
    ]
}

fn containers() -> Vec<Case> {
    let confined = |name, wrapper| {
        Case::new(format!("confined/{name}"), 4, "faults none gpu")
            .inside(wrapper)
            .with(CACHES_APART)
    };
    let on_host = |name, ranks, wrapper| {
        Case::new(format!("confined/{name}"), ranks, "faults none").on(Driver::None).inside(wrapper)
    };
    vec![
        confined("small-shm-and-read-only-home", "confine bare --").needing_root(),
        confined("one-core", "confine one-core --").needing_root(),
        Case::new("confined/own-pid-namespaces", 4, "faults none")
            .on(Driver::None)
            .under(&["unshare", "--pid", "--fork", "--kill-child"])
            .needing_root(),
        confined("no-locked-memory", "confine locked=0 --"),
        confined("no-single-copy", "confine deny=process_vm_readv,process_vm_writev --")
            .with(&[("WEFT_REPORT", "1")])
            .with(CACHES_APART)
            .prints("took a slower way: process_vm_readv failed"),
        confined("no-writes-to-peers", "confine deny=process_vm_writev --").with(CACHES_APART),
        confined(
            "no-pidfds",
            "confine deny=pidfd_open,pidfd_getfd,membarrier,sched_setaffinity --",
        ),
        on_host("no-memfd", 2, "confine deny=memfd_create --").fails_with("memfd_create"),
        on_host("small-files", 2, "confine file-size=1 --").fails_with("raise `ulimit -f`"),
        on_host("little-address-space", 2, "confine memory=100 --").fails_with("`ulimit -v`"),
        on_host("few-descriptors", 4, "confine files=60 --"),
        on_host("too-few-descriptors", 16, "confine files=60 --").fails_with("ulimit -Hn"),
    ]
}

fn bounds() -> Vec<Case> {
    let capped =
        |ranks, command| scenario(ranks, command).on(Driver::None).inside("confine memory=2048 --");
    vec![
        capped(2, "bounds depth"),
        capped(1, "bounds dimensions"),
        capped(1, "bounds size"),
        capped(2, "bounds tags"),
        capped(1, "bounds info"),
        capped(1, "bounds communicators"),
        capped(1, "bounds requests"),
        capped(2, "bounds no-room"),
        capped(3, "bounds no-scratch"),
        capped(4, "bounds no-descriptors").prints("heard from rank 3").fails_with("`ulimit -n`"),
        capped(2, "bounds flood 0"),
        capped(2, "bounds flood 1000"),
    ]
}

/// These need 9 GiB of memory, and 4 on the disk.
pub(super) fn giants() -> Vec<Case> {
    let case = |name| Case::new(format!("giant-host/{name}"), 2, "bounds past-4-gib");
    let cases = [
        case("single-copy").with(CACHES_APART),
        case("staged").with(NO_SINGLE_COPY),
        case("network").across_nodes("1"),
    ];
    cases.map(|case| case.on(Driver::None).alone().within(300)).into()
}
