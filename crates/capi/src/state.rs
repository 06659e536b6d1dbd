//! The state that a program gives with a callback, and wants destroyed when the callback is gone.

use parking_lot::Mutex;

use crate::{Abi, Binding};

type Destructor = unsafe extern "C-unwind" fn(usize);

/// Destructors that are due, each with its state. The last user of a callback may be dropped under a
/// lock, where the program's code must not run.
static DUE: Mutex<Vec<(Destructor, usize)>> = Mutex::new(Vec::new());

/// A pointer of the program's, and perhaps a function that destroys what it points to.
pub struct State {
    pointer: usize,
    destructor: Option<Destructor>,
}

impl State {
    /// Takes charge of a pointer.
    pub fn new(pointer: usize, destructor: Option<Destructor>) -> State {
        State { pointer, destructor }
    }

    pub(crate) fn pointer(&self) -> usize {
        self.pointer
    }
}

impl Drop for State {
    fn drop(&mut self) {
        DUE.lock().extend(self.destructor.map(|destructor| (destructor, self.pointer)));
    }
}

impl<A: Abi> Binding<A> {
    /// Runs the destructors that are due once a call has freed something, and passes its result on.
    pub fn then_destroy<T>(self, result: T) -> T {
        let due = std::mem::take(&mut *DUE.lock());
        for (destructor, pointer) in due {
            // SAFETY: the program gave the function for this pointer.
            unsafe { destructor(pointer) };
        }
        result
    }
}
