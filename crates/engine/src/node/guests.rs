//! Processes of other jobs.
//!
//! Each gets a number after the ranks', and with that a spare lane. It keeps both while it lives, so it
//! can disconnect and connect again. The lane is taken back once it has exited and no group has it.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use weft_shm::{Door, Segment};

use super::{GRACE, Identity, Link, Node, SEGMENT_KEY, places};
use crate::Peer;
use crate::core::Core;
use crate::error::{Error, ErrorKind, Result};

/// A claim on some processes of other jobs, which ends when it and its clones have been dropped.
#[derive(Clone, Debug, Default)]
pub struct Hold {
    _counts: Option<Arc<[Arc<()>]>>,
}

#[derive(Clone)]
struct Guest {
    identity: Identity,
    /// Shared with whatever relies on its number.
    mentions: Arc<()>,
    /// Shared with each communicator that has it.
    bonds: Arc<()>,
}

/// The door's thread uses this too, for a guest may knock before this process has heard of it.
pub(super) struct Guests {
    /// This process's.
    node: u64,
    peers: Range<Peer>,
    lanes: Mutex<Vec<Option<Guest>>>,
}

fn is_taken_by(lane: &Option<Guest>, serial: u64) -> bool {
    lane.as_ref().is_some_and(|guest| guest.identity.serial() == serial)
}

impl Guests {
    /// Gives the `spare` lanes to those that come to `door`, with numbers from `first` on.
    pub(super) fn at(door: &Door, node: u64, first: Peer, spare: Range<usize>) -> Arc<Guests> {
        let peers = first..first + spare.len() as Peer;
        let guests = Arc::new(Guests { node, peers, lanes: Mutex::default() });
        let list = Arc::clone(&guests);
        door.receive_guests(move |card| {
            let peer = list.admit(bytemuck::try_pod_read_unaligned(card).ok()?)?;
            Some(spare.start + (peer - first) as usize)
        });
        guests
    }

    pub(super) fn includes(&self, peer: Peer) -> bool {
        self.peers.contains(&peer)
    }

    /// The guest that has this [`Identity::serial`].
    pub(super) fn find(&self, serial: u64) -> Option<Peer> {
        let index = self.lanes.lock().iter().position(|lane| is_taken_by(lane, serial))?;
        Some(self.peers.start + index as Peer)
    }

    /// A guest's number, unless it is new and none is left.
    pub(super) fn admit(&self, identity: Identity) -> Option<Peer> {
        let mut lanes = self.lanes.lock();
        let is_it = |lane: &Option<Guest>| is_taken_by(lane, identity.serial());
        let index = lanes.iter().position(is_it).or_else(|| lanes.iter().position(Option::is_none));
        let index = Some(index.unwrap_or(lanes.len())).filter(|&index| index < self.peers.len())?;
        if index == lanes.len() {
            lanes.push(None);
        }
        let new = || Guest { identity, mentions: Arc::default(), bonds: Arc::default() };
        lanes[index].get_or_insert_with(new).identity.complete_from(&identity);
        if identity.node != self.node {
            places::note_other_node();
        }
        Some(self.peers.start + index as Peer)
    }

    fn get(&self, peer: Peer) -> Guest {
        let lane = self.lanes.lock()[(peer - self.peers.start) as usize].clone();
        lane.expect("a guest keeps its number while that is in use")
    }

    pub(super) fn identity(&self, peer: Peer) -> Identity {
        self.get(peer).identity
    }

    /// Whether a communicator has it, beside the list and the copy that is made here.
    pub(super) fn is_connected(&self, peer: Peer) -> bool {
        Arc::strong_count(&self.get(peer).bonds) > 2
    }

    /// Those that nothing mentions.
    fn forgotten(&self) -> Vec<(Peer, Identity)> {
        let lanes = self.lanes.lock();
        let guests =
            self.peers.clone().zip(&*lanes).filter_map(|(peer, it)| Some((peer, it.as_ref()?)));
        let forgotten = guests.filter(|(_, guest)| Arc::strong_count(&guest.mentions) == 1);
        forgotten.map(|(peer, guest)| (peer, guest.identity)).collect()
    }
}

