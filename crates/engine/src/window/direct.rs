//! Accesses that their origin does alone, on its own stack.

use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use weft_shm::{Process, Updating};

use super::{Access, Action, Site, Window};
use crate::error::{Error, ErrorKind, Result};
use crate::{Buffer, Engine};

/// A longer update of another process's memory costs more to fetch and put back than to send there.
const FETCHED: usize = 8 << 10;

/// Single-copy access to one rank.
#[derive(Default)]
pub(super) struct Reach {
    process: OnceLock<Option<Process>>,
    denied: AtomicBool,
}

impl Window {
    /// Does or fails the whole access, or else does nothing that asking the target would not do over.
    #[inline]
    pub(super) fn access_directly(&self, engine: &Engine, access: &Access) -> Option<Result<()>> {
        let rank = access.rank;
        let on_host = [&access.operand, &access.result].into_iter().flatten().all(Buffer::is_host);
        let is_in_order =
            access.action == Action::Move || self.ledger.is_clear(Some(rank), u64::MAX);
        (on_host && is_in_order).then_some(())?;
        match (self.sites[rank].0, self.base(rank)) {
            (Site::Region(_) | Site::Host(_), Some(base)) => {
                // SAFETY: the place lies within the rank's part, which is host memory of this process.
                let place = unsafe { Buffer::on_host(base, &access.place) }.window(0..access.len());
                let (operand, result) = (access.operand.as_ref(), access.result.as_ref());
                if let Action::Update(update, _) = access.action {
                    let _updating = self.begin_update(engine, rank);
                    update.apply(&place, operand, result);
                } else {
                    operand.inspect(|operand| operand.copy_to(&place));
                    result.inspect(|result| place.copy_to(result));
                }
                Some(Ok(()))
            }
            (Site::Host(base), None) => self.access_process(engine, base, access),
            _ => None,
        }
    }

    fn access_process(&self, engine: &Engine, base: usize, access: &Access) -> Option<Result<()>> {
        let (rank, len) = (access.rank, access.len());
        let place = base.wrapping_add_signed(access.place.as_block()?);
        let reach = &self.sites[rank].1;
        let process = *reach.process.get_or_init(|| engine.process_of(self.peers[rank]));
        let process = process.filter(|_| !reach.denied.load(Relaxed))?;
        // SAFETY: the place is `len` bytes that the rank has opened to this one, and each address
        // passed below is that of a host block of that length.
        let read = |into: usize| unsafe { process.read(place, into, len) };
        // SAFETY: as above.
        let write = |from: usize| unsafe { process.write(place, from, len) };
        let done = match (access.action, &access.operand, &access.result) {
            (Action::Move, Some(operand), _) => write(operand.address()?),
            (Action::Move, None, result) => read(result.as_ref()?.address()?),
            (Action::Update(..), ..) if len > FETCHED => return None,
            (Action::Update(update, _), operand, result) => {
                let mut room = MaybeUninit::<[u128; FETCHED / 16]>::uninit();
                let room = room.as_mut_ptr() as usize;
                // SAFETY: the room holds `len` bytes, and outlives this copy of the place.
                let copy = unsafe { Buffer::host(room as *const u8, len) };
                let _updating = self.begin_update(engine, rank);
                let update = |()| update.apply(&copy, operand.as_ref(), result.as_ref());
                match read(room).map(update).map(|changed| changed.then(|| write(room))) {
                    // The target would update the first bytes a second time.
                    Ok(Some(Err(shortfall))) if shortfall.is_partial => {
                        let message =
                            format!("rank {rank}'s window cannot be written: {shortfall}");
                        return Some(Err(Error::new(ErrorKind::Buffer, message)));
                    }
                    outcome => outcome.and_then(|written| written.unwrap_or(Ok(()))),
                }
            }
        };
        done.inspect_err(|_| reach.denied.store(true, Relaxed)).ok().map(Ok)
    }

    /// Waits for the latch. Its holder may be a task of this process, so the wait makes progress.
    #[inline]
    fn begin_update(&self, engine: &Engine, rank: usize) -> Option<Updating<'_>> {
        let mut updating = self.latch(rank).try_update();
        if updating.is_none() {
            engine.poll_until(|| {
                updating = self.latch(rank).try_update();
                updating.is_some()
            });
        }
        updating
    }
}
