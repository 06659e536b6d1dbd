//! Collectives on an intercommunicator, whose team has the ranks of both groups.

use weft_engine::{Collective as Plan, Reduction, Target};

use super::neighbor::{Edges, along};
use super::{Blocks, Collective, Describe, Description, Operands, Parts, Root};
use crate::{Comm, Data, Datatype, Op, Result, error};

fn not_in_place<T>(buffer: Option<T>) -> Result<T> {
    buffer.ok_or_else(|| error!(Buffer, "MPI_IN_PLACE cannot be used on an intercommunicator"))
}

impl Comm {
    fn between<F>(&self, describe: impl Describe) -> Result<Collective<'_, F>> {
        let describe = Description::Between(Box::new(describe));
        Ok(Collective { comm: self, has_data: true, team: &self.channel()?.team, describe })
    }

    fn along<F>(&self, sends: Edges, receives: Edges) -> Result<Collective<'_, F>> {
        self.between(along(sends, receives))
    }

    /// A rank that has no part still takes its turn.
    fn stand_by<F>(&self) -> Result<Collective<'_, F>> {
        self.along(Vec::new(), Vec::new())
    }

    /// The team's rank of a root that is not `MPI_PROC_NULL`.
    fn root_in_team(&self, root: Root) -> Result<usize> {
        let (local, remote) = self.ranks_in_team();
        Ok(if root == Root::Here {
            local.start + self.rank()
        } else {
            remote.start + self.root(root)?
        })
    }

    /// A block for each remote rank, from the one opposite, so that not all turn to the same one first.
    fn to_each(&self, block: impl Fn(usize) -> Result<Data>) -> Result<Edges> {
        let remote = self.ranks_in_team().1;
        let order = (0..remote.len()).map(|step| (self.rank() + step) % remote.len());
        order.map(|index| Ok((remote.start + index, block(index)?))).collect()
    }

    /// The blocks that pass between the root and the other group.
    fn rooted_edges(
        &self,
        single: Option<Result<Data>>,
        blocks: &dyn Blocks,
        root: Root,
    ) -> Result<(Edges, Edges)> {
        Ok(match root {
            Root::Null => (Vec::new(), Vec::new()),
            Root::At(_) => (vec![(self.root_in_team(root)?, not_in_place(single)??)], Vec::new()),
            Root::Here => {
                let parts = blocks(self.partners().size())?;
                (Vec::new(), self.to_each(|index| parts.get(index))?)
            }
        })
    }

    pub(super) fn broadcast_between<F>(
        &self,
        data: Result<Data>,
        root: Root,
    ) -> Result<Collective<'_, F>> {
        if root == Root::Null {
            return self.stand_by();
        }
        let (boundary, root, data) = (self.boundary(), self.root_in_team(root)?, data?);
        self.between(move || Ok(Plan::BroadcastBetween { boundary, root, buffer: data.buffer()? }))
    }

    pub(super) fn gather_between<F>(
        &self,
        input: Option<Result<Data>>,
        outputs: &dyn Blocks,
        root: Root,
    ) -> Result<Collective<'_, F>> {
        let (sends, receives) = self.rooted_edges(input, outputs, root)?;
        self.along(sends, receives)
    }

    pub(super) fn scatter_between<F>(
        &self,
        inputs: &dyn Blocks,
        output: Option<Result<Data>>,
        root: Root,
    ) -> Result<Collective<'_, F>> {
        let (receives, sends) = self.rooted_edges(output, inputs, root)?;
        self.along(sends, receives)
    }

    pub(super) fn allgather_between<F>(
        &self,
        input: Option<Data>,
        outputs: Parts,
    ) -> Result<Collective<'_, F>> {
        let input = not_in_place(input)?;
        self.along(self.to_each(|_| Ok(input.clone()))?, self.to_each(|index| outputs.get(index))?)
    }

    pub(super) fn alltoall_between<F>(
        &self,
        inputs: Option<Parts>,
        outputs: Parts,
    ) -> Result<Collective<'_, F>> {
        let inputs = not_in_place(inputs)?;
        self.along(
            self.to_each(|index| inputs.get(index))?,
            self.to_each(|index| outputs.get(index))?,
        )
    }

    pub(super) fn reduce_between<F>(
        &self,
        to: Target,
        (input, output): (Option<Data>, Data),
        reduction: Reduction,
    ) -> Result<Collective<'_, F>> {
        let (boundary, input) = (self.boundary(), not_in_place(input)?);
        self.between(move || {
            let (to, reduction) = (to.clone(), reduction.clone());
            let (input, output) = (input.buffer()?, output.buffer()?);
            Ok(Plan::ReduceBetween { boundary, to, input, output, reduction })
        })
    }

    pub(super) fn reduce_to_root_between<F>(
        &self,
        Operands { input, output }: Operands,
        count: usize,
        datatype: Result<&Datatype>,
        op: &Op,
        root: Root,
    ) -> Result<Collective<'_, F>> {
        if root == Root::Null {
            return self.stand_by();
        }
        let (to, datatype) = (Target::Root(self.root_in_team(root)?), datatype?);
        let vector = |address| Data::new(not_in_place(address)?, count, datatype);
        let buffers = match root {
            Root::Here => (Some(Data::nothing()), vector(output)?),
            _ => (Some(vector(input)?), Data::nothing()),
        };
        self.reduce_between(to, buffers, op.reduction(datatype)?)
    }

    fn boundary(&self) -> usize {
        let (local, remote) = self.ranks_in_team();
        local.start.max(remote.start)
    }
}
