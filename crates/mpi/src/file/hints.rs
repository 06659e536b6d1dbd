//! The hints that Weft acts on. A value that makes no sense is ignored, as the standard allows.

use bytemuck::{Pod, Zeroable};

use super::File;
use crate::{Comm, Info, Result};

/// How collective accesses are aggregated. Every rank has the same.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Buffering {
    /// Not 0 if they may be.
    pub(super) allowed: usize,
    /// The most that an aggregator handles in a round.
    pub(super) bytes: usize,
    pub(super) aggregators: usize,
}

const MOST_BYTES: usize = 1 << 30;

impl Buffering {
    pub(super) fn usual(comm: &Comm) -> Buffering {
        Buffering { allowed: 1, bytes: 1 << 20, aggregators: comm.size().min(16) }
    }

    /// These settings, changed by rank 0's hints.
    pub(super) fn following(self, comm: &Comm, info: &Info) -> Result<Buffering> {
        let number = |key| info.get(key)?.trim().parse().ok().filter(|&number: &usize| number > 0);
        let allowed = info.get("collective_buffering").and_then(|text| text.trim().parse().ok());
        comm.follow(Buffering {
            allowed: allowed.map_or(self.allowed, |allowed: bool| allowed.into()),
            bytes: number("cb_buffer_size").unwrap_or(self.bytes).min(MOST_BYTES),
            aggregators: number("cb_nodes").unwrap_or(self.aggregators).min(comm.size()),
        })
    }
}

/// The permissions that a new file is to have, before the umask.
pub(super) fn permissions(info: &Info) -> Option<u32> {
    u32::from_str_radix(info.get("file_perm")?.trim(), 8).ok().filter(|&bits| bits <= 0o7777)
}

impl File {
    /// The hints in force.
    pub fn hints(&self) -> Info {
        let Buffering { allowed, bytes, aggregators } = self.0.state.lock().buffering;
        let hints = Info::default();
        hints.set("filename", &self.0.name);
        hints.set("collective_buffering", &(allowed != 0).to_string());
        hints.set("cb_buffer_size", &bytes.to_string());
        hints.set("cb_nodes", &aggregators.to_string());
        if let Some(bits) = permissions(&self.0.first_hints) {
            hints.set("file_perm", &format!("{bits:04o}"));
        }
        self.0.comm.report_memory_kinds(&self.0.first_hints, &hints);
        hints
    }

    /// Takes the hints that can change from `info`.
    pub fn set_hints(&self, info: &Info) -> Result<()> {
        let before = self.0.state.lock().buffering;
        let buffering = before.following(self.quiet_comm(), info)?;
        self.0.state.lock().buffering = buffering;
        Ok(())
    }
}
