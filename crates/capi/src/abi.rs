//! What distinguishes one ABI from another.

use std::marker::PhantomData;

use weft_mpi::{
    Basic, Builtin, Class, Combiner, Comparison, Distribution, FileMode, Flavor, LockType, Order,
    Policy, SplitType, ThreadLevel, TopologyKind, TypeClass, Whence,
};

use crate::Int;

/// The numbers that an ABI gives to the variants of `T`.
pub trait Codes<T> {
    /// The variant that has a number.
    fn decode(code: isize) -> Option<T>;
    /// A variant's number.
    fn encode(value: T) -> isize;
}

/// The types of handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant is the name of an MPI object")]
pub enum Space {
    Comm,
    Datatype,
    File,
    Group,
    Handler,
    Info,
    Message,
    Op,
    Request,
    Session,
    Window,
}

/// The predefined attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant is the standard's name")]
pub enum Inquiry {
    TagUb,
    Host,
    Io,
    WtimeIsGlobal,
    UniverseSize,
    Lastusedcode,
    Appnum,
    WinBase,
    WinSize,
    WinDispUnit,
    WinCreateFlavor,
    WinModel,
}

/// A status as an array of `int`: its length, and the index of each field.
#[derive(Clone, Copy, Debug)]
pub struct StatusWords {
    /// The length, at most 8.
    pub len: usize,
    /// `MPI_SOURCE`.
    pub source: usize,
    /// `MPI_TAG`.
    pub tag: usize,
    /// `MPI_ERROR`.
    pub error: usize,
    /// The low half of the byte count.
    pub low: usize,
    /// The rest of the byte count, above a bit that says whether it was cancelled.
    pub high: usize,
}

/// A binary interface. Each constant is the standard's of the same name.
#[allow(missing_docs, reason = "the constants are the standard's")]
pub trait Abi:
    Codes<Basic>
    + Codes<Builtin>
    + Codes<Class>
    + Codes<Combiner>
    + Codes<Comparison>
    + Codes<Distribution>
    + Codes<FileMode>
    + Codes<Flavor>
    + Codes<Inquiry>
    + Codes<LockType>
    + Codes<Order>
    + Codes<Policy>
    + Codes<SplitType>
    + Codes<ThreadLevel>
    + Codes<TopologyKind>
    + Codes<TypeClass>
    + Codes<Whence>
    + 'static
{
    /// The type of every handle but `MPI_File`, which is always as wide as a pointer.
    type Handle: Int;

    /// What `MPI_Abi_get_version` gives.
    const VERSION: (isize, isize);
    /// The layout of `MPI_Status`.
    const STATUS: StatusWords;
    /// The first number of a range that is free for the program's attribute keys, up to `INT_MAX`.
    const FIRST_KEYVAL: isize;

    const ANY_SOURCE: isize;
    const ANY_TAG: isize;
    const BUFFER_AUTOMATIC: isize;
    const COMM_SELF: isize;
    const COMM_WORLD: isize;
    const DISPLACEMENT_CURRENT: isize;
    const DISTRIBUTE_DFLT_DARG: isize;
    const ERR_LASTCODE: isize;
    const GROUP_EMPTY: isize;
    const INFO_ENV: isize;
    const IN_PLACE: isize;
    const KEYVAL_INVALID: isize;
    const MAX_DATAREP_STRING: isize;
    const MAX_ERROR_STRING: isize;
    const MAX_INFO_KEY: isize;
    const MAX_INFO_VAL: isize;
    const MAX_LIBRARY_VERSION_STRING: isize;
    const MAX_OBJECT_NAME: isize;
    const MAX_PORT_NAME: isize;
    const MAX_PROCESSOR_NAME: isize;
    const MAX_PSET_NAME_LEN: isize;
    const MAX_STRINGTAG_LEN: isize;
    const MESSAGE_NO_PROC: isize;
    const MODE_NOPRECEDE: isize;
    const MODE_NOPUT: isize;
    const MODE_NOSTORE: isize;
    const MODE_NOSUCCEED: isize;
    const MODE_NOCHECK: isize;
    const PROC_NULL: isize;
    const ROOT: isize;
    const STATUS_IGNORE: isize;
    const UNDEFINED: isize;
    const WIN_UNIFIED: isize;

    /// The null handle.
    fn null(space: Space) -> isize;
    /// The handle of an object that has a 26-bit key.
    fn handle(space: Space, key: u32) -> isize;
    /// The key in a handle, if it is one that [`Abi::handle`] makes.
    fn key(space: Space, handle: isize) -> Option<u32>;
    /// The values of `MPI_UNWEIGHTED` and `MPI_WEIGHTS_EMPTY`.
    fn weight_sentinels() -> (usize, usize);
    /// What `MPI_Get_library_version` gives.
    fn library_version() -> String;
}

/// The conversions between an ABI's C values and those of `weft-mpi`.
pub struct Binding<A>(PhantomData<fn() -> A>);

impl<A> Binding<A> {
    /// The binding, which holds nothing.
    pub const NEW: Binding<A> = Binding(PhantomData);
}

impl<A> Clone for Binding<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Binding<A> {}
