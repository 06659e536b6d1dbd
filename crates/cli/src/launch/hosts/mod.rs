//! The machines that a job is to run on. No name is looked up on the network.

pub(super) mod allocation;
#[cfg(test)]
mod fuzz;
mod layout;
pub(super) mod list;
mod ranges;

use std::net::IpAddr;

use nix::ifaddrs::getifaddrs;
use nix::unistd::gethostname;

pub(super) use self::layout::{Dealer, Layout, Run};

/// One entry of a list of hosts. A list may have several for one name.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Host {
    pub(super) name: String,
    pub(super) slots: Option<usize>,
    pub(super) max_slots: Option<usize>,
    /// How to get there: `user`, `ifhn` or `port`, with its value.
    pub(super) access: Vec<(&'static str, String)>,
}

impl Host {
    pub(super) fn new(name: impl Into<String>, slots: Option<usize>) -> Host {
        Host { name: name.into(), slots, ..Host::default() }
    }

    pub(super) fn is_here(&self) -> bool {
        is_this_machine(&self.name, &host_name()) || slurm_name().as_ref() == Some(&self.name)
    }
}

pub(crate) fn host_name() -> String {
    gethostname().map_or("localhost".into(), |name| name.to_string_lossy().into())
}

/// What Slurm calls this machine, in a process that it has started.
pub(super) fn slurm_name() -> Option<String> {
    std::env::var("SLURMD_NODENAME").ok()
}

/// An entry that gives no number has one slot. One bare name says nothing about slots.
pub(super) fn total_slots(hosts: &[Host]) -> Option<usize> {
    match hosts {
        [] => None,
        [only] => only.slots,
        _ => Some(hosts.iter().map(|host| host.slots.unwrap_or(1)).sum()),
    }
}

/// The first entry of each name.
pub(super) fn distinct(hosts: &[Host]) -> Vec<&Host> {
    let mut seen = std::collections::HashSet::new();
    hosts.iter().filter(|host| seen.insert(&host.name)).collect()
}

fn is_this_machine(host: &str, own: &str) -> bool {
    if let Ok(address) = host.parse::<IpAddr>() {
        let mut interfaces = getifaddrs().into_iter().flatten().filter_map(|it| it.address);
        return address.is_loopback()
            || interfaces.any(|it| {
                it.as_sockaddr_in().is_some_and(|it| it.ip() == address)
                    || it.as_sockaddr_in6().is_some_and(|it| it.ip() == address)
            });
    }
    // Either name may lack the domain.
    let host = host.to_ascii_lowercase();
    ["localhost", &own.to_ascii_lowercase()].into_iter().any(|own| {
        host == own || host.split('.').next() == Some(own) || own.split('.').next() == Some(&host)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_lack_its_domain_but_not_have_another() {
        for host in ["n1", "N1.site.example", "localhost.localdomain", "127.0.1.1", "::1"] {
            assert!(is_this_machine(host, "n1.site.example"), "{host}");
        }
        assert!(is_this_machine("n1.site.example", "n1"));
        for host in ["n10", "n1.other.example", "", "203.0.113.9"] {
            assert!(!is_this_machine(host, "n1.site.example"), "{host}");
        }
    }

    #[test]
    fn slots_add_up() {
        for (text, slots) in [("localhost", None), ("::1", None), ("localhost:3,[::1]", Some(4))] {
            assert_eq!(total_slots(&list::parse(text).unwrap()), slots);
        }
    }
}
