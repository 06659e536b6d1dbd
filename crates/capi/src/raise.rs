//! The edge of a call: no panic leaves it, and a failure reaches the right error handler.

use std::any::Any;
use std::ffi::c_int;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use weft_mpi::stream::failures;
use weft_mpi::{Comm, Error, File, Handler, Id, Policy, Result, environment, error};

use crate::handles::{COMMS, FILES, WINDOWS};
use crate::{Abi, Arg, Binding, Int, Space};

/// The handle whose error handler hears of a call's failure. It need not be valid.
#[derive(Clone, Copy)]
pub enum Blame {
    /// The call has none.
    Nothing,
    /// A communicator.
    Comm(isize),
    /// A file.
    File(isize),
    /// A session.
    Session(isize),
    /// A window.
    Window(isize),
    /// The error handler that was given for a new communicator or session.
    Given(isize, Space),
}

#[cold]
fn panicked(payload: Box<dyn Any + Send>) -> Error {
    let text =
        payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
    error!(
        Intern,
        "Weft itself failed, which is a bug worth reporting: {}",
        text.unwrap_or("a panic")
    )
}

/// Ends the job over an error.
fn die(sentence: &str, class: c_int) -> ! {
    let rank = environment::rank().map(|rank| format!("rank {rank}: ")).unwrap_or_default();
    // One write keeps the line whole among other ranks' lines. There is nobody to tell if it fails.
    let _ = std::io::stderr().write_all(format!("weft: {rank}{sentence}\n").as_bytes());
    environment::abort(if (1..128).contains(&class) { class } else { 1 })
}

impl<A: Abi> Binding<A> {
    /// Runs the body of the call `name`, and returns its error code.
    #[inline(always)]
    pub fn enter(
        self,
        name: &'static str,
        blame: Blame,
        body: impl FnOnce() -> Result<()>,
    ) -> c_int {
        let call = environment::calls::enter(name);
        let result = catch_unwind(AssertUnwindSafe(body));
        drop(call);
        match result.unwrap_or_else(|payload| Err(panicked(payload))) {
            Ok(()) if failures::are_waiting() => self.raise_deferred(name, blame),
            Ok(()) => 0,
            Err(error) => self.raise(name, blame, error),
        }
    }

    #[cold]
    #[inline(never)]
    fn raise(self, name: &str, blame: Blame, error: Error) -> c_int {
        let blame = error.owner().and_then(|owner| self.blame_for(owner)).unwrap_or(blame);
        self.tell(name, self.hearer(blame), error)
    }

    fn tell(self, name: &str, (blame, handler): (Blame, Handler), error: Error) -> c_int {
        let code = self.error_code(name, &error);
        if ends_job(&handler) {
            die(&format!("{name}: {error}"), A::encode(error.class()) as c_int);
        }
        // The handler may throw or `longjmp`, so nothing may be left to drop.
        drop(error);
        self.notify(handler, blame, code)
    }

    /// Raises the failure of an enqueued operation, at the end of a call that has itself succeeded. Any
    /// call tells a handler. But a code is returned only where the program would look for one.
    #[cold]
    #[inline(never)]
    fn raise_deferred(self, name: &str, call: Blame) -> c_int {
        let is_last = name.ends_with("inalize");
        let returns_for = |comm: &Comm| match (call, self.blame_for(comm.id())) {
            _ if is_last => true,
            (Blame::Comm(called), Some(Blame::Comm(failed))) => called == failed,
            (Blame::Comm(_), _) => ["MPI_Comm_free", "MPI_Comm_disconnect"].contains(&name),
            _ => name.ends_with("_enqueue"),
        };
        let hears = |comm: &Comm| {
            let blame = self.blame_for(comm.id());
            blame.map_or((Blame::Comm(A::null(Space::Comm)), comm.handler().get()), |it| {
                self.hearer(it)
            })
        };
        let is_due =
            |comm: &Comm| hears(comm).1.policy() != Some(Policy::Return) || returns_for(comm);
        let mut result = 0;
        while let Some((comm, error)) = failures::take(is_due) {
            let (returns, hearer) = (returns_for(&comm), hears(&comm));
            drop(comm);
            let code = self.tell(name, hearer, error);
            if returns && result == 0 {
                result = code;
            }
            if result != 0 && !is_last {
                break;
            }
        }
        result
    }

