//! Hands each frame that arrives to the part of the engine that it is for.

use weft_shm::Frame;

use crate::core::Core;
use crate::error::{Error, ErrorKind};
use crate::message::wire::{DEPOSIT, EAGER, LOAN, NOTE, Note, Notice, OFFER, SIGNED, decode};
use crate::{Envelope, Peer};

impl Core {
    /// Acts on a frame from `peer`. False if it was a message that no receive was waiting for.
    #[inline(always)]
    pub(crate) fn handle(&'static self, peer: Peer, Frame { kind, head, body }: Frame) -> bool {
        self.tasks.note_movement();
        match kind {
            EAGER => self.eager_arrived(peer, Envelope::from_head(head), body),
            _ => self.handle_other(peer, Frame { kind, head, body }),
        }
    }

    #[inline(never)]
    fn handle_other(&'static self, peer: Peer, Frame { kind, head, body }: Frame) -> bool {
        match kind {
            DEPOSIT => return self.deposit_arrived(peer, Envelope::from_head(head), body),
            LOAN => return self.loan_arrived(peer, Envelope::from_head(head), body),
            OFFER => self.offer_arrived(peer, Envelope::from_head(head), decode(body)),
            NOTE => self.mail.deliver(&self.tasks, head[0], decode(body)),
            SIGNED => self.signed_arrived(peer, Envelope::from_head(head), body),
            _ => self.heed(peer, decode(body)),
        }
        true
    }

    fn heed(&'static self, peer: Peer, notice: Notice) {
        match notice {
            Notice::Recall { envelope, mailbox } => {
                self.recall(peer, Envelope::from_head(envelope), mailbox)
            }
            Notice::Work { device, work, claim, reply } => {
                self.tasks.spawn(self.work_for(peer, device, work, claim, reply));
            }
            Notice::Mapped { export } => self.note_importer(peer, export),
            Notice::Freed { export } => self.gpus.retire_mappings(peer, export),
            Notice::Version(version) => self.agreements.hear(version),
            Notice::Lock { context, exclusive, takes, reply } => {
                self.tasks.spawn(self.lock_for(peer, context, [exclusive, takes], reply));
            }
            Notice::Read { sign, reply } => self.read_sign_for(peer, sign, reply),
            Notice::Count { key, change, reply } => {
                self.post(peer, reply, &Note::Counted(self.tallies.change(key, change)));
            }
        }
    }

    /// Ends the job, since a peer that knows its key has sent what no peer would.
    #[cold]
    pub(crate) fn fail_over_nonsense(&self, peer: Peer) -> ! {
        let message = format!(
            "a packet from {} makes no sense. The network or that process's memory is corrupt, \
             or it runs another build of Weft",
            self.node.name_of(peer)
        );
        self.node.launcher.fail(&Error::new(ErrorKind::Other, message))
    }
}
