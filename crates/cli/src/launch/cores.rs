//! Divides the cores that the launcher may use among the ranks.

use std::ops::Range;

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

/// A hardware thread. Sorting puts neighbours together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Thread {
    package: usize,
    /// The first thread behind the same last-level cache.
    cache: usize,
    /// The first thread of the same physical core.
    core: usize,
    id: usize,
}

/// A mask for each rank; `None` if the kernel will not say which cores are allowed.
pub(super) fn masks(ranks: usize) -> Option<Vec<CpuSet>> {
    let allowed = sched_getaffinity(Pid::from_raw(0)).ok()?;
    let threads = (0..CpuSet::count()).filter(|&id| allowed.is_set(id) == Ok(true)).map(describe);
    let mask = |share: Vec<usize>| {
        let mut mask = CpuSet::new();
        share.into_iter().try_for_each(|id| mask.set(id)).ok().map(|()| mask)
    };
    divide(threads.collect(), ranks).into_iter().map(mask).collect()
}

/// Where the topology is hidden, each thread counts as a core.
fn describe(id: usize) -> Thread {
    let first_number = |file: &str| {
        let text =
            std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu{id}/{file}")).ok()?;
        text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    Thread {
        package: first_number("topology/physical_package_id").unwrap_or(0),
        cache: first_number("cache/index3/shared_cpu_list").unwrap_or(0),
        core: first_number("topology/thread_siblings_list").unwrap_or(id),
        id,
    }
}

/// Whole cores while there are enough; after that, ranks on one core divide its threads.
fn divide(mut threads: Vec<Thread>, ranks: usize) -> Vec<Vec<usize>> {
    threads.sort();
    let ids = |threads: &[Thread]| threads.iter().map(|thread| thread.id).collect::<Vec<_>>();
    let cores: Vec<_> = threads.chunk_by(|a, b| a.core == b.core).map(ids).collect();
    if ranks <= cores.len() {
        return (0..ranks).map(|rank| cores[part(cores.len(), ranks, rank)].concat()).collect();
    }
    let mut shares = Vec::with_capacity(ranks);
    for (index, core) in cores.iter().enumerate() {
        let tenants = part(ranks, cores.len(), index).len();
        shares.extend((0..tenants).map(|tenant| core[part(core.len(), tenants, tenant)].to_vec()));
    }
    shares
}

/// Part `index` of `total` things cut into `parts`. Parts that would be empty overlap instead.
fn part(total: usize, parts: usize, index: usize) -> Range<usize> {
    let start = index * total / parts;
    start..((index + 1) * total / parts).max(start + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two packages of two cores of two threads, numbered with the packages alternating.
    fn machine() -> Vec<Thread> {
        (0..8).map(|id| Thread { package: id % 2, cache: id % 2, core: id % 4, id }).collect()
    }

    #[test]
    fn ranks_get_whole_neighbouring_cores() {
        assert_eq!(divide(machine(), 2), [[0, 4, 2, 6], [1, 5, 3, 7]]);
        assert_eq!(divide(machine(), 3), [&[0, 4][..], &[2, 6], &[1, 5, 3, 7]]);
        assert_eq!(divide(machine(), 4), [[0, 4], [2, 6], [1, 5], [3, 7]]);
        assert_eq!(divide(machine(), 8).concat(), [0, 4, 2, 6, 1, 5, 3, 7]);
    }

    #[test]
    fn every_thread_carries_an_even_load() {
        for ranks in 1..100 {
            let shares = divide(machine(), ranks);
            assert_eq!(shares.len(), ranks);
            assert!(shares.iter().all(|share| !share.is_empty()));
            for id in 0..8 {
                let load = shares.iter().filter(|share| share.contains(&id)).count();
                assert!(((ranks / 8).max(1)..=ranks.div_ceil(8)).contains(&load), "{shares:?}");
            }
        }
    }
}
