//! Graphs of which each rank knows only its own edges.

use super::Topology;
use crate::{Comm, Result, ensure};

/// A rank's edges in one direction.
#[derive(Default)]
pub(super) struct Edges {
    pub(super) ranks: Vec<usize>,
    /// Empty in an unweighted graph.
    weights: Vec<i32>,
}

/// A distributed graph topology.
pub struct DistributedGraph {
    pub(super) incoming: Edges,
    pub(super) outgoing: Edges,
    weighted: bool,
}

impl DistributedGraph {
    /// The numbers of incoming and outgoing edges, and whether they have weights.
    pub fn counts(&self) -> (usize, usize, bool) {
        (self.incoming.ranks.len(), self.outgoing.ranks.len(), self.weighted)
    }

    /// The sources, their weights, the destinations and their weights.
    pub fn lists(&self) -> (Vec<usize>, Vec<i32>, Vec<usize>, Vec<i32>) {
        let Self { incoming, outgoing, .. } = self;
        (
            incoming.ranks.clone(),
            incoming.weights.clone(),
            outgoing.ranks.clone(),
            outgoing.weights.clone(),
        )
    }
}

impl Comm {
    fn edges(&self, name: &str, ranks: &[i32], weights: Option<Vec<i32>>) -> Result<Edges> {
        let weights = weights.unwrap_or_default();
        ensure!(
            weights.iter().all(|&weight| weight >= 0),
            Arg,
            "one of the {name} has a negative weight"
        );
        Ok(Edges { ranks: self.members(name, ranks)?, weights })
    }

    /// A communicator on a graph for which each rank gives its own edges, with or without weights.
    pub fn with_adjacent(
        &self,
        sources: (&[i32], Option<Vec<i32>>),
        destinations: (&[i32], Option<Vec<i32>>),
    ) -> Result<Comm> {
        let weighted = sources.1.is_some() || destinations.1.is_some();
        let incoming = self.edges("sources", sources.0, sources.1)?;
        let outgoing = self.edges("destinations", destinations.0, destinations.1)?;
        let whole =
            [&incoming, &outgoing].iter().all(|edges| edges.weights.len() == edges.ranks.len());
        ensure!(
            whole || !weighted,
            Arg,
            "only one of sourceweights and destweights is MPI_UNWEIGHTED"
        );
        self.twin(Some(Topology::Distributed(DistributedGraph { incoming, outgoing, weighted })))
    }

    /// A communicator on a graph for which any rank may give any edges: `degrees[i]` of them, taken from
    /// `destinations` in turn, leave `sources[i]`.
    pub fn with_edges(
        &self,
        sources: &[i32],
        degrees: &[usize],
        destinations: &[i32],
        weights: Option<Vec<i32>>,
    ) -> Result<Comm> {
        let weighted = weights.is_some();
        let sources = self.members("sources", sources)?;
        let given = self.edges("destinations", destinations, weights)?;
        let starts = sources
            .iter()
            .zip(degrees)
            .flat_map(|(&source, &degree)| std::iter::repeat_n(source, degree));

        // Each end of an edge is told: whether the edge leaves it, the other end, and the weight.
        let mut lists = vec![Vec::new(); self.size()];
        for (index, (from, &to)) in starts.zip(&given.ranks).enumerate() {
            let weight = given.weights.get(index).map_or(0, |&weight| weight.into());
            lists[from].extend([1, to as i64, weight]);
            lists[to].extend([0, from as i64, weight]);
        }
        let mut graph =
            DistributedGraph { incoming: Edges::default(), outgoing: Edges::default(), weighted };
        for edge in self.trade(&lists)?.concat().chunks_exact(3) {
            let edges = if edge[0] == 1 { &mut graph.outgoing } else { &mut graph.incoming };
            edges.ranks.push(edge[1] as usize);
            edges.weights.extend(weighted.then_some(edge[2] as i32));
        }
        self.twin(Some(Topology::Distributed(graph)))
    }
}
