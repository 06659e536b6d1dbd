//! Descriptions that a rank writes once, so that its frames need only name their places.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// How many a shelf holds.
pub const SHELF_PLACES: usize = 4096;
const WORDS: usize = 10;

/// One description.
pub type Label = [u8; 8 * WORDS];

/// All zeros is an empty shelf. The frame that names a place releases what was put there before.
#[repr(C)]
pub struct Shelf([[AtomicU64; WORDS]; SHELF_PLACES]);

impl Shelf {
    /// Only the owner does this, while nobody has reason to read the place.
    pub fn put(&self, place: usize, label: &Label) {
        for (word, bytes) in self.0[place].iter().zip(label.as_chunks().0) {
            word.store(u64::from_ne_bytes(*bytes), Relaxed);
        }
    }

    /// What lies at `place`.
    pub fn get(&self, place: usize) -> Label {
        std::array::from_fn(|at| self.0[place][at / 8].load(Relaxed).to_ne_bytes()[at % 8])
    }
}
