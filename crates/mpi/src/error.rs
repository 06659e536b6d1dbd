//! Errors and their classes.

use std::fmt;

use weft_engine::ErrorKind;

use crate::Id;

/// The result of an MPI call.
pub type Result<T> = std::result::Result<T, Error>;

/// Makes an [`Error`] from a class and a format string.
#[doc(hidden)]
#[macro_export]
macro_rules! error {
    ($class:ident, $($format:tt)+) => { $crate::Error::new($crate::Class::$class, format_args!($($format)+)) };
}

/// Returns an [`Error`] unless a condition holds. What the message names is moved to where it is made, since
/// a value that is borrowed for formatting is stored on the stack even when all is well.
#[doc(hidden)]
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::Error::aside(move || $crate::error!($($error)+)));
        }
    };
}

macro_rules! classes {
    ($($name:ident $meaning:literal)*) => {
        /// An error class of the standard.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Class { $(#[doc = $meaning] $name),* }

        impl Class {
            pub(crate) const ALL: &[Class] = &[$(Class::$name),*];

            /// What the class means.
            pub fn meaning(self) -> &'static str {
                match self { $(Class::$name => $meaning),* }
            }
        }
    };
}

classes! {
    Buffer "a buffer is not valid"
    Count "a count is not valid"
    Type "a datatype is not valid"
    Tag "a tag is not valid"
    Comm "a communicator is not valid"
    Rank "a rank is not valid"
    Root "a root is not valid"
    Group "a group is not valid"
    Op "an operation is not valid"
    Topology "a topology is not valid"
    Dims "a dimension is not valid"
    Arg "an argument is not valid"
    Unknown "the cause of the error is not known"
    Truncate "a message was longer than its receive buffer"
    Other "the error belongs to no other class"
    Intern "the library itself has a fault"
    InStatus "some requests failed, and their statuses say how"
    Pending "a request has neither completed nor failed"
    Request "a request is not valid"
    Access "permission to use a file was denied"
    Amode "a file's access mode is not valid"
    BadFile "a file name is not valid"
    Conversion "a data conversion function failed"
    DupDatarep "a data representation already has that name"
    FileExists "a file exists already"
    FileInUse "a file is in use"
    File "a file handle is not valid"
    Info "an info object is not valid"
    InfoKey "an info key is not valid"
    InfoValue "an info value is not valid"
    InfoNokey "an info object has no such key"
    Io "input or output failed"
    Name "no service has that name"
    NoMem "memory is exhausted"
    NotSame "the ranks disagree about a collective call"
    NoSpace "a file system is full"
    NoSuchFile "a file does not exist"
    Port "a port name is not valid"
    Quota "a disk quota is used up"
    ReadOnly "a file or file system cannot be written"
    Service "a service name is not published"
    Spawn "processes could not be started"
    UnsupportedDatarep "a data representation is not supported"
    UnsupportedOperation "an operation is not supported"
    Win "a window is not valid"
    Base "a base address is not valid"
    Locktype "a lock type is not valid"
    Keyval "an attribute key is not valid"
    RmaConflict "accesses to a window conflict"
    RmaSync "a window is not synchronised as the call needs"
    Size "a size is not valid"
    Disp "a displacement is not valid"
    Assert "an assertion is not valid"
    RmaRange "an access lies outside its window"
    RmaAttach "memory cannot be attached to a window"
    RmaShared "memory cannot be shared"
    RmaFlavor "a window is of the wrong flavour"
    Session "a session is not valid"
    ProcAborted "a peer has aborted"
    ValueTooLarge "a value is too large for its variable"
    Errhandler "an error handler is not valid"
    Abi "the call conflicts with the ABI's settings"
}

/// Why a call failed. Its message names the call, the argument and the cause.
// It is one word long, to keep results small.
#[derive(Clone, Debug)]
pub struct Error(Box<Detail>);

#[derive(Clone, Debug)]
struct Detail {
    class: Class,
    message: String,
    owner: Option<Id>,
    code: Option<i32>,
}

impl Error {
    /// An error whose message names the argument and the cause. The binding adds the call's name.
    #[cold]
    #[inline(never)]
    #[doc(hidden)]
    pub fn new(class: Class, message: fmt::Arguments) -> Error {
        Error(Box::new(Detail { class, message: message.to_string(), owner: None, code: None }))
    }

    /// Makes one in a function of its own.
    #[doc(hidden)]
    #[cold]
    #[inline(never)]
    pub fn aside(make: impl FnOnce() -> Error) -> Error {
        make()
    }

    /// Fails if a user's callback returned a code other than zero, and keeps that code.
    #[doc(hidden)]
    pub fn check_callback(callback: &str, code: i32) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let mut error = error!(Other, "the {callback} callback returned the error code {code}");
        error.0.code = Some(code);
        Err(error)
    }

    /// Names the object whose error handler should hear of the error.
    #[doc(hidden)]
    pub fn owned_by(mut self, owner: Option<Id>) -> Error {
        self.0.owner = owner;
        self
    }

    /// Puts the name of the argument at fault before the message.
    #[cold]
    #[doc(hidden)]
    pub fn about(mut self, argument: &str) -> Error {
        self.0.message = format!("{argument}: {}", self.0.message);
        self
    }

    /// Its class.
    pub fn class(&self) -> Class {
        self.0.class
    }

    /// The object on which the failed request was made, if a request failed.
    #[doc(hidden)]
    pub fn owner(&self) -> Option<Id> {
        self.0.owner
    }

    /// The code that a user's callback returned, if that is what failed.
    #[doc(hidden)]
    pub fn callback_code(&self) -> Option<i32> {
        self.0.code
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<weft_engine::Error> for Error {
    #[cold]
    fn from(error: weft_engine::Error) -> Error {
        let class = match error.kind {
            ErrorKind::Buffer => Class::Buffer,
            ErrorKind::Truncated => Class::Truncate,
            ErrorKind::Range => Class::RmaRange,
            ErrorKind::NoMemory => Class::NoMem,
            _ => Class::Other,
        };
        Error::new(class, format_args!("{error}"))
    }
}

impl From<weft_layout::Overflow> for Error {
    #[cold]
    fn from(_: weft_layout::Overflow) -> Error {
        Error::overflow()
    }
}

impl Error {
    pub(crate) fn overflow() -> Error {
        error!(Count, "the counts and displacements describe more bytes than an address can reach")
    }
}
