//! An aggregator's part in a round of a collective access: it reads or writes one domain of the file
//! for all ranks.

use std::ops::Range;

use weft_layout::{Layout, Tile};

use super::Flow;
use super::coverage::Coverage;
use super::disk::{Disk, SIEVE_HOLE};
use super::exchange::{receive, send};
use super::extent::Extent;
use super::room::Room;
use crate::{Comm, Result, ensure};

/// What one rank accesses in a domain: four numbers for each tile, with offsets from the domain's start.
pub(super) struct Claim(pub(super) Vec<i64>);

impl Claim {
    pub(super) fn new(extent: &Extent, domain: usize) -> Claim {
        let tiles = extent.layout.tiles(extent.stream.clone());
        let words = |tile: Tile| [tile.offset as usize - domain, tile.width, tile.pitch, tile.rows];
        Claim(tiles.flat_map(words).map(|word| word as i64).collect())
    }

    fn tiles(&self) -> impl Iterator<Item = [usize; 4]> {
        self.0.as_chunks().0.iter().map(|words| words.map(|word| word as usize))
    }

    fn len(&self) -> usize {
        self.tiles().map(|[_, width, _, rows]| width * rows).sum()
    }

    /// Copies its bytes between the domain's `image` and their `packed` form. A read packs them.
    fn copy(&self, flow: Flow, image: &mut [u8], mut packed: &mut [u8]) {
        for [offset, width, pitch, rows] in self.tiles() {
            let span = &mut image[offset..offset + (rows - 1) * pitch + width];
            let layout = Layout::block(width).repeated(rows, pitch as isize);
            let bytes = packed.split_off_mut(..width * rows).expect("the claim gave the length");
            let (tile, stream) = (layout.expect("it fits the image"), 0..bytes.len());
            // SAFETY: `span` holds the whole tile, and `bytes` is as long as its packed form.
            unsafe {
                match flow {
                    Flow::Read => tile.pack(span.as_ptr(), stream, bytes.as_mut_ptr()),
                    Flow::Write => tile.unpack(span.as_mut_ptr(), stream, bytes.as_ptr()),
                }
            }
        }
    }
}

/// The bytes that some claims cover, with any holes of up to `hole` bytes inside a tile.
fn coverage(claims: &[Claim], domain_len: usize, hole: usize) -> Coverage {
    let mut coverage = Coverage::new(domain_len);
    for [offset, width, pitch, rows] in claims.iter().flat_map(Claim::tiles) {
        if pitch - width <= hole {
            coverage.add(offset..offset + (rows - 1) * pitch + width);
        } else {
            (0..rows).map(|row| offset + row * pitch).for_each(|at| coverage.add(at..at + width));
        }
    }
    coverage
}

/// The ranks that have claims, with a place for each one's bytes, in batches that fit `room` bytes. There
/// are several only if claims overlap.
fn batches(claims: &[Claim], room: usize) -> Vec<Vec<(usize, Range<usize>)>> {
    let (mut batches, mut used) = (Vec::new(), room);
    for (rank, len) in claims.iter().map(Claim::len).enumerate().filter(|&(_, len)| len > 0) {
        if used + len > room {
            batches.push(Vec::new());
            used = 0;
        }
        batches.last_mut().expect("one has been begun").push((rank, used..used + len));
        used += len;
    }
    batches
}

/// Whatever fails, it goes on to trade every message of the round, so that no rank is left waiting.
pub(super) struct Aggregator {
    domain_len: usize,
    /// The domain as it is in the file.
    image: Room,
    /// The ranks' bytes as they travel.
    packed: Room,
}

impl Aggregator {
    pub(super) fn new(domain_len: usize) -> Result<Aggregator> {
        Ok(Aggregator { domain_len, image: Room::new(domain_len)?, packed: Room::new(domain_len)? })
    }

    /// Collects what the ranks write to the domain at an offset, and writes those bytes and no others.
    pub(super) fn write(
        &mut self,
        comm: &Comm,
        disk: &Disk,
        domain: usize,
        claims: &[Claim],
    ) -> Result<()> {
        let (image, mut result) = (self.image.reclaim()?, Ok(()));
        for batch in batches(claims, self.domain_len) {
            for (rank, place) in &batch {
                self.packed.lend(place.clone(), |room| receive(comm, room, *rank));
            }
            result = result.and(self.packed.reclaim().map(|packed| {
                for (rank, place) in batch {
                    claims[rank].copy(Flow::Write, image, &mut packed[place]);
                }
            }));
        }
        result?;
        let written = coverage(claims, self.domain_len, 0);
        written.ranges(0).try_for_each(|bytes| disk.write_at(domain + bytes.start, &image[bytes]))
    }

    /// Reads what the ranks want of the domain at an offset, and sends each its bytes.
    pub(super) fn read(
        &mut self,
        comm: &Comm,
        disk: &Disk,
        domain: usize,
        claims: &[Claim],
    ) -> Result<()> {
        let image = self.image.reclaim()?;
        let wanted = coverage(claims, self.domain_len, SIEVE_HOLE);
        let mut result = wanted.ranges(SIEVE_HOLE).try_for_each(|bytes| {
            let whole =
                disk.read_at(domain + bytes.start, &mut image[bytes.clone()])? == bytes.len();
            ensure!(whole, Io, "{} was cut short while it was being read", disk.path.display());
            Ok(())
        });
        for batch in batches(claims, self.domain_len) {
            result = result.and(self.packed.reclaim().map(|packed| {
                for (rank, place) in batch.iter().cloned() {
                    claims[rank].copy(Flow::Read, image, &mut packed[place]);
                }
            }));
            for (rank, place) in batch {
                self.packed.lend(place, |room| send(comm, room, rank));
            }
        }
        result.and(self.packed.reclaim().map(drop))
    }
}
