//! The receiver's side of a message that is offered from another node.
//!
//! The receiver reads it with the network's RMA. An end whose buffer cannot be registered passes it in
//! parts through its staging memory, which is.

use std::ops::Range;

use weft_fabric::{Access, Registration};

use super::fetch::{DEPTH, host_part};
use super::route::{FarRoute, choose_afar};
use super::wire::{Note, Offer, Source, Staged};
use crate::Buffer;
use crate::core::Core;
use crate::error::{Failure, Result};
use crate::network::{Far, LONGEST_READ, Lent};
use crate::report::Counter;
use crate::task::{each, pieces};

/// A shorter transfer is over before its sender would have stopped polling.
const ANNOUNCED_FROM: usize = 1 << 20;

/// A receive buffer, with its registration if it has one.
#[derive(Clone, Copy)]
struct Target<'a> {
    buffer: &'a Buffer,
    registration: Option<&'a Registration>,
}

impl Core {
    /// Fills `buffer` from the start of the offered payload.
    pub(super) async fn fetch_afar(
        &'static self,
        far: &Far,
        offer: &Offer,
        buffer: &Buffer,
    ) -> Result<()> {
        let (len, stopwatch) = (buffer.len(), self.report.stopwatch());
        if len == 0 {
            self.report.deliver(Counter::Network, len, stopwatch);
            return Ok(());
        }
        let _transfer = far.begin_transfer();
        let source = if let Source::Registered(lent) = offer.source { Some(lent) } else { None };
        if source.is_some() && len >= ANNOUNCED_FROM {
            self.post(far.peer, offer.mailbox, &Note::Reading);
        }
        let registration = self.register(far.network(), buffer, Access::Filled);
        let mut closed = Vec::new();
        loop {
            let route = choose_afar([source.is_some(), registration.is_some()], &closed);
            let FarRoute { stages_source, stages_target } = route;
            let source = source.filter(|_| !stages_source);
            let target =
                Target { buffer, registration: registration.as_ref().filter(|_| !stages_target) };
            let is_direct = !stages_source && !stages_target;
            let parts = pieces(len, if is_direct { LONGEST_READ } else { host_part(len) });
            match each(DEPTH, parts.map(|part| self.fetch_part(far, offer, source, target, part)))
                .await
            {
                Err(Failure::Unavailable(reason)) if !(stages_source && stages_target) => {
                    self.report.explain(&reason);
                    closed.push(route);
                }
                result => {
                    let counter = if is_direct { Counter::Network } else { Counter::NetworkStaged };
                    self.report.deliver(counter, len, stopwatch);
                    return Ok(result?);
                }
            }
        }
    }

    async fn fetch_part(
        &'static self,
        far: &Far,
        offer: &Offer,
        source: Option<Lent>,
        target: Target<'_>,
        part: Range<usize>,
    ) -> Result<(), Failure> {
        let (source, release) = match source {
            Some(whole) => (whole.from(part.start), None),
            None => match self.have_staged(far.peer, offer, part.clone(), false).await? {
                (Staged::Registered(lent), release) => (lent, Some(release)),
                _ => self.fail_over_nonsense(far.peer),
            },
        };
        let release = || release.into_iter().for_each(|at| self.post(far.peer, at, &Note::Release));
        let to = target.buffer.window(part);
        if let Some(place) = target.registration.zip(to.address()) {
            // SAFETY: the part lies within the receive buffer.
            let read = unsafe { self.read_from(far, source, place, to.len()) }.await;
            release();
            return read;
        }
        let lease = self.tasks.retry(|| self.bounce.lease(to.len())).await;
        let place = (far.network().staging(), lease.address());
        // SAFETY: the lease has room for the part.
        let read = unsafe { self.read_from(far, source, place, to.len()) }.await;
        release();
        read?;
        Ok(self.copy(&lease.buffer(), &to).await?)
    }
}
