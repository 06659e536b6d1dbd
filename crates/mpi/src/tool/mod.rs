//! The tool interface, `MPI_T`.
//!
//! It has a life of its own, apart from `MPI_Init` and `MPI_Finalize`. The settings are its control
//! variables, and the counters of the route report its performance variables. It has no events.

mod category;
mod control;
mod meter;

use std::collections::BTreeMap;

use parking_lot::Mutex;

pub use self::category::Category;
pub use self::control::{Choices, Control};
pub use self::meter::{Meter, Probe, Quantity, create_session, free_session};
use crate::{Error, ThreadLevel};

/// The result of a call of the tool interface.
pub type Answer<T> = Result<T, Refusal>;

macro_rules! refusals {
    ($($name:ident $meaning:literal)*) => {
        /// An error code of the tool interface.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Refusal { $(#[doc = $meaning] $name),* }

        impl Refusal {
            /// What the code means.
            pub fn meaning(self) -> &'static str {
                match self { $(Refusal::$name => $meaning),* }
            }
        }
    };
}

refusals! {
    CannotInit "the tool interface cannot be initialised"
    CvarSetNever "the control variable can no longer be set"
    CvarSetNotNow "the control variable cannot be set now"
    Invalid "an argument of the tool interface is not valid"
    InvalidHandle "a handle of the tool interface is not valid"
    InvalidIndex "no variable, category, event or source has that index"
    InvalidItem "the enumeration has no such item"
    InvalidName "no variable, category or event has that name"
    InvalidSession "a session of the tool interface is not valid"
    Memory "the tool interface has no more memory"
    NotAccessible "the variable cannot be accessed now"
    NotInitialized "MPI_T_init_thread has not been called"
    NotSupported "the tool interface does not support that"
    OutOfHandles "the tool interface has no more handles"
    OutOfSessions "the tool interface has no more sessions"
    PvarNoAtomic "the performance variable cannot be read and reset in one step"
    PvarNoStartstop "the performance variable cannot be started or stopped"
    PvarNoWrite "the performance variable cannot be written or reset"
}

/// The checks that it shares with the rest of MPI find only bad arguments.
impl From<Error> for Refusal {
    fn from(_: Error) -> Refusal {
        Refusal::Invalid
    }
}

/// The handle of nothing.
const NULL: isize = 0;

/// What tools have open.
struct Tools {
    users: usize,
    /// Handles are never reused. They start above the ABIs' predefined ones.
    last_handle: isize,
    controls: BTreeMap<isize, Control>,
    sessions: BTreeMap<isize, BTreeMap<isize, Probe>>,
}

static TOOLS: Mutex<Tools> = Mutex::new(Tools {
    users: 0,
    last_handle: 0x1000,
    controls: BTreeMap::new(),
    sessions: BTreeMap::new(),
});

impl Tools {
    fn fresh_handle(&mut self) -> isize {
        self.last_handle += 1;
        self.last_handle
    }
}

/// Adds a user, and returns the level that was asked for.
pub fn init(level: ThreadLevel) -> ThreadLevel {
    TOOLS.lock().users += 1;
    level
}

/// Removes a user. The last one takes every handle and session with it.
pub fn finalize() -> Answer<()> {
    let mut tools = TOOLS.lock();
    tools.users = tools.users.checked_sub(1).ok_or(Refusal::NotInitialized)?;
    if tools.users == 0 {
        tools.controls.clear();
        tools.sessions.clear();
    }
    Ok(())
}

/// Fails unless there is a user.
pub fn require_running() -> Answer<()> {
    if TOOLS.lock().users > 0 { Ok(()) } else { Err(Refusal::NotInitialized) }
}
