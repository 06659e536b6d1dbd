//! One-sided accesses, as their origin checks them and describes them to their target.

use weft_engine::{Buffer, Reduction};
use weft_layout::{Layout, Op as Loop};

use crate::{Basic, Builtin, Data, Datatype, Error, Op, Rank, Result, Window, ensure, error};

/// A place in another rank's window.
#[derive(Clone)]
pub struct Target {
    /// The rank.
    pub rank: Rank,
    /// Where the data starts, in that rank's displacement units.
    pub displacement: isize,
    /// The number of items.
    pub count: usize,
    /// Their datatype.
    pub datatype: Datatype,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Put,
    Get,
    /// An accumulation that replaces. Unlike a put, it is ordered with other accumulations.
    Replace,
    Combine(Loop, Basic),
}

impl Action {
    pub(super) fn reduction(self) -> Option<Reduction> {
        let Action::Combine(op, basic) = self else { return None };
        Some(Reduction::Builtin(op, basic.scalar()))
    }
}

pub(super) struct Access {
    pub(super) action: Action,
    pub(super) origin: Buffer,
    pub(super) target: usize,
    /// Where the bytes lie from the target's base.
    layout: Layout,
}

impl Access {
    /// Appends the action, the number of tiles, and four words for each tile.
    pub(super) fn encode(&self, words: &mut Vec<i64>) {
        let (action, basic) = match self.action {
            Action::Put => (-1, 0),
            Action::Get => (-2, 0),
            Action::Replace => (-3, 0),
            Action::Combine(op, basic) => (op as i64, basic as i64),
        };
        let tiles: Vec<_> = self.layout.tiles(0..self.origin.len()).collect();
        words.extend([action, basic, tiles.len() as i64]);
        words.extend(
            tiles
                .iter()
                .flat_map(|t| [t.offset as i64, t.width as i64, t.pitch as i64, t.rows as i64]),
        );
    }

    /// Reads a list of encoded accesses.
    pub(super) fn decode(mut words: &[i64]) -> Result<Vec<(Action, Layout)>> {
        let mut accesses = Vec::new();
        while let [action, basic, count, rest @ ..] = words {
            let action = match action {
                -1 => Action::Put,
                -2 => Action::Get,
                -3 => Action::Replace,
                _ => {
                    let op = Loop::ALL.into_iter().find(|&op| op as i64 == *action);
                    let known = op.zip(Basic::from_number(*basic as usize));
                    known
                        .map(|(op, basic)| Action::Combine(op, basic))
                        .expect("every rank runs the same library")
                }
            };
            let tiles;
            (tiles, words) = rest.split_at(*count as usize * 4);
            let tile = |t: &[i64]| {
                Layout::block(t[1] as usize)
                    .repeated(t[3] as usize, t[2] as isize)?
                    .shifted(t[0] as isize)
            };
            let tiles: std::result::Result<Vec<_>, _> = tiles.chunks_exact(4).map(tile).collect();
            accesses.push((action, Layout::concat(tiles?)?));
        }
        Ok(accesses)
    }
}

impl Window {
    fn queue(&self, action: Option<Action>, origin: Data, target: Target) -> Result<()> {
        let rank = match target.rank {
            Rank::At(rank) => self.0.comm.member("target_rank", rank)?,
            Rank::Null => return Ok(()),
            Rank::Any => return Err(error!(Rank, "target_rank is MPI_ANY_SOURCE")),
        };
        let closed = || error!(RmaSync, "win has no open epoch; call MPI_Win_fence first");
        self.0.epoch.lock().as_ref().ok_or_else(closed)?;
        let (displacement, [size, unit]) = (target.displacement, self.0.extents[rank]);
        ensure!(displacement >= 0, Disp, "target_disp is {displacement}, but must not be negative");
        let start = displacement.checked_mul(unit).ok_or_else(Error::overflow)?;
        let layout = target.datatype.layout_of(target.count)?.shifted(start)?;

        let (sent, room) = match action {
            Some(Action::Get) => (layout.size(), origin.len()),
            _ => (origin.len(), layout.size()),
        };
        ensure!(sent <= room, Truncate, "the access moves {sent} bytes into a buffer of {room}");
        let Some(action) = action.filter(|_| sent > 0) else { return Ok(()) };
        let bytes = layout.bounds();
        let inside = bytes.start >= 0 && bytes.end <= size;
        ensure!(
            inside,
            RmaRange,
            "the target is bytes {bytes:?} of rank {rank}'s window, which has {size}"
        );

        let access =
            Access { action, origin: origin.buffer()?.window(0..sent), target: rank, layout };
        self.0.epoch.lock().as_mut().ok_or_else(closed)?.push(access);
        Ok(())
    }

    /// Writes to a window, by the next fence.
    pub fn put(&self, origin: Data, target: Target) -> Result<()> {
        self.queue(Some(Action::Put), origin, target)
    }

    /// Reads from a window, by the next fence.
    pub fn get(&self, origin: Data, target: Target) -> Result<()> {
        self.queue(Some(Action::Get), origin, target)
    }

    /// Combines data into a window, by the next fence.
    pub fn accumulate(&self, origin: Data, target: Target, op: &Op) -> Result<()> {
        let action = match op {
            Op::User { .. } => {
                return Err(error!(Op, "op is user-defined, but must be predefined"));
            }
            Op::Builtin(Builtin::NoOp) => None,
            Op::Builtin(Builtin::Replace) => Some(Action::Replace),
            Op::Builtin(builtin) => {
                let basic = origin.datatype.operand()?;
                let alike =
                    origin.len() == 0 || target.datatype.operand()?.scalar() == basic.scalar();
                ensure!(
                    alike,
                    Type,
                    "origin_datatype and target_datatype consist of different named types"
                );
                Some(Action::Combine(builtin.on(basic)?, basic))
            }
        };
        self.queue(action, origin, target)
    }
}
