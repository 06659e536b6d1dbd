//! Frames from one process to another.
//!
//! A frame takes one cell, whose stamp shares a cache line with the frame's head and with a short
//! body, so that such a frame crosses in a single line. Longer bodies lie in a ring of their own.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use weft_layout::{prefetch, prefetch_to_write};

use crate::sync::{AtomicU32, AtomicU64, Bytes};

/// The longest body that travels in its cell.
pub const INLINE: usize = 40;

const LINE: usize = 64;
/// The producer asks for a cell this many frames early, so that a burst does not wait for each line.
const AHEAD: usize = 4;
/// The same for the consumer.
const READ_AHEAD: usize = 10;
/// A cell holds the kind, the body's length, the head and a short body, after its stamp.
const KIND: usize = 0;
const LEN: usize = 2;
const HEAD: usize = 4;
const BODY: usize = 20;

#[repr(C, align(64))]
struct Cell {
    /// The frame's number, counted from 1. Its store releases the frame.
    stamp: AtomicU32,
    content: Bytes<{ BODY + INLINE }>,
}

/// What the consumer tells the producer, which looks only when the ring seems full.
#[repr(C, align(128))]
struct Feedback {
    /// Frames consumed in the low half and body bytes in the high. Its store releases their room.
    consumed: AtomicU64,
    held: AtomicU64,
    producer_waits: AtomicU32,
}

/// Room for `CELLS` frames and `BYTES` of long bodies, both powers of two. All zeros is an empty ring.
#[repr(C)]
pub struct Ring<const CELLS: usize, const BYTES: usize> {
    feedback: Feedback,
    cells: [Cell; CELLS],
    bodies: Bytes<BYTES>,
}

// SAFETY: the one producer and one consumer hand each byte over with a release and an acquire.
unsafe impl<const CELLS: usize, const BYTES: usize> Sync for Ring<CELLS, BYTES> {}

#[cfg(loom)]
impl<const CELLS: usize, const BYTES: usize> Default for Ring<CELLS, BYTES> {
    fn default() -> Self {
        let (consumed, held, producer_waits) = Default::default();
        let cells =
            std::array::from_fn(|_| Cell { stamp: AtomicU32::new(0), content: Bytes::new() });
        Ring { feedback: Feedback { consumed, held, producer_waits }, cells, bodies: Bytes::new() }
    }
}

/// A frame, while it still lies in the ring.
pub struct Frame<'a> {
    /// What the rest means.
    pub kind: u16,
    /// Two words that every frame has room for.
    pub head: [u64; 2],
    /// The payload.
    pub body: &'a [u8],
}

/// How far one end has come. Both counts wrap.
#[derive(Clone, Copy, Default)]
struct Position {
    frames: u32,
    bytes: u32,
}

impl Position {
    /// The position after a frame with this body, and where a long body starts. None wraps around.
    #[inline]
    fn advance<const BYTES: usize>(self, len: usize) -> (Position, usize) {
        let (mut start, mut taken) = (self.bytes as usize % BYTES, 0);
        if len > INLINE {
            taken = len.next_multiple_of(LINE);
            if start + taken > BYTES {
                (taken, start) = (taken + BYTES - start, 0);
            }
        }
        (
            Position {
                frames: self.frames.wrapping_add(1),
                bytes: self.bytes.wrapping_add(taken as u32),
            },
            start,
        )
    }
}

/// The writing end.
pub struct Producer<'a, const CELLS: usize, const BYTES: usize> {
    ring: &'a Ring<CELLS, BYTES>,
    written: Position,
    consumed: Position,
    held: u64,
}

impl<'a, const CELLS: usize, const BYTES: usize> Producer<'a, CELLS, BYTES> {
    /// # Safety
    /// The ring has never had a producer.
    pub unsafe fn new(ring: &'a Ring<CELLS, BYTES>) -> Self {
        const { assert!(CELLS.is_power_of_two() && BYTES.is_power_of_two() && BYTES / 2 <= 1 << 16) };
        Producer { ring, written: Position::default(), consumed: Position::default(), held: 0 }
    }

    #[inline]
    fn fits(&self, next: Position) -> bool {
        next.frames.wrapping_sub(self.consumed.frames) as usize <= CELLS
            && next.bytes.wrapping_sub(self.consumed.bytes) as usize <= BYTES
    }

    #[cold]
    fn refresh(&mut self) {
        let consumed = self.ring.feedback.consumed.load(Acquire);
        self.consumed = Position { frames: consumed as u32, bytes: (consumed >> 32) as u32 };
        self.held = self.ring.feedback.held.load(Relaxed);
    }

    /// Writes a frame whose body `fill` supplies, unless there is no room. A body is shorter than
    /// half of `BYTES`.
    #[inline(always)]
    pub fn push(
        &mut self,
        kind: u16,
        head: [u64; 2],
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        assert!(len < BYTES / 2);
        let (next, start) = self.written.advance::<BYTES>(len);
        if !self.fits(next) {
            self.refresh();
            if !self.fits(next) {
                self.ring.feedback.producer_waits.store(1, Relaxed);
                return false;
            }
        }
        let cell = &self.ring.cells[self.written.frames as usize % CELLS];
        // SAFETY: the frame fits, so the consumer has released the cell and these bytes.
        unsafe {
            fill(if len <= INLINE {
                cell.content.write(BODY..BODY + len)
            } else {
                self.ring.bodies.write(start..start + len)
            });
            let content = cell.content.write(0..BODY);
            content[KIND..LEN].copy_from_slice(&kind.to_ne_bytes());
            content[LEN..HEAD].copy_from_slice(&(len as u16).to_ne_bytes());
            content[HEAD..HEAD + 8].copy_from_slice(&head[0].to_ne_bytes());
            content[HEAD + 8..BODY].copy_from_slice(&head[1].to_ne_bytes());
        }
        cell.stamp.store(next.frames, Release);
        prefetch_to_write(&self.ring.cells[(next.frames as usize + AHEAD) % CELLS]);
        self.written = next;
        true
    }

