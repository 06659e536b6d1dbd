//! Collectives among a topology's neighbours.

use weft_engine::Collective as Plan;

use super::{Blocks, Collective, Describe};
use crate::topology::Neighborhood;
use crate::{Comm, Data, Result};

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
        let buffers = |list: &[(usize, Data)]| -> Result<Vec<_>> {
            list.iter().map(|(rank, data)| Ok((*rank, data.buffer()?))).collect()
        };
        self.collective(move || {
            Ok(Plan::Neighbors { sends: buffers(&sends)?, receives: buffers(&receives)? })
        })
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
