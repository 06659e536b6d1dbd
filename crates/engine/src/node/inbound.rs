//! Reads what the other processes on this node have sent.

use weft_shm::{Arrival, Frame, LaneReader};

use super::Node;
use crate::Peer;

/// The first ranks to send are polled directly, which saves them the doorbell's two atomic writes.
const WATCHED: usize = 16;

/// The most frames taken from one lane in a round, so that no sender can keep the others waiting.
const TURN: usize = 256;

pub(crate) struct Inbound {
    /// For each lane, its writer and its reader.
    readers: Vec<Option<(Peer, LaneReader)>>,
    watched: Vec<usize>,
}

impl Inbound {
    pub(crate) fn new(lanes: usize) -> Inbound {
        Inbound { readers: (0..lanes).map(|_| None).collect(), watched: Vec::new() }
    }

    /// Stops reading a lane, so that it can start anew.
    pub(super) fn forget(&mut self, lane: usize) {
        self.readers[lane] = None;
        self.watched.retain(|&other| other != lane);
    }

    /// What will tell of the next frame in a lane, unless there has never been one.
    #[inline(always)]
    pub(crate) fn arrival(&self, lane: usize) -> Option<Arrival<'static>> {
        self.readers[lane].as_ref().map(|(_, reader)| reader.arrival())
    }

    /// Shows a lane's next frame to `take`, which says whether it has used it up.
    #[inline(always)]
    pub(crate) fn pick(&mut self, node: &Node, lane: usize, take: impl FnOnce(Frame) -> bool) {
        if let Some((peer, reader)) = &mut self.readers[lane]
            && reader.pop_if(take)
        {
            note_room(node, *peer, reader);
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
            let open = || (node.writer_of(index), unsafe { LaneReader::new(&lane.ring) });
            let (peer, reader) = self.readers[index].get_or_insert_with(open);
            if is_new && self.watched.len() < WATCHED {
                lane.watch();
                self.watched.push(index);
            } else if !read(node, *peer, reader, &mut handle) {
                doorbell.press(lane, index);
            }
        });
        for &index in &self.watched {
            if let Some((peer, reader)) = &mut self.readers[index] {
                read(node, *peer, reader, &mut handle);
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
        if taken > 1 {
            reader.look_ahead();
        }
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
        node.link(peer).segment().bell().ring();
    }
}
