//! The stand-in driver's own tests.

use super::machines::*;
use crate::case::{Case, Driver};

pub(super) fn cases() -> Vec<Case> {
    let case = |name: &str| {
        Case::new(format!("standin/{name}"), 0, format!("standin {name}")).on(Driver::Standin)
    };
    vec![
        case("refusals"),
        case("memory_kinds"),
        case("late_landing"),
        case("busy_gpu"),
        case("capture"),
        case("ipc"),
        case("cpu_access").fails_with("SIGSEGV"),
        case("managed_after_launch")
            .with(PRE_PASCAL)
            .prints("readable after a sync")
            .fails_with("SIGSEGV"),
        case("copy_overrun").fails_with("out of range"),
        case("kernel_overrun").fails_with("out of range"),
        case("stale_stream").fails_with("destroyed context"),
        case("other_gpu").with(TWO_GPUS).fails_with("without peer access"),
    ]
}
