//! Collectives among a topology's neighbours.

use weft_engine::Collective as Plan;

use super::{Blocks, Collective, Describe};
use crate::topology::Neighborhood;
use crate::{Comm, Data, Result};

/// Blocks, each with the rank at its other end.
pub(super) type Edges = Vec<(usize, Data)>;

/// Every block goes straight to its rank.
pub(super) fn along(sends: Edges, receives: Edges) -> impl Describe {
    let buffers = |edges: &Edges| -> Result<Vec<_>> {
        edges.iter().map(|(rank, data)| Ok((*rank, data.buffer()?))).collect()
    };
    move || Ok(Plan::Neighbors { sends: buffers(&sends)?, receives: buffers(&receives)? })
}

impl Comm {
    fn with_neighbors(
        &self,
        Neighborhood { sources, destinations, paired }: Neighborhood,
        input: impl Fn(usize) -> Result<Data>,
        outputs: impl Blocks,
    ) -> Result<Collective<'_, impl Describe>> {
        let outputs = outputs(sources.len())?;
        let (mut sends, mut receives) = (Vec::new(), Vec::new());
        for (index, rank) in destinations.into_iter().enumerate() {
            sends.extend(rank.zip(Some(input(index)?)));
        }
        // On a periodic dimension of one or two ranks, both neighbours are the same process. What it sends
        // downwards comes first and arrives from above, so each pair of receives is posted in reverse.
        for index in (0..sources.len()).map(|index| index ^ usize::from(paired)) {
            receives.extend(sources[index].zip(Some(outputs.get(index)?)));
        }
        self.collective(along(sends, receives))
    }

    /// The same block to every neighbour, and one from each.
    pub fn neighbor_allgather(
        &self,
        input: Data,
        outputs: impl Blocks,
    ) -> Result<Collective<'_, impl Describe>> {
        self.with_neighbors(self.neighborhood()?, move |_| Ok(input.clone()), outputs)
    }

    /// A block to each neighbour, and one from each.
    pub fn neighbor_alltoall(
        &self,
        inputs: impl Blocks,
        outputs: impl Blocks,
    ) -> Result<Collective<'_, impl Describe>> {
        let neighborhood = self.neighborhood()?;
        let inputs = inputs(neighborhood.destinations.len())?;
        self.with_neighbors(neighborhood, move |index| inputs.get(index), outputs)
    }
}
