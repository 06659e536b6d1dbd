//! A stream of the application's, and the graph that it may be capturing.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::context::Entered;
use crate::driver::{Driver, Error, INVALID_CONTEXT, INVALID_HANDLE, Raw, SUCCESS, call};
use crate::pointer::is_readable;
use crate::{ContextId, Fence};

/// `cudaStreamPerThread`, the highest of the handles that stand for a default stream.
const PER_THREAD: usize = 2;
const CAPTURE_ACTIVE: i32 = 1;
const USER_OBJECT_NO_DESTRUCTOR_SYNC: u32 = 1;

/// A stream's handle, with its context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UserStream {
    handle: usize,
    context: ContextId,
}

/// A graph capture that is under way.
pub struct Capture {
    /// No other capture in the process has the same.
    pub id: u64,
    graph: Raw,
    /// The node that the stream's next work will depend on, if that is just one.
    pub(super) last_node: Option<usize>,
    stream: UserStream,
}

/// Tells when a graph and all that was made from it have been destroyed, and their last launch has ended.
pub struct GraphLife(Arc<AtomicBool>);

impl UserStream {
    /// The stream that a `cudaStream_t` names. A default stream is the current context's, or else an
    /// active primary context's.
    ///
    /// # Safety
    /// If `handle` points to anything, that is a stream which lasts for as long as the result is used.
    pub unsafe fn new(handle: usize) -> Result<UserStream, Error> {
        let refusal = |status| Error { call: "cuStreamGetCtx", status };
        let driver = Driver::get().ok_or(refusal(INVALID_CONTEXT))?;
        if handle <= PER_THREAD {
            let context = ContextId::existing().ok_or(refusal(INVALID_CONTEXT))?;
            return Ok(UserStream { handle, context });
        } else if !handle.is_multiple_of(align_of::<usize>()) || !is_readable(handle) {
            return Err(refusal(INVALID_HANDLE));
        }
        let mut context = ptr::null_mut();
        // SAFETY: the caller vouches for the handle, and `context` is a valid place.
        unsafe { call!(driver, cuStreamGetCtx(handle as Raw, &mut context)) }?;
        Ok(UserStream { handle, context: ContextId(context as usize) })
    }

    /// Whether a handle stands for a default stream, which has no work until there is a context.
    pub fn is_default(handle: usize) -> bool {
        handle <= PER_THREAD
    }

    /// Whether the handle names another stream on each thread.
    pub fn is_per_thread(self) -> bool {
        self.handle == PER_THREAD
    }

    /// Its context.
    pub fn context(self) -> ContextId {
        self.context
    }

    pub(super) fn raw(self) -> Raw {
        self.handle as Raw
    }

    pub(super) fn enter(self) -> Entered {
        Entered::new(Driver::get().expect("a stream comes from a driver"), self.context)
    }

    /// The capture that its work goes to, if there is one.
    pub fn capture(self) -> Result<Option<Capture>, Error> {
        let (mut status, mut id, mut graph) = (0, 0, ptr::null_mut());
        let (mut nodes, mut count) = (ptr::null(), 0);
        // SAFETY: the stream exists, and all are valid places.
        unsafe {
            call!(
                self.enter(),
                cuStreamGetCaptureInfo_v2(
                    self.raw(),
                    &mut status,
                    &mut id,
                    &mut graph,
                    &mut nodes,
                    &mut count
                )
            )
        }?;
        // SAFETY: the driver has given a list of that many nodes, which lasts until the stream's next work.
        let last_node =
            (status == CAPTURE_ACTIVE && count == 1).then(|| unsafe { *nodes } as usize);
        Ok((status != 0).then_some(Capture { id, graph, last_node, stream: self }))
    }

    /// The work that it has now, if it has any. It must not be capturing.
    pub fn work(self) -> Result<Option<Fence>, Error> {
        let entered = self.enter();
        // SAFETY: the stream exists, and the event is made in its context.
        unsafe {
            if (entered.cuStreamQuery)(self.raw()) == SUCCESS {
                return Ok(None);
            }
            Fence::recorded(self.context, |event| call!(entered, cuEventRecord(event, self.raw())))
        }
    }
}

impl Capture {
    /// Follows the graph to its end.
    pub fn follow(&self) -> Result<GraphLife, Error> {
        unsafe extern "C" fn end(is_over: Raw) {
            // SAFETY: the driver passes back the reference that it was given, once.
            unsafe { Arc::<AtomicBool>::from_raw(is_over.cast()) }.store(true, Release);
        }
        let (entered, mut object) = (self.stream.enter(), ptr::null_mut());
        let is_over = Arc::new(AtomicBool::new(false));
        let given = Arc::into_raw(Arc::clone(&is_over)).cast_mut().cast();
        // SAFETY: `object` is a valid place. The graph is being captured, and takes a reference of its own.
        unsafe {
            let flags = USER_OBJECT_NO_DESTRUCTOR_SYNC;
            call!(entered, cuUserObjectCreate(&mut object, given, end, 1, flags))?;
            let retained = call!(entered, cuGraphRetainUserObject(self.graph, object, 1, 0));
            (entered.cuUserObjectRelease)(object, 1);
            retained.map(|()| GraphLife(is_over))
        }
    }
}

impl GraphLife {
    /// Whether the graph has come to its end.
    pub fn is_over(&self) -> bool {
        self.0.load(Acquire)
    }
}
