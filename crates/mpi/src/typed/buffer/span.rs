//! A buffer's memory, and the only way from it to an untyped address.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use crate::{Address, Basic, Blocks, Data, Datatype, Parts, Result, Width, ensure};

/// The bytes of an element.
#[inline(always)]
pub(crate) const fn unit_of<T: Pod>() -> usize {
    const { assert!(size_of::<T>() > 0, "an element must have at least one byte") };
    size_of::<T>()
}

/// An element as a datatype of plain bytes.
pub(crate) fn element_type<T: Pod>() -> Result<Datatype> {
    Datatype::named(Basic::Byte).contiguous(Width::Int, unit_of::<T>()).inspect(Datatype::commit)
}

/// Where a [`Buffer`](super::Buffer)'s elements are. Only who implements that trait needs this.
#[derive(Clone)]
pub struct Span {
    pub(super) address: usize,
    pub(super) count: usize,
    unit: usize,
    pub(super) shape: Shape,
    /// The argument that it came from.
    name: &'static str,
}

#[derive(Clone)]
pub(super) enum Shape {
    Contiguous,
    /// Contiguous, with a range of elements for each peer.
    Blocks(Arc<[Range<usize>]>),
    /// One item of this datatype.
    Scattered(Datatype),
}

impl Span {
    /// `count` elements side by side. `start` may be a device pointer.
    #[inline(always)]
    pub fn new<T: Pod>(start: *const T, count: usize) -> Span {
        let (address, unit) = (start.expose_provenance(), unit_of::<T>());
        Span { address, count, unit, shape: Shape::Contiguous, name: "buffer" }
    }

    #[inline(always)]
    pub(crate) fn called(self, name: &'static str) -> Span {
        Span { name, ..self }
    }

    #[inline(always)]
    pub(crate) fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub(crate) fn unit(&self) -> usize {
        self.unit
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> usize {
        self.count * self.unit
    }

    #[inline(always)]
    fn start(&self) -> Address {
        // SAFETY: the buffer's type vouches for the span. Every call stays within its count, and keeps
        // the buffer until the operation is complete.
        unsafe { Address::new(self.address as *const u8, self.name) }
    }

    /// Where its elements start, which must be side by side.
    #[inline(always)]
    pub(crate) fn contiguous(&self) -> Result<Address> {
        ensure!(
            !matches!(self.shape, Shape::Scattered(_)),
            Buffer,
            "{} is a view, but must be contiguous here",
            self.name
        );
        Ok(self.start())
    }

    /// The same, where there must be `count` of them.
    #[inline(always)]
    pub(crate) fn exactly(&self, count: usize) -> Result<Address> {
        self.check_count(count)?;
        self.contiguous()
    }

    #[inline(always)]
    pub(crate) fn check_count(&self, count: usize) -> Result<()> {
        let Span { name, count: has, .. } = *self;
        ensure!(has == count, Count, "{name} has {has} elements, but must have {count}");
        Ok(())
    }

    /// All of it.
    #[inline(always)]
    pub(crate) fn data(&self) -> Result<Data<&Datatype>> {
        match &self.shape {
            Shape::Scattered(datatype) => Data::borrowing(self.start(), 1, datatype),
            _ => Data::borrowing(self.start(), self.bytes(), Datatype::named(Basic::Byte)),
        }
    }

    fn block(&self, elements: Range<usize>) -> Result<Data> {
        let start = self.contiguous()?.offset((elements.start * self.unit) as isize);
        Data::new(start, elements.len() * self.unit, Datatype::named(Basic::Byte))
    }

    /// Its block for each peer. Unless it is partitioned they are equal, and of `each` elements if that
    /// is known. With no peers it does not count.
    pub(crate) fn blocks(&self, each: Option<usize>) -> impl Blocks {
        let Span { name, count, .. } = *self;
        move |peers: usize| match &self.shape {
            Shape::Blocks(_) if peers == 0 => Ok(Parts::Each(Vec::new())),
            _ if peers == 0 => Ok(Parts::Even(Data::nothing())),
            Shape::Blocks(blocks) => {
                let given = blocks.len();
                ensure!(given == peers, Count, "{name} has {given} blocks, but must have {peers}");
                for (index, block) in blocks.iter().enumerate() {
                    ensure!(
                        block.start <= block.end && block.end <= count,
                        Count,
                        "{name}: block {index} is elements {block:?}, but the buffer has {count}"
                    );
                }
                let blocks = blocks.iter().map(|block| self.block(block.clone()));
                blocks.collect::<Result<_>>().map(Parts::Each)
            }
            _ => {
                let even = count.is_multiple_of(peers);
                match each {
                    Some(each) => self.check_count(each.saturating_mul(peers))?,
                    None => ensure!(
                        even,
                        Count,
                        "{name} has {count} elements, which do not make {peers} equal blocks"
                    ),
                }
                self.block(0..count / peers).map(Parts::Even)
            }
        }
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Span) -> bool {
        (self.address, self.count, self.unit) == (other.address, other.count, other.unit)
            && match (&self.shape, &other.shape) {
                (Shape::Contiguous, Shape::Contiguous) => true,
                (Shape::Blocks(one), Shape::Blocks(two)) => one == two,
                (Shape::Scattered(one), Shape::Scattered(two)) => one.id() == two.id(),
                _ => false,
            }
    }
}
