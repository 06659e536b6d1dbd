//! Weft's state in one context.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weft_gpu::{Allocation, Context, ContextId, CopyQueue, Direction, Kernels, Kind, Share, Uuid};
use weft_shm::{Board, GpuSeat};

use super::favours::Favours;
use super::gate::Keeper;
use super::imports::Imports;
use super::settle::Settling;
use super::staging::Staging;
use crate::error::Result;
use crate::gamble::Gamble;
use crate::settings::Settings;
use crate::stream::Station;
use crate::{Buffer, Peer};

/// A second launch hides the cost of making it. Beyond that, waiting makes the next batch larger.
const LAUNCHES_IN_FLIGHT: usize = 2;
/// Copying this much takes longer than a launch. It doubles with each one that runs.
const WORTH_A_LAUNCH: u64 = 8 << 20;

/// A launch occupies the CPU for longer than this, so waiting so long for company costs less.
const LINGER: Duration = Duration::from_nanos(2500);

/// A program that sends nothing but short messages has the kernels loaded after so many, for the courier.
const COPIES_WORTH_KERNELS: u32 = 64;

pub(crate) struct Gpu {
    pub context: Context,
    pub(super) to_host: RefCell<CopyQueue>,
    pub(super) to_gpu: RefCell<CopyQueue>,
    pub kernels: RefCell<Option<Kernels>>,
    /// Whether the kernels should be loaded, are, or never will be.
    pub(super) loading: Cell<Loading>,
    /// The same for the station's kernel, once there is a station.
    pub(super) relay_loading: Cell<Loading>,
    pub(super) station: RefCell<Option<Arc<Station>>>,
    pub staging: Staging,
    pub(super) imports: RefCell<Imports>,
    pub(super) keeper: Keeper,
    pub(super) favours: Favours,
    /// On waiting for the end of a round.
    pub(super) rounds: Gamble,
    /// Whether it has announced kernels on its seat, and not yet their end.
    pub(super) has_turn: Cell<bool>,
    pub(super) settling: Settling,
    /// When the last receive was posted, if the default stream had no work then.
    pub(super) seen_idle: Cell<Option<Instant>>,
    /// Staging memory of this rank and others, by its start, with the address that kernels use.
    pins: RefCell<Vec<(usize, Option<usize>)>>,
    /// Since when gathered copies have been waiting for more.
    lingering: Cell<Option<Instant>>,
    /// Another rank waits for one of them, so they wait for no more.
    is_hurried: Cell<bool>,
    /// The ids of some of its allocations, each in the place that its low bits give.
    met: [Cell<u64>; 32],
    short_copies: Cell<u32>,
    reachable: Vec<Uuid>,
    /// Whether managed memory moves page by page on demand, as it does from Pascal on.
    pages_on_demand: bool,
    pub(super) rank: Peer,
    /// `None` under MPS, where it does not matter who else is on the GPU.
    pub(super) seat: Option<&'static GpuSeat>,
}

/// What the application does while the gathered copies are launched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    /// It is outside MPI, or about to be.
    GoesOn,
    Waits,
    /// It waits, and has posted receives that may bring more.
    ExpectsMore,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Loading {
    NotNeeded,
    Wanted,
    Over,
}

impl Gpu {
    pub(super) fn new(
        id: ContextId,
        rank: Peer,
        board: &'static Board,
        settings: &Settings,
    ) -> Result<Gpu> {
        let context = Context::adopt(id)?;
        let pages_on_demand = context.has_concurrent_managed_access();
        // On an older card a kernel of ours would make the application fault on its own managed memory.
        let may_launch = settings.gpu_kernels && pages_on_demand;
        let gpu = Gpu {
            to_host: RefCell::new(CopyQueue::new(&context, Direction::ToHost)?),
            to_gpu: RefCell::new(CopyQueue::new(&context, Direction::ToGpu)?),
            kernels: RefCell::new(None),
            loading: Cell::new(if may_launch { Loading::NotNeeded } else { Loading::Over }),
            relay_loading: Cell::new(if may_launch { Loading::Wanted } else { Loading::Over }),
            station: RefCell::new(None),
            staging: Staging::new(settings.gpu_staging),
            imports: RefCell::default(),
            keeper: Keeper::new(settings.gpu_idle_test && context.can_test_idleness()),
            favours: Favours::default(),
            rounds: Gamble::default(),
            has_turn: Cell::new(false),
            settling: Settling::default(),
            seen_idle: Cell::new(None),
            pins: RefCell::default(),
            lingering: Cell::new(None),
            is_hurried: Cell::new(false),
            met: Default::default(),
            short_copies: Cell::new(0),
            reachable: context.reachable_devices(),
            pages_on_demand,
            rank,
            seat: board.seat(context.uuid()).filter(|_| !context.uses_mps()),
            context,
        };
        gpu.seat.inspect(|seat| seat.join(rank));
        Ok(gpu)
    }

