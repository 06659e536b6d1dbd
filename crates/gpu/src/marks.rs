//! Tells how far a stream of copies has come.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;

use smallvec::SmallVec;

use crate::context::Entered;
use crate::driver::{
    Error, MEMORY_OPERATIONS_PER_CALL, MemoryOperation, NOT_READY, Raw, WRITE_32, WRITE_64, call,
};
use crate::stream::CopyStream;
use crate::{Context, Fate, Pending, has_posted_calls};

/// A flag does not change when the context breaks, so the stream is asked after this many polls.
const POLLS_PER_QUERY: u32 = 1024;

/// A word of pinned memory that the stream writes each mark's number to.
struct Flag {
    word: &'static AtomicU64,
    address: usize,
    placed: u64,
}

#[derive(Clone, Copy)]
enum Mark {
    Number(u64),
    Event(usize),
}

/// Marks in one stream: values that it writes to a flag, or events.
pub(crate) struct Marks {
    stream: CopyStream,
    flag: Option<Flag>,
    /// Writes that go with the next mark.
    writes: SmallVec<[MemoryOperation; 2]>,
    placed: VecDeque<(Mark, Pending)>,
    spare_events: Vec<usize>,
    polls: u32,
}

fn write(
    entered: &Entered,
    stream: CopyStream,
    writes: &mut [MemoryOperation],
) -> Result<(), Error> {
    // SAFETY: the flag is pinned for good, and `write_with_next` vouches for the other addresses.
    stream.drain_on_failure(entered, unsafe { entered.operate_on_memory(stream.raw, writes) })
}

impl Marks {
    pub(crate) fn new(context: &Context, stream: CopyStream) -> Marks {
        let word = &context.page.marks[stream.direction as usize][0];
        // Before Pascal, the CPU may use managed memory again only once the driver has seen the end.
        let is_possible = context.driver.cuStreamBatchMemOp_v2.is_some()
            && context.has_concurrent_managed_access();
        let address = is_possible
            .then(|| context.enter().device_address(word.as_ptr() as usize).ok())
            .flatten();
        let flag = address.map(|address| Flag { word, address, placed: 0 });
        let mut marks = Marks {
            stream,
            flag,
            writes: SmallVec::new(),
            placed: VecDeque::new(),
            spare_events: Vec::new(),
            polls: 0,
        };
        // Some systems have the call and refuse it.
        let trial = address.map(|at| [MemoryOperation::new(WRITE_64, at, 0)]);
        if trial.is_some_and(|mut trial| {
            context.briefly(move |entered| write(entered, stream, &mut trial)).is_err()
        }) {
            marks.flag = None;
        }
        marks
    }

    /// Whether marks are flags, which alone can carry writes.
    pub(crate) fn are_flags(&self) -> bool {
        self.flag.is_some()
    }

    /// Has the next mark write `words` from `address` on.
    ///
    /// # Safety
    /// That is aligned `cudaMalloc` memory, which may be written until the mark has a fate.
    pub(crate) unsafe fn write_with_next(
        &mut self,
        mut address: usize,
        words: impl Iterator<Item = u32>,
    ) {
        let mut words = words.map(u64::from);
        while let Some(low) = words.next() {
            let high = address.is_multiple_of(8).then(|| words.next()).flatten();
            let (operation, size) = if high.is_some() { (WRITE_64, 8) } else { (WRITE_32, 4) };
            self.writes.push(MemoryOperation::new(
                operation,
                address,
                high.unwrap_or(0) << 32 | low,
            ));
            address += size;
        }
    }

    /// Whether the next mark has all the writes that it should take.
    pub(crate) fn are_crowded(&self) -> bool {
        self.writes.len() >= MEMORY_OPERATIONS_PER_CALL
    }

    /// Settles `pending` when all that is in the stream now has ended.
    pub(crate) fn place(&mut self, context: &Context, pending: Pending) {
        self.place_as(self.are_flags(), context, pending);
    }

