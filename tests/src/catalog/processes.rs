//! Jobs that start, meet and leave each other.

use super::behaviour::{scenario, variant};
use super::machines::{GPU_OFF, TWO_GPUS};
use crate::case::{Case, Driver};

pub(super) fn cases() -> Vec<Case> {
    let on_host = [
        scenario(3, "jobs leaves-early"),
        scenario(2, "jobs child-dies").fails_with("in spawned job 1, rank 1 was killed"),
        variant(0, "jobs child-dies", "no-launcher").fails_with("of a connected job ended"),
        scenario(1, "jobs child-fails-late").fails_with("status 7").prints("the parent goes on"),
        // More clients than a segment has lanes.
        scenario(1, "jobs server 1100 orderly").within(240),
        scenario(0, "jobs server 3 disconnected"),
        scenario(1, "jobs server 1 connected").fails_with("of a connected job ended"),
    ];
    let on_gpu = [
        scenario(2, "jobs gpu-buffers").within(120),
        variant(2, "jobs gpu-buffers", "two-gpus").with(TWO_GPUS).within(120),
        // Rank 0 reports its totals three times, and rank 1 once.
        scenario(2, "jobs gpu-sessions").routes("mapped", (1 + 2 + 3 + 3) << 20),
        scenario(0, "jobs launch-settings")
            .prints("kinds mpi,system,cuda,cuda:managed; universe 77"),
        variant(0, "jobs launch-settings", "gpu-off").with(GPU_OFF).prints("kinds mpi,system;"),
    ];
    on_host.map(|case| case.on(Driver::None)).into_iter().chain(on_gpu).collect()
}