    /// Lets go of what outlives a destroyed context.
    pub(super) fn abandon(&self) {
        self.leave_seat();
        self.imports.borrow_mut().abandon();
    }

    pub(super) fn leave_seat(&self) {
        self.seat.inspect(|seat| seat.leave(self.rank));
    }

    /// Remembers an allocation that was found while this context was alive.
    pub(super) fn meet(&self, allocation: &Allocation) {
        self.met[allocation.id as usize % self.met.len()].set(allocation.id);
    }

    /// If the driver still knows such an allocation, the context that owns it needs no test of its own.
    #[inline]
    pub(super) fn has_met(&self, &Allocation { id, context, .. }: &Allocation) -> bool {
        context.is_some() && id != 0 && self.met[id as usize % self.met.len()].get() == id
    }

    pub(crate) fn uuid(&self) -> Uuid {
        self.context.uuid()
    }

    pub(crate) fn copies(&self, direction: Direction) -> &RefCell<CopyQueue> {
        if direction == Direction::ToHost { &self.to_host } else { &self.to_gpu }
    }

    pub(crate) fn hurry(&self) {
        self.is_hurried.set(true);
    }

    /// Whether kernels here can use memory on `device`.
    pub(crate) fn reaches(&self, device: Uuid) -> bool {
        self.reachable.contains(&device)
    }

    /// Whether the driver copies this buffer with a kernel of its own, in every form of
    /// the call. That kernel starves on a full GPU, and cannot be taken back.
    pub(crate) fn driver_launches_to_copy(&self, buffer: &Buffer) -> bool {
        self.pages_on_demand && buffer.gpu().is_some_and(|it| it.allocation.kind == Kind::Managed)
    }

    /// Whether ranks take turns on this GPU, with a context switch each time.
    pub(crate) fn is_time_sliced(&self) -> bool {
        self.seat.is_some_and(GpuSeat::is_shared)
    }

    /// Whether `peer` is another of those.
    pub(crate) fn takes_turns_with(&self, peer: Peer) -> bool {
        peer != self.rank && self.seat.is_some_and(|seat| seat.ranks().any(|rank| rank == peer))
    }

    /// The rank that could launch a kernel with no context switch, if that is not this one.
    pub(crate) fn other_holder(&self) -> Option<Peer> {
        self.seat.filter(|seat| seat.is_shared())?.holder().filter(|&holder| holder != self.rank)
    }

    /// Records that this rank is the last to have run a kernel.
    pub(crate) fn hold(&self) {
        self.seat.inspect(|seat| seat.hold(self.rank));
    }

    /// Whether to launch for `author`. If not, that rank sees another holder and takes its work back.
    pub(super) fn goes_on_holding_for(&self, author: Peer) -> bool {
        if self.other_holder().is_none() && !self.favours.grant(author) {
            self.seat.inspect(|seat| seat.hold(author));
        }
        self.other_holder().is_none()
    }

    pub(crate) fn has_kernels(&self) -> bool {
        self.kernels.borrow().as_ref().is_some_and(|kernels| kernels.are_usable(&self.context))
    }

    /// Whether a short copy of a block needs neither a launch nor a context switch.
    pub(crate) fn has_courier(&self) -> bool {
        self.kernels.borrow().as_ref().is_some_and(|kernels| kernels.have_courier(&self.context))
            && self.other_holder().is_none()
    }

    /// The same, in traffic so dense that its visits follow each other at once.
    pub(crate) fn has_steady_courier(&self) -> bool {
        self.kernels.borrow().as_ref().is_some_and(|it| it.have_steady_courier(&self.context))
            && !self.is_time_sliced()
    }

