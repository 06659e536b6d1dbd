//! Collective access in two phases, for views that interleave.
//!
//! It goes in rounds. A round starts at the first byte that any rank has yet to move, and gives each
//! aggregator one domain from there on. Each rank tells the aggregators what it accesses in their
//! domains, and trades that data with them straight from its buffer. So memory use follows the size of
//! a domain and not that of the access, and stretches that nobody accesses cost nothing.

use bytemuck::{Pod, Zeroable};
use weft_engine::{Buffer, Envelope, Mode, Pattern, Request};

use super::Flow;
use super::aggregator::{Aggregator, Claim};
use super::disk::Disk;
use super::extent::Extent;
use super::hints::Buffering;
use super::room::wait_all;
use crate::environment::engine;
use crate::{Comm, Result};

/// Runs that are this long on average gain less from being joined than their two extra copies cost. On ext4,
/// aggregation made writes of 1 KiB faster and those of 32 KiB slower.
const LONG_RUN: usize = 8 << 10;
/// A small access is spread over the aggregators in multiples of this.
const GRAIN: usize = 64 << 10;

/// What a rank tells the others of its access, so that all choose alike whether to aggregate.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Reach {
    start: usize,
    end: usize,
    /// Not 0 if it has holes, between runs that are short.
    is_fine: usize,
    /// Not 0 if it must be done by its own rank.
    is_private: usize,
}

impl Reach {
    pub(super) const PRIVATE: Reach = Reach { start: 0, end: 0, is_fine: 0, is_private: 1 };

    pub(super) fn of(extent: &Extent) -> Reach {
        let (span, layout) = (extent.span(), &extent.layout);
        let is_fine = span.len() > extent.len() && layout.size() / LONG_RUN < layout.run_count();
        let is_private = (!extent.ascends).into();
        Reach { start: span.start, end: span.end, is_fine: is_fine.into(), is_private }
    }

    /// The length of the file that some accesses span, if they interleave finely.
    pub(super) fn interleaved_span(mut all: Vec<Reach>) -> Option<usize> {
        if all.iter().any(|reach| reach.is_private != 0) {
            return None;
        }
        all.retain(|reach| reach.start < reach.end);
        all.sort_unstable_by_key(|reach| reach.start);
        let (mut end, mut fine_end, mut interleaves) = (0, 0, false);
        for reach in &all {
            interleaves |= reach.start < if reach.is_fine != 0 { end } else { fine_end };
            end = end.max(reach.end);
            fine_end = if reach.is_fine != 0 { fine_end.max(reach.end) } else { fine_end };
        }
        interleaves.then(|| end - all[0].start)
    }
}

fn context(comm: &Comm) -> u64 {
    comm.channel().expect("a file's communicator is ready").context.private()
}

pub(super) fn send(comm: &Comm, buffer: Buffer, to: usize) -> Request {
    let envelope = Envelope { context: context(comm), source: comm.rank() as u32, tag: 0 };
    engine().send(buffer, comm.group().peers()[to], envelope, Mode::Standard)
}

pub(super) fn receive(comm: &Comm, buffer: Buffer, from: usize) -> Request {
    let pattern = Pattern { context: context(comm), source: Some(from as u32), tag: Some(0) };
    engine().receive(buffer, pattern)
}

/// One rank's part in an aggregated access. It may move any number of extents, and must then finish.
pub(super) struct Exchange<'a> {
    comm: &'a Comm,
    disk: &'a Disk,
    flow: Flow,
    aggregators: usize,
    domain_len: usize,
    /// Which of a round's domains is this rank's, if it is an aggregator.
    post: Option<(usize, Aggregator)>,
    health: Result<()>,
    /// Every rank has finished, or one has failed.
    is_over: bool,
}

/// What a rank says in place of its next offset, when it has none.
const FINISHED: i64 = i64::MAX;
const FAILED: i64 = -1;

