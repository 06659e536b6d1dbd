//! Numbers, flags and named constants.

use std::ffi::{c_int, c_void};

use weft_mpi::{Rank, Result, Root, Tag, ensure, environment, error};

use crate::{Abi, Arg, Binding, Codes, Int, Number, Place, array};

impl<A: Abi> Binding<A> {
    /// Reads an argument that the call converts itself.
    pub fn raw<T>(self, arg: Arg<T>) -> Result<Arg<T>> {
        Ok(arg)
    }

    /// Reads a pointer that is only handed back to the program.
    pub fn state(self, arg: Arg<*mut c_void>) -> Result<usize> {
        Ok(arg.value as usize)
    }

    /// Reads a place that the call stores to itself.
    pub fn sink(self, arg: Arg<*mut c_int>) -> Result<Place<c_int>> {
        Place::new(arg)
    }

    /// Reads any `int`.
    #[inline]
    pub fn int(self, arg: Arg<c_int>) -> Result<i32> {
        Ok(arg.value)
    }

    /// Reads any integer.
    pub fn signed(self, arg: Arg<impl Int>) -> Result<isize> {
        Ok(arg.value.widen())
    }

    /// Reads a number of items.
    #[inline]
    pub fn count(self, arg: Arg<impl Int>) -> Result<usize> {
        let value = arg.value.widen();
        ensure!(value >= 0, Count, "{} is {value}, but must not be negative", arg.name);
        Ok(value.cast_unsigned())
    }

    /// Reads any other number that cannot be negative.
    pub fn size(self, arg: Arg<impl Int>) -> Result<usize> {
        self.count(arg).map_err(|cause| error!(Arg, "{cause}"))
    }

    /// Reads a number of dimensions.
    pub fn dimensions(self, arg: Arg<c_int>) -> Result<usize> {
        self.count(arg).map_err(|cause| error!(Dims, "{cause}"))
    }

    /// Reads an `int` that may be `MPI_UNDEFINED`.
    pub fn maybe(self, arg: Arg<c_int>) -> Result<Option<i32>> {
        Ok(Some(arg.value).filter(|value| value.widen() != A::UNDEFINED))
    }

    /// Reads the block length of a distribution.
    pub fn darg(self, arg: Arg<c_int>) -> Result<Option<usize>> {
        let Arg { value, name } = arg;
        if value.widen() == A::DISTRIBUTE_DFLT_DARG {
            return Ok(None);
        }
        ensure!(
            value >= 0,
            Arg,
            "{name} is {value}, but must be positive or MPI_DISTRIBUTE_DFLT_DARG"
        );
        Ok(Some(value as usize))
    }

    /// Reads triples of first rank, last rank and stride.
    pub fn ranges(self, len: Arg<c_int>, ranges: Arg<*mut [c_int; 3]>) -> Result<Vec<[i32; 3]>> {
        array(ranges, self.size(len)?, |triple| Ok(triple.value))
    }

    /// Writes a number. One that does not fit becomes `MPI_UNDEFINED`, as the standard asks.
    #[inline]
    pub fn number<T: Int>(self, number: impl Number) -> Result<T> {
        Ok(T::narrow(number.value().filter(|&value| value <= T::MAX).unwrap_or(A::UNDEFINED)))
    }

    /// Reads a flag.
    pub fn flag(self, arg: Arg<c_int>) -> Result<bool> {
        Ok(arg.value != 0)
    }

    /// Writes a flag.
    pub fn put_flag(self, flag: bool) -> Result<c_int> {
        Ok(flag.into())
    }

    #[inline]
    pub(crate) fn decode_rank(self, value: c_int) -> Rank {
        match value.widen() {
            code if code == A::ANY_SOURCE => Rank::Any,
            code if code == A::PROC_NULL => Rank::Null,
            _ => Rank::At(value),
        }
    }

    #[inline]
    pub(crate) fn encode_rank(self, rank: Rank) -> c_int {
        match rank {
            Rank::At(rank) => rank,
            Rank::Any => A::ANY_SOURCE as c_int,
            Rank::Null => A::PROC_NULL as c_int,
        }
    }

    /// Reads a rank.
    #[inline]
    pub fn rank(self, arg: Arg<c_int>) -> Result<Rank> {
        Ok(self.decode_rank(arg.value))
    }

    /// Writes a rank, or `MPI_UNDEFINED`.
    pub fn put_rank(self, rank: impl Into<Option<Rank>>) -> Result<c_int> {
        Ok(rank.into().map_or(A::UNDEFINED as c_int, |rank| self.encode_rank(rank)))
    }

    /// Reads a collective's root.
    #[inline]
    pub fn root(self, arg: Arg<c_int>) -> Result<Root> {
        Ok(match arg.value.widen() {
            code if code == A::ROOT => Root::Here,
            code if code == A::PROC_NULL => Root::Null,
            _ => Root::At(arg.value),
        })
    }

    /// Reads a tag.
    #[inline]
    pub fn tag(self, arg: Arg<c_int>) -> Result<Tag> {
        Ok(Some(arg.value).filter(|tag| tag.widen() != A::ANY_TAG))
    }

    /// Reads one of a family of constants.
    pub fn code<T>(self, arg: Arg<c_int>) -> Result<T>
    where
        A: Codes<T>,
    {
        let Arg { value, name } = arg;
        A::decode(value.widen())
            .ok_or_else(|| error!(Arg, "{name} is {value}, which is none of its constants"))
    }

    /// Writes one of a family of constants.
    pub fn put_code<T>(self, value: T) -> Result<c_int>
    where
        A: Codes<T>,
    {
        Ok(A::encode(value) as c_int)
    }

    /// Reads one of a family of constants, or `MPI_UNDEFINED`.
    pub fn choice<T>(self, arg: Arg<c_int>) -> Result<Option<T>>
    where
        A: Codes<T>,
    {
        self.maybe(arg)?.map(|_| self.code(arg)).transpose()
    }

    /// Writes one of a family of constants, or `MPI_UNDEFINED`.
    pub fn put_choice<T>(self, value: Option<T>) -> Result<c_int>
    where
        A: Codes<T>,
    {
        self.number(value.map(A::encode))
    }

    /// Answers `MPIX_GPU_query_support`, whose numbers are 0 for CUDA, 1 for Level Zero and 2 for HIP.
    pub fn supports_gpu(self, kind: i32) -> Result<bool> {
        ensure!(
            (0..=2).contains(&kind),
            Arg,
            "gpu_type is {kind}, which is no MPIX_GPU_SUPPORT_ constant"
        );
        Ok(kind == 0 && environment::supports_cuda())
    }
}
