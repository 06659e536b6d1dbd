//! Reads what the other ranks have sent.

use weft_shm::{Arrival, Frame, LaneReader};

use super::Node;
use crate::Peer;

/// The first ranks to send are polled directly, which saves them the doorbell's two atomic writes.
const WATCHED: usize = 16;

/// The most frames taken from one lane in a round, so that no sender can keep the others waiting.
const TURN: usize = 256;

pub(crate) struct Inbound {
    readers: Vec<Option<LaneReader>>,
    watched: Vec<Peer>,
}

impl Inbound {
    pub(crate) fn new(size: usize) -> Inbound {
        Inbound { readers: (0..size).map(|_| None).collect(), watched: Vec::new() }
    }

    /// Stops reading a lane, so that it can start anew.
    pub(super) fn forget(&mut self, peer: Peer) {
        self.readers[peer as usize] = None;
        self.watched.retain(|&other| other != peer);
    }

    /// What will tell of `peer`'s next frame, unless it has never sent one.
    #[inline(always)]
    pub(crate) fn arrival(&self, peer: Peer) -> Option<Arrival<'static>> {
        self.readers[peer as usize].as_ref().map(LaneReader::arrival)
    }

    /// Shows `peer`'s next frame to `take`, which says whether it has used it up.
    #[inline(always)]
    pub(crate) fn pick(&mut self, node: &Node, peer: Peer, take: impl FnOnce(Frame) -> bool) {
        if let Some(reader) = &mut self.readers[peer as usize]
            && reader.pop_if(take)
        {
            note_room(node, peer, reader);
        }
    }

    /// Gives new frames to `handle`, which says whether more should follow from the same rank now.
    #[inline]
    pub(crate) fn drain(&mut self, node: &Node, mut handle: impl FnMut(Peer, Frame) -> bool) {
        let doorbell = node.segment.doorbell();
        doorbell.answer(|index| {
            let lane = node.segment.lane(index);
            let is_new = self.readers[index].is_none();
            // SAFETY: the segment is this rank's, and this makes one reader for each lane.
            let reader =
                self.readers[index].get_or_insert_with(|| unsafe { LaneReader::new(&lane.ring) });
            if is_new && self.watched.len() < WATCHED {
                lane.watch();
                self.watched.push(index as Peer);
            } else if !read(node, index as Peer, reader, &mut handle) {
                doorbell.press(lane, index);
            }
        });
        for &peer in &self.watched {
            if let Some(reader) = &mut self.readers[peer as usize] {
                read(node, peer, reader, &mut handle);
            }
        }
    }
}

/// Says whether it found the lane empty in the end.
#[inline]
fn read(
    node: &Node,
    peer: Peer,
    reader: &mut LaneReader,
    handle: &mut impl FnMut(Peer, Frame) -> bool,
) -> bool {
    let (mut taken, mut more) = (0, true);
    while more
        && reader.pop_if(|frame| {
            more = handle(peer, frame);
            true
        })
    {
        taken += 1;
        more &= taken < TURN;
    }
    if taken > 0 {
        note_room(node, peer, reader);
    }
    more
}

#[inline(always)]
fn note_room(node: &Node, peer: Peer, reader: &mut LaneReader) {
    if reader.producer_waited() {
        node.link(peer).segment.bell().ring();
    }
}