impl<'a> Exchange<'a> {
    pub(super) fn new(
        comm: &'a Comm,
        disk: &'a Disk,
        flow: Flow,
        Buffering { bytes, aggregators, .. }: Buffering,
        span: usize,
    ) -> Exchange<'a> {
        let domain_len = span.div_ceil(aggregators).next_multiple_of(GRAIN).min(bytes);
        let (post, health, is_over) = (None, Ok(()), false);
        let mut exchange =
            Exchange { comm, disk, flow, aggregators, domain_len, post, health, is_over };
        if let Some(index) = (0..aggregators).find(|&index| exchange.rank_of(index) == comm.rank())
        {
            exchange.health =
                Aggregator::new(domain_len).map(|own| exchange.post = Some((index, own)));
        }
        exchange
    }

    /// Aggregators are spread evenly over the ranks.
    fn rank_of(&self, aggregator: usize) -> usize {
        aggregator * self.comm.size() / self.aggregators
    }

    /// Reads or writes an ascending extent of the buffer's length. Moves less only at the end of the
    /// file, or if some rank has failed.
    pub(super) fn transfer(&mut self, extent: &Extent, buffer: &Buffer) -> Result<usize> {
        let len = match self.flow {
            Flow::Read => extent.bytes_before(self.disk.size()?),
            Flow::Write => extent.len(),
        };
        let mut done = 0;
        while done < len && !self.is_over {
            done += self.round(&extent.part(done..len), &buffer.window(done..len))?;
        }
        Ok(done)
    }

    /// Serves the other ranks until they have finished too. `own` is how this rank's transfers went.
    pub(super) fn finish(mut self, own: Result<usize>) -> Result<usize> {
        self.health = self.health.and(own.clone().map(drop));
        while !self.is_over {
            self.round(&Extent::EMPTY, &Buffer::empty())?;
        }
        self.health.and(own)
    }

    /// Takes part in a round, and says how much of the extent it moved.
    fn round(&mut self, extent: &Extent, buffer: &Buffer) -> Result<usize> {
        let next = match (&self.health, extent.len()) {
            (Err(_), _) => FAILED,
            (Ok(()), 0) => FINISHED,
            (Ok(()), _) => extent.offset_of(0) as i64,
        };
        let first = self.comm.share(next)?.into_iter().fold(FINISHED, i64::min);
        self.is_over = first == FAILED || first == FINISHED;
        if self.is_over {
            return Ok(0);
        }

        let domain_len = self.domain_len;
        let domain = |index: usize| (first as usize / domain_len + index) * domain_len;
        let (mut claims, mut parts, mut done) = (vec![Vec::new(); self.comm.size()], Vec::new(), 0);
        for index in 0..self.aggregators {
            let part = done..extent.bytes_before(domain(index + 1));
            done = part.end;
            if !part.is_empty() {
                claims[self.rank_of(index)] =
                    Claim::new(&extent.part(part.clone()), domain(index)).0;
                parts.push((self.rank_of(index), buffer.window(part)));
            }
        }
        let claims: Vec<Claim> = self.comm.trade(&claims)?.into_iter().map(Claim).collect();

        let post = if self.flow == Flow::Read { receive } else { send };
        let own: Vec<_> =
            parts.into_iter().map(|(rank, part)| post(self.comm, part, rank)).collect();
        let serve = if self.flow == Flow::Read { Aggregator::read } else { Aggregator::write };
        let served = self.post.as_mut().map_or(Ok(()), |(index, aggregator)| {
            serve(aggregator, self.comm, self.disk, domain(*index), &claims)
        });
        self.health = served.and(wait_all(own));
        Ok(done)
    }
}

#[cfg(test)]
mod tests {
    use weft_layout::Layout;

    use super::*;

    fn span(width: usize, pitch: usize, starts: [usize; 2]) -> Option<usize> {
        let reach = |start| {
            let rows = Layout::block(width).repeated(10, pitch as isize).unwrap();
            let layout = rows.shifted(start as isize).unwrap();
            Reach::of(&Extent { stream: 0..layout.size(), layout, ascends: true })
        };
        Reach::interleaved_span(starts.map(reach).into())
    }

    #[test]
    fn only_fine_interleaving_is_aggregated() {
        assert_eq!(span(8, 16, [108, 100]), Some(160));
        assert_eq!(span(8, 16, [0, 152]), None, "one after the other");
        assert_eq!(span(8, 8, [0, 0]), None, "the same block");
        assert_eq!(span(LONG_RUN, 2 * LONG_RUN, [0, LONG_RUN]), None, "long runs");
    }
}
