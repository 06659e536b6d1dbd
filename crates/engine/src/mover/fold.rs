//! Reductions of buffers in any memory, with the same bits on every route.

use std::mem::MaybeUninit;
use std::rc::Rc;
use std::sync::Arc;

use smallvec::SmallVec;
use weft_gpu::{Kernels, MAX_FOLD_OPERANDS};
use weft_layout::{Op, Scalar, combine};

use crate::core::Core;
use crate::error::Result;
use crate::gpu::{End, Gpu, Work};
use crate::task::pieces;
use crate::{Buffer, Request};

/// The bytes that are fetched to the host at a time.
const PART: usize = 1 << 20;
/// A running result of this size stays in the first-level cache.
const CACHED: usize = 8 << 10;

/// Sets its second argument to the first combined with the second.
type UserFunction = dyn Fn(&[u8], &mut [u8]) + Send + Sync;

/// How two operands become one.
#[derive(Clone)]
pub enum Reduction {
    /// An operation that has a loop for this element.
    Builtin(Op, Scalar),
    /// The application's own. Operands are always combined in rank order.
    User {
        /// The packed size of an element.
        unit: usize,
        /// Gets whole packed elements in host memory, aligned to 16 bytes. It runs on an application
        /// thread that is inside MPI, with no lock held.
        f: Arc<UserFunction>,
        /// It belongs to an enqueued operation, and so runs on the relay thread instead.
        is_enqueued: bool,
    },
}

impl Reduction {
    pub(crate) fn unit(&self) -> usize {
        match self {
            Reduction::Builtin(_, scalar) => scalar.size(),
            Reduction::User { unit, .. } => (*unit).max(1),
        }
    }

    /// The operation and element, if a kernel knows them.
    pub(crate) fn for_kernel(&self) -> Option<(Op, Scalar)> {
        match *self {
            Reduction::Builtin(op, scalar) if Kernels::can_fold(op, scalar) => Some((op, scalar)),
            _ => None,
        }
    }

    fn part(&self, about: usize) -> usize {
        (about / self.unit()).max(1) * self.unit()
    }
}

impl Core {
    /// Combines two or more settled sources from left to right. `into` may be one of them.
    pub(crate) async fn fold(
        &'static self,
        sources: &[Buffer],
        into: &Buffer,
        reduction: &Reduction,
    ) -> Result<()> {
        let Some((gpu, operation)) = self.common_gpu(sources, into).zip(reduction.for_kernel())
        else {
            return self.fold_on_host(sources, std::slice::from_ref(into), reduction).await;
        };
        Ok(self
            .work(&gpu, Work::fold(sources.iter().map(End::Own), [End::Own(into)], operation))
            .await?)
    }

    /// The GPU on which all the operands are contiguous, if there is one.
    fn common_gpu(&self, sources: &[Buffer], into: &Buffer) -> Option<Rc<Gpu>> {
        let gpu_of =
            |buffer: &Buffer| buffer.address().and_then(|_| self.gpu_of(buffer.gpu()?).ok());
        let gpu = gpu_of(into).filter(|_| sources.len() <= MAX_FOLD_OPERANDS)?;
        sources
            .iter()
            .all(|source| gpu_of(source).is_some_and(|other| Rc::ptr_eq(&gpu, &other)))
            .then_some(gpu)
    }

    /// The way that always works: fetch a part of each source, combine on the CPU, and put it back.
    pub(crate) async fn fold_on_host(
        &'static self,
        sources: &[Buffer],
        targets: &[Buffer],
        reduction: &Reduction,
    ) -> Result<()> {
        let len = sources[0].len();
        let size = reduction.part(PART).min(len);
        let scratch = [self.scratch.take(size)?, self.scratch.take(size)?];
        for part in pieces(len, size) {
            let [mut result, mut next] =
                scratch.each_ref().map(|scratch| scratch.buffer().window(0..part.len()));
            self.copy(&sources[0].window(part.clone()), &result).await?;
            for source in &sources[1..] {
                self.copy(&source.window(part.clone()), &next).await?;
                self.apply(reduction, &result, &next).await;
                std::mem::swap(&mut result, &mut next);
            }
            for target in targets {
                self.copy(&result, &target.window(part.clone())).await?;
            }
        }
        Ok(())
    }