    /// Such a copy has gone to a copy engine, which may be reason to summon the courier. But not where
    /// ranks take turns, since the copy engines spare them that.
    pub(crate) fn note_short_copy(&self) {
        if self.is_time_sliced() {
            return;
        }
        self.short_copies.update(|count| count.saturating_add(1));
        if self.has_kernels() {
            self.kernels.borrow_mut().iter_mut().for_each(|it| it.note_short_copy(&self.context));
        } else if self.short_copies.get() >= COPIES_WORTH_KERNELS {
            self.want_kernels();
        }
    }

    /// Says whether the courier has gone, as it must for the context to be idle.
    pub(super) fn dismiss_courier(&self, patience: Duration) -> bool {
        let mut kernels = self.kernels.borrow_mut();
        kernels
            .as_mut()
            .is_none_or(|it| it.is_idle() && it.dismiss_courier(&self.context, patience))
    }

    /// Has the kernels loaded when that is next safe.
    pub(crate) fn want_kernels(&self) {
        if self.loading.get() == Loading::NotNeeded {
            self.loading.set(Loading::Wanted);
        }
    }

    /// Page-locks a segment's staging memory, once, and gives its address for kernels. Where that
    /// fails the copy engines can still use it, more slowly.
    pub(crate) fn pin(&self, staging: Range<usize>) -> Option<usize> {
        let mut pins = self.pins.borrow_mut();
        pins.iter()
            .find(|(start, _)| *start == staging.start)
            .map(|(_, address)| *address)
            .unwrap_or_else(|| {
                // SAFETY: only a guest's segment is ever unmapped, and `staging_around` leaves those out.
                let address = unsafe { self.context.pin(staging.clone()) };
                if !address.is_err_and(weft_gpu::Error::is_overdue) {
                    pins.push((staging.start, address.ok()));
                }
                address.ok()
            })
    }

    /// Memory that another context pinned is no longer so when that context has been destroyed.
    pub(super) fn forget_pins(&self) {
        self.pins.borrow_mut().clear();
    }

    pub(super) fn is_idle(&self) -> bool {
        self.to_host.borrow().is_idle()
            && self.to_gpu.borrow().is_idle()
            && self.kernels.borrow().as_ref().is_none_or(Kernels::is_idle)
    }

    pub(super) fn poll(&self) -> bool {
        let moved = self.to_host.borrow_mut().poll(&self.context)
            | self.to_gpu.borrow_mut().poll(&self.context)
            | self.kernels.borrow_mut().as_mut().is_some_and(|kernels| kernels.poll(&self.context));
        self.rest_if_idle();
        moved
    }

    pub(super) fn flush(&self, caller: Caller) {
        self.launch_below(LAUNCHES_IN_FLIGHT, caller);
        self.to_host.borrow_mut().flush(&self.context);
        self.to_gpu.borrow_mut().flush(&self.context);
    }

    /// Launches the first copies of a long burst, so that the GPU works while the rest are gathered.
    pub(super) fn launch_if_long(&self) {
        let mut kernels = self.kernels.borrow_mut();
        let Some(kernels) = kernels.as_mut() else { return };
        let running = kernels.in_flight();
        if running <= LAUNCHES_IN_FLIGHT && kernels.has_gathered_burst(WORTH_A_LAUNCH << running) {
            self.lingering.set(None);
            kernels.flush(&self.context, Share::Whole);
        }
    }

    /// Launches the gathered copies if fewer launches than `in_flight` are running, unless more
    /// copies are expected and it has not waited for them yet. For the courier they wait until it is free.
    pub(super) fn launch_below(&self, in_flight: usize, caller: Caller) {
        let mut kernels = self.kernels.borrow_mut();
        let Some(kernels) = kernels.as_mut().filter(|kernels| kernels.has_gathered()) else {
            return;
        };
        let lingers = || {
            self.lingering.update(|since| since.or_else(|| Some(Instant::now())));
            self.lingering.get().is_some_and(|since| since.elapsed() < LINGER)
        };
        let has_room =
            kernels.courier_is_free(&self.context).unwrap_or(kernels.in_flight() < in_flight);
        if has_room && (self.is_hurried.take() || !(caller == Caller::ExpectsMore && lingers())) {
            self.lingering.set(None);
            let share = if caller == Caller::GoesOn { Share::Half } else { Share::Whole };
            kernels.flush(&self.context, share);
        }
    }
}
