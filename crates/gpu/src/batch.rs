//! Copies of blocks that one call hands to the driver. The copy engine too takes them in half the time.

use std::ffi::c_uint;

use smallvec::SmallVec;

use crate::context::Entered;
use crate::driver::{CopyAttributes, SUCCESS};
use crate::stream::CopyStream;
use crate::{Direction, Pending};

/// `CU_MEMCPY_SRC_ACCESS_ORDER_STREAM`.
const IN_STREAM_ORDER: c_uint = 1;
/// `CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE`, which asks for the copy engines.
const BESIDE_KERNELS: c_uint = 1;

type List = SmallVec<[usize; 16]>;

/// Each copy has its own, since one that the driver refuses must not take the others with it.
pub(crate) type Results = SmallVec<[Pending; 16]>;

/// Copies in one direction that have not been started yet.
#[derive(Default)]
pub(crate) struct Batch {
    gpu: List,
    host: List,
    lens: List,
    results: Results,
}

impl Batch {
    pub(crate) fn push(&mut self, gpu: usize, host: usize, len: usize) -> Pending {
        self.gpu.push(gpu);
        self.host.push(host);
        self.lens.push(len);
        let result = Pending::default();
        self.results.push(result.clone());
        result
    }

    pub(crate) fn results(&self) -> Results {
        self.results.clone()
    }

    /// Starts them, one by one if the driver will not take them together. Those that it refuses have failed.
    ///
    /// # Safety
    /// All their ends are valid, and are left alone until the copies have ended.
    pub(crate) unsafe fn start(&self, entered: &Entered, stream: CopyStream) {
        let (count, order, flags) = (self.lens.len(), IN_STREAM_ORDER, BESIDE_KERNELS);
        let [from, to] = match stream.direction {
            Direction::ToHost => [self.gpu.as_ptr(), self.host.as_ptr()],
            Direction::ToGpu => [self.host.as_ptr(), self.gpu.as_ptr()],
        };
        let attributes = CopyAttributes { order, location_hints: [0; 4], flags };
        // SAFETY: the lists have `count` entries and are read during the call only, and the caller vouches
        // for the memory.
        let together = entered.cuMemcpyBatchAsync.filter(|_| count > 1).map(|copy| unsafe {
            copy(to, from, self.lens.as_ptr(), count, &attributes, &0, 1, &mut 0, stream.raw)
        });
        if together == Some(SUCCESS) {
            return;
        }
        for (nth, result) in self.results.iter().enumerate() {
            // SAFETY: the caller's promise. To make a copy twice does no harm.
            let started = unsafe {
                stream.copy_block(entered, self.gpu[nth], self.host[nth], self.lens[nth])
            };
            stream.drain_on_failure(entered, started).unwrap_or_else(result.on_failure());
        }
    }
}
