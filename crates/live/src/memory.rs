//! Memory of any [`Kind`], and parts of it as MPI buffers.

use std::ffi::{c_int, c_uint};
use std::marker::PhantomData;
use std::ptr;

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use weft_mpi::buffer::{Buffer, BufferMut, Span};
use weft_settings::Size;

use crate::cuda::{Gpu, call};
use crate::{Kind, Rank};

/// The unit of virtual memory on every GPU so far.
const GRANULE: usize = 2 << 20;
const PAGE: usize = 4096;
const DEFAULT_STREAM: usize = 0;

/// An allocation, which is freed when this is dropped.
pub struct Memory<'a> {
    kind: Kind,
    gpu: Option<&'a Gpu>,
    address: usize,
    len: usize,
}

impl<'a> Memory<'a> {
    /// `len` bytes, which may hold anything.
    pub fn new(rank: &'a Rank, kind: Kind, len: usize) -> Result<Memory<'a>> {
        let gpu = kind.needs_gpu().then(|| rank.gpu()).transpose()?;
        let room = len.max(1).next_multiple_of(PAGE);
        let address = gpu.map_or_else(|| allocate_on_host(room), |gpu| allocate(gpu, kind, room));
        let address =
            address.with_context(|| format!("cannot allocate {} of {kind} memory", Size(len)))?;
        Ok(Memory { kind, gpu, address, len })
    }

    /// Puts `bytes` at its start. They have arrived when this returns.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let (from, to, len) = (bytes.as_ptr(), self.address, bytes.len());
        assert!(len <= self.len);
        // SAFETY: both ends have `len` bytes, and the CPU touches only host memory.
        unsafe {
            let Some(gpu) = self.behind_driver() else {
                ptr::copy_nonoverlapping(from, to as *mut u8, len);
                return Ok(());
            };
            call!(gpu.driver, cuMemcpyHtoD_v2(to => usize, from => *const u8, len => usize))?;
            gpu.synchronize()
        }
    }

    /// Its first `len` bytes.
    pub fn read(&self, len: usize) -> Result<Vec<u8>> {
        assert!(len <= self.len);
        let mut bytes = vec![0; len];
        let (from, to) = (self.address, bytes.as_mut_ptr());
        // SAFETY: as in `write`.
        unsafe {
            match self.behind_driver() {
                Some(gpu) => {
                    call!(gpu.driver, cuMemcpyDtoH_v2(to => *mut u8, from => usize, len => usize))?
                }
                None => ptr::copy_nonoverlapping(from as *const u8, to, len),
            }
        }
        Ok(bytes)
    }

    fn behind_driver(&self) -> Option<&'a Gpu> {
        self.gpu.filter(|_| self.kind != Kind::Pinned)
    }

    /// Its first `len` bytes, as a buffer.
    pub fn first<T: Pod>(&mut self, len: usize) -> Part<'_, T> {
        self.parts(len, 1).next().expect("there is one")
    }

    /// Buffers of `len` bytes each, side by side from its start.
    pub fn parts<T: Pod>(&mut self, len: usize, parts: usize) -> impl Iterator<Item = Part<'_, T>> {
        assert!(len.checked_mul(parts).is_some_and(|all| all <= self.len));
        let (start, count) = (self.address, len / size_of::<T>());
        (0..parts).map(move |index| Part { address: start + index * len, count, of: PhantomData })
    }
}

fn allocate_on_host(len: usize) -> Result<usize> {
    // SAFETY: it takes any length that is a multiple of the alignment.
    let start = unsafe { libc::aligned_alloc(PAGE, len) };
    ensure!(!start.is_null(), "there is not that much");
    // SAFETY: it has that length.
    unsafe { start.cast::<u8>().write_bytes(0, len) };
    Ok(start as usize)
}

