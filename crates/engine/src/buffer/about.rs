//! What can be known about a buffer without touching its bytes.

use std::ops::Range;
use std::sync::Arc;

use weft_gpu::{ContextId, Fence, Kind, Operand};

use super::{Buffer, Detail, Home, locate};
use crate::settings;

/// What the layer above knows of a buffer's bytes, in checking mode.
pub struct Contents {
    /// The call that was given the buffer.
    pub call: Option<&'static str>,
    /// The argument that it was.
    pub name: &'static str,
    /// The type signature of its first bytes, in words that are equal if the signatures are. `None`
    /// matches any.
    pub signature: Box<dyn Fn(usize) -> Option<String> + Send + Sync>,
}

impl Buffer {
    /// The same buffer, which has just been made, with its contents.
    pub fn described(mut self, contents: Arc<Contents>) -> Buffer {
        let Operand { base, layout, .. } = self.operand();
        let whole = Detail::new(base, layout.clone(), Home::Host);
        let detail = Arc::get_mut(self.detail.get_or_insert(whole));
        detail.expect("a new buffer shares nothing").contents = Some(contents);
        self
    }

    /// The same with the contents of `original`, if that has any.
    pub fn described_like(self, original: &Buffer) -> Buffer {
        match original.detail.as_ref().and_then(|detail| detail.contents.clone()) {
            Some(contents) => self.described(contents),
            None => self,
        }
    }

    /// Its contents, in checking mode.
    #[inline(always)]
    pub fn contents(&self) -> Option<&Contents> {
        self.detail.as_ref()?.contents.as_deref()
    }

    /// The type signature of its first `len` bytes, if it has one.
    pub(crate) fn signature(&self, len: usize) -> Option<String> {
        (self.contents()?.signature)(len)
    }

    /// The addresses of its bytes, in their packed order.
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let Operand { base, layout, start } = self.operand();
        layout.runs(start..start + self.len).map(move |run| {
            let address = base.wrapping_add_signed(run.offset);
            address..address + run.len
        })
    }

    pub(crate) fn memory_in_words(&self) -> &'static str {
        match self.home() {
            Home::Host => "host",
            Home::Gpu(memory) => match memory.allocation.kind {
                Kind::Device => "device",
                Kind::Shareable => "virtual GPU",
                Kind::Private => "pool or virtual GPU",
                Kind::Managed => "managed",
            },
            Home::Mixed(_) => "mixed",
            Home::Unknown => "unclassified",
        }
    }

    /// The context whose work can reach its first byte that any work can: GPU or pinned memory.
    fn context(&self) -> Option<ContextId> {
        match self.home() {
            Home::Host if locate::may_be_gpu(self.len) => weft_gpu::pinned_by(self.span().start),
            Home::Gpu(memory) => ContextId::of(&memory.allocation).ok(),
            Home::Mixed(_) => self.parts()?.iter().find_map(Buffer::context),
            Home::Host | Home::Unknown => None,
        }
    }

    /// Whether GPU work could write to it.
    pub fn is_within_gpus_reach(&self) -> bool {
        self.context().is_some()
    }

    /// The default stream's work, if there is some that could reach the buffer and the settings
    /// say to wait for it. A callback is in its stream's order already, and could not ask.
    pub fn work_to_await(&self) -> Option<Fence> {
        settings::get().ok().filter(|settings| settings.gpu_sync && !weft_gpu::in_callback())?;
        Fence::after_default_stream(self.context()?)
    }

    /// All the GPU work that could reach the buffer, as far as the settings let Weft ask.
    pub fn work_in_reach(&self) -> Option<Fence> {
        match settings::get().ok()?.gpu_idle_test {
            true => Fence::after_everything(self.context()?),
            false => Fence::after_default_stream(self.context()?),
        }
    }
}
