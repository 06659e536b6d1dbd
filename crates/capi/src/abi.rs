//! What distinguishes one ABI from another.

use std::marker::PhantomData;

use weft_mpi::tool::{Quantity, Refusal};
use weft_mpi::{
    Basic, Builtin, Class, Combiner, Comparison, Distribution, FileMode, Flavor, LockType, Order,
    Policy, SplitType, ThreadLevel, TopologyKind, TypeClass, Whence,
};

use crate::Int;
use crate::slots::KEY_BITS;

/// The numbers that an ABI gives to the variants of `T`.
pub trait Codes<T> {
    /// The variant that has a number.
    fn decode(code: isize) -> Option<T>;
    /// A variant's number.
    fn encode(value: T) -> isize;
}

/// The types of handle, with MPICH's numbers for those that it has. A handle is two bits of mark, four of
/// these, and a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant is the name of an MPI object")]
pub enum Space {
    Comm = 0x1,
    Group = 0x2,
    Datatype = 0x3,
    File = 0x4,
    Handler = 0x5,
    Op = 0x6,
    Info = 0x7,
    Window = 0x8,
    Request = 0xb,
    Message = 0xc,
    Session = 0xe,
    Stream = 0xf,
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
    + Codes<Quantity>
    + Codes<Refusal>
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
    /// How far the Fortran number of a predefined attribute lies above its C number.
    const FORTRAN_KEYVAL_OFFSET: isize;
    /// The value of `MPI_COMM_DUP_FN` and its kin, unless that is a real function.
    const DUP_SENTINEL: Option<usize>;
    /// Whether a communicator or window that was never given an error handler uses `MPI_COMM_WORLD`'s.
    const DEFERS_TO_WORLD: bool;
    /// The top two bits of a handle that is not predefined.
    const HANDLE_MARK: u32;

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
    /// The values of `MPI_UNWEIGHTED` and `MPI_WEIGHTS_EMPTY`.
    fn weight_sentinels() -> (usize, usize);
    /// What `MPI_Get_library_version` gives.
    fn library_version() -> String;
    /// The value of `MPI_T_PVAR_ALL_HANDLES`.
    fn all_probes() -> isize;

    /// The handle of an object that has a key. It is an `int`, extended if the handle is as wide as a
    /// pointer, so that `MPI_Comm_toint` and its kin are casts.
    #[inline]
    fn handle(space: Space, key: u32) -> isize {
        ((Self::HANDLE_MARK << 4 | space as u32) << KEY_BITS | key) as i32 as isize
    }

    /// The key in a handle, if it is one that [`Abi::handle`] makes.
    #[inline]
    fn key(space: Space, handle: isize) -> Option<u32> {
        let key = handle as u32 % (1 << KEY_BITS);
        (Self::handle(space, key) == handle).then_some(key)
    }
}

/// The items of an [`Abi`] that come straight from the module of its generated constants.
#[macro_export]
macro_rules! take_constants {
    ($($module:ident)::+) => {
        const ANY_SOURCE: isize = $($module)::+::MPI_ANY_SOURCE;
        const ANY_TAG: isize = $($module)::+::MPI_ANY_TAG;
        const BUFFER_AUTOMATIC: isize = $($module)::+::MPI_BUFFER_AUTOMATIC;
        const COMM_SELF: isize = $($module)::+::MPI_COMM_SELF;
        const COMM_WORLD: isize = $($module)::+::MPI_COMM_WORLD;
        const DISPLACEMENT_CURRENT: isize = $($module)::+::MPI_DISPLACEMENT_CURRENT;
        const DISTRIBUTE_DFLT_DARG: isize = $($module)::+::MPI_DISTRIBUTE_DFLT_DARG;
        const ERR_LASTCODE: isize = $($module)::+::MPI_ERR_LASTCODE;
        const GROUP_EMPTY: isize = $($module)::+::MPI_GROUP_EMPTY;
        const INFO_ENV: isize = $($module)::+::MPI_INFO_ENV;
        const IN_PLACE: isize = $($module)::+::MPI_IN_PLACE;
        const KEYVAL_INVALID: isize = $($module)::+::MPI_KEYVAL_INVALID;
        const MAX_DATAREP_STRING: isize = $($module)::+::MPI_MAX_DATAREP_STRING;
        const MAX_ERROR_STRING: isize = $($module)::+::MPI_MAX_ERROR_STRING;
        const MAX_INFO_KEY: isize = $($module)::+::MPI_MAX_INFO_KEY;
        const MAX_INFO_VAL: isize = $($module)::+::MPI_MAX_INFO_VAL;
        const MAX_LIBRARY_VERSION_STRING: isize = $($module)::+::MPI_MAX_LIBRARY_VERSION_STRING;
        const MAX_OBJECT_NAME: isize = $($module)::+::MPI_MAX_OBJECT_NAME;
        const MAX_PORT_NAME: isize = $($module)::+::MPI_MAX_PORT_NAME;
        const MAX_PROCESSOR_NAME: isize = $($module)::+::MPI_MAX_PROCESSOR_NAME;
        const MAX_PSET_NAME_LEN: isize = $($module)::+::MPI_MAX_PSET_NAME_LEN;
        const MAX_STRINGTAG_LEN: isize = $($module)::+::MPI_MAX_STRINGTAG_LEN;
        const MESSAGE_NO_PROC: isize = $($module)::+::MPI_MESSAGE_NO_PROC;
        const MODE_NOPRECEDE: isize = $($module)::+::MPI_MODE_NOPRECEDE;
        const MODE_NOPUT: isize = $($module)::+::MPI_MODE_NOPUT;
        const MODE_NOSTORE: isize = $($module)::+::MPI_MODE_NOSTORE;
        const MODE_NOSUCCEED: isize = $($module)::+::MPI_MODE_NOSUCCEED;
        const MODE_NOCHECK: isize = $($module)::+::MPI_MODE_NOCHECK;
        const PROC_NULL: isize = $($module)::+::MPI_PROC_NULL;
        const ROOT: isize = $($module)::+::MPI_ROOT;
        const STATUS_IGNORE: isize = $($module)::+::MPI_STATUS_IGNORE;
        const UNDEFINED: isize = $($module)::+::MPI_UNDEFINED;
        const WIN_UNIFIED: isize = $($module)::+::MPI_WIN_UNIFIED;

        #[inline]
        fn null(space: $crate::Space) -> isize {
            match space {
                $crate::Space::Comm => $($module)::+::MPI_COMM_NULL,
                $crate::Space::Datatype => $($module)::+::MPI_DATATYPE_NULL,
                $crate::Space::File => $($module)::+::MPI_FILE_NULL,
                $crate::Space::Group => $($module)::+::MPI_GROUP_NULL,
                $crate::Space::Handler => $($module)::+::MPI_ERRHANDLER_NULL,
                $crate::Space::Info => $($module)::+::MPI_INFO_NULL,
                $crate::Space::Message => $($module)::+::MPI_MESSAGE_NULL,
                $crate::Space::Op => $($module)::+::MPI_OP_NULL,
                $crate::Space::Request => $($module)::+::MPI_REQUEST_NULL,
                $crate::Space::Session => $($module)::+::MPI_SESSION_NULL,
                $crate::Space::Stream => $($module)::+::MPIX_STREAM_NULL,
                $crate::Space::Window => $($module)::+::MPI_WIN_NULL,
            }
        }
    };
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
