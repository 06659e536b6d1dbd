//! Other ranks' GPU memory, mapped into one context.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use weft_gpu::{Allocation, Context, Gate, Handle, Kind, Mapping};

use super::Gpu;
use super::remote::{Head, Remote, View};
use crate::core::Core;
use crate::error::Failure;
use crate::message::wire::Notice;
use crate::{Buffer, Peer};

const MAX_MAPPINGS: usize = 2048;

/// A mapping is in use while a buffer or a job holds a reference to it.
#[derive(Default)]
pub(super) struct Imports {
    open: FxHashMap<(Peer, u64), Arc<Mapping>>,
    /// Their owners have freed the memory.
    retired: Vec<Arc<Mapping>>,
}

impl Imports {
    pub(super) fn retire(&mut self, owner: Peer, export: u64) {
        self.retired.extend(self.open.remove(&(owner, export)));
    }

    fn are_full(&self) -> bool {
        self.open.len() + self.retired.len() >= MAX_MAPPINGS
    }

    pub(super) fn need_closing(&self) -> bool {
        !self.retired.is_empty() || self.are_full()
    }

    pub(super) fn close_due(&mut self, context: &Context, gate: &Gate) {
        for mapping in std::mem::take(&mut self.retired) {
            match Arc::try_unwrap(mapping) {
                Ok(unused) => unused.close(context, gate),
                Err(in_use) => self.retired.push(in_use),
            }
        }
        if self.are_full() {
            self.close_unused(context, gate);
        }
    }

    pub(super) fn close_unused(&mut self, context: &Context, gate: &Gate) {
        let is_unused = |mapping: &mut Arc<Mapping>| Arc::strong_count(mapping) == 1;
        let open =
            self.open.extract_if(|_, mapping| is_unused(mapping)).map(|(_, mapping)| mapping);
        for unused in open.chain(self.retired.extract_if(.., is_unused)).filter_map(Arc::into_inner)
        {
            unused.close(context, gate);
        }
    }

    /// The context has been destroyed.
    pub(super) fn abandon(&mut self) {
        let all = self.open.drain().map(|(_, mapping)| mapping).chain(self.retired.drain(..));
        all.filter_map(Arc::into_inner).for_each(Mapping::abandon);
    }
}

impl Gpu {
    fn mapping(&self, remote: &Head) -> Option<Arc<Mapping>> {
        self.imports.borrow().open.get(&(remote.owner, remote.export)).cloned()
    }

    /// A buffer of another rank of this job, if its memory has been mapped here.
    pub(crate) fn mapped(&self, remote: &Remote) -> Option<View> {
        self.mapping(&remote.head).map(|mapping| remote.through(mapping))
    }
}

impl Core {
    /// `remote` as a buffer that `gpu` can use.
    pub(crate) fn import(&'static self, gpu: &Gpu, remote: &Remote) -> Result<Buffer, Failure> {
        let (context, head) = (Some(gpu.context.id()), &remote.head);
        if head.job != self.node.job {
            return Err(Failure::unavailable("GPU memory is not mapped between jobs"));
        } else if head.owner == self.node.rank {
            let own = self.exported(head.export).filter(|own| {
                own.device == gpu.context.device()
                    && (own.context.is_none() || own.context == context)
            });
            let own = own.ok_or_else(|| {
                Failure::unavailable("a rank's buffers lie in different contexts")
            })?;
            // SAFETY: it is this rank's buffer in a transfer that is not complete.
            return Ok(unsafe { remote.at(own, None) });
        }
        let mapping = gpu.mapping(head).map_or_else(|| self.map(gpu, head), Ok)?;
        let (range, device) = (mapping.base()..usize::MAX, gpu.context.device());
        let allocation = Allocation { kind: Kind::Private, id: 0, range, device, context };
        // SAFETY: the buffer keeps the mapping open, and its owner keeps the memory until it is told.
        Ok(unsafe { remote.at(allocation, Some(mapping)) })
    }

    #[cold]
    fn map(&'static self, gpu: &Gpu, remote: &Head) -> Result<Arc<Mapping>, Failure> {
        let origin = self.origin_of(remote);
        if !gpu.reaches(origin.device) {
            return Err(Failure::unavailable("two GPUs have no peer access"));
        } else if remote.is_staging == 0 && !gpu.keeper.can_open {
            return Err(Failure::unavailable(
                "a mapping could not be closed again without the idle test",
            ));
        } else if gpu.imports.borrow().are_full() {
            return Err(Failure::Unavailable(format!(
                "{MAX_MAPPINGS} allocations of other ranks were mapped"
            )));
        }
        let handle = match remote.is_chunked != 0 {
            false => Handle::Ipc(origin.ipc),
            true => Handle::Chunks(
                self.node.fetch(remote.owner, remote.export).map_err(Failure::unavailable)?,
            ),
        };
        let mapping = Arc::new(Mapping::open(&gpu.context, handle).map_err(Failure::unavailable)?);
        gpu.imports.borrow_mut().open.insert((remote.owner, remote.export), Arc::clone(&mapping));
        self.notify(remote.owner, &Notice::Mapped { export: remote.export });
        Ok(mapping)
    }
}