    /// Sets `right` to `left` combined with `right`. They are distinct blocks of scratch memory.
    async fn apply(&self, reduction: &Reduction, left: &Buffer, right: &Buffer) {
        let (len, [left, right]) = (
            left.len(),
            [left, right].map(|block| block.address().expect("scratch is contiguous")),
        );
        match reduction {
            // SAFETY: both blocks hold `len` bytes of whole elements.
            &Reduction::Builtin(op, scalar) => unsafe {
                combine(
                    op,
                    scalar,
                    left as *const u8,
                    right as *const u8,
                    right as *mut u8,
                    len / scalar.size(),
                );
            },
            Reduction::User { f, is_enqueued, .. } => {
                let (f, (request, completer)) = (Arc::clone(f), Request::pending());
                self.errands.ask_for_call(
                    *is_enqueued,
                    Box::new(move || {
                        // SAFETY: the blocks are filled, and this task leaves them alone until the call is over.
                        unsafe {
                            f(
                                std::slice::from_raw_parts(left as *const u8, len),
                                std::slice::from_raw_parts_mut(right as *mut u8, len),
                            );
                        }
                        completer.complete(().into());
                    }),
                );
                self.tasks.until(|| request.is_complete()).await;
            }
        }
    }
}

/// Does the whole reduction in place, if it is built in and all operands are blocks of host memory.
#[inline(always)]
pub(crate) fn fold_host_blocks(
    sources: &[Buffer],
    into: &Buffer,
    reduction: &Reduction,
) -> Option<()> {
    let &Reduction::Builtin(op, scalar) = reduction else { return None };
    let [left, right] = sources else { return fold_many(sources, into, op, scalar) };
    let (left, right) = (left.as_host_block()?, right.as_host_block()?);
    // SAFETY: each operand is as long as the result, which is one of them or apart from both.
    unsafe { combine(op, scalar, left, right, into.as_host_block()?, into.len() / scalar.size()) };
    Some(())
}

/// Folds `operand` onto `place` with a built-in operation. Both are host buffers of any layout.
pub(crate) fn fold_onto_host(place: &Buffer, operand: &Buffer, reduction: &Reduction) {
    const CACHED: usize = 4 << 10;
    if fold_host_blocks(&[place.clone(), operand.clone()], place, reduction).is_some() {
        return;
    }
    let mut rooms = [MaybeUninit::<[u128; CACHED / 16]>::uninit(); 2];
    for part in pieces(place.len(), CACHED / reduction.unit() * reduction.unit()) {
        // SAFETY: each room holds a part, and is used only in this turn of the loop.
        let packed = rooms
            .each_mut()
            .map(|room| unsafe { Buffer::host(room.as_mut_ptr().cast(), part.len()) });
        let place = place.window(part.clone());
        place.copy_to(&packed[0]);
        operand.window(part).copy_to(&packed[1]);
        fold_host_blocks(&packed, &packed[0], reduction).expect("the rooms are host blocks");
        packed[0].copy_to(&place);
    }
}

fn fold_many(sources: &[Buffer], into: &Buffer, op: Op, scalar: Scalar) -> Option<()> {
    let sources =
        sources.iter().map(Buffer::as_host_block).collect::<Option<SmallVec<[_; 16]>>>()?;
    let (len, into) = (into.len(), into.as_host_block()?);
    let mut running = std::mem::MaybeUninit::<[u128; CACHED / 16]>::uninit();
    for part in pieces(len, CACHED / scalar.size() * scalar.size()) {
        let mut left = sources[0].wrapping_add(part.start);
        for (index, source) in sources.iter().enumerate().skip(1) {
            let out = if index + 1 == sources.len() {
                into.wrapping_add(part.start)
            } else {
                running.as_mut_ptr().cast()
            };
            // SAFETY: the part lies within each operand and fits `running`. `into` is written last.
            unsafe {
                combine(op, scalar, left, source.add(part.start), out, part.len() / scalar.size())
            };
            left = out;
        }
    }
    Some(())
}
