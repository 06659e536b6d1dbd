//! The arguments that describe a program's buffers.

use std::ffi::{c_int, c_void};

use weft_mpi::{Address, Attachment, Basic, Blocks, Data, Datatype, Operands, Parts, Result};
use weft_mpi::{ensure, error};

use crate::{Abi, Arg, Binding, Int, Place, Places, Pointer, Space, array};

/// Where a detached buffer's address and size go.
pub struct Detachment<A, T> {
    abi: Binding<A>,
    address: Place<usize>,
    size: Place<T>,
}

impl<A: Abi, T: Int> Detachment<A, T> {
    /// Stores them.
    pub fn store(self, attachment: Option<Attachment>) -> Result<()> {
        let (address, size) = match attachment {
            Some(Attachment::Memory { address, size }) => (address, size),
            Some(Attachment::Automatic) => (A::BUFFER_AUTOMATIC as usize, 0),
            None => (0, 0),
        };
        self.address.set(address);
        self.size.set(self.abi.number(size)?);
        Ok(())
    }
}

/// A graph's edge weights, or `MPI_UNWEIGHTED`.
pub struct Weights {
    list: Option<Arg<*const c_int>>,
    is_empty: bool,
}

impl Weights {
    /// Reads the weights of some edges.
    pub fn read(self, edges: usize) -> Result<Option<Vec<i32>>> {
        let Some(list) = self.list else { return Ok(None) };
        ensure!(
            edges == 0 || !self.is_empty,
            Arg,
            "{} is MPI_WEIGHTS_EMPTY, but there are edges",
            list.name
        );
        array(list, edges, |weight| Ok(weight.value)).map(Some)
    }
}

impl<A: Abi> Binding<A> {
    /// Whether a buffer is `MPI_IN_PLACE`.
    #[inline]
    pub fn is_in_place(self, buffer: impl Pointer) -> bool {
        buffer.raw() as isize == A::IN_PLACE
    }

    /// Reads where a buffer starts.
    #[inline(always)]
    pub fn address(self, arg: Arg<impl Pointer>) -> Result<Address> {
        ensure!(!self.is_in_place(arg.value), Buffer, "{} cannot be MPI_IN_PLACE", arg.name);
        // SAFETY: `Arg::new` was promised what the standard demands of a buffer, which is what this needs.
        Ok(unsafe { Address::new(arg.value.raw().cast(), arg.name) })
    }

