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
    let loans = |ranks, words, name| visited(variant(ranks, &format!("loans {words}"), name));
    // Loans are taken only while both ranks have a core.
    let lent = |ranks, words, name| loans(ranks, words, name).prints("route mapped").alone();
    let unlent = |words, name| loans(2, words, name).never_prints("route mapped");
    let for_real = |case: Case| case.on(Driver::Real).inside("own-mps");
    vec![
        alone("messages device"),
        alone("messages pool"),
        alone("short-only late"),
        alone("messages managed"),
        alone("pauses"),
        alone("among-launches"),
        alone("beside-frees"),
        alone("full-gpu"),
        scenario(2, "courier messages device").alone_on_gpu(),
        scenario(3, "courier reductions").alone_on_gpu(),
        scenario(2, "courier full-gpu").alone_on_gpu(),
        under_mps(2, "messages virtual late"),
        under_mps(3, "reductions"),
        under_mps(2, "full-gpu"),
        visited(variant(2, "courier messages device", "two-gpus").with(TWO_GPUS)),
        under_mps(2, "messages device"),
        lent(2, "oddities device lent", "mps").with(MPS),
        lent(3, "oddities virtual lent", "mps").with(MPS),
        lent(2, "oddities device lent", "two-gpus").with(TWO_GPUS),
        lent(2, "nonblocking device", "mps").with(MPS),
        lent(2, "unreadable device", "mps").with(MPS).on(Driver::Standin),
        for_real(lent(2, "oddities device lent", "real-mps")),
        for_real(lent(3, "oddities virtual lent", "real-mps")),
        for_real(visited(variant(2, "courier messages device", "real-mps"))),
        for_real(visited(variant(2, "courier pauses", "real-mps"))),
        for_real(visited(variant(2, "courier among-launches", "real-mps"))),
        for_real(visited(variant(2, "courier full-gpu", "real-mps"))),
        unlent("oddities device", "no-peer-access").with(FOUR_APART),
        unlent("oddities device", "export-staging").with(MPS).with(EXPORT_STAGING),
        scenario(1, "courier device-syncs").on(Driver::Standin),
        scenario(1, "courier device-syncs off")
            .on(Driver::Standin)
            .with(NO_COURIER)
            .work("courier", false),
    ]
}
