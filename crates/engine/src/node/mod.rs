//! This rank's place among the others: the launcher, and a link to each process that it has met.

mod distance;
mod gathering;
mod guests;
mod identity;
mod inbound;
mod launcher;
mod link;
mod own_launcher;
mod places;
mod remote;
mod strangers;

use std::cell::{Cell, OnceCell};
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weft_shm::{Address, Board, Door, Entry, MAX_LANES, Parcel, Process, Segment};

use self::gathering::{Gathering, gather};
use self::guests::Guests;
pub use self::guests::Hold;
pub use self::identity::Identity;
pub(crate) use self::inbound::Inbound;
pub(crate) use self::launcher::Launcher;
pub(crate) use self::link::{EAGER_CREDIT, Link, Place};
pub(crate) use self::places::{all_are_near, node_of, record_nodes};
use crate::Peer;
use crate::error::{Error, ErrorKind, Result};
use crate::network::Network;
use crate::settings::Settings;

/// The parcel that holds a rank's segment. The others hold exported GPU memory and windows' regions.
const SEGMENT_KEY: u64 = 0;

/// The lanes that a segment has for processes of other jobs.
const SPARE_LANES: usize = 1024;

/// How long a rank that sees a peer die leaves it to the launcher, which knows more, to end the job.
pub(crate) const GRACE: Duration = Duration::from_secs(3);

pub(crate) struct Node {
    pub rank: Peer,
    /// A random number that the job's ranks share.
    pub job: u64,
    /// What other nodes know this one by.
    pub id: u64,
    pub segment: Segment,
    pub door: Door,
    pub launcher: &'static Launcher,
    key: u64,
    board: &'static Board,
    /// The job's ranks on this node, lowest first. Each has the lane of its place here.
    neighbours: Vec<&'static Entry>,
    guests: Arc<Guests>,
    /// Only a guest's is ever taken out again.
    links: Vec<Cell<Option<&'static Link>>>,
    network: OnceCell<&'static Network>,
}

fn unreachable(rank: Peer, error: io::Error) -> Error {
    use io::ErrorKind::*;
    let guess = match error.kind() {
        ConnectionRefused | ConnectionReset | BrokenPipe | PermissionDenied => {
            ". It is on this node, so it has probably exited"
        }
        _ => "",
    };
    Error::new(ErrorKind::Launch, format!("cannot reach rank {rank}: {error}{guess}"))
}

impl Node {
    /// Makes this rank reachable, and returns when all ranks are on their nodes.
    pub(crate) fn join(launcher: &'static Launcher, settings: &Settings) -> Result<Node> {
        let failed =
            |error| Error::new(ErrorKind::Launch, format!("cannot set up shared memory: {error}"));
        let (rank, size) = (launcher.rank, launcher.size);
        let lanes = (size + SPARE_LANES).min(MAX_LANES);
        let (segment, file) = Segment::create(lanes).map_err(failed)?;
        let door = Door::open().map_err(failed)?;
        door.offer(SEGMENT_KEY, vec![(file, 0)]);
        door.on_breakdown(|error| {
            let message = format!("cannot answer the other ranks: {error}");
            launcher.fail(&Error::new(ErrorKind::Launch, message))
        });
        if launcher.exists() {
            Process::admit_siblings();
        }
        let id = places::own_node(launcher, settings);
        let Gathering { card, board, neighbours } = gather(launcher, id, segment, &door)?;
        let spare = neighbours.len()..lanes.min(neighbours.len() + SPARE_LANES);
        let links = vec![Cell::new(None); size + spare.len()];
        let guests = Guests::at(&door, id, size as Peer, spare);
        places::begin(id, &guests);

        let (job, key, network) = (card.job, card.key, OnceCell::new());
        let node = Node {
            rank,
            job,
            id,
            segment,
            door,
            launcher,
            key,
            board,
            neighbours,
            guests,
            links,
            network,
        };
        let own =
            Link::near(node.own_lane(), segment, node.door.address(), Some(Process::current()));
        node.keep_link(rank, own);
        if node.job_spans_nodes() {
            node.join_network(settings)?;
        }
        Ok(node)
    }

    /// Ends the start, when this rank is ready to answer. Each rank is watched by the one before it,
    /// which ends the job if the launcher does not.
    pub(crate) fn begin_watch(&self) -> Result<()> {
        if self.job_spans_nodes() {
            self.launcher.barrier()?;
        }
        // The launcher reports one that has died already.
        let _ = self.try_link((self.rank + 1) % self.launcher.size as Peer);
        Ok(())
    }

