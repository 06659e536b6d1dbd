//! Buffers that own their bytes, for the library's own messages.

use std::collections::TryReserveError;
use std::sync::Arc;

use super::Buffer;

impl Buffer {
    /// The bytes live for as long as any operation uses them.
    pub(crate) fn owning(mut bytes: Vec<u8>) -> Buffer {
        // SAFETY: the buffer keeps the vector, which nothing else can reach.
        unsafe { Buffer::host(bytes.as_mut_ptr(), bytes.len()) }.keeping(Arc::new(bytes))
    }

    /// Room for a message whose length another process has chosen.
    pub(crate) fn zeroed(len: usize) -> Result<Buffer, TryReserveError> {
        Ok(Buffer::owning(zeros(len)?))
    }

    /// The packed bytes of a host buffer.
    pub(crate) fn try_to_vec(&self) -> Result<Vec<u8>, TryReserveError> {
        let mut bytes = zeros(self.len)?;
        self.pack(&mut bytes);
        Ok(bytes)
    }

    /// The first bytes of a host buffer, packed.
    pub(crate) fn first<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.pack(&mut bytes);
        bytes
    }
}

fn zeros(len: usize) -> Result<Vec<u8>, TryReserveError> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len)?;
    bytes.resize(len, 0);
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_keeps_the_bytes_of_a_buffer_that_has_gone() {
        let window = Buffer::owning(vec![1, 2, 3, 4]).window(1..4);
        let room = Buffer::zeroed(5).unwrap();
        window.copy_to(&room.window(1..4));
        assert_eq!(room.try_to_vec().unwrap(), [0, 2, 3, 4, 0]);
        assert_eq!(window.first(), [2, 3]);
    }

    #[test]
    fn a_length_beyond_all_memory_is_refused() {
        assert!(Buffer::zeroed(isize::MAX as usize).is_err());
    }
}
