//! One-sided accesses, as their origin checks them.

use weft_engine::{Access, Action, Update};

use crate::datatype::Category;
use crate::environment::{self, engine};
use crate::request::State;
use crate::{Address, Builtin, Data, Datatype, Error, Flavor, Op, Rank, Request, Result};
use crate::{Window, Work, ensure, error, staging};

/// A place in another rank's window.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    /// The rank.
    pub rank: Rank,
    /// Where the data starts, in that rank's displacement units.
    pub displacement: isize,
    /// The number of items.
    pub count: usize,
    /// Their datatype.
    pub datatype: &'a Datatype,
}

impl<'a> Target<'a> {
    /// One item.
    pub fn item(rank: Rank, displacement: isize, datatype: &'a Datatype) -> Target<'a> {
        Target { rank, displacement, count: 1, datatype }
    }
}

/// An access that is under way. The end of its epoch completes it, whatever becomes of this.
pub struct Started<'a> {
    window: &'a Window,
    work: Work,
}

impl Started<'_> {
    /// Leaves it to the epoch.
    #[inline]
    pub fn leave(self) {}

    /// A request that completes it sooner.
    pub fn request(self) -> Request {
        Request::new(Some(self.window.id()), self.work)
    }
}

type Origin<'a> = Data<&'a Datatype>;

/// What `op` does to the target's elements, given the origin's buffers.
fn update(op: &Op, target: &Target, buffers: [(&str, Option<&Origin>); 2]) -> Result<Action> {
    let Op::Builtin(op) = *op else {
        return Err(error!(Op, "op is user-defined, but must be predefined"));
    };
    if target.count == 0 || target.datatype.size() == 0 {
        return Ok(Action::Move);
    }
    let element = |name: &str, datatype: &Datatype| {
        datatype.uniform().ok_or_else(|| error!(Type, "{name} must consist of one named type"))
    };
    let basic = element("target_datatype", target.datatype)?;
    for (name, data) in buffers {
        if let Some(data) = data.filter(|data| data.len() > 0) {
            let own = element(name, data.datatype)?;
            let (given, wanted) = (own.name(), basic.name());
            ensure!(
                own.scalar() == basic.scalar(),
                Type,
                "{name} consists of {given}, but target_datatype of {wanted}"
            );
        }
    }
    let update = match op {
        Builtin::NoOp => Update::Keep,
        Builtin::Replace => Update::Replace,
        _ => Update::combining(op.on(basic)?, basic.scalar()),
    };
    Ok(Action::Update(update, basic.size()))
}

fn is_no_op(op: &Op) -> bool {
    matches!(op, Op::Builtin(Builtin::NoOp))
}

impl Window {
    #[inline]
    fn access(
        &self,
        action: Action,
        operand: Option<Origin>,
        result: Option<Origin>,
        target: Target,
    ) -> Result<Started<'_>> {
        let nothing = || Started { window: self, work: Work::DONE };
        let Some(rank) = self.target("target_rank", target.rank)? else { return Ok(nothing()) };
        let (displacement, [size, unit]) = (target.displacement, self.0.extents[rank]);
        ensure!(displacement >= 0, Disp, "target_disp is {displacement}, but must not be negative");
        let start = displacement.checked_mul(unit).ok_or_else(Error::overflow)?;
        let place = target.datatype.layout_of(target.count)?.shifted(start)?;
        let (len, room) = (operand.map_or(place.size(), |data| data.len()), place.size());
        let room = result.map_or(room, |data| data.len().min(room));
        ensure!(len <= room, Truncate, "the access moves {len} bytes into a buffer of {room}");
        let is_empty = len == 0 || (operand.is_none() && result.is_none());
        let bytes = place.bounds();
        ensure!(
            is_empty || self.flavor() == Flavor::Dynamic || (bytes.start >= 0 && bytes.end <= size),
            RmaRange,
            "the target is bytes {bytes:?} of rank {rank}'s window, which has {size}"
        );
        // An access that is refused must not count as the use of a fence.
        let post = self.0.epochs.lock().admit(rank)?;
        if is_empty {
            return Ok(nothing());
        }

        self.0.comm.await_stream()?;
        let buffer = |data: Option<Origin>| -> Result<_> {
            data.map(|data| Ok(data.buffer()?.window(0..len))).transpose()
        };
        let access =
            Access { rank, place, action, operand: buffer(operand)?, result: buffer(result)? };
        if let Some(post) = post {
            environment::wait_until(|| post.is_complete());
        }
        if self.0.memory.is_far(rank) {
            self.lock_late(rank);
        }
        // SAFETY: the place has been checked against the target's size.
        let request = unsafe { self.0.memory.access(engine(), access) };
        Ok(Started { window: self, work: Work(State::Collective(request)) })
    }

    /// Writes to a window.
    pub fn put(&self, origin: Origin, target: Target) -> Result<Started<'_>> {
        self.access(Action::Move, Some(origin), None, target)
    }

    /// Reads from a window.
    pub fn get(&self, origin: Origin, target: Target) -> Result<Started<'_>> {
        self.access(Action::Move, None, Some(origin), target)
    }

    /// Combines data into a window.
    pub fn accumulate(&self, origin: Origin, target: Target, op: &Op) -> Result<Started<'_>> {
        self.get_accumulate(Ok(origin), None, target, op)
    }

    /// The same, which also reads what was there before. `origin` does not count under `MPI_NO_OP`.
    pub fn get_accumulate(
        &self,
        origin: Result<Origin>,
        result: Option<Origin>,
        target: Target,
        op: &Op,
    ) -> Result<Started<'_>> {
        let origin = if is_no_op(op) { None } else { Some(origin?) };
        let buffers = [("origin_datatype", origin.as_ref()), ("result_datatype", result.as_ref())];
        self.access(update(op, &target, buffers)?, origin, result, target)
    }

    /// The same for one item.
    pub fn fetch_and_op(
        &self,
        [origin, result]: [Address; 2],
        target: Target,
        op: &Op,
    ) -> Result<()> {
        ensure!(target.datatype.is_predefined(), Type, "datatype must be predefined");
        let item = |address| Data::borrowing(address, 1, target.datatype);
        let result = if target.rank == Rank::Null { return Ok(()) } else { item(result)? };
        self.get_accumulate(item(origin), Some(result), target, op).map(Started::leave)
    }

    /// Replaces one item if it equals `compare`, and reads what was there before.
    pub fn compare_and_swap(
        &self,
        [origin, compare, result]: [Address; 3],
        target: Target,
    ) -> Result<()> {
        use Category::{Byte, Integer, Logical};
        let basic = target.datatype.uniform().filter(|_| target.datatype.is_predefined());
        let Some(basic) =
            basic.filter(|basic| matches!(basic.category(), Integer | Logical | Byte))
        else {
            return Err(error!(
                Type,
                "datatype must be a predefined integer, logical or byte type"
            ));
        };
        if target.rank == Rank::Null {
            return Ok(());
        }
        let item = |address| Data::borrowing(address, 1, target.datatype);
        self.0.comm.await_stream()?;
        let mut expected = [0; 16];
        staging::read(item(compare)?.buffer()?, &mut expected[..basic.size()])?;
        let action = Action::Update(Update::ReplaceIf(expected), basic.size());
        self.access(action, Some(item(origin)?), Some(item(result)?), target).map(Started::leave)
    }
}
