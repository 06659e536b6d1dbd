//! The engine as the layer above sees it.

mod helper;
mod job;
#[expect(unsafe_code, reason = "implements a lock")]
mod lock;
mod lookout;
mod plain;
mod relay;
mod service;
#[expect(unsafe_code, reason = "lends its stack to a collective")]
mod spot;
mod turns;
mod wait;
#[expect(unsafe_code, reason = "takes the program's word for a window's memory")]
mod windows;

use std::cell::Cell;
use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use smallvec::smallvec;
use weft_shm::Bell;

use self::lock::{Guard, Lock};
use self::relay::Relay;
use self::service::Service;
use self::turns::Turns;
use crate::core::Core;
use crate::errands::Errands;
use crate::error::{Error, Result};
use crate::insight::{self, Sought};
use crate::node::Launcher;
use crate::request::Whereabouts;
use crate::{
    Buffer, Call, Collective, Envelope, Message, Mode, Pattern, Peer, Reduction, Request, Status,
    Team, Turn,
};

/// A GPU message this long takes more than waking the service thread, so that thread watches for it at
/// once, and not only after the application has been away for a millisecond or so.
const PROMPT_FROM: usize = 32 << 20;

/// This process's part in the job. Every method may be called from any thread, even a CUDA callback's.
pub struct Engine {
    core: Lock<Confined>,
    turns: Turns,
    launcher: &'static Launcher,
    errands: &'static Errands,
    service: Service,
    relay: Relay,
    bell: &'static Bell,
    crowded: AtomicBool,
    has_network: AtomicBool,
    is_checking: bool,
    /// Counts the times that application threads have held the lock.
    visits: AtomicU64,
    /// Application threads that are asleep in a wait, from which they will make progress.
    sleepers: AtomicU32,
    /// How many more waits will sleep rather than yield.
    wariness: AtomicU32,
    // What the core said when the lock was last let go, for those who do not want to take it.
    uses_gpu: AtomicBool,
    needs_gate: AtomicBool,
}

struct Confined(&'static Core);

// SAFETY: the core and its tasks are reached through the engine's mutex only, and nothing that
// shares their unsynchronised parts leaves it.
#[expect(unsafe_code)]
unsafe impl Send for Confined {}

thread_local! {
    static IN_BATCH: Cell<bool> = const { Cell::new(false) };
}

/// The lock. Letting it go wakes whoever has to know of what was done under it.
struct Locked<'a> {
    engine: &'a Engine,
    guard: Guard<'a, Confined>,
}

impl Deref for Locked<'_> {
    type Target = &'static Core;

    #[inline]
    fn deref(&self) -> &&'static Core {
        &self.guard.0
    }
}

impl Locked<'_> {
    /// The lock has just been taken. What callback threads have handed over comes before anything else.
    #[inline(always)]
    fn catch_up(&self) {
        self.gpus.doubt_contexts();
        self.engine.errands.run_handed_over(**self);
    }

    /// Sets going what has been started, and ends the visit.
    #[inline(always)]
    fn launch_and_leave(self) {
        if !self.tasks.is_empty() {
            self.launch();
        }
        self.leave();
    }

    #[inline(never)]
    fn launch(&self) {
        self.tasks.run_woken();
        if self.gpus.are_in_use() && !IN_BATCH.get() {
            self.gpus.launch_if_idle();
        }
    }

    /// Says whether anything has happened, and lets the other threads know if so.
    #[inline(always)]
    fn announce(&self) -> bool {
        let moved = self.tasks.take_movement();
        if moved {
            self.engine.bell.ring();
        }
        moved
    }

    /// Ends an application thread's visit.
    #[inline(always)]
    fn leave(self) {
        let engine = self.engine;
        self.announce();
        engine.visits.store(engine.visits.load(Relaxed) + 1, Relaxed);
        if self.needs_progress() {
            engine.service.request();
        }
        if self.gpus.are_in_use() {
            self.leave_gpus();
        }
    }

    #[inline(never)]
    fn leave_gpus(self) {
        self.gpus.note_exit();
        self.engine.uses_gpu.store(true, Relaxed);
        self.engine.needs_gate.store(self.needs_gate(), Relaxed);
        if self.has_exports() {
            self.engine.service.watch_exports();
        }
        let engine = self.engine;
        drop(self);
        if weft_gpu::has_posted_calls() {
            engine.make_posted_calls();
        }
    }
}

impl Engine {
    /// Whether the machine has more ranks than cores.
    #[inline]
    fn is_crowded(&self) -> bool {
        self.crowded.load(Relaxed)
    }