    /// The same where another long copy will probably follow. A flag is seen 1.5 µs sooner than an event,
    /// but its barrier holds up that copy for 5 µs longer.
    pub(crate) fn place_lightly(&mut self, context: &Context, pending: Pending) {
        if self.spare_events.is_empty() {
            self.spare_events.extend(context.new_event().map(|event| event as usize));
        }
        let needs_flag = !self.writes.is_empty() || self.spare_events.is_empty();
        self.place_as(needs_flag && self.are_flags(), context, pending);
    }

    fn place_as(&mut self, is_flag: bool, context: &Context, pending: Pending) {
        let placed = match is_flag {
            true => self.write_flag(context, &pending),
            false => self.record_event(context, &pending),
        };
        match placed {
            Ok(mark) => self.placed.push_back((mark, pending)),
            Err(error) => pending.settle(Fate::Failed(error)),
        }
    }

    fn write_flag(&mut self, context: &Context, pending: &Pending) -> Result<Mark, Error> {
        let (flag, stream) = (self.flag.as_mut().expect("marks are flags"), self.stream);
        flag.placed += 1;
        // Its barrier makes the earlier copies and writes visible first.
        self.writes.push(MemoryOperation::new(WRITE_64, flag.address, flag.placed));
        let mut writes = std::mem::take(&mut self.writes);
        context
            .in_turn(move |entered| write(entered, stream, &mut writes), pending.on_failure())?;
        Ok(Mark::Number(flag.placed))
    }

    fn record_event(&mut self, context: &Context, pending: &Pending) -> Result<Mark, Error> {
        let (stream, spare) = (self.stream, self.spare_events.pop());
        let event = spare.map_or_else(|| context.new_event().map(|event| event as usize), Ok);
        let record = move |entered: &Entered| {
            // The stream may go to another thread, but its raw handle alone may not.
            let whole = stream;
            // SAFETY: the event and the stream were made in this context.
            let record = |event| unsafe { call!(entered, cuEventRecord(event as Raw, whole.raw)) };
            whole.drain_on_failure(entered, event.and_then(record))
        };
        context.in_turn(record, pending.on_failure())?;
        // With no event, `record` fails `pending`, and the mark is one that is never passed.
        Ok(event.map_or(Mark::Number(u64::MAX), Mark::Event))
    }

    /// Has the driver say whether a mark has been passed, and settles `pending` if so.
    fn ask(&self, context: &Context, mark: Mark, pending: Pending) {
        let stream = self.stream;
        let ask = move |entered: &Entered| {
            let passed = match mark {
                // SAFETY: the event was made in this context.
                Mark::Event(event) => unsafe { call!(entered, cuEventQuery(event as Raw)) },
                Mark::Number(_) => stream.query(entered),
            };
            if !passed.is_err_and(|error| error.status == NOT_READY) {
                let passed = stream.drain_on_failure(entered, passed);
                pending.settle(passed.map_or_else(Fate::Failed, |()| Fate::Done));
            }
            Ok(())
        };
        // Questions must not pile up behind a call that is held up.
        if !has_posted_calls() {
            context.in_turn(ask, drop).expect("the answer goes to `pending`");
        }
    }

    /// Settles the marks that have been passed, and says whether there were any.
    pub(crate) fn poll(&mut self, context: &Context) -> bool {
        let before = self.placed.len();
        while let Some((mark, pending)) = self.placed.front() {
            self.polls = self.polls.wrapping_add(1);
            match *mark {
                _ if pending.fate().is_some() => {}
                Mark::Number(number)
                    if self.flag.as_ref().is_some_and(|f| f.word.load(Acquire) >= number) =>
                {
                    pending.settle(Fate::Done)
                }
                Mark::Number(_) if !self.polls.is_multiple_of(POLLS_PER_QUERY) => {}
                mark => self.ask(context, mark, pending.clone()),
            }
            if pending.fate().is_none() {
                break;
            } else if let Some((Mark::Event(event), _)) = self.placed.pop_front() {
                self.spare_events.push(event);
            }
        }
        self.placed.len() < before
    }

    #[inline]
    pub(crate) fn are_all_passed(&self) -> bool {
        self.placed.is_empty()
    }
}
