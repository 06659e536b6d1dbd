//! Asks libfabric what it offers: one entry for each provider, adapter and address.

use std::ffi::c_int;
use std::iter::successors;
use std::net::IpAddr;
use std::ptr::{NonNull, null};

use crate::abi::*;
use crate::choice::Candidate;
use crate::library::{Library, text};
use crate::{Error, MAX_PACKET};

/// A list of `fi_info`s, which may be empty.
pub(crate) struct Offers {
    library: Library,
    list: *mut fi_info,
}

/// An entry of [`Offers`].
#[derive(Clone, Copy)]
pub(crate) struct Offer<'a>(&'a fi_info);

/// What a provider demands and allows.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub mr_mode: c_int,
    pub key_size: usize,
    pub max_message: usize,
    /// With a tail.
    pub longest_packet: usize,
    pub inject_size: usize,
    pub transmit_depth: usize,
    pub receive_depth: usize,
}

/// Over TCP the three more trips of a read take longer than copying a long packet out of its buffer. Those
/// providers also pin no buffer, and need no registration of a tail. Both ends know this by the name alone.
fn longest_packet(provider: &str) -> usize {
    match provider {
        "tcp" | "net" => 256 << 10,
        // It cuts a packet into its own buffers, and pays for each.
        "tcp;ofi_rxm" => 65 << 10,
        _ => MAX_PACKET,
    }
}

impl Offers {
    /// Those that can do what Weft needs, on terms that it can meet.
    pub(crate) fn suitable(library: Library, gpu: bool) -> Result<Offers, Error> {
        // SAFETY: with no original, `fi_dupinfo` makes a zeroed structure with all its attributes.
        let hints = Offers { library, list: unsafe { (library.dupinfo)(null()) } };
        // SAFETY: the structure and its attributes are ours alone, and stay until `hints` drops.
        unsafe {
            let hints =
                hints.list.as_mut().ok_or_else(|| Error::new("libfabric is out of memory"))?;
            hints.caps = FI_MSG | FI_SEND | FI_RECV | FI_RMA | FI_READ | FI_REMOTE_READ;
            // Leaving `FI_MSG_PREFIX` out declines it.
            hints.mode = FI_CONTEXT | FI_CONTEXT2;
            (*hints.ep_attr).r#type = FI_EP_RDM;
            let domain = &mut *hints.domain_attr;
            domain.threading = FI_THREAD_DOMAIN;
            domain.control_progress = FI_PROGRESS_MANUAL;
            domain.data_progress = FI_PROGRESS_MANUAL;
            domain.resource_mgmt = FI_RM_ENABLED;
            domain.av_type = FI_AV_TABLE;
            domain.mr_mode =
                FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
            if gpu {
                hints.caps |= FI_HMEM;
                domain.mr_mode |= FI_MR_HMEM;
            }
        }
        hints.matches()
    }

    /// All of them, suitable or not.
    pub(crate) fn any(library: Library) -> Result<Offers, Error> {
        Offers { library, list: std::ptr::null_mut() }.matches()
    }

    /// Those that match this list's first entry, taken as hints.
    fn matches(&self) -> Result<Offers, Error> {
        let library = self.library;
        // SAFETY: the list is null or libfabric's own.
        match unsafe { library.getinfo(self.list) } {
            Ok(list) => Ok(Offers { library, list }),
            Err(status) if status == -FI_ENODATA => {
                Ok(Offers { library, list: std::ptr::null_mut() })
            }
            Err(status) => {
                let reason = library.describe(status);
                Err(Error::new(format!(
                    "libfabric {} did not list its providers ({reason})",
                    library.version
                ))
                .with_cure("`FI_LOG_LEVEL=warn fi_info` may say why"))
            }
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Offer<'_>> {
        // SAFETY: every entry lives until the list is dropped.
        successors(unsafe { self.list.as_ref() }, |info| unsafe { info.next.as_ref() }).map(Offer)
    }

    /// The entries whose limits are wide enough, which hints cannot express.
    pub(crate) fn usable(&self) -> Vec<Offer<'_>> {
        self.iter().filter(Offer::is_usable).collect()
    }
}

impl Drop for Offers {
    fn drop(&mut self) {
        if !self.list.is_null() {
            // SAFETY: libfabric made the list, and no `Offer` outlives it.
            unsafe { (self.library.freeinfo)(self.list) }
        }
    }
}

impl Offer<'_> {
    pub(crate) fn as_ptr(self) -> *mut fi_info {
        NonNull::from(self.0).as_ptr()
    }

    pub(crate) fn has_text_addresses(self) -> bool {
        self.0.addr_format == FI_ADDR_STR
    }

    pub(crate) fn terms(self) -> Terms {
        // SAFETY: an entry from `fi_getinfo` has all its attributes, and names are C strings.
        unsafe {
            Terms {
                mr_mode: (*self.0.domain_attr).mr_mode,
                key_size: (*self.0.domain_attr).mr_key_size,
                max_message: (*self.0.ep_attr).max_msg_size,
                longest_packet: longest_packet(&text((*self.0.fabric_attr).prov_name)),
                inject_size: (*self.0.tx_attr).inject_size,
                transmit_depth: (*self.0.tx_attr).size,
                receive_depth: (*self.0.rx_attr).size,
            }
        }
    }

    fn is_usable(&self) -> bool {
        let terms = self.terms();
        // SAFETY: as in `terms`.
        let fabric = unsafe { text((*self.0.fabric_attr).name) };
        // That fabric's `max_msg_size` is its limit for reads: a packet must fit one frame there.
        fabric != "efa-direct"
            && terms.max_message >= MAX_PACKET
            && terms.key_size <= size_of::<u64>()
    }

    pub(crate) fn candidate(self) -> Candidate {
        // SAFETY: as in `terms`, and the adapter's parts are null or valid.
        unsafe {
            let nic = self.0.nic.as_ref();
            let bus = nic.and_then(|nic| nic.bus_attr.as_ref());
            let link = nic.and_then(|nic| nic.link_attr.as_ref());
            Candidate {
                provider: text((*self.0.fabric_attr).prov_name),
                adapter: text((*self.0.domain_attr).name),
                address: self.address(),
                bus_id: bus.filter(|bus| bus.bus_type == FI_BUS_PCI).map(|bus| {
                    let fi_pci_attr { domain_id, bus_id, device_id, function_id } = bus.attr;
                    format!("{domain_id:04x}:{bus_id:02x}:{device_id:02x}.{function_id:x}")
                }),
                is_down: link.is_some_and(|link| link.state == FI_LINK_DOWN),
                speed: link.map_or(0, |link| link.speed as u64),
            }
        }
    }

    fn address(self) -> Option<IpAddr> {
        let info = self.0;
        let is_ip = matches!(info.addr_format, FI_SOCKADDR | FI_SOCKADDR_IN | FI_SOCKADDR_IN6);
        if !is_ip || info.src_addr.is_null() {
            return None;
        }
        // SAFETY: the address is as long as the entry says.
        let bytes = unsafe { std::slice::from_raw_parts(info.src_addr.cast(), info.src_addrlen) };
        match c_int::from(u16::from_ne_bytes(*bytes.first_chunk()?)) {
            libc::AF_INET => Some(IpAddr::from(*bytes.get(4..)?.first_chunk::<4>()?)),
            libc::AF_INET6 => Some(IpAddr::from(*bytes.get(8..)?.first_chunk::<16>()?)),
            _ => None,
        }
    }
}
