//! The endpoint: its opening, and its public face.

use std::ops::Range;

use crate::choice::{self, Machine};
use crate::library::{Library, Version};
use crate::objects::Objects;
use crate::offers::{Offer, Offers};
use crate::registration::Registrar;
use crate::traffic::{self, Read, Tail, Traffic};
use crate::{
    Access, Destination, Error, Event, Key, MAX_NAME, Memory, Registration, Wishes, guest, survey,
};

/// This process's place on the network.
///
/// One thread uses it at a time, and the same goes for its registrations. Every method but `poll` may be
/// called from inside `poll`. It is never closed: providers' descriptors and memory go with the process.
pub struct Endpoint {
    traffic: Traffic,
    registrar: Registrar,
    name: Vec<u8>,
    has_text_addresses: bool,
    wants_dmabuf: bool,
    gpu_failure: Option<Error>,
}

// SAFETY: `FI_THREAD_DOMAIN` lets any thread use the objects, one at a time, and this is not `Sync`.
unsafe impl Send for Endpoint {}

impl Endpoint {
    /// Loads libfabric, and opens the best provider on the nearest adapter.
    pub fn open(wishes: &Wishes) -> Result<Endpoint, Error> {
        guest::visit(wishes.gpu, |library| Endpoint::choose(library, wishes))
    }

    pub(crate) fn choose(library: Library, wishes: &Wishes) -> Result<Endpoint, Error> {
        let offers = Offers::suitable(library, false)?;
        let offers = offers.usable();
        let candidates: Vec<_> = offers.iter().map(|offer| offer.candidate()).collect();
        // A provider that fails is not replaced by the next, since the other ranks would not follow.
        let chosen = choice::providers(&candidates, choice::filter().as_deref())
            .first()
            .and_then(|provider| choice::adapter(&candidates, provider, wishes, &Machine::this()))
            .ok_or_else(|| survey::nothing_usable(library))?;
        let with_gpu = || {
            let offers = Offers::suitable(library, true)?;
            let same = offers.usable().into_iter().find(|it| it.candidate() == candidates[chosen]);
            same.map(|same| Endpoint::on(library, same, true)).transpose()
        };
        let gpu_failure = match wishes.gpu.then(with_gpu) {
            Some(Ok(Some(endpoint))) => return Ok(endpoint),
            attempt => attempt.and_then(Result::err),
        };
        Ok(Endpoint { gpu_failure, ..Endpoint::on(library, offers[chosen], false)? })
    }

    fn on(library: Library, offer: Offer, gpu: bool) -> Result<Endpoint, Error> {
        let objects = Objects::open(library, offer, gpu, traffic::MAX_OPERATIONS)?;
        let name = objects.name()?;
        let is_declined = std::env::var("FI_HMEM_CUDA_USE_DMABUF").is_ok_and(|value| {
            ["0", "no", "off", "false"].contains(&value.to_lowercase().as_str())
        });
        let wants_dmabuf =
            objects.takes_gpu_memory && library.version >= Version::DMABUF && !is_declined;
        let registrar = Registrar::default();
        let traffic = Traffic::new(objects, &registrar)?;
        Ok(Endpoint {
            traffic,
            registrar,
            name,
            has_text_addresses: offer.has_text_addresses(),
            wants_dmabuf,
            gpu_failure: None,
        })
    }

    #[cfg(test)]
    pub(crate) fn terms_mut(&mut self) -> &mut crate::offers::Terms {
        &mut self.traffic.objects.terms
    }

    /// The provider, as `FI_PROVIDER` spells it.
    pub fn provider(&self) -> &str {
        &self.traffic.objects.origin.provider
    }

    /// The adapter, such as `mlx5_0` or `eth0`.
    pub fn adapter(&self) -> &str {
        &self.traffic.objects.origin.adapter
    }

    /// The address with which others can `meet` this endpoint: at most [`MAX_NAME`] bytes.
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// Enters another endpoint's address. Nothing is sent yet.
    pub fn meet(&self, name: &[u8]) -> Result<Destination, Error> {
        let lengths =
            if self.has_text_addresses { 1..=MAX_NAME } else { self.name.len()..=self.name.len() };
        if !lengths.contains(&name.len()) {
            return Err(Error::new(format!(
                "a peer's address has {} bytes, but those of libfabric's provider {} on {} have {}",
                name.len(),
                self.provider(),
                self.adapter(),
                self.name.len()
            ))
            .with_cure(
                "Give all nodes the same FI_PROVIDER, and interfaces with the same version of IP",
            ));
        }
        let objects = &self.traffic.objects;
        let address = objects
            .insert(name)
            .map_err(|status| objects.origin.failure("entering a peer's address", status))?;
        Ok(self.traffic.add_peer(address))
    }

