//! Reads a [`Sign`] on the other nodes that this process has to do with, through a process on each.

use rustc_hash::FxHashSet;
use weft_shm::Sign;

use crate::core::Core;
use crate::message::wire::{Note, Notice};
use crate::node::{GRACE, all_are_near, node_of};
use crate::task::Address;
use crate::{Engine, Peer};

impl Engine {
    /// The text of the sign that has a name, on the first node of this job or a connected one that has it.
    pub fn read_sign_afar(&self, name: &str) -> Option<String> {
        (!all_are_near()).then_some(())?;
        let name = name.to_owned();
        self.perform(async move |core| core.read_sign_afar(name).await)
    }
}

impl Core {
    async fn read_sign_afar(&'static self, name: String) -> Option<String> {
        let mut asked = FxHashSet::from_iter([self.node.id]);
        for peer in self.node.partners() {
            if asked.contains(&node_of(peer)) || self.node.link(peer).is_finished() {
                continue;
            }
            let mailbox = self.inquire(peer, |reply| Notice::Read { sign: name.clone(), reply });
            // If it has exited unnoticed, the next process on its node is asked.
            if self.tasks.within(GRACE, || mailbox.has_letter()).await {
                asked.insert(node_of(peer));
            }
            if mailbox.has_letter()
                && let Note::Text(Some(text)) = mailbox.next(&self.tasks).await
            {
                return Some(text);
            }
        }
        None
    }

    /// The sign's owner may be stopped, so the reading has a thread of its own. The lookout finds its answer.
    pub(crate) fn read_sign_for(&'static self, peer: Peer, name: String, reply: Address) {
        let errands = self.errands;
        let read = move || {
            let text = Sign::read(&name);
            errands.hand_over(Box::new(move |core| core.post(peer, reply, &Note::Text(text))));
        };
        // With no answer, the next process on this node is asked.
        drop(weft_os::spawn_quietly("weft-sign", read));
    }
}
