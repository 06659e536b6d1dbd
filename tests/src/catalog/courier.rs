//! The kernel that stays on the GPU during dense traffic.

use super::behaviour::{scenario, variant};
use super::machines::*;
use crate::case::{Case, Driver};

pub(super) fn cases() -> Vec<Case> {
    // Only a rank that need not take turns on its GPU is sure to get a visit.
    let visited = |case: Case| case.work("courier", true).alone_on_gpu();
    let alone = |words: &str| visited(variant(1, &format!("courier {words}"), "one-rank"));
    let under_mps =
        |ranks, words: &str| visited(variant(ranks, &format!("courier {words}"), "mps").with(MPS));
    vec![
        alone("messages device"),
        alone("messages pool"),
        alone("short-only late"),
        alone("messages managed"),
        alone("pauses"),
        alone("beside-frees"),
        alone("full-gpu"),
        scenario(2, "courier messages device").alone_on_gpu(),
        scenario(3, "courier reductions").alone_on_gpu(),
        scenario(2, "courier full-gpu").alone_on_gpu(),
        under_mps(2, "messages virtual late"),
        under_mps(3, "reductions"),
        under_mps(2, "full-gpu"),
        visited(variant(2, "courier messages device", "two-gpus").with(TWO_GPUS)),
        scenario(1, "courier device-syncs").on(Driver::Standin),
        scenario(1, "courier device-syncs off")
            .on(Driver::Standin)
            .with(&[("WEFT_GPU_COURIER", "off")])
            .work("courier", false),
    ]
}
