//! `weft bench` on a GPU. It checks what it receives, and fails if that is wrong.

use super::machines::{CACHES_APART, FOUR_APART, GPU_OFF, TWO_GPUS};
use crate::case::{Case, Driver};

fn bench(name: &str, options: &str) -> Case {
    Case::new(format!("bench/{name}"), 0, format!("weft bench --time 0.001 {options}"))
}

pub(super) fn cases() -> Vec<Case> {
    const LONG_LATENCY: &str = "-t latency -s 1M --json -m";
    vec![
        bench("default-memory", "-t latency -s 8,1M")
            .on(Driver::Standin)
            .prints(", 1 in use, shared between ranks")
            .prints("device       route")
            .prints(" mapped"),
        bench("every-kind", "-m all -t latency,allreduce -s 8,64k")
            .prints("virtual-private")
            .prints("managed"),
        bench("every-test", "-n 3 -m device,host:pool -t all -s 40k")
            .prints("host:pool")
            .prints("reduce-scatter in µs"),
        bench("two-gpus", &format!("{LONG_LATENCY} pool"))
            .with(TWO_GPUS)
            .prints("\"route\": \"gpu-staged\""),
        bench("apart", &format!("{LONG_LATENCY} device"))
            .with(FOUR_APART)
            .prints("\"route\": \"host-staged\""),
        bench("old-driver", "-m device -t bandwidth -s 64k")
            .on(Driver::OldStandin)
            .prints("64 KiB"),
        bench("gpu-off", "-t latency -s 8")
            .with(GPU_OFF)
            .prints("GPU: none, since WEFT_GPU is off"),
        // The route report counts a reduction's slices.
        bench("report/device", "-m device -t allreduce -s 1M").timed("mapped"),
        bench("report/host", "-m host -t allreduce -s 1M")
            .on(Driver::None)
            .with(CACHES_APART)
            .timed("single-copy"),
        // What can be measured still is.
        bench("full-gpu", "-m device,host -t latency -s 16M")
            .with(&[("STANDIN_MEMORY_MIB", "16")])
            .fails_with("cannot allocate 16 MiB of device memory")
            .prints("latency in µs"),
        Case::new("bench/launched", 2, "weft bench --time 0.001 -m device -t bcast -s 1M")
            .launched_with("--gpus-per-rank 1")
            .with(TWO_GPUS)
            .prints(", 2 in use\n"),
    ]
}