    /// Sends the `len` bytes that `fill` writes, now or from a later `poll`. `fill` must write them all.
    ///
    /// # Panics
    /// If `len` is above [`MAX_PACKET`](crate::MAX_PACKET).
    #[inline]
    pub fn send(&self, to: Destination, len: usize, fill: impl FnOnce(&mut [u8])) {
        self.traffic.send(to, len, fill);
    }

    /// The most that `send_with_tail` takes. It is [`MAX_PACKET`](crate::MAX_PACKET) if there can be no tail.
    #[inline]
    pub fn longest_packet(&self) -> usize {
        self.traffic.objects.terms.longest_packet
    }

    /// Sends a packet of `start` and the host memory at `tail`, which the provider reads where it lies.
    /// One [`Event::Sent`] with `ticket` follows.
    ///
    /// # Safety
    /// The tail can be read, and stays as it is, until that event.
    ///
    /// # Panics
    /// If the provider takes no tail, or the packet or its start is too long.
    pub unsafe fn send_with_tail(
        &self,
        to: Destination,
        start: Box<[u8]>,
        tail: Range<usize>,
        ticket: u64,
    ) {
        self.traffic.send_with_tail(to, start, Tail { bytes: tail, ticket });
    }

    /// The peer has gone: drops the packets that wait for it, and fails the reads that do.
    /// What the provider has already taken for it no longer counts for `is_idle`.
    pub fn abandon(&self, to: Destination) {
        self.traffic.abandon(to);
    }

    /// Whether nothing waits to be sent, read or reported. A short packet may still be inside the
    /// provider, which tells nothing of those: only the peer's answer proves that it has arrived.
    pub fn is_idle(&self) -> bool {
        self.traffic.is_idle()
    }

    /// Whether [`Memory::Gpu`] can be registered at all.
    pub fn takes_gpu_memory(&self) -> bool {
        self.traffic.objects.takes_gpu_memory
    }

    /// What went wrong, if it was opened without GPU memory because it failed to open with it.
    pub fn gpu_failure(&self) -> Option<&Error> {
        self.gpu_failure.as_ref()
    }

    /// Whether [`Memory::Gpu`] should come with a dma-buf. If the provider refuses that, the address is tried.
    pub fn wants_dmabuf(&self) -> bool {
        self.wants_dmabuf
    }

    /// Lets the adapter touch `range`.
    ///
    /// # Safety
    /// The range is memory of that kind, and stays so until the registration is dropped.
    pub unsafe fn register(
        &'static self,
        range: Range<usize>,
        mut memory: Memory,
        access: Access,
    ) -> Result<Registration, Error> {
        if let Memory::Gpu { dmabuf, .. } = &mut memory {
            if !self.takes_gpu_memory() {
                return Err(Error::new(format!(
                    "libfabric's provider {} takes no GPU memory",
                    self.provider()
                )));
            }
            dmabuf.take_if(|_| !self.wants_dmabuf);
        }
        let (objects, len) = (&self.traffic.objects, range.len());
        // SAFETY: the caller vouches for the memory, and the objects live for ever.
        unsafe { self.registrar.register(objects, range, memory, access.flags()) }
            .map_err(|status| objects.origin.failure(&format!("registering {len} bytes"), status))
    }

    /// Reads `len` bytes, from `offset` in a peer's registration to `address` within `into`.
    /// One [`Event::Read`] with `ticket` follows.
    ///
    /// # Safety
    /// `into` was registered to be filled. It lives, and nothing else touches those bytes, until that event.
    ///
    /// # Panics
    /// If the bytes do not lie within `into`.
    #[allow(clippy::too_many_arguments)]
    pub unsafe fn read(
        &self,
        from: Destination,
        key: Key,
        offset: usize,
        into: &Registration,
        address: usize,
        len: usize,
        ticket: u64,
    ) {
        let fits = address >= into.range.start
            && address.checked_add(len).is_some_and(|end| end <= into.range.end);
        assert!(fits || len == 0, "a read must land within its registration");
        let source = Key { start: key.start.wrapping_add(offset as u64), ..key };
        self.traffic.read(Read::new(from, source, address..address + len, into.descriptor, ticket));
    }

    /// Makes progress, hands what has happened to `handle`, and says whether anything has.
    #[inline]
    pub fn poll(&self, handle: impl FnMut(Event)) -> bool {
        self.traffic.poll(handle)
    }
}
