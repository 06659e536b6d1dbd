//! Picks the route of an offered message.

/// How the payload gets from the sender's buffer to the receiver's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// Host to host through the kernel, each side copying half.
    SingleCopy,
    /// The receiver maps the sender's GPU memory, and a kernel copies layout to layout.
    Pull,
    /// The same with the sender mapping the receiver's.
    Push,
    /// In parts through the sender's staging memory on the GPU.
    GpuStaged,
    /// In parts through the sender's shared host memory. This always works.
    HostStaged,
}

/// The same between nodes, where the receiver reads. Staging at both ends always works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FarRoute {
    pub stages_source: bool,
    pub stages_target: bool,
}

/// One end's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Memory {
    HostBlock,
    /// Host memory that only its owner can copy.
    Host,
    Gpu {
        exported: bool,
        has_kernels: bool,
    },
    Other,
}

/// All that the choice rests on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Facts {
    pub len: usize,
    pub source: Memory,
    pub target: Memory,
    pub single_copy_works: bool,
    /// Two copies, within one cache or past all of them, would be faster than that one.
    pub two_copies_pay: bool,
    /// The two ends are on one GPU, or on GPUs with peer access.
    pub reachable: bool,
    /// They are on one GPU, where each change of process costs a context switch that copy engines would avoid.
    pub time_sliced: bool,
    /// The [`weight`] of the GPU messages that are being fetched already, and could share a switch.
    pub queued: usize,
}

/// Staging on a time-sliced GPU takes two context switches, in which time about this much passes
/// through the host.
const WORTH_TWO_SWITCHES: usize = 8 << 20;

/// The driver's calls for a message take as long as so many bytes, and are made while others pass.
const LEAST_WEIGHT: usize = 96 << 10;

/// A message's time through the host, as the bytes that pass in that time.
pub(super) fn weight(len: usize) -> usize {
    len.max(LEAST_WEIGHT)
}

/// The fastest route that is not `closed`, and the reason if the memory would allow a faster one.
pub(super) fn choose(facts: Facts, closed: &[Route]) -> (Route, Option<&'static str>) {
    use Memory::{Gpu, Host, HostBlock};
    let open = |route| !closed.contains(&route);
    match (facts.source, facts.target) {
        (HostBlock, HostBlock) if facts.two_copies_pay => (Route::HostStaged, None),
        (HostBlock, HostBlock) if facts.single_copy_works && open(Route::SingleCopy) => {
            (Route::SingleCopy, None)
        }
        (Host, Host | HostBlock) | (HostBlock, Host) if facts.single_copy_works => (
            Route::HostStaged,
            Some("a host buffer is not contiguous, or its sender has single-copy access off"),
        ),
        (Host | HostBlock, Host | HostBlock) => {
            (Route::HostStaged, Some("single-copy access to another rank is off or denied"))
        }
        (Gpu { .. }, Gpu { .. }) if !facts.reachable => {
            (Route::HostStaged, Some("two GPUs have no peer access"))
        }
        (Gpu { exported: true, .. }, Gpu { has_kernels: true, .. }) if open(Route::Pull) => {
            (Route::Pull, None)
        }
        (Gpu { has_kernels: true, .. }, Gpu { exported: true, .. }) if open(Route::Push) => {
            (Route::Push, None)
        }
        (Gpu { has_kernels: true, .. }, Gpu { has_kernels: true, .. }) => {
            let pays = !facts.time_sliced || facts.len + facts.queued >= WORTH_TWO_SWITCHES;
            let route =
                if pays && open(Route::GpuStaged) { Route::GpuStaged } else { Route::HostStaged };
            (route, Some("neither end of a GPU message could be mapped by the other"))
        }
        (Gpu { .. }, Gpu { .. }) => {
            (Route::HostStaged, Some("Weft's kernels could not run at one end"))
        }
        _ => (Route::HostStaged, None),
    }
}

