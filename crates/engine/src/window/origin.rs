//! The origin's side of an access that its target has to do.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::action::Order;
use super::{Access, Window};
use crate::core::Core;
use crate::error::{Error, Result};
use crate::message::reserved::ACCESS_TAG;
use crate::message::wire::encode;
use crate::{Buffer, Engine, Mode, Peer, Request};

/// An operand in host memory of up to this length travels with its order.
const ENCLOSED: usize = 8 << 10;
/// An origin waits rather than have more accesses than this under way in one window.
const MOST_OPEN: usize = 512;
/// A target that is outside MPI is woken after the first of these times, and then less and less often.
const REMINDERS: (Duration, Duration) = (Duration::from_micros(20), Duration::from_millis(1));

/// The targets that owe this process an answer.
#[derive(Default)]
pub(crate) struct Awaited {
    orders: RefCell<FxHashMap<Peer, usize>>,
    has_reminder: Cell<bool>,
    has_heard: Cell<bool>,
}

impl Window {
    /// Starts an access that moves some bytes. Its request completes when it is over at both ends.
    ///
    /// # Safety
    /// The place lies within the target's part, unless the target attaches its memory.
    #[inline]
    pub unsafe fn access(self: &Arc<Self>, engine: &Engine, access: Access) -> Request {
        match self.access_directly(engine, &access) {
            Some(Ok(())) => Request::finished(),
            Some(failure) => {
                self.ledger.settle(self.ledger.enter(access.rank), &failure);
                Request::ended(failure.into())
            }
            None => self.ask_target(engine, access),
        }
    }

    #[inline(never)]
    fn ask_target(self: &Arc<Self>, engine: &Engine, access: Access) -> Request {
        if self.ledger.len() >= MOST_OPEN {
            engine.wait_until(|| self.ledger.len() <= MOST_OPEN / 2);
        }
        let (window, number) = (Arc::clone(self), self.ledger.enter(access.rank));
        engine.submit(move |core| core.order(window, access, number))
    }

    /// Waits for the end of the accesses that have been started, to one rank or to all, and reports
    /// the first that failed.
    #[inline]
    pub fn flush(&self, engine: &Engine, rank: Option<usize>) -> Result<()> {
        if self.ledger.len() == 0 {
            return Ok(());
        }
        let mark = self.ledger.mark();
        engine.wait_until(|| self.ledger.is_clear(rank, mark));
        self.ledger.take_failure()
    }
}

impl Core {
    /// Posts the order and all its data now, so that they keep their place among this rank's others.
    fn order(&'static self, window: Arc<Window>, access: Access, number: u64) -> Request {
        let (len, mailbox) = (access.len(), self.mail.open());
        let Access { rank, place, action, operand, result } = access;
        let peer = window.peers[rank];
        let enclosed =
            operand.as_ref().filter(|data| data.is_host() && len <= ENCLOSED).map(|data| {
                let mut bytes = vec![0; len];
                data.pack(&mut bytes);
                bytes
            });
        let mut order = Order {
            reply: mailbox.address(),
            action,
            len,
            place: Vec::new(),
            has_operand: operand.is_some(),
            has_result: result.is_some(),
            operand: enclosed.as_deref(),
        };
        place.describe(&mut order.place);
        let (bytes, [out, back]) = (encode(&order), order.tags());
        let send = |data, tag| self.send(data, peer, window.envelope(tag), Mode::Standard);

        let mut messages = SmallVec::<[Request; 2]>::new();
        messages.push(send(Buffer::owning(bytes), ACCESS_TAG));
        for part in order.parts() {
            let sent = operand.as_ref().filter(|_| enclosed.is_none());
            messages.extend(sent.map(|data| send(data.window(part.clone()), out)));
            let receive =
                |room: &Buffer| self.receive(room.window(part), window.pattern(rank, back));
            messages.extend(result.as_ref().map(receive));
        }

        self.begin_awaiting(peer);
        self.start(async move {
            let at_target = |error: Error| {
                Error::new(error.kind, format!("an access failed at rank {rank}: {error}"))
            };
            let answer = self.reply_from(peer, &mailbox).await;
            let mut result = answer.map_err(|failure| at_target(failure.into()));
            for message in messages {
                result = result.and(self.end_of(message).await);
            }
            self.end_awaiting(peer);
            window.ledger.settle(number, &result);
            result
        })
    }

    fn begin_awaiting(&'static self, peer: Peer) {
        *self.awaited.orders.borrow_mut().entry(peer).or_default() += 1;
        if !self.awaited.has_reminder.replace(true) {
            self.tasks.spawn(self.remind_targets());
        }
    }

    fn end_awaiting(&self, peer: Peer) {
        let mut orders = self.awaited.orders.borrow_mut();
        let count = orders.get_mut(&peer).expect("the order was counted");
        *count -= 1;
        if *count == 0 {
            orders.remove(&peer);
        }
        self.awaited.has_heard.set(true);
    }

    async fn remind_targets(&'static self) {
        let (awaited, mut pause) = (&self.awaited, REMINDERS.0);
        // A target on another node has a thread that looks out for orders.
        let is_neighbour = |&&peer: &&Peer| peer != self.node.rank && self.node.is_near(peer);
        while !self.tasks.within(pause, || awaited.orders.borrow().is_empty()).await {
            for &peer in awaited.orders.borrow().keys().filter(is_neighbour) {
                let porter = self.node.link(peer).segment().porter();
                if !porter.is_attended() {
                    porter.summon();
                }
            }
            pause =
                if awaited.has_heard.take() { REMINDERS.0 } else { (pause * 2).min(REMINDERS.1) };
        }
        awaited.has_reminder.set(false);
    }
}