    /// `MPI_Comm_call_errhandler` and its kin.
    pub fn call_handler(self, name: &'static str, blame: Blame, code: c_int) -> c_int {
        match environment::require_running().and_then(|()| self.handler_for(blame)) {
            Ok((_, handler)) if ends_job(&handler) => {
                let text = self.error_string(code).unwrap_or_default();
                die(
                    &format!("{name}: the program raised error {code}: {text}"),
                    self.error_class(code).unwrap_or(1),
                )
            }
            Ok((blame, handler)) => {
                self.notify(handler, blame, code);
                0
            }
            Err(error) => self.raise(name, blame, error),
        }
    }

    /// The handler that hears of an error, and the object that it is told of.
    fn hearer(self, blame: Blame) -> (Blame, Handler) {
        match self.handler_for(blame) {
            Err(_) => self.fallback(blame),
            Ok(own @ (Blame::Comm(_) | Blame::Window(_), Handler::Initial(_)))
                if A::DEFERS_TO_WORLD =>
            {
                let world = self.handler_for(Blame::Comm(A::COMM_WORLD)).ok();
                world.filter(|world| !matches!(world.1, Handler::Initial(_))).unwrap_or(own)
            }
            Ok(own) => own,
        }
    }

    fn blame_for(self, owner: Id) -> Option<Blame> {
        let comm = self
            .predefined_comm(owner)
            .or_else(|| Some(A::handle(Space::Comm, COMMS.find(owner)?)));
        comm.map(Blame::Comm)
            .or_else(|| Some(Blame::File(A::handle(Space::File, FILES.find(owner)?))))
            .or_else(|| Some(Blame::Window(A::handle(Space::Window, WINDOWS.find(owner)?))))
    }

    fn handler_for(self, blame: Blame) -> Result<(Blame, Handler)> {
        let slot = match blame {
            Blame::Nothing => return Ok(self.fallback(blame)),
            Blame::Given(value, space) => {
                let handler =
                    self.handler(Arg { value: Int::narrow(value), name: "errhandler" })?;
                let unmade = if space == Space::Session { Blame::Session } else { Blame::Comm };
                return Ok((unmade(A::null(space)), handler));
            }
            Blame::Comm(value) => self.comm(Arg { value, name: "comm" })?.handler(),
            Blame::File(value) => File::handler(self.file_or_null(Arg { value, name: "fh" })?),
            Blame::Session(value) => self.session(Arg { value, name: "session" })?.handler(),
            Blame::Window(value) => self.window(Arg { value, name: "win" })?.handler(),
        };
        Ok((blame, slot.get()))
    }

    /// The handler for an error that has no valid object. MPI 4 moved those from `MPI_COMM_WORLD` to
    /// `MPI_COMM_SELF`, so whichever of them the program has changed is used.
    fn fallback(self, blame: Blame) -> (Blame, Handler) {
        if let Blame::File(_) = blame {
            return (Blame::File(A::null(Space::File)), File::handler(None).get());
        }
        let initial = environment::initial_handler();
        let choices = [A::COMM_SELF, A::COMM_WORLD].map(|comm| self.handler_for(Blame::Comm(comm)));
        choices
            .into_iter()
            .flatten()
            .find(|choice| choice.1.policy() != initial.policy())
            .unwrap_or((Blame::Nothing, initial))
    }

    /// Fails, for one of MPICH's extensions that is exported only so that other libraries load.
    pub fn unsupported(self, subject: &str) -> Result<()> {
        Err(error!(UnsupportedOperation, "Weft does not support MPICH's extension for {subject}"))
    }
}

fn ends_job(handler: &Handler) -> bool {
    matches!(handler.policy(), Some(Policy::AreFatal | Policy::Abort))
}
