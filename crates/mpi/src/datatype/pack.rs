//! Packing and unpacking at the program's request.

use weft_engine::Buffer;
use weft_layout::Layout;

use super::{Slice, external};
use crate::{Address, Data, Datatype, Error, Result, ensure, environment, staging};

/// How packed numbers are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Representation {
    /// As they are in memory.
    Native,
    /// In the standard's portable form.
    External32,
}

impl Representation {
    /// The portable representation of this name.
    pub fn external(name: &str) -> Result<Representation> {
        ensure!(
            name == "external32",
            UnsupportedDatarep,
            "datarep is \"{name}\", but must be \"external32\""
        );
        Ok(Representation::External32)
    }
}

impl Datatype {
    /// The bytes that `count` items pack into.
    pub fn packed_size(&self, representation: Representation, count: usize) -> Result<usize> {
        let size = match representation {
            Representation::Native => self.size(),
            Representation::External32 => self.measured(external::size),
        };
        size.checked_mul(count).ok_or_else(Error::overflow)
    }
}

impl Data {
    /// The part of a packing buffer of `size` bytes that this data takes at `position`.
    fn packed(
        &self,
        representation: Representation,
        start: Address,
        size: usize,
        position: usize,
    ) -> Result<Buffer> {
        let len = self.datatype.packed_size(representation, self.count)?;
        ensure!(
            position <= size && len <= size - position,
            Truncate,
            "the data takes {len} bytes from position {position}, but the packed buffer has {size}"
        );
        start.check(0, len)?;
        start.offset(position as isize).buffer(Layout::block(len))
    }

    /// Packs the data at `position` in a buffer of `size` bytes, and returns the next position.
    pub fn pack(
        &self,
        representation: Representation,
        into: Address,
        size: usize,
        position: usize,
    ) -> Result<usize> {
        let packed = self.packed(representation, into, size, position)?;
        match representation {
            Representation::Native => copy(self.buffer()?, packed.clone())?,
            Representation::External32 => {
                self.each_external_slice(&packed, |slice, data, packed, bytes| {
                    slice.encode(data, bytes).and_then(|()| staging::write(bytes, packed))
                })?
            }
        }
        Ok(position + packed.len())
    }

    /// Fills the data from `position` in a buffer of `size` bytes, and returns the next position.
    pub fn unpack(
        &self,
        representation: Representation,
        from: Address,
        size: usize,
        position: usize,
    ) -> Result<usize> {
        let packed = self.packed(representation, from, size, position)?;
        match representation {
            Representation::Native => copy(packed.clone(), self.buffer()?)?,
            Representation::External32 => {
                self.each_external_slice(&packed, |slice, data, packed, bytes| {
                    staging::read(packed, bytes).and_then(|()| slice.decode(bytes, data))
                })?
            }
        }
        Ok(position + packed.len())
    }

    /// Calls `convert` for each slice, with its parts of the data and of the packed bytes, and with as
    /// much host memory as it takes in `external32`.
    fn each_external_slice(
        &self,
        packed: &Buffer,
        convert: impl Fn(&Slice, Buffer, Buffer, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let data = self.buffer()?;
        self.datatype.for_each_slice(self.count, &|basic| Ok(external::size(basic)), &mut |slice| {
            let (data, packed) =
                (data.window(slice.native.clone()), packed.window(slice.foreign.clone()));
            convert(slice, data, packed, &mut vec![0; slice.foreign.len()]).map(|()| true)
        })
    }
}

fn copy(from: Buffer, to: Buffer) -> Result<()> {
    if from.is_empty() { Ok(()) } else { environment::run(|engine| engine.copy(from, to)) }
}
