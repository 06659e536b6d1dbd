//! A rank's shared memory: a header, staging memory, and a lane from each rank of the node.
//!
//! Only the pages in use take memory, so a lane costs nothing until its rank sends.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use rustix::fs::{MemfdFlags, fstat, ftruncate, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap};

use crate::{Bell, Board, Claims, Consumer, Porter, Producer, Ring};

const CELLS: usize = 256;
const BODIES: usize = 128 << 10;

/// The longest body of a frame.
pub const MAX_FRAME: usize = BODIES / 2 - 1;
/// The size of a segment's staging memory.
pub const STAGING: usize = 8 << 20;

/// The most ranks on a node.
const MAX_LANES: usize = 4096;
/// Staging memory is page-locked on its own, so it starts and ends on a page of any size.
const HEADER: usize = size_of::<Header>().next_multiple_of(64 << 10);

/// The writing end of a lane.
pub type LaneWriter = Producer<'static, CELLS, BODIES>;
/// The reading end of a lane.
pub type LaneReader = Consumer<'static, CELLS, BODIES>;

#[repr(C)]
struct Header {
    bell: Bell,
    porter: Porter,
    doorbell: Doorbell,
    claims: Claims<1024>,
    board: Board,
    finished: AtomicBool,
}

/// All that one rank sends to another.
#[repr(C, align(4096))]
pub struct Lane {
    /// The reader polls this lane, so the writer need not press the doorbell. It is never cleared.
    watched: AtomicBool,
    /// The frames.
    pub ring: Ring<CELLS, BODIES>,
}

impl Lane {
    /// Promises the writer that the lane is polled from now on.
    pub fn watch(&self) {
        self.watched.store(true, Relaxed);
    }
}

/// Tells which lanes have news, so that polling does not grow with the number of ranks.
#[repr(C, align(128))]
pub struct Doorbell {
    /// A bit for each of `words`.
    summary: AtomicU64,
    words: [AtomicU64; MAX_LANES / 64],
}

impl Doorbell {
    /// Announces what was just written to `lane`, which is the `index`th.
    #[inline]
    pub fn press(&self, lane: &Lane, index: usize) {
        if !lane.watched.load(Relaxed) {
            self.words[index / 64].fetch_or(1 << (index % 64), Release);
            self.summary.fetch_or(1 << (index / 64), Release);
        }
    }

    /// Calls `visit` with each lane announced since the last answer.
    #[inline]
    pub fn answer(&self, mut visit: impl FnMut(usize)) {
        if self.summary.load(Relaxed) != 0 {
            for word in bits(self.summary.swap(0, Acquire)) {
                bits(self.words[word].swap(0, Acquire)).for_each(|bit| visit(word * 64 + bit));
            }
        }
    }
}

fn bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}

/// A mapped segment. It is never unmapped, so what it hands out lives for ever.
#[derive(Clone, Copy)]
pub struct Segment {
    header: &'static Header,
    staging: usize,
    lanes: &'static [Lane],
}

impl Segment {
    fn len(lanes: usize) -> usize {
        HEADER + STAGING + lanes * size_of::<Lane>()
    }

    /// A new segment for a node of `lanes` ranks, and the descriptor that the others need.
    pub fn create(lanes: usize) -> io::Result<(Segment, OwnedFd)> {
        if lanes > MAX_LANES {
            return Err(io::Error::other(format!("a node can have at most {MAX_LANES} ranks")));
        }
        let file = memfd_create("weft", MemfdFlags::CLOEXEC)?;
        ftruncate(&file, Self::len(lanes) as u64)?;
        Ok((Self::map(&file, lanes)?, file))
    }

    /// Maps a segment that was created for as many `lanes`.
    pub fn map(file: impl AsFd, lanes: usize) -> io::Result<Segment> {
        let len = Self::len(lanes);
        if fstat(&file)?.st_size as usize != len {
            return Err(io::Error::other(
                "its shared memory has another size: it runs another version of Weft",
            ));
        }
        // SAFETY: the new mapping is page-aligned, has room for the header and the lanes, and stays.
        // Both consist of atomics and cells only, for which any bytes are valid.
        unsafe {
            let protection = ProtFlags::READ | ProtFlags::WRITE;
            let base = mmap(ptr::null_mut(), len, protection, MapFlags::SHARED, file, 0)?;
            Ok(Segment {
                header: &*base.cast(),
                staging: base as usize + HEADER,
                lanes: std::slice::from_raw_parts(base.byte_add(HEADER + STAGING).cast(), lanes),
            })
        }
    }

    /// What the owner's threads sleep on.
    #[inline]
    pub fn bell(&self) -> &'static Bell {
        &self.header.bell
    }

    /// Where the owner's service thread sleeps.
    pub fn porter(&self) -> &'static Porter {
        &self.header.porter
    }

    /// Where writers announce frames.
    #[inline]
    pub fn doorbell(&self) -> &'static Doorbell {
        &self.header.doorbell
    }

    /// The work that the owner has put up for others.
    pub fn claims(&self) -> &'static Claims<1024> {
        &self.header.claims
    }

    /// The node's board, if this is the first rank's segment.
    pub fn board(&self) -> &'static Board {
        &self.header.board
    }

    /// The lane that rank `index` of the node writes to.
    #[inline]
    pub fn lane(&self, index: usize) -> &'static Lane {
        &self.lanes[index]
    }

    /// The addresses of the memory that the owner parcels out for large messages.
    pub fn staging(&self) -> Range<usize> {
        self.staging..self.staging + STAGING
    }

    /// Records that the owner may exit from now on.
    pub fn mark_finished(&self) {
        self.header.finished.store(true, Release);
    }

    /// Whether the owner's exit is in order.
    pub fn is_finished(&self) -> bool {
        self.header.finished.load(Acquire)
    }
}
