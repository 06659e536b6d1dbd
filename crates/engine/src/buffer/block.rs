//! A buffer that fits two registers.

use super::{Buffer, locate};

/// One block of host memory. Unlike a [`Buffer`] it has nothing to drop.
#[derive(Clone, Copy)]
pub struct HostBlock {
    start: usize,
    len: usize,
}

impl HostBlock {
    /// `None` if only the driver can tell whether the memory is the host's.
    ///
    /// # Safety
    /// As for [`Buffer::block`].
    #[inline(always)]
    pub unsafe fn if_certain(start: *const u8, len: usize) -> Option<HostBlock> {
        (!locate::may_be_gpu(len)).then_some(HostBlock { start: start as usize, len })
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.len
    }
}

impl From<HostBlock> for Buffer {
    #[inline(always)]
    fn from(HostBlock { start, len }: HostBlock) -> Buffer {
        Buffer { start, len, detail: None }
    }
}

impl Buffer {
    /// The same memory, if it is a host block and nothing more is known of it.
    #[inline(always)]
    pub(crate) fn as_bare_block(&self) -> Option<HostBlock> {
        self.detail.is_none().then_some(HostBlock { start: self.start, len: self.len })
    }
}
