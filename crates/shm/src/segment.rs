//! A rank's shared memory: a header, staging memory, and a lane for each process that sends to it.
//!
//! Only the pages in use take memory, so a lane costs nothing until its rank sends.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use rustix::fs::fstat;
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};
use weft_os::naming_limit;

use crate::file::memory_file;
use crate::{Bell, Board, Claims, Consumer, Porter, Producer, Ring, Shelf};

/// Enough for the bursts of several threads, whose messages would otherwise wait as tasks.
const CELLS: usize = 1024;
const BODIES: usize = 128 << 10;

/// The longest body of a frame.
pub const MAX_FRAME: usize = BODIES / 2 - 1;
/// The size of a segment's staging memory.
pub const STAGING: usize = 8 << 20;

/// The most lanes in a segment.
pub const MAX_LANES: usize = 4096;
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
    shelf: Shelf,
}

/// All that one rank sends to another.
#[repr(C, align(4096))]
pub struct Lane {
    /// The reader polls this lane, so the writer need not press the doorbell.
    watched: AtomicBool,
    /// The frames.
    pub ring: Ring<CELLS, BODIES>,
}

impl Lane {
    /// Promises the writer that the lane is polled from now on.
    pub fn watch(&self) {
        self.watched.store(true, Relaxed);
    }

    /// Makes it a lane that has never been used.
    ///
    /// # Safety
    /// Its writer and its reader are gone.
    pub unsafe fn reset(&self) {
        self.watched.store(false, Relaxed);
        // SAFETY: nobody else uses the ring, whose state lies in atomics and cells, and zeros are valid.
        unsafe { ptr::from_ref(&self.ring).cast_mut().write_bytes(0, 1) };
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

/// A mapped segment. What it hands out lives for ever, or until [`Segment::unmap`].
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

    /// A new segment, and the descriptor that the others need.
    pub fn create(lanes: usize) -> io::Result<(Segment, OwnedFd)> {
        if lanes > MAX_LANES {
            return Err(io::Error::other(format!("a node can have at most {MAX_LANES} ranks")));
        }
        let file = memory_file("weft", Self::len(lanes))?;
        let segment = Self::map(&file, lanes)?;
        // A core dump would give memory to every page of every lane.
        let (start, len) = (segment.lanes.as_ptr().cast_mut().cast(), size_of_val(segment.lanes));
        // SAFETY: this advice changes no contents.
        let _ = unsafe { madvise(start, len, Advice::LinuxDontDump) };
        Ok((segment, file))
    }

    /// Maps a segment as far as its first `lanes`.
    pub fn map(file: impl AsFd, lanes: usize) -> io::Result<Segment> {
        let len = Self::len(lanes);
        let rest = (fstat(&file)?.st_size as usize).checked_sub(len);
        if !rest.is_some_and(|rest| rest.is_multiple_of(size_of::<Lane>())) {
            return Err(io::Error::other(
                "its shared memory has another size: it runs another version of Weft",
            ));
        }
        // SAFETY: the new mapping is page-aligned, has room for the header and the lanes, and stays.
        // Both consist of atomics and cells only, for which any bytes are valid.
        unsafe {
            let protection = ProtFlags::READ | ProtFlags::WRITE;
            let base = mmap(ptr::null_mut(), len, protection, MapFlags::SHARED, file, 0)
                .map_err(naming_limit)?;
            Ok(Segment {
                header: &*base.cast(),
                staging: base as usize + HEADER,
                lanes: std::slice::from_raw_parts(base.byte_add(HEADER + STAGING).cast(), lanes),
            })
        }
    }

    /// Undoes [`Segment::map`].
    ///
    /// # Safety
    /// Nothing that this mapping has handed out is used again, nor any copy of it.
    pub unsafe fn unmap(self) {
        let start = ptr::from_ref(self.header).cast_mut().cast();
        // SAFETY: the caller's promise. It fails only for a range that is not a mapping.
        let _ = unsafe { munmap(start, Self::len(self.lanes.len())) };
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

    /// What the owner says of the GPU memory that it exports.
    pub fn shelf(&self) -> &'static Shelf {
        &self.header.shelf
    }

    /// The node's board, if the owner came there first.
    pub fn board(&self) -> &'static Board {
        &self.header.board
    }

    /// A lane. The node's ranks have the first ones, in their order, and guests the rest.
    #[inline]
    pub fn lane(&self, index: usize) -> &'static Lane {
        &self.lanes[index]
    }

    /// The addresses of the memory that the owner parcels out for large messages.
    pub fn staging(&self) -> Range<usize> {
        self.staging..self.staging + STAGING
    }

    /// Records whether the owner may exit.
    pub fn set_finished(&self, finished: bool) {
        self.header.finished.store(finished, Release);
    }

    /// Whether the owner's exit is in order.
    pub fn is_finished(&self) -> bool {
        self.header.finished.load(Acquire)
    }
}