    /// Reads the datatype of some items. Programs give a null one for none, and other libraries allow it.
    #[inline(always)]
    pub(crate) fn item_type(self, count: usize, arg: Arg<A::Handle>) -> Result<&'static Datatype> {
        let unused = count == 0 && arg.value.widen() == A::null(Space::Datatype);
        if unused { Ok(Datatype::named(Basic::Byte)) } else { self.committed(arg) }
    }

    /// Reads a buffer, for a call that is done with its datatype when it returns.
    #[inline(always)]
    pub fn brief_data(
        self,
        buffer: Arg<impl Pointer>,
        count: Arg<impl Int>,
        datatype: Arg<A::Handle>,
    ) -> Result<Data<&'static Datatype>> {
        let count = self.count(count)?;
        Data::borrowing(self.address(buffer)?, count, self.item_type(count, datatype)?)
    }

    /// Reads a buffer.
    #[inline(always)]
    pub fn data(
        self,
        buffer: Arg<impl Pointer>,
        count: Arg<impl Int>,
        datatype: Arg<A::Handle>,
    ) -> Result<Data> {
        Ok(self.brief_data(buffer, count, datatype)?.owned())
    }

    /// Reads the two buffers of a reduction.
    #[inline(always)]
    pub fn operands(self, input: Arg<*const c_void>, output: Arg<*mut c_void>) -> Result<Operands> {
        let input = (!self.is_in_place(input.value)).then(|| self.address(input)).transpose()?;
        let output = (!self.is_in_place(output.value)).then(|| self.address(output)).transpose()?;
        Ok(Operands { input, output })
    }

    /// Reads a buffer of equal blocks, once the call knows that it is significant.
    pub fn even_blocks(
        self,
        buffer: Arg<impl Pointer>,
        count: Arg<impl Int>,
        datatype: Arg<A::Handle>,
    ) -> Result<impl Blocks> {
        Ok(
            #[inline(always)]
            move |peers| match peers {
                0 => Ok(Parts::Even(Data::nothing())),
                _ => Ok(Parts::Even(self.data(buffer, count, datatype)?)),
            },
        )
    }

    /// Reads blocks that each have a count, a displacement and perhaps a datatype.
    fn listed_blocks(
        self,
        buffer: Arg<impl Pointer>,
        counts: Arg<*const impl Int>,
        displacements: Arg<*const impl Int>,
        type_and_unit: impl Fn(usize, usize) -> Result<(&'static Datatype, isize)>,
    ) -> impl Blocks {
        let block = move |index| {
            let (count, displacement) =
                (self.count(counts.item(index)?)?, displacements.item(index)?);
            let (datatype, unit) = type_and_unit(index, count)?;
            let bytes = displacement.value.widen().checked_mul(unit);
            let bytes =
                bytes.ok_or_else(|| error!(Disp, "{} is beyond any address", displacement.name))?;
            Data::displaced(self.address(buffer)?, bytes, count, datatype)
        };
        let numbered =
            move |index| block(index).map_err(|error| error.about(&format!("block {index}")));
        move |peers| (0..peers).map(&numbered).collect::<Result<_>>().map(Parts::Each)
    }

    /// Reads blocks of one datatype, displaced in its extents.
    pub fn placed_blocks(
        self,
        buffer: Arg<impl Pointer>,
        counts: Arg<*const impl Int>,
        displacements: Arg<*const impl Int>,
        datatype: Arg<A::Handle>,
    ) -> Result<impl Blocks> {
        let typed = move |_, count| {
            self.item_type(count, datatype).map(|datatype| (datatype, datatype.extent()))
        };
        Ok(self.listed_blocks(buffer, counts, displacements, typed))
    }

    /// Reads blocks of their own datatypes, displaced in bytes.
    pub fn typed_blocks(
        self,
        buffer: Arg<impl Pointer>,
        counts: Arg<*const impl Int>,
        displacements: Arg<*const impl Int>,
        datatypes: Arg<*const A::Handle>,
    ) -> Result<impl Blocks> {
        let typed = move |index, count| Ok((self.item_type(count, datatypes.item(index)?)?, 1));
        Ok(self.listed_blocks(buffer, counts, displacements, typed))
    }

    /// Reads a buffer for buffered sends.
    pub fn attachment(self, buffer: Arg<*mut c_void>, size: Arg<impl Int>) -> Result<Attachment> {
        if buffer.value as isize == A::BUFFER_AUTOMATIC {
            return Ok(Attachment::Automatic);
        }
        let size = self.size(size)?;
        ensure!(size == 0 || !buffer.value.is_null(), Buffer, "{} is a null pointer", buffer.name);
        Ok(Attachment::Memory { address: buffer.value as usize, size })
    }

    /// Reads where a detached buffer goes.
    pub fn detachment<T: Int>(
        self,
        address: Arg<*mut c_void>,
        size: Arg<*mut T>,
    ) -> Result<Detachment<A, T>> {
        let address = Place::new(Arg { value: address.value.cast(), name: address.name })?;
        Ok(Detachment { abi: self, address, size: Place::new(size)? })
    }

    /// Reads a graph's edge weights.
    pub fn weights(self, arg: Arg<*const c_int>) -> Result<Weights> {
        let ((unweighted, empty), given) = (A::weight_sentinels(), arg.value as usize);
        Ok(Weights { list: (given != unweighted).then_some(arg), is_empty: given == empty })
    }

    /// Reads where a graph's edge weights go, which may be nowhere.
    pub fn weights_place(self, arg: Arg<*mut c_int>, room: usize) -> Places<c_int> {
        let is_sentinel = <[usize; 2]>::from(A::weight_sentinels()).contains(&(arg.value as usize));
        Places::new(arg, if is_sentinel { 0 } else { room })
    }
}
