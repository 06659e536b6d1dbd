//! Packing and unpacking at the program's request.

use weft_engine::Buffer;
use weft_layout::Layout;

use super::external;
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
        self.transfer(representation, self.buffer()?, packed.clone(), external::encode)?;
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
        self.transfer(representation, packed.clone(), self.buffer()?, external::decode)?;
        Ok(position + packed.len())
    }

    fn transfer(
        &self,
        representation: Representation,
        from: Buffer,
        to: Buffer,
        convert: external::Convert,
    ) -> Result<()> {
        /// Conversion goes through about this much host memory at a time.
        const PIECE: usize = 1 << 20;

        if self.len() == 0 {
            return Ok(());
        }
        if representation == Representation::Native {
            return environment::run(|engine| engine.copy(from, to));
        }
        let (read, written) = (from.len() / self.count, to.len() / self.count);
        let step = PIECE.div_ceil(read);
        for first in (0..self.count).step_by(step) {
            let end = self.count.min(first + step);
            let (mut input, mut output) = (vec![0; (end - first) * read], Vec::new());
            staging::read(from.window(first * read..end * read), &mut input)?;
            let mut rest = &input[..];
            self.datatype.for_each_run(end - first, &mut |basic, count| {
                convert(basic, count, &mut rest, &mut output)
            });
            staging::write(&output, to.window(first * written..end * written))?;
        }
        Ok(())
    }
}
