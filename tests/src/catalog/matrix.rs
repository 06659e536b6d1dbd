//! Samples of the generated matrix. No two cases run the same rounds, so together they cover the most.

use super::machines::*;
use crate::case::{Case, Driver};

const SWEEP: usize = 9;
const SANITIZER: &[&str] =
    &["compute-sanitizer", "--report-api-errors", "no", "--error-exitcode", "9"];

#[derive(Default)]
struct Rounds {
    taken: usize,
}

impl Rounds {
    fn take(&mut self, name: &str, ranks: usize, count: usize, words: &str) -> Case {
        let command = format!("matrix rounds {} {count} {words}", self.taken);
        self.taken += count;
        Case::new(format!("matrix/{name}"), ranks, command).within(150)
    }
}

pub(super) fn cases() -> Vec<Case> {
    let mut rounds = Rounds::default();
    let mut cases = vec![Case::new("matrix/coverage", 0, "matrix coverage").on(Driver::None)];
    for ranks in 2..=4 {
        for part in 1..=3 {
            cases.push(rounds.take(&format!("{ranks}-ranks/{part}"), ranks, SWEEP / 3, ""));
        }
    }
    cases.extend([
        rounds.take("four-gpus", 4, SWEEP, "").with(FOUR_GPUS),
        rounds.take("four-gpus-apart", 4, SWEEP, "").with(FOUR_APART),
        rounds.take("host/3-ranks", 3, SWEEP, "host").on(Driver::None),
        rounds.take("host/7-ranks", 7, 1, "host").on(Driver::None),
        rounds.take("host/gpu-off", 2, 1, "host").with(GPU_OFF),
        rounds.take("host/no-single-copy", 2, 3, "host").with(NO_SINGLE_COPY).on(Driver::None),
        rounds.take("host/one-cache", 2, 3, "host").with(ONE_CACHE).on(Driver::None),
        rounds.take("host/caches-apart", 2, 3, "host").with(CACHES_APART).on(Driver::None),
        rounds.take("no-launcher", 0, 1, ""),
        rounds.take("late-context", 2, 1, "late"),
        rounds.take("no-idle-test", 2, 1, "late").with(NO_IDLE_TEST),
        rounds.take("no-kernels", 3, 1, "").with(NO_KERNELS),
        rounds.take("export-staging", 2, 1, "").with(EXPORT_STAGING),
        rounds.take("pre-pascal", 2, 2, "").with(PRE_PASCAL),
        rounds.take("mps", 3, 2, "").with(MPS),
        rounds.take("two-gpus", 4, 2, "").with(TWO_GPUS),
        rounds.take("hidden-peers", 3, 2, "").with(HIDDEN),
        rounds.take("hidden-peers-apart", 2, 1, "").with(HIDDEN_APART),
        rounds.take("old-driver", 2, 2, "").on(Driver::OldStandin),
        rounds.take("old-driver-late", 2, 1, "late").on(Driver::OldStandin),
        rounds.take("rejected-ptx", 2, 1, "").with(NO_PTX),
    ]);
    for failing in FAILING_CALLS {
        cases.push(rounds.take(&format!("failing/{}", failing[0].1), 2, 1, "").with(failing));
    }
    cases.extend([
        Case::new("matrix/huge/one-gpu", 2, "matrix cells 0 8 41 huge").within(150),
        Case::new("matrix/huge/device", 2, "matrix cells 0 3 39 huge device").within(150),
        Case::new("matrix/huge/apart", 2, "matrix cells 1 3 41 huge").with(FOUR_APART).within(150),
        Case::new("matrix/huge/host", 2, "matrix cells 2 3 41 huge host").on(Driver::None),
        Case::new("matrix/huge/copier", 2, "matrix cells 3 3 41 huge host")
            .with(COPIER)
            .on(Driver::None),
        Case::new("matrix/compute-sanitizer", 2, "matrix cells 0 93 10")
            .on(Driver::Real)
            .under(SANITIZER)
            .prints("ERROR SUMMARY: 0 errors")
            .within(150),
        Case::new("same-bits/2-ranks", 2, "same_bits"),
        Case::new("same-bits/3-ranks", 3, "same_bits"),
        Case::new("same-bits/no-kernels", 3, "same_bits").with(NO_KERNELS),
        Case::new("same-bits/four-gpus", 4, "same_bits").with(FOUR_GPUS),
        Case::new("same-bits/four-gpus-apart", 4, "same_bits").with(FOUR_APART),
        Case::new("same-bits/host/6-ranks", 6, "same_bits host").on(Driver::None),
    ]);
    cases
}