    /// Takes the lines for a next body of `len` bytes from the consumer's cache, by storing to each. A
    /// prefetch is too weak for that.
    pub fn prepare(&mut self, len: usize) {
        assert!((INLINE + 1..BYTES / 2).contains(&len));
        let (next, start) = self.written.advance::<BYTES>(len);
        if !self.fits(next) {
            self.refresh();
        }
        if self.fits(next) {
            // SAFETY: such a frame fits, so the consumer has released these bytes.
            let body = unsafe { self.ring.bodies.write(start..start + len) };
            body.iter_mut().step_by(LINE).for_each(|byte| *byte = 0);
        }
    }

    /// How long it takes to fetch a line from the consumer's cache, if that has read a frame lately.
    #[cfg(not(loom))]
    pub fn time_a_line(&mut self) -> Option<std::time::Duration> {
        let now = std::time::Instant::now;
        let (frames, before, start) = (self.consumed.frames, now(), now());
        self.refresh();
        let with_clock = start.elapsed();
        (self.consumed.frames != frames).then(|| with_clock.saturating_sub(start - before))
    }

    /// Whether the consumer holds more than `limit` bytes. The answer may be a ring's worth behind.
    #[inline]
    pub fn consumer_holds_over(&mut self, limit: u64) -> bool {
        self.held > limit && {
            self.refresh();
            self.held > limit
        }
    }
}

/// The coming of one frame, which can be watched for without the [`Consumer`].
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    stamp: &'a AtomicU32,
    number: u32,
}

impl Arrival<'_> {
    /// Asks for its cell, so that a look at many lanes waits for all their lines at once.
    #[inline(always)]
    pub fn prefetch(self) {
        prefetch(self.stamp);
    }

    /// Whether the frame lies in its cell.
    #[inline(always)]
    pub fn has_come(self) -> bool {
        self.stamp.load(Acquire) == self.number
    }
}

/// The reading end.
pub struct Consumer<'a, const CELLS: usize, const BYTES: usize> {
    ring: &'a Ring<CELLS, BYTES>,
    read: Position,
}

impl<const CELLS: usize, const BYTES: usize> Ring<CELLS, BYTES> {
    /// Tells the producer that its consumer now keeps `change` bytes more of what was sent. Only the
    /// consumer calls this.
    #[inline]
    pub fn hold(&self, change: i64) {
        self.feedback
            .held
            .store(self.feedback.held.load(Relaxed).wrapping_add_signed(change), Relaxed);
    }
}

impl<'a, const CELLS: usize, const BYTES: usize> Consumer<'a, CELLS, BYTES> {
    /// # Safety
    /// The ring has never had a consumer.
    pub unsafe fn new(ring: &'a Ring<CELLS, BYTES>) -> Self {
        Consumer { ring, read: Position::default() }
    }

    /// What will tell that the next frame has come.
    #[inline(always)]
    pub fn arrival(&self) -> Arrival<'a> {
        let cell = &self.ring.cells[self.read.frames as usize % CELLS];
        Arrival { stamp: &cell.stamp, number: self.read.frames.wrapping_add(1) }
    }

    /// Shows the next frame to `take`, and frees its room if that says so. Says whether it did.
    #[inline(always)]
    pub fn pop_if(&mut self, take: impl FnOnce(Frame) -> bool) -> bool {
        if !self.arrival().has_come() {
            return false;
        }
        let cell = &self.ring.cells[self.read.frames as usize % CELLS];
        // SAFETY: the stamp shows that the producer has released the cell.
        let content = unsafe { cell.content.read(0..BODY + INLINE) };
        let short = |at: usize| u16::from_ne_bytes([content[at], content[at + 1]]);
        let long = |at: usize| u64::from_ne_bytes(content[at..].as_chunks().0[0]);
        let len = usize::from(short(LEN));
        let (next, start) = self.read.advance::<BYTES>(len);
        let body = if len <= INLINE {
            &content[BODY..][..len]
        } else {
            // SAFETY: the same stamp released the body, which stays ours until `consumed` moves on.
            unsafe { self.ring.bodies.read(start..start + len) }
        };
        if !take(Frame { kind: short(KIND), head: [long(HEAD), long(HEAD + 8)], body }) {
            return false;
        }
        self.read = next;
        self.ring
            .feedback
            .consumed
            .store(u64::from(next.bytes) << 32 | u64::from(next.frames), Release);
        true
    }

    /// Asks for a later cell of a burst. Outside of one that would only take the line from the producer.
    #[inline(always)]
    pub fn look_ahead(&self) {
        prefetch(&self.ring.cells[(self.read.frames as usize + READ_AHEAD) % CELLS]);
    }

    /// Whether the producer has found the ring full since this was last asked.
    #[inline]
    pub fn producer_waited(&mut self) -> bool {
        let waits = &self.ring.feedback.producer_waits;
        waits.load(Relaxed) != 0 && waits.swap(0, Relaxed) != 0
    }
}

#[cfg(not(loom))]
const _: () = assert!(size_of::<Cell>() == LINE);
