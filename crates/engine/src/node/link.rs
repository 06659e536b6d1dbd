//! The way to one rank.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use weft_layout::streaming_pays;
use weft_shm::{Address, Lane, LaneWriter, Process, Segment};

use super::distance::Distance;
use crate::Buffer;
use crate::message::Lending;
use crate::network::Far;
use crate::settings::{self, Switch};
use crate::task::{TaskId, Tasks};

/// How much of this rank's eager payload a peer may hold unmatched. Beyond it only envelopes travel.
pub(crate) const EAGER_CREDIT: u64 = 16 << 20;

pub(crate) struct Link {
    way: Way,
    /// `None` on another node, and once single-copy access has been denied.
    pub process: Cell<Option<Process>>,
    /// This rank's offers that the peer has not finished with.
    pub offers: Cell<usize>,
    pub lending: Lending,
    /// Sends that could not go at once, oldest first, each with its task once that waits for its turn.
    line: RefCell<VecDeque<Option<TaskId>>>,
    served: Cell<u64>,
}

enum Way {
    Near(Near),
    Far(Rc<Far>),
}

/// The way into the segment of a process on this node.
struct Near {
    segment: Segment,
    door: Address,
    /// That of this process's lane there.
    index: usize,
    lane: &'static Lane,
    writer: RefCell<LaneWriter>,
    distance: Distance,
}

/// A send's place in the order of messages to one rank. It is given up once the message has gone.
pub(crate) struct Place<'a> {
    link: &'a Link,
    number: u64,
}

impl Link {
    fn new(way: Way, process: Option<Process>) -> Link {
        let (offers, lending, line, served) = Default::default();
        Link { way, process: Cell::new(process), offers, lending, line, served }
    }

    pub(super) fn near(
        index: usize,
        segment: Segment,
        door: Address,
        process: Option<Process>,
    ) -> Link {
        let lane = segment.lane(index);
        // SAFETY: the lane is this rank's, which makes one link to each peer.
        let writer = RefCell::new(unsafe { LaneWriter::new(&lane.ring) });
        let near = Near { segment, door, index, lane, writer, distance: Distance::default() };
        Link::new(Way::Near(near), process)
    }

    pub(super) fn far(far: Rc<Far>) -> Link {
        Link::new(Way::Far(far), None)
    }

    /// # Safety
    /// Nothing uses the peer's segment any more.
    pub(super) unsafe fn close(self) {
        if let Way::Near(near) = self.way {
            // SAFETY: the caller's promise.
            unsafe { near.segment.unmap() }
        }
    }

    #[inline]
    pub(crate) fn as_far(&self) -> Option<&Far> {
        if let Way::Far(far) = &self.way { Some(far) } else { None }
    }

    /// That of a peer which is known to be on this node.
    #[inline]
    pub(crate) fn segment(&self) -> &Segment {
        match &self.way {
            Way::Near(near) => &near.segment,
            Way::Far(_) => unreachable!("a process on another node shares no memory"),
        }
    }

    /// The staging memory of such a peer. A task may keep it, since no segment is unmapped while one exists.
    pub(crate) fn staging(&self) -> Buffer {
        let staging = self.segment().staging();
        // SAFETY: the segment is mapped, and so stays.
        unsafe { Buffer::host(staging.start as *const u8, staging.len()) }
    }

    pub(super) fn door(&self) -> Option<Address> {
        if let Way::Near(near) = &self.way { Some(near.door) } else { None }
    }

    /// Whether the peer's core seems to share a cache with this one.
    pub(crate) fn is_close(&self) -> bool {
        let Way::Near(near) = &self.way else { return false };
        let measure = || near.writer.borrow_mut().time_a_line();
        match settings::get().map_or(Switch::Off, |settings| settings.shared_cache) {
            Switch::Auto => streaming_pays() && near.distance.is_close(measure),
            choice => choice == Switch::On,
        }
    }

    /// Whether what is written for the peer had better go past the caches.
    #[inline(never)]
    pub(crate) fn streams(&self) -> bool {
        self.as_far().is_none() && streaming_pays() && !self.is_close()
    }

    /// The same for the body of a frame.
    #[inline(always)]
    pub(crate) fn streams_body(&self, len: usize) -> bool {
        len > 8 << 10 && self.streams()
    }

    /// Whether the peer may exit, or has.
    pub(crate) fn is_finished(&self) -> bool {
        match &self.way {
            Way::Near(near) => near.segment.is_finished(),
            Way::Far(far) => far.is_finished(),
        }
    }

    /// Sends a frame, unless the peer has no room for it.
    #[inline(always)]
    pub(crate) fn try_push(
        &self,
        kind: u16,
        head: [u64; 2],
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        let near = match &self.way {
            Way::Near(near) => near,
            Way::Far(far) => return far.try_push(kind, head, len, fill),
        };
        let pushed = near.writer.borrow_mut().push(kind, head, len, fill);
        if pushed {
            near.segment.doorbell().press(near.lane, near.index);
            near.segment.bell().ring();
        }
        pushed
    }

    /// Has the lines for another body of `len` bytes at hand, if they would be slow to come.
    pub(crate) fn prepare_for(&self, len: usize) {
        if let (Way::Near(near), false) = (&self.way, self.is_close()) {
            near.writer.borrow_mut().prepare(len);
        }
    }

    /// Whether the peer has room for payload that it has not asked for.
    #[inline]
    pub(crate) fn has_credit(&self) -> bool {
        match &self.way {
            Way::Near(near) => !near.writer.borrow_mut().consumer_holds_over(EAGER_CREDIT),
            Way::Far(far) => far.has_credit(),
        }
    }

    /// Whether a new message would overtake none.
    #[inline]
    pub(crate) fn line_is_empty(&self) -> bool {
        self.line.borrow().is_empty()
    }

    pub(crate) fn join_line(&self) -> Place<'_> {
        let mut line = self.line.borrow_mut();
        line.push_back(None);
        Place { link: self, number: self.served.get() + line.len() as u64 - 1 }
    }
}

impl Place<'_> {
    /// Waits until all earlier messages have gone.
    pub(crate) fn turn(&self, tasks: &Tasks) -> impl Future<Output = ()> {
        poll_fn(|_| match (self.number - self.link.served.get()) as usize {
            0 => Poll::Ready(()),
            ahead => {
                self.link.line.borrow_mut()[ahead] = Some(tasks.current());
                Poll::Pending
            }
        })
    }

    /// Sends a frame in its turn.
    pub(crate) async fn push(
        self,
        tasks: &Tasks,
        kind: u16,
        head: [u64; 2],
        len: usize,
        fill: impl Fn(&mut [u8]),
    ) {
        self.turn(tasks).await;
        tasks.until(|| self.try_push(tasks, kind, head, len, &fill)).await
    }

    /// The same, unless it would have to wait. If it says that it has, the place is given up.
    pub(crate) fn try_push(
        &self,
        tasks: &Tasks,
        kind: u16,
        head: [u64; 2],
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        if self.number != self.link.served.get() || !self.link.try_push(kind, head, len, fill) {
            return false;
        }
        self.give_up(tasks);
        true
    }

    /// Ends its turn.
    pub(crate) fn give_up(&self, tasks: &Tasks) {
        let mut line = self.link.line.borrow_mut();
        line.pop_front();
        self.link.served.set(self.number + 1);
        if let Some(&Some(next)) = line.front() {
            tasks.wake(next);
        }
    }
}
