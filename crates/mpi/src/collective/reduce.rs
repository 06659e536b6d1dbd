//! The collectives that combine data.

use weft_engine::{Collective as Plan, Target};

use super::{Collective, Describe, Root, optional};
use crate::environment::engine;
use crate::{Address, Comm, Data, Datatype, Error, Op, Result, error, precautions};

/// The two buffers of a reduction. `None` is `MPI_IN_PLACE`.
#[derive(Clone, Copy, Debug)]
pub struct Operands {
    /// What this rank contributes.
    pub input: Option<Address>,
    /// Where its result goes.
    pub output: Option<Address>,
}

/// Whether a rank's own input counts towards its prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scan {
    /// It does.
    Inclusive,
    /// It does not.
    Exclusive,
}

/// The input, unless it is in place, and the output.
type Buffers<T = Datatype> = (Option<Data<T>>, Data<T>);

impl Operands {
    /// Checks an input of `count` items and an output of `kept`. In place, the output holds the input.
    #[inline(always)]
    fn borrowing(
        self,
        count: usize,
        kept: usize,
        datatype: &Datatype,
    ) -> Result<Buffers<&Datatype>> {
        let output = self
            .output
            .ok_or_else(|| error!(Buffer, "recvbuf is MPI_IN_PLACE, which goes in sendbuf"))?;
        let Some(input) = self.input else {
            return Ok((None, Data::borrowing(output, count, datatype)?));
        };
        if kept > 0 && datatype.size() > 0 {
            input.check_distinct(output)?;
        }
        Ok((
            Some(Data::borrowing(input, count, datatype)?),
            Data::borrowing(output, kept, datatype)?,
        ))
    }

    /// The same, for as long as they are needed.
    #[inline(always)]
    fn data(self, count: usize, kept: usize, datatype: &Datatype) -> Result<Buffers> {
        let (input, output) = self.borrowing(count, kept, datatype)?;
        Ok((input.map(Data::owned), output.owned()))
    }
}

impl Comm {
    #[inline(always)]
    fn reduce_to(
        &self,
        to: Target,
        (input, output): Buffers,
        op: &Op,
    ) -> Result<Collective<'_, impl Describe + use<>>> {
        let reduction = op.reduction(&output.datatype)?;
        if self.is_inter() {
            return self.reduce_between(to, (input, output), reduction);
        }
        let commutes = op.is_commutative();
        self.collective(
            #[inline(always)]
            move || {
                let (to, reduction) = (to.clone(), reduction.clone());
                Ok(Plan::Reduce {
                    to,
                    commutes,
                    input: optional(&input)?,
                    output: output.buffer()?,
                    reduction,
                })
            },
        )
    }

    /// A reduction to `root`.
    #[inline(always)]
    pub fn reduce(
        &self,
        operands: Operands,
        count: usize,
        datatype: Result<&Datatype>,
        op: &Op,
        root: Root,
    ) -> Result<Collective<'_, impl Describe + use<>>> {
        if self.is_inter() {
            return self.reduce_to_root_between(operands, count, datatype, op, root);
        }
        let (root, datatype) = (self.root(root)?, datatype?);
        let data = if root == self.rank() {
            operands.data(count, count, datatype)?
        } else {
            let input = operands
                .input
                .ok_or_else(|| error!(Buffer, "only the root may give MPI_IN_PLACE"))?;
            Operands { output: Some(input), ..operands }.data(count, 0, datatype)?
        };
        self.reduce_to(Target::Root(root), data, op)
    }

    /// A reduction to every rank.
    #[inline(always)]
    pub fn allreduce(
        &self,
        operands: Operands,
        count: usize,
        datatype: &Datatype,
        op: &Op,
    ) -> Result<Collective<'_, impl Describe + use<>>> {
        self.reduce_to(Target::All, operands.data(count, count, datatype)?, op)
    }

    /// The same, run to its end. A solver waits for one in every step, so the usual one goes straight to
    /// the engine: as a [`Collective`] its arguments pass through memory, which is a third of its time.
    #[inline(always)]
    pub fn allreduce_now(
        &self,
        operands: Operands,
        count: usize,
        datatype: &Datatype,
        op: &Op,
    ) -> Result<()> {
        if !matches!(op, Op::Builtin(_)) || self.is_inter() || precautions::are_needed() {
            return self.allreduce_with_care(operands.input, operands.output, count, datatype, op);
        }
        let (input, output) = operands.borrowing(count, count, datatype)?;
        let (reduction, team) = (op.reduction(datatype)?, &self.channel()?.team);
        let input = match input {
            Some(input) => Some(input.buffer()?),
            None => None,
        };
        let output = output.buffer()?;
        let plan = Plan::Reduce { to: Target::All, commutes: true, input, output, reduction };
        Ok(engine().run_collective(team, team.next_turn(), plan)?)
    }

    #[inline(never)]
    fn allreduce_with_care(
        &self,
        input: Option<Address>,
        output: Option<Address>,
        count: usize,
        datatype: &Datatype,
        op: &Op,
    ) -> Result<()> {
        self.allreduce(Operands { input, output }, count, datatype, op)?.complete()
    }

    /// A reduction of which rank i gets the next `counts[i]` items.
    pub fn reduce_scatter(
        &self,
        operands: Operands,
        counts: &[usize],
        datatype: &Datatype,
        op: &Op,
    ) -> Result<Collective<'_, impl Describe + use<>>> {
        let total = counts.iter().try_fold(0usize, |total, &count| total.checked_add(count));
        let data =
            operands.data(total.ok_or_else(Error::overflow)?, counts[self.rank()], datatype)?;
        self.reduce_to(
            Target::Scatter(counts.iter().map(|count| count * datatype.size()).collect()),
            data,
            op,
        )
    }

    /// A reduction of which each rank gets the next `count` items.
    pub fn reduce_scatter_block(
        &self,
        operands: Operands,
        count: usize,
        datatype: &Datatype,
        op: &Op,
    ) -> Result<Collective<'_, impl Describe + use<>>> {
        self.reduce_scatter(operands, &vec![count; self.size()], datatype, op)
    }

    /// A reduction, for each rank, of the ranks up to it.
    pub fn scan(
        &self,
        operands: Operands,
        count: usize,
        datatype: &Datatype,
        op: &Op,
        scan: Scan,
    ) -> Result<Collective<'_, impl Describe + use<>>> {
        self.require_intra()?;
        let exclusive = scan == Scan::Exclusive;
        // The first rank of an exclusive scan has no result, so its recvbuf may be anything but its sendbuf.
        let unused = exclusive && self.rank() == 0 && operands.input.is_some();
        let unused =
            unused && operands.input.map(Address::value) != operands.output.map(Address::value);
        let (input, output) = operands.data(count, if unused { 0 } else { count }, datatype)?;
        let reduction = op.reduction(datatype)?;
        self.collective(move || {
            let reduction = reduction.clone();
            Ok(Plan::Scan {
                exclusive,
                input: optional(&input)?,
                output: output.buffer()?,
                reduction,
            })
        })
    }
}
