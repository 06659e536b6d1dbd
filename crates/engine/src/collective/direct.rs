//! Long reductions in one pass: each rank's kernel reads its slice of every input, and writes it to
//! every output, through mappings.
//!
//! No rank knows the others' memory, so all exchange descriptions first, and afterwards tell which
//! slices were done. The rest go by messages, which combine in the same order.

use std::ops::Range;

use weft_schedule::{Shape, Target};

use super::run::Run;
use crate::error::{Failure, Result};
use crate::gpu::{End, Remote, Work};
use crate::message::wire::{decode, encode};
use crate::{Buffer, Request};

/// Room for two descriptions of blocks.
const RECORD: usize = 512;

/// A rank's input, and its output unless that is empty.
type Operands = (Remote, Option<Remote>);

impl Run {
    /// Says which slices are still to do.
    pub(super) async fn reduce_directly(&self, slices: &[Range<usize>]) -> Result<Vec<bool>> {
        let own = self.describe_operands().await;
        let records = self.exchange(&encode(&own)).await?;
        let Some(all) =
            records.iter().map(|record| decode(record)).collect::<Option<Vec<Operands>>>()
        else {
            return Ok(vec![true; slices.len()]);
        };
        let result = self.reduce_slice(&all, slices[self.team.rank].clone()).await;
        let is_pending = matches!(result, Err(Failure::Unavailable(_)));
        let pending =
            self.exchange(&[is_pending.into()]).await?.iter().map(|flag| flag[..] == [1]).collect();
        match result {
            Err(Failure::Failed(error)) => return Err(error),
            Err(Failure::Unavailable(reason)) => self.core.report.explain(&reason),
            Ok(()) => {}
        }
        Ok(pending)
    }

    fn input(&self) -> &Buffer {
        self.call.inputs.first().unwrap_or(&self.call.outputs[0])
    }

    async fn describe_operands(&self) -> Option<Operands> {
        self.call.reduction.as_ref()?.for_kernel()?;
        let gpu = self.core.gpu_of(self.input().gpu()?).ok()?;
        self.core.kernels_soon(&gpu).await.then_some(())?;
        let export = |buffer: &Buffer| {
            buffer.address()?;
            self.core.export(&*self.core.gpu_of(buffer.gpu()?).ok()?, buffer)
        };
        let output = &self.call.outputs[0];
        Some((export(self.input())?, if output.is_empty() { None } else { Some(export(output)?) }))
    }

    async fn reduce_slice(&self, all: &[Operands], slice: Range<usize>) -> Result<(), Failure> {
        let operation = self.call.reduction.as_ref().and_then(|reduction| reduction.for_kernel());
        let (Shape::Reduce { to, .. }, Some(operation), Some(memory)) =
            (&self.call.shape, operation, self.input().gpu())
        else {
            unreachable!("this rank has described its operands");
        };
        if slice.is_empty() {
            return Ok(());
        }
        let output = |rank: usize, part: Range<usize>| Some(all[rank].1.as_ref()?.window(part));
        let sources: Vec<_> = all.iter().map(|(input, _)| input.window(slice.clone())).collect();
        let targets = match to {
            Target::All => (0..all.len()).filter_map(|rank| output(rank, slice.clone())).collect(),
            Target::Root(root) => Vec::from_iter(output(*root, slice)),
            Target::Scatter(_) => Vec::from_iter(output(self.team.rank, 0..slice.len())),
        };
        let work =
            Work::fold(sources.iter().map(End::Far), targets.iter().map(End::Far), operation);
        self.core.work(&*self.core.gpu_of(memory)?, work).await
    }

    /// Gives every rank's record to every rank.
    async fn exchange(&self, own: &[u8]) -> Result<Vec<Vec<u8>>> {
        let (rank, size) = (self.team.rank, self.team.peers.len());
        let mut records = vec![vec![0; RECORD]; size];
        let others = || (1..size).map(|distance| (rank + distance) % size);
        // SAFETY: every request is waited for below, before its memory is used again.
        let (sends, receives): (Vec<Request>, Vec<Request>) = unsafe {
            let sends =
                others().map(|to| self.send(Buffer::host(own.as_ptr(), own.len()), to)).collect();
            (
                sends,
                others()
                    .map(|from| {
                        self.receive(Buffer::host(records[from].as_mut_ptr(), RECORD), from)
                    })
                    .collect(),
            )
        };
        self.core.tasks.until(|| sends.iter().chain(&receives).all(Request::is_complete)).await;
        for (from, outcome) in others().zip(receives.iter().filter_map(Request::outcome)) {
            records[from].truncate(outcome.into_result()?.len);
        }
        records[rank] = own.to_vec();
        Ok(records)
    }
}
