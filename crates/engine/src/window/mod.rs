//! One-sided access.
//!
//! The origin does an access itself where both ends are host memory that it can reach. Otherwise it
//! asks the target, whose service thread it wakes if the target is computing, and the data moves as
//! ordinary messages. Either way an accumulation holds the target's latch, so the two ways mix.

mod action;
mod direct;
mod ledger;
mod lock;
mod origin;
mod target;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use weft_layout::Layout;
use weft_shm::{Latch, Region};

pub use self::action::{Access, Action, Update};
use self::direct::Reach;
use self::ledger::Ledger;
pub(crate) use self::origin::Awaited;
pub(crate) use self::target::Exposed;
use crate::error::{Error, ErrorKind, Result};
use crate::{Envelope, Pattern, Peer};

/// Where one rank's part of a window lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// In the window's region, at this offset.
    Region(usize),
    /// In the rank's own host memory, at this address.
    Host(usize),
    /// In other memory of the rank's, at this address.
    Elsewhere(usize),
    /// In whatever the rank attaches. Places are addresses.
    Attached,
    /// On another node.
    Far,
}

/// The memory that a team has opened to each other.
pub struct Window {
    context: u64,
    rank: usize,
    peers: Arc<[Peer]>,
    /// This node's. It starts with a latch for each rank.
    region: Region,
    /// That of this rank's part.
    size: usize,
    sites: Vec<(Site, Reach)>,
    /// The end of each attached range, by its start.
    attached: Mutex<BTreeMap<usize, usize>>,
    ledger: Ledger,
}

impl Window {
    /// The bytes at the start of the region that belong to the window itself.
    pub fn header(ranks: usize) -> usize {
        ranks * size_of::<Latch>()
    }

    /// A window of `peers`, in which this process is `rank` and opens `size` bytes. Nothing else
    /// uses `context`.
    pub fn new(
        context: u64,
        (rank, peers): (usize, Arc<[Peer]>),
        region: Region,
        sites: impl IntoIterator<Item = Site>,
        size: usize,
    ) -> Arc<Window> {
        let sites = sites.into_iter().map(|site| (site, Reach::default())).collect();
        let (attached, ledger) = Default::default();
        Arc::new(Window { context, rank, peers, region, size, sites, attached, ledger })
    }

    /// The locks on `rank`'s part.
    #[inline]
    fn latch(&self, rank: usize) -> &Latch {
        self.region.latch(rank)
    }

    /// Where `rank`'s part starts in this process, if it lies here at all.
    #[inline]
    pub fn base(&self, rank: usize) -> Option<usize> {
        match self.sites[rank].0 {
            Site::Region(offset) => Some(self.region.start() + offset),
            _ if rank != self.rank => None,
            Site::Host(address) | Site::Elsewhere(address) => Some(address),
            Site::Attached => Some(0),
            Site::Far => None,
        }
    }

    /// Opens more memory to the others. If it overlaps what is open already, that is the error.
    ///
    /// # Safety
    /// The memory stays valid until it is detached or the window closed.
    pub unsafe fn attach(&self, Range { start, end }: Range<usize>) -> Result<(), Range<usize>> {
        let mut attached = self.attached.lock();
        match attached.range(..end.max(start + 1)).next_back() {
            Some((&first, &last)) if last > start || first == start => Err(first..last),
            _ => {
                attached.insert(start, end);
                Ok(())
            }
        }
    }

    /// Closes the range that starts at an address, and says whether there was one.
    pub fn detach(&self, start: usize) -> bool {
        self.attached.lock().remove(&start).is_some()
    }

    /// Fails unless every byte of `place` is attached.
    fn check_attached(&self, place: &Layout) -> Result<()> {
        let attached = self.attached.lock();
        let first_gap = |Range { start, end }: Range<isize>| {
            let mut at = start as usize;
            while at < end as usize {
                match attached.range(..=at).next_back() {
                    Some((_, &last)) if last > at => at = last,
                    _ => return Some(at),
                }
            }
            None
        };
        let mut runs = place.runs(0..place.size());
        let gap = first_gap(place.bounds()).and_then(|_| {
            runs.find_map(|run| first_gap(run.offset..run.offset + run.len as isize))
        });
        gap.map_or(Ok(()), |address| {
            let cure = "it must call MPI_Win_attach first";
            Err(Error::new(
                ErrorKind::Range,
                format!("nothing is attached at {address:#x}: {cure}"),
            ))
        })
    }

    fn envelope(&self, tag: u32) -> Envelope {
        Envelope { context: self.context, source: self.rank as u32, tag }
    }

    fn pattern(&self, from: usize, tag: u32) -> Pattern {
        Pattern { context: self.context, source: Some(from as u32), tag: Some(tag) }
    }
}
