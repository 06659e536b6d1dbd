//! What can go wrong.

use std::sync::Once;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// From the driver's shutdown to the end of the process, with room to spare.
const TIME_TO_EXIT: Duration = Duration::from_secs(2);

/// A failure, with its cause and cure. The caller adds the call and the argument.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
pub struct Error {
    /// What sort of failure it is.
    pub kind: ErrorKind,
    /// The cause and the cure.
    pub message: String,
}

/// What sort of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// A buffer does not lie in memory that exists.
    Buffer,
    /// A message was longer than its receive buffer.
    Truncated,
    /// A one-sided access lies outside its window.
    Range,
    /// Host memory has run out.
    NoMemory,
    /// The CUDA driver reported a failure.
    Gpu,
    /// The job could not be started or ended.
    Launch,
    /// A `WEFT_*` variable has a bad value.
    Setting,
    /// The ranks of a collective have given counts that disagree.
    Mismatch,
    /// Anything else.
    Other,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, message: message.into() }
    }

    /// This error, unless its cause is that the process exits and the driver has shut down. Then the exit
    /// first gets time to end the process, so that the job ends over that, and not over a peer's abort.
    pub(crate) fn unless_exiting(self) -> Error {
        static RESPITE: Once = Once::new();
        if !weft_gpu::has_shut_down() {
            return self;
        }
        RESPITE.call_once(|| std::thread::sleep(TIME_TO_EXIT));
        let message = "the process with the GPU buffer is exiting, and its CUDA driver has shut down: \
                       finish such calls before `exit`, and make none from an exit handler";
        Error::new(ErrorKind::Gpu, message)
    }

    /// Whether data has been lost on its way, and not cut or refused over the program's arguments.
    pub fn is_loss(&self) -> bool {
        !matches!(self.kind, ErrorKind::Truncated | ErrorKind::Mismatch | ErrorKind::Range)
    }
}

impl From<weft_gpu::Error> for Error {
    fn from(error: weft_gpu::Error) -> Error {
        let cure = "An earlier kernel may have faulted, or the buffer may have been freed: \
                    run the program under compute-sanitizer";
        Error::new(ErrorKind::Gpu, format!("the GPU could not move the data: {error}. {cure}"))
            .unless_exiting()
    }
}

impl From<weft_settings::BadValue> for Error {
    fn from(error: weft_settings::BadValue) -> Error {
        Error::new(ErrorKind::Setting, error.to_string())
    }
}

impl From<weft_pmi::Error> for Error {
    fn from(error: weft_pmi::Error) -> Error {
        Error::new(ErrorKind::Launch, error.to_string())
    }
}

/// How an attempt on one route fails.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Failure {
    /// This route is closed, for the given reason. A slower one may work.
    Unavailable(String),
    /// No route will work.
    Failed(Error),
}

impl Failure {
    pub(crate) fn unavailable(reason: impl ToString) -> Failure {
        Failure::Unavailable(reason.to_string())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Failed(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        match failure {
            Failure::Unavailable(reason) => Error::new(ErrorKind::Other, reason),
            Failure::Failed(error) => error,
        }
    }
}
