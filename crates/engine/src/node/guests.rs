//! Processes of other jobs.
//!
//! Each gets a spare lane, whose index is its number as a peer. It keeps that while it lives, so it
//! can disconnect and connect again. The lane is taken back once it has exited and no group has it.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use parking_lot::Mutex;
use weft_shm::{Address, Door, Segment};

use super::{GRACE, Link, Node, SEGMENT_KEY};
use crate::Peer;
use crate::core::Core;
use crate::error::{Error, ErrorKind, Result};

/// Names a process to those of every job, and tells them how to reach it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Identity {
    job: u64,
    rank: u64,
    door: [u64; 4],
}

impl Identity {
    /// A random number that the ranks of its job share.
    pub fn job(&self) -> u64 {
        self.job
    }

    /// A number below 2^30 that no other rank of its job has, and most likely no other process.
    pub fn badge(&self) -> u32 {
        self.job.wrapping_add(self.rank) as u32 % (1 << 30)
    }

    fn door(&self) -> Address {
        Address::from_words(self.door)
    }
}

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
    peers: Range<Peer>,
    lanes: Mutex<Vec<Option<Guest>>>,
}

impl Guests {
    /// Gives the numbers `peers` to those that come to `door`.
    pub(super) fn at(door: &Door, peers: Range<Peer>) -> Arc<Guests> {
        let guests = Arc::new(Guests { peers, lanes: Mutex::default() });
        let list = Arc::clone(&guests);
        door.receive_guests(move |card| {
            Some(list.admit(bytemuck::try_pod_read_unaligned(card).ok()?)? as usize)
        });
        guests
    }

    /// A guest's number, unless it is new and none is left.
    fn admit(&self, identity: Identity) -> Option<Peer> {
        let mut lanes = self.lanes.lock();
        let is_it = |lane: &Option<Guest>| lane.as_ref().is_some_and(|it| it.identity == identity);
        let index = lanes.iter().position(is_it).or_else(|| lanes.iter().position(Option::is_none));
        let index = Some(index.unwrap_or(lanes.len())).filter(|&index| index < self.peers.len())?;
        if index == lanes.len() {
            lanes.push(None);
        }
        lanes[index].get_or_insert_with(|| Guest {
            identity,
            mentions: Arc::default(),
            bonds: Arc::default(),
        });
        Some(self.peers.start + index as Peer)
    }

    fn get(&self, peer: Peer) -> Guest {
        let lane = self.lanes.lock()[(peer - self.peers.start) as usize].clone();
        lane.expect("a guest keeps its number while that is in use")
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
    pub(crate) fn identity(&self, peer: Peer) -> Identity {
        if self.is_guest(peer) {
            return self.guests.get(peer).identity;
        }
        Identity { job: self.job, rank: peer.into(), door: self.board.entry(peer).door().words() }
    }

    /// Keeps the numbers of the guests among `peers`, or else counts them as connected.
    pub(crate) fn hold(&self, peers: &[Peer], connects: bool) -> Hold {
        let guests = peers.iter().filter(|&&peer| self.is_guest(peer));
        let count = |guest: Guest| if connects { guest.bonds } else { guest.mentions };
        Hold { _counts: Some(guests.map(|&peer| count(self.guests.get(peer))).collect()) }
    }

    /// Maps a guest's segment, in which it gives this process a lane.
    pub(super) fn visit_guest(&self, peer: Peer) -> Result<Link> {
        let (guest, own) = (self.guests.get(peer), self.identity(self.rank));
        let (rank, door) = (guest.identity.rank, guest.identity.door());
        let unreachable = |error| {
            let cure = "Both jobs must run on one node, as one user";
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
                    drop(weft_shm::spawn_quietly("weft-watch", mourn));
                }
                drop(mention);
            });
        }
        Ok(Link::new(*index, segment, door, process))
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
                return Ok(identity.rank as Peer);
            }
            let peer = node.guests.admit(*identity).ok_or_else(|| {
                let most = node.guests.peers.len();
                let message =
                    format!("a process can know {most} living ones of other jobs, no more");
                Error::new(ErrorKind::Launch, message)
            })?;
            node.links[peer as usize].get().map_or_else(|| node.connect(peer), Ok).map(|_| peer)
        };
        let peers = identities.iter().map(number).collect::<Result<Vec<_>>>()?;
        let hold = node.hold(&peers, false);
        Ok((peers, hold))
    }

    /// Takes back the lanes of guests that have exited, unless a task may still use their links.
    fn clear_lanes(&self) {
        let (node, guests) = (&self.node, &self.node.guests);
        for (peer, identity) in guests.forgotten() {
            if !self.tasks.is_empty() || !identity.door().is_deserted() {
                continue;
            }
            self.inbound.borrow_mut().forget(peer);
            // SAFETY: the lane's writer has exited and its reader is gone. The link came from a box.
            // Only a task keeps a link beyond the engine's lock, and only a mention its segment.
            unsafe {
                node.segment.lane(peer as usize).reset();
                if let Some(link) = node.links[peer as usize].take() {
                    Box::from_raw(std::ptr::from_ref(link).cast_mut()).segment.unmap();
                }
            }
            guests.lanes.lock()[(peer - guests.peers.start) as usize] = None;
        }
    }
}
