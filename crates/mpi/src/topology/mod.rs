//! Virtual topologies. Ranks are never reordered.

mod cartesian;
mod dimensions;
mod distributed;
mod graph;

pub use cartesian::Cartesian;
pub use dimensions::balance_dimensions;
pub use distributed::DistributedGraph;
pub use graph::Graph;

use crate::{Comm, Error, Result, error};

/// The kinds of topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopologyKind {
    /// A graph that every rank knows whole.
    Graph,
    /// A grid.
    Cart,
    /// A graph of which each rank knows its own edges.
    DistGraph,
}

pub(crate) enum Topology {
    Graph(Graph),
    Cartesian(Cartesian),
    Distributed(DistributedGraph),
}

/// Whom a neighbourhood collective talks to. `None` is a missing neighbour at a grid's edge.
pub(crate) struct Neighborhood {
    pub(crate) sources: Vec<Option<usize>>,
    pub(crate) destinations: Vec<Option<usize>>,
    /// Whether blocks come in pairs for opposite directions, as on a grid.
    pub(crate) paired: bool,
}

fn lacks(topology: &str) -> Error {
    error!(Topology, "comm has no {topology}")
}

impl Comm {
    /// The kind of its topology, if it has one.
    pub fn topology_kind(&self) -> Option<TopologyKind> {
        self.topology().map(|topology| match topology {
            Topology::Graph(_) => TopologyKind::Graph,
            Topology::Cartesian(_) => TopologyKind::Cart,
            Topology::Distributed(_) => TopologyKind::DistGraph,
        })
    }

    /// Its grid.
    pub fn cartesian(&self) -> Result<&Cartesian> {
        let Some(Topology::Cartesian(grid)) = self.topology() else {
            return Err(lacks("Cartesian topology"));
        };
        Ok(grid)
    }

    /// Its graph.
    pub fn graph(&self) -> Result<&Graph> {
        let Some(Topology::Graph(graph)) = self.topology() else {
            return Err(lacks("graph topology"));
        };
        Ok(graph)
    }

    /// Its distributed graph.
    pub fn distributed_graph(&self) -> Result<&DistributedGraph> {
        let Some(Topology::Distributed(graph)) = self.topology() else {
            return Err(lacks("distributed graph"));
        };
        Ok(graph)
    }

    pub(crate) fn neighborhood(&self) -> Result<Neighborhood> {
        let all = |ranks: &[usize]| ranks.iter().copied().map(Some).collect::<Vec<_>>();
        let (sources, destinations) = match self.topology().ok_or_else(|| lacks("topology"))? {
            Topology::Graph(graph) => {
                (all(graph.neighbors(self.rank())), all(graph.neighbors(self.rank())))
            }
            Topology::Cartesian(grid) => (grid.neighbors(self.rank()), grid.neighbors(self.rank())),
            Topology::Distributed(graph) => {
                (all(&graph.incoming.ranks), all(&graph.outgoing.ranks))
            }
        };
        Ok(Neighborhood {
            sources,
            destinations,
            paired: self.topology_kind() == Some(TopologyKind::Cart),
        })
    }

    fn members(&self, name: &str, ranks: &[i32]) -> Result<Vec<usize>> {
        let name = format!("a rank in {name}");
        ranks.iter().map(|&rank| self.member(&name, rank)).collect()
    }
}