impl Node {
    /// Keeps the numbers of the guests among `peers`, or else counts them as connected.
    pub(crate) fn hold(&self, peers: &[Peer], connects: bool) -> Hold {
        let guests = peers.iter().filter(|&&peer| self.is_guest(peer));
        let count = |guest: Guest| if connects { guest.bonds } else { guest.mentions };
        Hold { _counts: Some(guests.map(|&peer| count(self.guests.get(peer))).collect()) }
    }

    /// Maps a guest's segment, in which it gives this process a lane.
    pub(super) fn visit_guest(&self, peer: Peer) -> Result<Link> {
        let (guest, own) = (self.guests.get(peer), self.identity(self.rank)?);
        let (rank, door) = (guest.identity.rank, guest.identity.door());
        let unreachable = |error| {
            let cure = "It is on this node, so it has probably exited";
            let message = format!("cannot reach rank {rank} of the other job: {error}. {cure}");
            Error::new(ErrorKind::Launch, message)
        };
        let (parcel, process) =
            door.fetch_as(bytemuck::bytes_of(&own), SEGMENT_KEY).map_err(unreachable)?;
        let (file, index) = &parcel[0];
        let segment = Segment::map(file, index + 1).map_err(unreachable)?;
        if let Some(process) = process {
            let (launcher, bonds) = (self.launcher, Arc::downgrade(&guest.bonds));
            // This process may be at the very end of its own half of a disconnection.
            let mourn = move || {
                std::thread::sleep(GRACE);
                if bonds.strong_count() > 1 {
                    let message =
                        format!("rank {rank} of a connected job ended before MPI_Finalize");
                    launcher.fail(&Error::new(ErrorKind::Launch, message));
                }
            };
            let mention = guest.mentions;
            self.door.watch(process, move || {
                if !segment.is_finished() {
                    segment.set_finished(true);
                    // With no thread to spare, its death goes unreported.
                    drop(weft_os::spawn_quietly("weft-watch", mourn));
                }
                drop(mention);
            });
        }
        Ok(Link::near(*index, segment, door, process))
    }
}

impl Core {
    /// Numbers some processes, and links this one with those of other jobs.
    pub(crate) fn meet(&self, identities: &[Identity]) -> Result<(Vec<Peer>, Hold)> {
        let node = &self.node;
        if identities.iter().any(|identity| identity.job != node.job) {
            self.clear_lanes();
        }
        let number = |identity: &Identity| {
            if identity.job == node.job {
                let rank = Some(identity.rank).filter(|&rank| rank < node.launcher.size as u64);
                let absent = || Error::new(ErrorKind::Other, "a rank is named that this job lacks");
                return rank.map(|rank| rank as Peer).ok_or_else(absent);
            }
            let peer = node.guests.admit(*identity).ok_or_else(|| {
                let most = node.guests.peers.len();
                let message =
                    format!("a process can know {most} living ones of other jobs, no more");
                Error::new(ErrorKind::Launch, message)
            })?;
            node.try_link(peer).map(|_| peer)
        };
        let peers = identities.iter().map(number).collect::<Result<Vec<_>>>()?;
        let hold = node.hold(&peers, false);
        Ok((peers, hold))
    }

    /// Takes back the lanes of guests that have exited, unless a task may still use their links.
    fn clear_lanes(&self) {
        let (node, guests) = (&self.node, &self.node.guests);
        for (peer, identity) in guests.forgotten() {
            let far = node.links[peer as usize].get().and_then(Link::as_far);
            let has_gone = match far {
                Some(far) => far.is_lost(),
                None => identity.door().is_deserted(),
            };
            if !self.tasks.is_empty() || !has_gone {
                continue;
            }
            let lane = node.lane_of(peer).expect("every guest has a lane");
            self.inbound.borrow_mut().forget(lane);
            // SAFETY: the lane's writer has exited and its reader is gone. The link came from a box.
            // Only a task keeps a link beyond the engine's lock, and only a mention its segment.
            unsafe {
                node.segment.lane(lane).reset();
                if let Some(link) = node.links[peer as usize].take() {
                    Box::from_raw(std::ptr::from_ref(link).cast_mut()).close();
                }
            }
            guests.lanes.lock()[(peer - guests.peers.start) as usize] = None;
        }
    }
}
