//! This rank's place among the others: the launcher, and a link to each rank that it has met.

mod inbound;
mod launcher;
mod link;

use std::cell::OnceCell;
use std::ops::Range;
use std::time::Duration;

use weft_shm::{Address, Board, Door, Parcel, Process, Segment};

pub(crate) use self::inbound::Inbound;
pub(crate) use self::launcher::Launcher;
pub(crate) use self::link::{Link, Place};
use crate::Peer;
use crate::error::{Error, ErrorKind, Result};

/// The parcel that holds a rank's segment. The others hold exported GPU memory.
const SEGMENT_KEY: u64 = 0;

/// How long a rank that sees a peer die leaves it to the launcher, which knows more, to end the job.
const GRACE: Duration = Duration::from_secs(3);

pub(crate) struct Node {
    pub rank: Peer,
    pub segment: Segment,
    pub door: Door,
    launcher: &'static Launcher,
    links: Vec<OnceCell<Box<Link>>>,
}

fn address_key(rank: Peer) -> String {
    format!("weft-{}-{rank}", env!("CARGO_PKG_VERSION"))
}

impl Node {
    /// Makes this rank reachable, and returns when all ranks are.
    pub(crate) fn join(launcher: &'static Launcher) -> Result<Node> {
        let failed =
            |error| Error::new(ErrorKind::Launch, format!("cannot set up shared memory: {error}"));
        let (segment, file) = Segment::create(launcher.size).map_err(failed)?;
        let door = Door::open().map_err(failed)?;
        door.offer(SEGMENT_KEY, vec![(file, 0)]);
        if launcher.size > 1 {
            Process::admit_siblings();
        }
        launcher.put(&address_key(launcher.rank), &door.address().to_string())?;
        launcher.barrier()?;

        let links = (0..launcher.size).map(|_| OnceCell::new()).collect();
        let node = Node { rank: launcher.rank, segment, door, launcher, links };
        let first = node.connect(0)?;
        node.links[0].get_or_init(|| first);
        node.board().add_own_cores();
        launcher.barrier()?;
        Ok(node)
    }

    pub(crate) fn board(&self) -> &'static Board {
        self.link(0).segment.board()
    }

    /// The link to `peer`, which is made on first contact. The job ends if that fails.
    #[inline]
    pub(crate) fn link(&self, peer: Peer) -> &Link {
        self.links[peer as usize]
            .get_or_init(|| self.connect(peer).unwrap_or_else(|error| self.launcher.fail(&error)))
    }

    #[cold]
    fn connect(&self, peer: Peer) -> Result<Box<Link>> {
        if peer == self.rank {
            return Ok(Box::new(Link::new(
                self.rank,
                self.segment,
                self.door.address(),
                Some(Process::current()),
            )));
        }
        let unreachable = |error: &dyn std::fmt::Display| {
            let cure = "All ranks must run on one node, as one user, with the same version of Weft";
            Error::new(ErrorKind::Launch, format!("cannot reach rank {peer}: {error}. {cure}"))
        };
        let address = self.launcher.get(&address_key(peer)).map_err(|error| unreachable(&error))?;
        let address: Address = address.parse().map_err(|error| unreachable(&error))?;
        let (parcel, process) = address.fetch(SEGMENT_KEY).map_err(|error| unreachable(&error))?;
        let segment =
            Segment::map(&parcel[0].0, self.links.len()).map_err(|error| unreachable(&error))?;
        if let Some(process) = process {
            let launcher = self.launcher;
            self.door.watch(process, move || {
                if !segment.is_finished() {
                    std::thread::sleep(GRACE);
                    launcher.fail(&Error::new(
                        ErrorKind::Launch,
                        format!("rank {peer} ended before MPI_Finalize"),
                    ));
                }
            });
        }
        Ok(Box::new(Link::new(self.rank, segment, address, process)))
    }

    /// Gets the descriptors that `peer` has put out under `key`.
    pub(crate) fn fetch(&self, peer: Peer, key: u64) -> std::io::Result<Parcel> {
        Ok(self.link(peer).address.fetch(key)?.0)
    }

    /// The staging memory, of this rank or another, that holds `address`.
    pub(crate) fn staging_around(&self, address: usize) -> Option<Range<usize>> {
        let others = self.links.iter().filter_map(OnceCell::get).map(|link| &link.segment);
        std::iter::once(&self.segment)
            .chain(others)
            .map(Segment::staging)
            .find(|range| range.contains(&address))
    }
}
