//! Graphs that every rank knows whole.

use super::Topology;
use crate::{Comm, Result, ensure};

/// A graph topology.
pub struct Graph {
    /// Where each node's edges end.
    ends: Vec<usize>,
    edges: Vec<usize>,
}

impl Graph {
    /// The number of edges that a list of each node's last edge implies.
    pub fn edge_count(ends: &[usize]) -> usize {
        ends.last().copied().unwrap_or(0)
    }

    /// The numbers of nodes and of edges.
    pub fn counts(&self) -> (usize, usize) {
        (self.ends.len(), self.edges.len())
    }

    /// The two lists that made it.
    pub fn lists(&self) -> (Vec<usize>, Vec<usize>) {
        (self.ends.clone(), self.edges.clone())
    }

    /// A node's neighbours.
    pub fn neighbors(&self, rank: usize) -> &[usize] {
        &self.edges[Graph::edge_count(&self.ends[..rank])..self.ends[rank]]
    }
}

impl Comm {
    fn checked_graph(&self, ends: &[usize], edges: &[i32]) -> Result<Graph> {
        let nodes = ends.len();
        ensure!(nodes <= self.size(), Arg, "nnodes is {nodes}, but comm has {} ranks", self.size());
        ensure!(ends.is_sorted(), Arg, "indx must never decrease");
        let edges = self.members("edges", edges)?;
        ensure!(
            edges.iter().all(|&node| node < nodes),
            Topology,
            "edges names a node beyond nnodes ({nodes})"
        );
        Ok(Graph { ends: ends.to_vec(), edges })
    }

    /// A communicator on a graph. Ranks beyond it get none.
    pub fn with_graph(&self, ends: &[usize], edges: &[i32]) -> Result<Option<Comm>> {
        self.prefix(ends.len(), Some(Topology::Graph(self.checked_graph(ends, edges)?)))
    }

    /// The rank that this process would have on a graph.
    pub fn map_graph(&self, ends: &[usize], edges: &[i32]) -> Result<Option<usize>> {
        Ok((self.rank() < self.checked_graph(ends, edges)?.ends.len()).then_some(self.rank()))
    }
}