/// The same between nodes, from whether the adapters can reach the source and the target.
pub(super) fn choose_afar([source, target]: [bool; 2], closed: &[FarRoute]) -> FarRoute {
    let fastest = FarRoute { stages_source: !source, stages_target: !target };
    let surest = FarRoute { stages_source: true, stages_target: true };
    if closed.contains(&fastest) { surest } else { fastest }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: Memory = Memory::Gpu { exported: true, has_kernels: true };
    const POOL: Memory = Memory::Gpu { exported: false, has_kernels: true };
    const BLOCKED: Memory = Memory::Gpu { exported: true, has_kernels: false };

    fn between(source: Memory, target: Memory) -> Facts {
        Facts {
            len: 1 << 20,
            source,
            target,
            single_copy_works: true,
            two_copies_pay: false,
            reachable: true,
            time_sliced: false,
            queued: 0,
        }
    }

    /// The routes that are tried if each one fails.
    fn attempts(facts: Facts) -> Vec<Route> {
        let mut closed = Vec::new();
        while closed.last() != Some(&Route::HostStaged) {
            closed.push(choose(facts, &closed).0);
        }
        closed
    }

    #[test]
    fn every_route_falls_back_to_a_slower_one() {
        use Route::*;
        assert_eq!(attempts(between(PLAIN, PLAIN)), [Pull, Push, GpuStaged, HostStaged]);
        assert_eq!(attempts(between(POOL, PLAIN)), [Push, GpuStaged, HostStaged]);
        assert_eq!(attempts(between(POOL, POOL)), [GpuStaged, HostStaged]);
        assert_eq!(attempts(between(PLAIN, BLOCKED)), [Push, HostStaged]);
        assert_eq!(attempts(between(BLOCKED, BLOCKED)), [HostStaged]);
        assert_eq!(
            attempts(between(Memory::HostBlock, Memory::HostBlock)),
            [SingleCopy, HostStaged]
        );
        assert_eq!(attempts(between(Memory::HostBlock, PLAIN)), [HostStaged]);
        assert_eq!(attempts(Facts { reachable: false, ..between(PLAIN, PLAIN) }), [HostStaged]);
    }

    #[test]
    fn the_network_stages_at_the_end_that_needs_it_and_at_both_after_a_failure() {
        let route = |stages_source, stages_target| FarRoute { stages_source, stages_target };
        assert_eq!(choose_afar([true, true], &[]), route(false, false));
        assert_eq!(choose_afar([false, true], &[]), route(true, false));
        assert_eq!(choose_afar([true, false], &[route(false, true)]), route(true, true));
    }

    #[test]
    fn host_memory_that_is_staged_has_a_reason() {
        let strided = between(Memory::Host, Memory::HostBlock);
        assert!(choose(strided, &[]).1.unwrap().contains("not contiguous"));
        let denied = Facts { single_copy_works: false, ..strided };
        assert!(choose(denied, &[]).1.unwrap().contains("off or denied"));
        assert_eq!(choose(between(Memory::Host, PLAIN), &[]), (Route::HostStaged, None));
    }

    #[test]
    fn a_time_sliced_gpu_stages_only_what_pays_for_the_switches() {
        let shared = Facts { time_sliced: true, ..between(POOL, POOL) };
        assert_eq!(choose(shared, &[]).0, Route::HostStaged);
        assert_eq!(choose(Facts { len: 64 << 20, ..shared }, &[]).0, Route::GpuStaged);
        let behind =
            |others| choose(Facts { queued: others * weight(shared.len), ..shared }, &[]).0;
        assert_eq!([behind(6), behind(7)], [Route::HostStaged, Route::GpuStaged]);
        let short = |others| choose(Facts { len: 8, queued: others * weight(8), ..shared }, &[]).0;
        assert_eq!([short(80), short(90)], [Route::HostStaged, Route::GpuStaged]);
    }
}
