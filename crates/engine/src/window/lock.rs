//! The locks of passive epochs. A rank takes one on its own node itself, and asks for any other.

use std::sync::Arc;

use super::{Site, Window};
use crate::core::Core;
use crate::message::wire::{Note, Notice};
use crate::task::Address;
use crate::{Engine, Peer, Request};

impl Window {
    /// Whether `rank` is on another node.
    #[inline]
    pub fn is_far(&self, rank: usize) -> bool {
        self.sites[rank].0 == Site::Far
    }

    /// Returns with the lock on `rank`'s part held.
    pub fn lock(&self, engine: &Engine, rank: usize, exclusive: bool) {
        match self.is_far(rank) {
            true => drop(engine.wait(self.ask_for_lock(engine, rank, exclusive))),
            false => engine.poll_until(self.latch(rank).acquire(exclusive)),
        }
    }

    /// Starts to take the lock of a rank on another node.
    pub fn ask_for_lock(&self, engine: &Engine, rank: usize, exclusive: bool) -> Request {
        self.ask_keeper(engine, rank, [exclusive, true])
    }

    /// Gives a lock back. The window must not be freed before the request is complete.
    pub fn unlock(&self, engine: &Engine, rank: usize, exclusive: bool) -> Request {
        if self.is_far(rank) {
            return self.ask_keeper(engine, rank, [exclusive, false]);
        }
        self.latch(rank).release(exclusive);
        Request::finished()
    }

    fn ask_keeper(&self, engine: &Engine, rank: usize, [exclusive, takes]: [bool; 2]) -> Request {
        let (peer, context) = (self.peers[rank], self.context);
        engine.submit(move |core| {
            let answer =
                core.inquire(peer, |reply| Notice::Lock { context, exclusive, takes, reply });
            core.start(async move { drop(core.reply_from(peer, &answer).await) })
        })
    }
}

impl Core {
    /// Takes or gives back the lock on this rank's part for `origin`.
    pub(crate) async fn lock_for(
        &'static self,
        origin: Peer,
        context: u64,
        [exclusive, takes]: [bool; 2],
        reply: Address,
    ) {
        let window: Arc<Window> =
            self.exposed.find(context).unwrap_or_else(|| self.fail_over_nonsense(origin));
        let latch = window.latch(window.rank);
        if takes {
            let mut attempt = latch.acquire(exclusive);
            self.tasks.poll_for(|| attempt().then_some(())).await;
        } else {
            latch.release(exclusive);
        }
        self.post(origin, reply, &Note::Reply(Ok(())));
    }
}
