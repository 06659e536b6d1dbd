//! The usual message, whose buffer is one block of host memory.
//!
//! Every argument of the calls here is a scalar. A struct would pass through memory, written in words and
//! read in vectors, and each such stall is a tenth of a short message's time.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;

use super::Engine;
use crate::message::EAGER_LIMIT;
use crate::{Envelope, HostBlock, Pattern, Peer, Request};

/// Most of such a message's time goes into taking its cache lines from the receiver. A blocking sender
/// probably waits for an answer next, so it takes those of another message meanwhile.
const PREPARED: RangeInclusive<usize> = 256..=8 << 10;

impl Engine {
    /// Makes a standard send, if it can be over at once. Otherwise it does nothing.
    #[inline(always)]
    pub fn try_send(&self, block: HostBlock, to: Peer, envelope: Envelope) -> bool {
        let [context, rest] = envelope.head();
        block.len() <= EAGER_LIMIT
            && !weft_gpu::in_callback()
            && self.push_block(block, to, context, rest)
    }

    /// The same for a blocking call, which may have to open the gate.
    #[inline(always)]
    pub fn try_send_blocking(&self, block: HostBlock, to: Peer, envelope: Envelope) -> bool {
        let is_sent = !self.needs_gate.load(Relaxed) && self.try_send(block, to, envelope);
        if is_sent && PREPARED.contains(&block.len()) {
            self.prepare_lane(to, block.len());
        }
        is_sent
    }

    #[inline(never)]
    fn prepare_lane(&self, to: Peer, len: usize) {
        self.visit(|core| core.node.link(to).prepare_for(len));
    }

    #[inline(never)]
    fn push_block(&self, block: HostBlock, to: Peer, context: u64, rest: u64) -> bool {
        let core = self.enter();
        let sent = core.send_at_once(&block.into(), to, Envelope::from_head([context, rest]));
        core.launch_and_leave();
        sent
    }

    /// Starts a receive, unless this is a callback's thread.
    #[inline(always)]
    pub fn try_receive(&self, block: HostBlock, pattern: Pattern) -> Option<Request> {
        let Pattern { context, source, tag } = pattern;
        if weft_gpu::in_callback() {
            None
        } else {
            Some(self.post_block(block, context, source, tag))
        }
    }

    #[inline(never)]
    fn post_block(
        &self,
        block: HostBlock,
        context: u64,
        source: Option<u32>,
        tag: Option<u32>,
    ) -> Request {
        let core = self.enter();
        let request = core.post_receive(block, Pattern { context, source, tag });
        core.launch_and_leave();
        request
    }
}
