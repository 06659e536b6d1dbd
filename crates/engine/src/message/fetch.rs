//! The receiver's side of an offered message: it tries routes until one works.

use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use weft_layout::streaming_pays;

use super::EAGER_LIMIT;
use super::route::{Facts, Memory, Route, choose, weight};
use super::wire::{Note, Offer, Source, Staged};
use crate::core::Core;
use crate::error::{Error, Failure, Result};
use crate::gpu::{End, Gpu, View, Work};
use crate::report::Counter;
use crate::task::{Address, each, pieces};
use crate::{Buffer, Peer};

/// Where streaming pays, two streamed copies beat the kernel's one once the data no longer stays in
/// the caches. That is sooner if both cores are busy anyway, with a message each way.
const STREAM_FROM: usize = 16 << 20;
const STREAM_BOTH_WAYS_FROM: usize = 2 << 20;
/// How long a sender may take from its offer to its wait, and still be asked to stream.
const STREAM_PATIENCE: Duration = Duration::from_micros(20);

/// Parts in flight on a staged route.
pub(super) const DEPTH: usize = 4;
pub(super) const HOST_PART: Range<usize> = 32 << 10..512 << 10;

/// The size of the parts in which `len` bytes pass through host memory.
pub(super) fn host_part(len: usize) -> usize {
    (len / DEPTH).next_multiple_of(4096).clamp(HOST_PART.start, HOST_PART.end)
}

const AT_THE_SENDER: &str = "at the sender, ";

impl Core {
    /// Fills `target` from the start of the offered payload.
    pub(super) async fn fetch(
        &'static self,
        peer: Peer,
        offer: &Offer,
        target: &Buffer,
    ) -> Result<()> {
        let (len, stopwatch) = (target.len(), self.report.stopwatch());
        if let Source::Lost(error) = &offer.source {
            // A collective passes a loss on from rank to rank.
            let cause = error.message.trim_start_matches(AT_THE_SENDER);
            return Err(Error::new(error.kind, format!("{AT_THE_SENDER}{cause}")));
        } else if peer == self.node.rank {
            let source = self.receiving.own_offers.borrow()[&offer.mailbox].window(0..len);
            let copied = self.copy(&source, target).await;
            self.report.deliver(Counter::Local, len, stopwatch);
            return copied;
        } else if let Some(far) = self.node.link(peer).as_far() {
            return Box::pin(self.fetch_afar(far, offer, target)).await;
        }
        let gpu = target.gpu().map(|memory| self.gpu_of(memory)).transpose()?;
        let facts = self.gather_facts(peer, offer, target, gpu.as_ref()).await;
        let weight = if facts.time_sliced { weight(len) } else { 0 };
        self.receiving.queued.update(|queued| queued + weight);
        let (counter, result) = self.try_routes(peer, offer, target, gpu, facts).await;
        self.receiving.queued.update(|queued| queued - weight);
        self.report.deliver(counter, len, stopwatch);
        Ok(result?)
    }

    /// Gives the route that had the last word, with its result.
    async fn try_routes(
        &'static self,
        peer: Peer,
        offer: &Offer,
        target: &Buffer,
        gpu: Option<Rc<Gpu>>,
        facts: Facts,
    ) -> (Counter, Result<(), Failure>) {
        let mut closed = Vec::new();
        loop {
            let (route, reason) = choose(facts, &closed);
            reason.into_iter().for_each(|reason| self.report.explain(reason));
            let (counter, attempt) = match (route, &offer.source, &gpu) {
                (Route::SingleCopy, &Source::HostBlock(address), ..) => {
                    (Counter::SingleCopy, self.single_copy(peer, offer, address, target).await)
                }
                (Route::Pull, Source::Gpu { exported: Some(source), .. }, Some(gpu)) => (
                    offer.source.route_by_kernel(),
                    self.work(gpu, Work::copy(End::Far(source), End::Own(target))).await,
                ),
                (Route::Push, _, Some(gpu)) => (
                    offer.source.route_by_kernel(),
                    self.have_delivered(peer, offer, gpu, target).await,
                ),
                (Route::GpuStaged, ..) => {
                    (Counter::GpuStaged, self.staged(peer, offer, target, gpu.as_ref()).await)
                }
                _ => (Counter::HostStaged, self.staged(peer, offer, target, None).await),
            };
            match attempt {
                Err(Failure::Unavailable(reason)) if route != Route::HostStaged => {
                    self.report.explain(&reason);
                    closed.push(route);
                }
                result => return (counter, result),
            }
        }
    }

    /// What is known without a look at any GPU, and without waiting.
    pub(super) fn host_facts(&self, peer: Peer, source: Memory, target: &Buffer) -> Facts {
        Facts {
            len: target.len(),
            source,
            target: match target.as_host_block() {
                Some(_) => Memory::HostBlock,
                None if target.is_host() => Memory::Host,
                None => Memory::Other,
            },
            single_copy_works: self.settings.single_copy
                && self.node.link(peer).process.get().is_some(),
            two_copies_pay: false,
            reachable: false,
            time_sliced: false,
            queued: self.receiving.queued.get(),
        }
    }

