//! The way to one rank.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::Poll;

use weft_shm::{Address, Lane, LaneWriter, Process, Segment};

use crate::task::{TaskId, Tasks};

/// How much of this rank's eager payload a peer may hold unmatched. Beyond it only envelopes travel.
const EAGER_CREDIT: u64 = 16 << 20;

pub(crate) struct Link {
    pub segment: Segment,
    pub(super) address: Address,
    /// `None` once single-copy access has been denied.
    pub process: Cell<Option<Process>>,
    /// This rank's offers that the peer has not finished with.
    pub offers: Cell<usize>,
    /// The number by which the peer knows this process.
    index: usize,
    lane: &'static Lane,
    writer: RefCell<LaneWriter>,
    /// Sends that could not go at once, oldest first, each with its task once that waits for its turn.
    line: RefCell<VecDeque<Option<TaskId>>>,
    served: Cell<u64>,
}

/// A send's place in the order of messages to one rank. It is given up by [`Place::push`].
pub(crate) struct Place<'a> {
    link: &'a Link,
    number: u64,
}

impl Link {
    pub(super) fn new(
        index: usize,
        segment: Segment,
        address: Address,
        process: Option<Process>,
    ) -> Link {
        let lane = segment.lane(index);
        Link {
            segment,
            address,
            process: Cell::new(process),
            offers: Cell::new(0),
            index,
            lane,
            // SAFETY: the lane is this rank's, which makes one link to each peer.
            writer: RefCell::new(unsafe { LaneWriter::new(&lane.ring) }),
            line: RefCell::default(),
            served: Cell::new(0),
        }
    }

    /// Sends a frame, unless the ring is full.
    #[inline(always)]
    pub(crate) fn try_push(
        &self,
        kind: u16,
        head: [u64; 2],
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        let pushed = self.writer.borrow_mut().push(kind, head, len, fill);
        if pushed {
            self.segment.doorbell().press(self.lane, self.index);
            self.segment.bell().ring();
        }
        pushed
    }

    /// Whether the peer has room for payload that it has not asked for.
    #[inline]
    pub(crate) fn has_credit(&self) -> bool {
        !self.writer.borrow_mut().consumer_holds_over(EAGER_CREDIT)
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
    fn turn(&self, tasks: &Tasks) -> impl Future<Output = ()> {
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
        tasks.until(|| self.link.try_push(kind, head, len, &fill)).await;
        let mut line = self.link.line.borrow_mut();
        line.pop_front();
        self.link.served.set(self.number + 1);
        if let Some(&Some(next)) = line.front() {
            tasks.wake(next);
        }
    }
}