    /// Takes the lock.
    #[inline(always)]
    fn lock(&self) -> Locked<'_> {
        let locked = Locked { engine: self, guard: self.core.lock() };
        locked.catch_up();
        locked
    }

    /// Takes the lock for an application thread that has just come into MPI.
    #[inline(always)]
    fn enter(&self) -> Locked<'_> {
        if insight::is_threaded() {
            self.turns.claim();
        }
        let core = self.lock();
        core.gpus.note_entry();
        core
    }

    /// Runs `operation` under the lock, and sets going what it has started.
    #[inline(always)]
    fn visit<T>(&self, operation: impl FnOnce(&'static Core) -> T) -> T {
        let core = self.enter();
        let result = operation(*core);
        core.launch_and_leave();
        result
    }

    /// A callback thread may make no driver call. Nor may it wait for the lock, whose holder can be
    /// in a driver call that waits for the callback to return. So it hands its work over.
    #[cold]
    fn hand_over(&self, operation: impl FnOnce(&'static Core) + Send + 'static) {
        self.errands.hand_over(Box::new(operation));
        self.service.demand();
        self.bell.ring();
    }

    #[inline(always)]
    pub(crate) fn submit(
        &self,
        operation: impl FnOnce(&'static Core) -> Request + Send + 'static,
    ) -> Request {
        if !weft_gpu::in_callback() {
            return self.visit(operation);
        }
        self.submit_from_callback(Box::new(operation))
    }

    #[cold]
    fn submit_from_callback(
        &self,
        operation: Box<dyn FnOnce(&'static Core) -> Request + Send>,
    ) -> Request {
        let (request, completer) = Request::pending();
        let handle = request.share();
        self.hand_over(move |core| {
            let inner = operation(core);
            handle.set_whereabouts(inner.whereabouts());
            core.tasks.spawn_for(completer, core.tasks.retry(move || inner.outcome()));
        });
        request
    }

    /// Runs `task` to its end.
    pub(crate) fn perform<T: Send + 'static>(
        &self,
        task: impl AsyncFnOnce(&'static Core) -> T + Send + 'static,
    ) -> T {
        let (tell, result) = mpsc::sync_channel(1);
        self.wait(self.submit(|core| core.start(async move { drop(tell.send(task(core).await)) })));
        result.try_recv().expect("the task has ended")
    }

    /// Runs `operation` under the lock, now or as soon as that is allowed.
    pub(crate) fn tell(&self, operation: impl FnOnce(&'static Core) + Send + 'static) {
        if weft_gpu::in_callback() { self.hand_over(operation) } else { self.visit(operation) }
    }

    /// Looks at the state and changes nothing, unless the lock is not to be had in time.
    pub(crate) fn look_within<T>(
        &self,
        patience: Duration,
        look: impl FnOnce(&'static Core) -> T,
    ) -> Option<T> {
        self.core.try_lock_for(patience).map(|core| look(core.0))
    }

    /// Whether a thread of the application's is probably blocked in MPI.
    pub(crate) fn is_attended(&self) -> bool {
        self.service.porter.is_attended()
    }

    pub(crate) fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&'static Core) -> T + Send + 'static,
    ) -> T {
        if !weft_gpu::in_callback() {
            return self.visit(question);
        }
        let (reply, answer) = mpsc::sync_channel(1);
        self.hand_over(move |core| {
            core.progress(true);
            drop(reply.send(question(core)));
        });
        answer.recv().expect("what is handed over is run")
    }

    /// Starts a send to the process `to`.
    #[inline(always)]
    pub fn send(&self, buffer: Buffer, to: Peer, envelope: Envelope, mode: Mode) -> Request {
        let block = buffer.as_bare_block().filter(|_| mode == Mode::Standard);
        if block.is_some_and(|block| self.try_send(block, to, envelope)) {
            return Request::finished();
        }
        self.start_send(buffer, to, envelope, mode)
    }

    #[inline(never)]
    fn start_send(&self, buffer: Buffer, to: Peer, envelope: Envelope, mode: Mode) -> Request {
        self.submit(move |core| core.send(buffer, to, envelope, mode))
    }

    /// Fails the receive of a message that there is no data for.
    pub fn send_loss(&self, to: Peer, envelope: Envelope, loss: Error) -> Request {
        self.submit(move |core| core.send_loss(to, envelope, loss))
    }

    /// Starts a receive.
    #[inline(always)]
    pub fn receive(&self, buffer: Buffer, pattern: Pattern) -> Request {
        let posted = buffer.as_bare_block().and_then(|block| self.try_receive(block, pattern));
        posted.unwrap_or_else(|| self.start_receive(buffer, pattern))
    }

    #[inline(never)]
    fn start_receive(&self, buffer: Buffer, pattern: Pattern) -> Request {
        self.post(buffer, move |core, buffer| core.receive(buffer, pattern))
    }

    /// Starts a receive that the caller may leave to itself. A callback's is in its stream's order.
    #[inline(always)]
    fn post(
        &self,
        buffer: Buffer,
        receive: impl FnOnce(&'static Core, Buffer) -> Request + Send + 'static,
    ) -> Request {
        if weft_gpu::in_callback() {
            return self.submit_from_callback(Box::new(move |core| receive(core, buffer)));
        }
        let is_long = buffer.len() >= PROMPT_FROM && !buffer.is_host() && !IN_BATCH.get();
        let (request, is_unmatched) = self.visit(move |core| {
            if !buffer.is_host() {
                core.note_earlier_work(&buffer);
            }
            if is_long {
                core.progress(true);
            }
            let request = receive(core, buffer);
            let is_unmatched = is_long && matches!(request.whereabouts(), Whereabouts::Posted(_));
            (request, is_unmatched)
        });
        if is_unmatched {
            self.service.demand();
        }
        request
    }

    /// The first message that has arrived and fits `pattern`. Looking makes no progress.
    pub fn probe(&self, pattern: Pattern) -> Option<Status> {
        self.seek(pattern, move |core| core.probe(pattern))
    }

    /// Takes that message out of the matching, for [`Engine::receive_message`].
    pub fn take(&self, pattern: Pattern) -> Option<Message> {
        self.seek(pattern, move |core| core.take(pattern))
    }

    fn seek<T: Send + 'static>(
        &self,
        pattern: Pattern,
        look: impl FnOnce(&'static Core) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let found = self.ask(look);
        if found.is_none() && insight::is_open() {
            insight::note(Sought::Message(pattern));
        }
        found
    }

    /// Starts to receive a message that has been taken.
    pub fn receive_message(&self, buffer: Buffer, message: Message) -> Request {
        self.post(buffer, move |core, buffer| core.receive_message(buffer, message))
    }

    /// Cancels a send or a receive if it has not been matched. The request completes either way.
    pub fn cancel(&self, request: &Request) {
        let request = request.share();
        self.ask(move |core| core.cancel(&request));
    }

    /// Starts a copy between buffers of one length.
    pub fn copy(&self, from: Buffer, to: Buffer) -> Request {
        assert_eq!(from.len(), to.len());
        self.submit(move |core| core.start_copy(from, to))
    }

    /// Starts to set `into` to `from` combined with `into`.
    pub fn reduce(&self, from: Buffer, into: Buffer, reduction: Reduction) -> Request {
        assert_eq!(from.len(), into.len());
        self.submit(move |core| core.start_fold(smallvec![from, into.clone()], into, &reduction))
    }

    /// Starts a collective.
    pub fn collective(&self, team: &Arc<Team>, turn: Turn, collective: Collective) -> Request {
        self.start_call(team, turn, Call::new(collective, team))
    }

    /// Starts a collective that has been taken apart.
    pub fn start_call(&self, team: &Arc<Team>, turn: Turn, call: Call) -> Request {
        self.start_call_after(Ok(()), team, turn, call)
    }

    /// Starts a barrier that fails on every rank, because this one has lost data that they count on.
    pub fn spoil_barrier(&self, team: &Arc<Team>, turn: Turn, loss: Error) -> Request {
        self.start_call_after(Err(loss), team, turn, Call::new(Collective::Barrier, team))
    }

    fn start_call_after(
        &self,
        so_far: Result<()>,
        team: &Arc<Team>,
        turn: Turn,
        call: Call,
    ) -> Request {
        if self.is_checking {
            self.declare(team, turn, &call);
        }
        let team = Arc::clone(team);
        self.submit(move |core| core.collective_after(so_far, team, turn, call))
    }

    /// Lets the GPU work of all that `post` starts share a launch, when it returns or first waits.
    #[inline(always)]
    pub fn batch<T>(&self, post: impl FnOnce() -> T) -> T {
        struct Batch<'a>(&'a Engine);

        impl Drop for Batch<'_> {
            fn drop(&mut self) {
                if IN_BATCH.replace(false) && !weft_gpu::in_callback() {
                    self.0.visit(|_| ());
                }
            }
        }

        let _batch = (self.uses_gpu.load(Relaxed) && !IN_BATCH.replace(true)).then(|| Batch(self));
        post()
    }
}