    async fn gather_facts(
        &'static self,
        peer: Peer,
        offer: &Offer,
        target: &Buffer,
        gpu: Option<&Rc<Gpu>>,
    ) -> Facts {
        let source = match offer.source {
            Source::HostBlock(_) => Memory::HostBlock,
            // A short one may be on a GPU too.
            Source::Elsewhere if target.len() > EAGER_LIMIT => Memory::Host,
            _ => Memory::Other,
        };
        let mut facts = self.host_facts(peer, source, target);
        if (facts.source, facts.target) == (Memory::HostBlock, Memory::HostBlock) {
            facts.two_copies_pay = self.do_two_copies_pay(peer, target.len()).await;
        }
        match (&offer.source, gpu) {
            (Source::Gpu { .. }, Some(_)) if self.node.is_guest(peer) => {
                self.report.explain("GPU memory is not mapped between jobs");
                facts
            }
            (Source::Gpu { .. }, Some(gpu)) => {
                self.kernels_soon(gpu).await;
                self.with_gpu_facts(facts, offer, target, gpu)
            }
            _ => facts,
        }
    }

    fn with_gpu_facts(&self, facts: Facts, offer: &Offer, target: &Buffer, gpu: &Gpu) -> Facts {
        let Source::Gpu { device, has_kernels, ref exported, .. } = offer.source else {
            return facts;
        };
        let needs_kernel = gpu.driver_launches_to_copy(target);
        Facts {
            reachable: gpu.reaches(device),
            time_sliced: gpu.uuid() == device && gpu.is_time_sliced() && !needs_kernel,
            source: Memory::Gpu { exported: exported.is_some(), has_kernels },
            target: Memory::Gpu {
                exported: gpu.may_export(target, self.settings),
                has_kernels: gpu.has_kernels(),
            },
            ..facts
        }
    }

    /// The offered buffer, if it is mapped already and the route is to copy from there.
    pub(super) fn source_to_pull(
        &self,
        peer: Peer,
        offer: &Offer,
        target: &Buffer,
        gpu: &Gpu,
    ) -> Option<View> {
        let Source::Gpu { exported: Some(source), .. } = &offer.source else { return None };
        let facts = self.host_facts(peer, Memory::Other, target);
        let (route, _) = choose(self.with_gpu_facts(facts, offer, target, gpu), &[]);
        (route == Route::Pull && !self.node.is_guest(peer)).then(|| gpu.mapped(source))?
    }

    /// Two copies take the sender's core, so the sender must have nothing better to do.
    async fn do_two_copies_pay(&self, peer: Peer, len: usize) -> bool {
        let link = self.node.link(peer);
        let pays = self.node.shares_cache_with(peer)
            || (len >= STREAM_BOTH_WAYS_FROM && streaming_pays() && {
                self.tasks.next_round().await;
                len >= STREAM_FROM || link.offers.get() > 0
            });
        pays && self.tasks.within(STREAM_PATIENCE, || link.segment().porter().is_attended()).await
    }

    async fn have_delivered(
        &'static self,
        peer: Peer,
        offer: &Offer,
        gpu: &Gpu,
        target: &Buffer,
    ) -> Result<(), Failure> {
        let target = self.export(gpu, target).map(Box::new);
        let target =
            target.ok_or_else(|| Failure::unavailable("a receive buffer could not be exported"))?;
        let mailbox = self.mail.open();
        self.post(peer, offer.mailbox, &Note::Deliver { target, reply: mailbox.address() });
        self.reply_from(peer, &mailbox).await
    }

    /// Through the sender's GPU if `gpu` is given, and otherwise through its host memory.
    async fn staged(
        &'static self,
        peer: Peer,
        offer: &Offer,
        to: &Buffer,
        gpu: Option<&Rc<Gpu>>,
    ) -> Result<(), Failure> {
        let crosses_bus = !to.is_host() || matches!(offer.source, Source::Gpu { .. });
        let part = match gpu {
            Some(gpu) => gpu.staging.part(),
            // Starting a copy over the bus and marking its end take as long as moving half of this.
            None if crosses_bus => HOST_PART.end,
            None => host_part(to.len()),
        };
        let parts = pieces(to.len(), part);
        each(DEPTH, parts.map(|part| self.staged_part(peer, offer, to, part, gpu))).await
    }

    /// Where the sender has put a part, and the mailbox that waits for its release.
    pub(super) async fn have_staged(
        &'static self,
        peer: Peer,
        offer: &Offer,
        part: Range<usize>,
        on_gpu: bool,
    ) -> Result<(Staged, Address), Failure> {
        let mailbox = self.mail.open();
        self.post(peer, offer.mailbox, &Note::Stage { part, on_gpu, reply: mailbox.address() });
        match mailbox.next(&self.tasks).await {
            Note::Staged { place, release } => Ok((place, release)),
            Note::Reply(Err(refusal)) => Err(refusal),
            _ => self.fail_over_nonsense(peer),
        }
    }

    async fn staged_part(
        &'static self,
        peer: Peer,
        offer: &Offer,
        to: &Buffer,
        part: Range<usize>,
        gpu: Option<&Rc<Gpu>>,
    ) -> Result<(), Failure> {
        let streams = to.len() >= STREAM_BOTH_WAYS_FROM
            && to.as_host_block().is_some()
            && streaming_pays()
            && (to.len() >= STREAM_FROM || !self.node.link(peer).is_close());
        let to = to.window(part.clone());
        let (place, release) = self.have_staged(peer, offer, part, gpu.is_some()).await?;
        let copied = match (place, gpu) {
            (Staged::Gpu(source), Some(gpu)) => {
                self.work(gpu, Work::copy(End::Far(&source), End::Own(&to))).await
            }
            (Staged::Host(offset), None) => {
                // The sender leaves the part alone until it is released.
                let staged = self.node.link(peer).staging().window(offset..offset + to.len());
                if streams {
                    staged.stream_to(&to);
                    Ok(())
                } else {
                    self.copy(&staged, &to).await.map_err(Failure::from)
                }
            }
            _ => unreachable!("a part was staged elsewhere than asked"),
        };
        self.post(peer, release, &Note::Release);
        copied
    }
}