    pub(crate) fn board(&self) -> &'static Board {
        self.board
    }

    /// The job's ranks on this node.
    pub(crate) fn neighbours(&self) -> impl Iterator<Item = Peer> {
        self.neighbours.iter().map(|entry| entry.rank())
    }

    /// Whether the job's ranks on this node outnumber their cores.
    pub(crate) fn is_crowded(&self) -> bool {
        self.neighbours.len() > self.board.cores()
    }

    /// Whether they have two cores each.
    pub(crate) fn has_spare_cores(&self) -> bool {
        2 * self.neighbours.len() <= self.board.cores()
    }

    #[inline]
    pub(crate) fn job_spans_nodes(&self) -> bool {
        self.neighbours.len() < self.launcher.size
    }

    /// Every lane's index is below this.
    pub(crate) fn lanes(&self) -> usize {
        self.neighbours.len() + (self.links.len() - self.launcher.size)
    }

    /// The lane that `peer` writes to, unless it is a rank on another node.
    #[inline]
    pub(crate) fn lane_of(&self, peer: Peer) -> Option<usize> {
        if !self.job_spans_nodes() {
            Some(peer as usize)
        } else if self.is_guest(peer) {
            Some(self.neighbours.len() + (peer as usize - self.launcher.size))
        } else {
            self.neighbours.binary_search_by_key(&peer, |entry| entry.rank()).ok()
        }
    }

    /// Undoes [`Node::lane_of`].
    fn writer_of(&self, lane: usize) -> Peer {
        let guest = || (self.launcher.size + (lane - self.neighbours.len())) as Peer;
        self.neighbours.get(lane).map_or_else(guest, |entry| entry.rank())
    }

    fn own_lane(&self) -> usize {
        self.lane_of(self.rank).expect("a rank is on its own node")
    }

    /// Whether `peer` is a process of another job.
    #[inline]
    pub(crate) fn is_guest(&self, peer: Peer) -> bool {
        peer as usize >= self.launcher.size
    }

    /// Whether `peer` is reached through shared memory.
    pub(crate) fn is_near(&self, peer: Peer) -> bool {
        match self.is_guest(peer) {
            true => self.guests.identity(peer).node == self.id,
            false => self.lane_of(peer).is_some(),
        }
    }

    /// The link to `peer`, which is made on first contact. The job ends if that fails.
    #[inline]
    pub(crate) fn link(&self, peer: Peer) -> &Link {
        self.links[peer as usize].get().unwrap_or_else(|| {
            self.connect(peer).unwrap_or_else(|error| self.launcher.fail(&error))
        })
    }

    /// The same for a peer that may have gone.
    fn try_link(&self, peer: Peer) -> Result<&'static Link> {
        self.known_link(peer).map_or_else(|| self.connect(peer), Ok)
    }

    /// The same if there has been contact already.
    #[inline]
    pub(crate) fn known_link(&self, peer: Peer) -> Option<&'static Link> {
        self.links[peer as usize].get()
    }

    #[cold]
    fn connect(&self, peer: Peer) -> Result<&'static Link> {
        let link = match (self.is_near(peer), self.is_guest(peer)) {
            (true, false) => self.visit(peer)?,
            (true, true) => self.visit_guest(peer)?,
            (false, _) => self.reach(peer, &self.identity(peer)?)?,
        };
        Ok(self.keep_link(peer, link))
    }

    fn keep_link(&self, peer: Peer, link: Link) -> &'static Link {
        let link = &*Box::leak(Box::new(link));
        self.links[peer as usize].set(Some(link));
        link
    }

    fn visit(&self, rank: Peer) -> Result<Link> {
        let entry = self.neighbours[self.lane_of(rank).expect("it is on this node")];
        // A rank may exit after its last session, and need not hear what others then still tell it.
        let nowhere = || {
            let (segment, _) = Segment::create(1)?;
            segment.set_finished(true);
            Ok(Link::near(0, segment, entry.door(), None))
        };
        let attempt = || self.map_segment(rank, entry.door());
        // One that is exiting may hang up on a visitor just before its door closes.
        let (began, mut link) = (Instant::now(), attempt());
        while link.is_err() && entry.is_finished() && began.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(1));
            link = if entry.door().is_deserted() { nowhere() } else { attempt() };
        }
        link.map_err(|error| unreachable(rank, error))
    }

    fn map_segment(&self, rank: Peer, at: Address) -> io::Result<Link> {
        let (launcher, lane) = (self.launcher, self.own_lane());
        let (parcel, process) = at.fetch(SEGMENT_KEY)?;
        let segment = Segment::map(&parcel[0].0, lane + 1)?;
        if let Some(process) = process {
            self.door.watch(process, move || {
                if !segment.is_finished() {
                    std::thread::sleep(GRACE);
                    let message = format!("rank {rank} ended before MPI_Finalize");
                    launcher.fail(&Error::new(ErrorKind::Launch, message));
                }
            });
        }
        Ok(Link::near(lane, segment, at, process))
    }

    /// Whether `peer` has a core that shares a cache with this one's. Two copies there take a third of the
    /// time of the system's one, on an EPYC 9005.
    pub(crate) fn shares_cache_with(&self, peer: Peer) -> bool {
        self.link(peer).is_close() && !self.is_crowded()
    }

    /// Tells the processes on this node whether this one may exit.
    pub(crate) fn set_finished(&self, finished: bool) {
        self.segment.set_finished(finished);
        self.neighbours[self.own_lane()].set_finished(finished);
    }

    /// Whether every process that this one has met may exit, or has.
    pub(crate) fn all_are_finished(&self) -> bool {
        self.links.iter().filter_map(Cell::get).all(Link::is_finished)
    }

    /// Gets the descriptors that `peer` has put out under `key`.
    pub(crate) fn fetch(&self, peer: Peer, key: u64) -> io::Result<Parcel> {
        let door =
            self.link(peer).door().ok_or_else(|| io::Error::other("it is on another node"))?;
        Ok(door.fetch(key)?.0)
    }

    /// Tells `peer` that `change` bytes more of its payload are kept here unmatched.
    #[inline]
    pub(crate) fn hold_payload(&self, peer: Peer, change: i64) {
        if let Some(far) = self.links[peer as usize].get().and_then(Link::as_far) {
            far.hold(change);
        } else if let Some(lane) = self.lane_of(peer) {
            self.segment.lane(lane).ring.hold(change);
        }
    }

    /// The staging memory, of this rank or another of the job, that holds `address`. A guest's does
    /// not count, since it must stay free of pins to be unmapped.
    pub(crate) fn staging_around(&self, address: usize) -> Option<Range<usize>> {
        let links = self.neighbours().filter_map(|rank| self.links[rank as usize].get());
        std::iter::once(&self.segment)
            .chain(links.map(Link::segment))
            .map(Segment::staging)
            .find(|range| range.contains(&address))
    }
}
