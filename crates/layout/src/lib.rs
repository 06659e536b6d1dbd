//! Datatypes as canonical layouts, with host pack, unpack and reduction loops.
//!
//! ```
//! use weft_layout::{Dim, Layout, Leaf};
//!
//! // One face of a 128 x 128 x 128 grid of doubles: the two loops fuse into one.
//! let face = Layout::block(8).repeated(128, 1024)?.repeated(128, 128 * 1024)?;
//! let strided = face.strided();
//! assert_eq!(strided.dims[..], [Dim { count: 128 * 128, stride: 1024 }]);
//! assert!(matches!(strided.leaf, Leaf::Block(8)));
//! # Ok::<(), weft_layout::Overflow>(())
//! ```

mod blocks;
mod caches;
mod concat;
mod layout;
mod node;
mod pack;
mod reduce;
mod rows;
mod seek;
mod streaming;
mod strided;
mod walk;
mod words;

pub use caches::{prefetch, prefetch_to_write};
pub use layout::{Layout, Overflow};
pub use pack::copy;
pub use reduce::{Op, Scalar, combine};
pub use rows::copy_run;
pub use streaming::{stream, streaming_pays};
pub use strided::{Dim, Leaf, Strided};
pub use walk::{Run, Tile};