fn allocate(gpu: &Gpu, kind: Kind, len: usize) -> Result<usize> {
    const DEVICE_MAP: c_uint = 2;
    const ATTACH_GLOBAL: c_uint = 1;
    let (driver, mut address) = (&gpu.driver, 0);
    let at = &mut address;
    // SAFETY: the signatures are those of the driver's manual.
    unsafe {
        match kind {
            Kind::Pinned => {
                call!(driver, cuMemHostAlloc(at => &mut usize, len => usize, DEVICE_MAP => c_uint))
            }
            Kind::Device => call!(driver, cuMemAlloc_v2(at => &mut usize, len => usize)),
            Kind::Pool => {
                call!(driver, cuMemAllocAsync(at => &mut usize, len => usize, DEFAULT_STREAM => usize))
            }
            Kind::Managed => {
                call!(driver, cuMemAllocManaged(at => &mut usize, len => usize, ATTACH_GLOBAL => c_uint))
            }
            _ => map(gpu, kind == Kind::Virtual, len.next_multiple_of(GRANULE), at),
        }
    }?;
    gpu.synchronize().map(|()| address)
}

fn map(gpu: &Gpu, is_exportable: bool, len: usize, address: &mut usize) -> Result<()> {
    /// `CUmemAllocationProp`: type, handle types and location, then fields that stay zero.
    #[repr(C)]
    struct Properties([c_int; 4], [u64; 2]);
    const PINNED: c_int = 1;
    const DESCRIPTOR: c_int = 1;
    const ON_DEVICE: c_int = 1;
    const READ_WRITE: c_int = 3;

    let handles = if is_exportable { DESCRIPTOR } else { 0 };
    let wanted = Properties([PINNED, handles, ON_DEVICE, gpu.device], [0; 2]);
    let (driver, access, mut chunk) = (&gpu.driver, [ON_DEVICE, gpu.device, READ_WRITE], 0);
    // SAFETY: the signatures are those of the driver's manual. The mapping keeps the chunk alive.
    unsafe {
        call!(driver, cuMemCreate(&mut chunk => &mut u64, len => usize, &wanted => &Properties, 0 => u64))?;
        let mapped = call!(driver, cuMemAddressReserve(
            address => &mut usize, len => usize, 0 => usize, 0 => usize, 0 => u64
        ))
        .and_then(|()| {
            call!(driver, cuMemMap(*address => usize, len => usize, 0 => usize, chunk => u64, 0 => u64))
        });
        mapped.and(call!(driver, cuMemRelease(chunk => u64)))?;
        call!(driver, cuMemSetAccess(*address => usize, len => usize, &access => &[c_int; 3], 1 => usize))
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        let (address, mapped) = (self.address, self.len.max(1).next_multiple_of(GRANULE));
        // SAFETY: each kind goes back the way it came, and no part of it outlives this.
        unsafe {
            let Some(gpu @ Gpu { driver, .. }) = self.gpu else {
                return libc::free(address as *mut _);
            };
            // A failure leaves the memory to the end of the process.
            let _ = match self.kind {
                Kind::Pinned => call!(driver, cuMemFreeHost(address => usize)),
                Kind::Device | Kind::Managed => call!(driver, cuMemFree_v2(address => usize)),
                Kind::Pool => {
                    call!(driver, cuMemFreeAsync(address => usize, DEFAULT_STREAM => usize))
                }
                _ => call!(driver, cuMemUnmap(address => usize, mapped => usize)).and_then(
                    |()| call!(driver, cuMemAddressFree(address => usize, mapped => usize)),
                ),
            };
            let _ = gpu.synchronize();
        }
    }
}

/// Elements of a [`Memory`].
pub struct Part<'a, T> {
    address: usize,
    count: usize,
    of: PhantomData<&'a mut T>,
}

// SAFETY: parts borrow their memory mutably and do not overlap, and no GPU work is left in flight.
unsafe impl<T: Pod> Buffer for Part<'_, T> {
    type Element = T;

    fn element_count(&self) -> usize {
        self.count
    }

    fn span(&self) -> weft_mpi::Result<Span> {
        Ok(Span::new(self.address as *const T, self.count))
    }
}

// SAFETY: as above.
unsafe impl<T: Pod> BufferMut for Part<'_, T> {
    fn span_mut(&mut self) -> weft_mpi::Result<Span> {
        self.span()
    }
}
