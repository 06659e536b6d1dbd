//! Splitting a communicator.

use std::ops::Range;

use super::{Context, Side};
use crate::environment::engine;
use crate::session::process_set;
use crate::topology::Topology;
use crate::{Comm, Group, Info, Result, ensure};

/// What the members of each part of a split have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SplitType {
    /// They can share memory.
    Shared,
    /// The hardware resource that the info object names.
    HwGuided,
    /// Any resource that only some of the ranks share.
    HwUnguided,
    /// The hardware resource or process set that the info object names.
    ResourceGuided,
}

impl Comm {
    /// A communicator for each colour, ordered by key and then by rank.
    pub fn split(&self, color: Option<i32>, key: i32) -> Result<Option<Comm>> {
        if let Some(color) = color {
            ensure!(color >= 0, Arg, "color is {color}, but must be MPI_UNDEFINED or at least 0");
        }
        self.split_with(color, key, None)
    }

    pub(crate) fn split_with(
        &self,
        color: Option<i32>,
        key: i32,
        topology: Option<Topology>,
    ) -> Result<Option<Comm>> {
        let offers =
            self.share([color.map_or(-1, i64::from), key.into(), Context::fresh().0 as i64])?;
        let Some(color) = color else { return Ok(None) };
        // Those of one group that have the colour, and the context that the first of them offers.
        let part = |group: &Group, in_team: Range<usize>| {
            let offers = offers[in_team].iter().zip(group.peers().iter());
            let mut members = Vec::from_iter(offers.filter(|(offer, _)| offer[0] == color.into()));
            members.sort_by_key(|(offer, _)| offer[1]);
            let context = Context(members.first()?.0[2] as u64);
            Some((group.derive(members.into_iter().map(|(_, &peer)| peer)), context))
        };
        let (local, remote) = self.ranks_in_team();
        let (group, context) = part(self.group(), local).expect("this rank has its colour");
        let Some(side) = self.0.side else {
            return Ok(Some(self.child((group, None), topology, context)));
        };
        Ok(part(self.partners(), remote).map(|(remote, theirs)| {
            let context = if side == Side::First { context } else { theirs };
            self.child((group, Some((remote, side))), None, context)
        }))
    }

    /// Splits by a process set, or by what the ranks share. The node is the only resource that Weft knows.
    pub fn split_type(
        &self,
        kind: Option<SplitType>,
        key: i32,
        info: &Info,
    ) -> Result<Option<Comm>> {
        // Both groups of an intercommunicator must give a node the same colour.
        let peers = self.peers_in_team();
        let is_near = |&peer| engine().shares_node(peer);
        let by_node = match kind {
            Some(SplitType::Shared) => true,
            Some(SplitType::HwGuided | SplitType::ResourceGuided) => {
                info.get("mpi_hw_resource_type").is_some_and(|name| name == "mpi_shared_memory")
            }
            Some(SplitType::HwUnguided) => !peers.iter().all(is_near),
            None => false,
        };
        let name = info.get("mpi_pset_name").filter(|_| kind == Some(SplitType::ResourceGuided));
        // Its first member tells a set from sets that have the same name elsewhere.
        let color = match name.map(|name| process_set(&name)) {
            Some(set) => set.ok().map(|set| engine().badge(set.start) as i32),
            None => peers.iter().position(is_near).filter(|_| by_node).map(|rank| rank as i32),
        };
        let comm = self.split(color, key)?;
        if kind == Some(SplitType::HwUnguided) && comm.is_some() {
            info.set("mpi_hw_resource_type", "mpi_shared_memory");
        }
        comm.iter().try_for_each(|comm| comm.set_hints(info))?;
        Ok(comm)
    }
}
