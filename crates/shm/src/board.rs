//! What a job's ranks on a node share: their addresses, cores and GPUs. The segment of the first to come holds the board.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use rustix::thread::{CpuSet, sched_getaffinity};

use crate::{Address, GpuSeat, MAX_LANES};

/// Enough for eight GPUs cut into seven instances each.
const SEATS: usize = 64;

/// All zeros is an empty board. What it says of cores and GPUs steers speed only, never a result.
#[repr(C)]
pub struct Board {
    cores: [AtomicU64; CpuSet::MAX_CPU / 64],
    seats: [GpuSeat; SEATS],
    arrivals: AtomicUsize,
    entries: [Entry; MAX_LANES],
}

/// What one rank tells the others.
#[repr(C)]
pub struct Entry {
    door: [AtomicU64; 4],
    rank: AtomicU32,
    finished: AtomicBool,
}

impl Entry {
    /// Its rank in the job.
    pub fn rank(&self) -> u32 {
        self.rank.load(Acquire)
    }

    /// The rank's door.
    pub fn door(&self) -> Address {
        Address::from_words(self.door.each_ref().map(|word| word.load(Acquire)))
    }

    /// Records whether the rank may exit.
    pub fn set_finished(&self, finished: bool) {
        self.finished.store(finished, Release);
    }

    /// Whether the rank's exit is in order. Unlike its segment, this can still be reached afterwards.
    pub fn is_finished(&self) -> bool {
        self.finished.load(Acquire)
    }
}

impl Board {
    /// Adds a rank with its door, unless the board is full.
    pub fn enter(&self, rank: u32, door: Address) -> Option<&Entry> {
        let entry = self.entries.get(self.arrivals.fetch_add(1, Relaxed))?;
        entry.door.iter().zip(door.words()).for_each(|(word, value)| word.store(value, Release));
        entry.rank.store(rank, Release);
        Some(entry)
    }

    /// The node's ranks, lowest first. A barrier lies between this and every [`Board::enter`].
    pub fn members(&self) -> Vec<&Entry> {
        let mut members = Vec::from_iter(self.entries.iter().take(self.arrivals.load(Relaxed)));
        members.sort_by_key(|entry| entry.rank());
        members
    }

    /// Adds the cores that this process may run on.
    pub fn add_own_cores(&self) {
        let Ok(allowed) = sched_getaffinity(None) else { return };
        for core in (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)) {
            self.cores[core / 64].fetch_or(1 << (core % 64), Relaxed);
        }
    }

    /// How many cores the ranks have between them.
    pub fn cores(&self) -> usize {
        self.cores.iter().map(|word| word.load(Relaxed).count_ones() as usize).sum()
    }

    /// The seat of the GPU with this UUID, unless the board is full.
    pub fn seat(&self, uuid: [u8; 16]) -> Option<&GpuSeat> {
        let bits = u128::from_ne_bytes(uuid);
        let key = ((bits as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ (bits >> 64) as u64).max(1);
        self.seats.iter().find(|seat| seat.is_for(key))
    }
}
