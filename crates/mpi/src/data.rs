//! User buffers.

use std::borrow::Borrow;

use weft_engine::{Buffer, HostBlock};
use weft_layout::Layout;

use crate::{Datatype, Error, Result, ensure, precautions, section};

/// Where a user's buffer starts, in any kind of memory.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    base: usize,
    name: &'static str,
}

impl Address {
    /// An address, with the name of the argument that gave it.
    ///
    /// # Safety
    /// Whatever a call describes relative to `base` must be memory that the call may read or write, as
    /// its meaning requires, and the program must leave it alone until the operation is complete.
    #[inline(always)]
    pub unsafe fn new(base: *const u8, name: &'static str) -> Address {
        Address { base: base as usize, name }
    }

    /// The address as a number.
    pub fn value(self) -> usize {
        self.base
    }

    /// Whether it stands for a section of a Fortran array, and so is no address of memory.
    #[inline(always)]
    pub(crate) fn is_section(self) -> bool {
        section::holds(self.base)
    }

    pub(crate) fn offset(self, bytes: isize) -> Address {
        Address { base: self.base.wrapping_add_signed(bytes), ..self }
    }

    /// Catches a null pointer. It is `MPI_BOTTOM` if the layout's addresses are absolute, but then
    /// they cannot fall in the first page, which is never mapped.
    #[inline]
    pub(crate) fn check(self, start: isize, len: usize) -> Result<()> {
        const PAGE: isize = 4096;
        ensure!(
            self.base != 0 || len == 0 || start >= PAGE,
            Buffer,
            "{} is a null pointer",
            self.name
        );
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn buffer(self, layout: Layout) -> Result<Buffer> {
        let (base, layout) = match self.is_section() {
            true => section::resolve(self.base, &layout).map_err(|error| error.about(self.name))?,
            false => (self.base, layout),
        };
        // SAFETY: whoever made the address vouched for all that a call describes relative to it.
        unsafe { Buffer::new(base as *const u8, layout) }
            .map_err(|error| Error::from(error).about(self.name))
    }

    /// The buffer of any items here. It takes them apart, so that a [`Data`] needs no place in memory.
    #[inline(always)]
    fn general_buffer(self, count: usize, datatype: &Datatype) -> Result<Buffer> {
        #[inline(never)]
        fn make(base: usize, name: &'static str, count: usize, of: &Datatype) -> Result<Buffer> {
            let buffer = Address { base, name }.buffer(of.layout_of(count)?)?;
            match precautions::are_needed() {
                true => precautions::with_buffer(buffer, name, of),
                false => Ok(buffer),
            }
        }
        make(self.base, self.name, count, datatype)
    }

    /// Fails if the two buffers are the same memory. MPI has `MPI_IN_PLACE` for that.
    #[inline]
    pub(crate) fn check_distinct(self, other: Address) -> Result<()> {
        let (one, two) = (self.name, other.name);
        ensure!(
            self.base != other.base || self.base == 0,
            Buffer,
            "{one} and {two} are the same memory; give MPI_IN_PLACE for one of them"
        );
        Ok(())
    }
}

/// A number of items of a committed datatype, at an address. It owns the datatype, unless `T` says that it
/// borrows it.
#[derive(Clone, Copy)]
pub struct Data<T = Datatype> {
    pub(crate) address: Address,
    pub(crate) count: usize,
    pub(crate) datatype: T,
}

impl<'a> Data<&'a Datatype> {
    /// Describes a buffer for as long as its datatype is at hand.
    #[inline(always)]
    pub fn borrowing(address: Address, count: usize, datatype: &'a Datatype) -> Result<Self> {
        datatype.check_committed()?;
        let len = count.checked_mul(datatype.size()).filter(|&len| len <= isize::MAX as usize);
        let len = len.ok_or_else(Error::overflow)?;
        if address.base == 0 {
            address.check(datatype.true_extent().0, len)?;
        }
        Ok(Data { address, count, datatype })
    }

    /// The same buffer, for as long as it is needed.
    #[inline]
    pub fn owned(self) -> Data {
        Data { address: self.address, count: self.count, datatype: self.datatype.clone() }
    }
}

impl Data {
    /// Describes a buffer.
    #[inline(always)]
    pub fn new(address: Address, count: usize, datatype: &Datatype) -> Result<Data> {
        Ok(Data::borrowing(address, count, datatype)?.owned())
    }

    /// A buffer of no bytes.
    pub fn nothing() -> Data {
        let datatype = Datatype::named(crate::Basic::Byte).clone();
        Data { address: Address { base: 0, name: "nothing" }, count: 0, datatype }
    }

    /// Describes a buffer that starts some bytes from an address.
    pub fn displaced(
        address: Address,
        bytes: isize,
        count: usize,
        datatype: &Datatype,
    ) -> Result<Data> {
        // A displacement from MPI_BOTTOM is an absolute address, so the check for null comes after it.
        let len = count.checked_mul(datatype.size()).ok_or_else(Error::overflow)?;
        address.check(bytes.saturating_add(datatype.true_extent().0), len)?;
        Data::new(address.offset(bytes), count, datatype)
    }

    /// This buffer and those of the same size that follow it, `times` in all.
    #[inline(always)]
    pub fn repeated(&self, times: usize) -> Result<Data> {
        Data::new(
            self.address,
            self.count.checked_mul(times).ok_or_else(Error::overflow)?,
            &self.datatype,
        )
    }
}

impl<T: Borrow<Datatype>> Data<T> {
    /// Its packed bytes.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.count * self.datatype.borrow().size()
    }

    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.datatype.borrow().is_dense()
            && !self.address.is_section()
            && !precautions::are_needed()
    }

    /// The buffer, if it takes no driver query and no precaution to know it for a block of host memory.
    #[inline(always)]
    pub(crate) fn as_certain_block(&self) -> Option<HostBlock> {
        self.is_plain().then_some(())?;
        // SAFETY: whoever made the address vouched for all that a call describes relative to it.
        unsafe { HostBlock::if_certain(self.address.base as *const u8, self.len()) }
    }

    /// The buffer as the engine takes it. Its memory is classified anew each time.
    #[inline(always)]
    pub(crate) fn buffer(&self) -> Result<Buffer> {
        // With a result of its own for each way, the plain one's never passes through memory.
        let buffer = if self.is_plain() {
            // SAFETY: whoever made the address vouched for all that a call describes relative to it.
            unsafe { Buffer::block(self.address.base as *const u8, self.len()) }
                .map_err(|error| Error::from(error).about(self.address.name))?
        } else {
            let Data { address, count, ref datatype } = *self;
            address.general_buffer(count, datatype.borrow())?
        };
        Ok(buffer)
    }
}
