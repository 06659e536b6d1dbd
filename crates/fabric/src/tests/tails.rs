//! Packets whose ends the provider reads in their owner's memory.

use std::collections::HashMap;

use super::*;
use crate::{Destination, MAX_PACKET};

/// Later releases have no `net`, which became `tcp`.
const OVER_TCP: [&str; 3] = [TCP, "FI_PROVIDER=tcp;ofi_rxm", "FI_PROVIDER=net,tcp"];
const START: usize = 48;

/// Sends `packet`, which the caller keeps until the event that has `ticket`.
fn send(from: &Endpoint, to: Destination, packet: &[u8], ticket: usize) {
    let (start, tail) = packet.split_at(START);
    let tail = tail.as_ptr().addr()..tail.as_ptr().addr() + tail.len();
    // SAFETY: every caller leaves the packet alone for that long.
    unsafe { from.send_with_tail(to, start.into(), tail, ticket as u64) };
}

/// Far more than the sockets hold, with short packets between them.
#[test]
fn a_tail_arrives_whole_though_it_is_overwritten_when_given_back() {
    under(&OVER_TCP, || {
        let (a, b) = (open(), open());
        let (to, longest) = (a.meet(b.name()).unwrap(), a.longest_packet());
        assert!(longest > 64 << 10);
        let lengths = (START + 1..longest).step_by(longest / 300).chain([longest]);
        let mut lent: HashMap<_, _> = lengths.map(|len| (len, pattern(len))).collect();
        for (&len, packet) in &lent {
            send(a, to, packet, len);
            a.send(to, START, |packet| packet.copy_from_slice(&pattern(START)));
        }
        let (mut missing, mut spoilt) = (2 * lent.len(), Vec::new());
        until(|| {
            for _ in 0..4 {
                a.poll(|event| match event {
                    Event::Sent { ticket } => {
                        spoilt.push(lent.remove(&(ticket as usize)).unwrap());
                        spoilt.last_mut().unwrap().fill(0);
                    }
                    event => unexpected(event),
                });
            }
            b.poll(|event| match event {
                Event::Packet(packet) => {
                    assert!(packet == pattern(packet.len()));
                    missing -= 1;
                }
                event => unexpected(event),
            });
            missing == 0 && lent.is_empty()
        });
        assert!(a.is_idle());
    });
}

#[test]
fn abandoning_a_peer_gives_each_tail_back_once_the_provider_lets_go() {
    const PACKETS: usize = 1000;
    under(&OVER_TCP, || {
        let (a, stuck) = (open(), open());
        let (to, packet) = (a.meet(stuck.name()).unwrap(), pattern(a.longest_packet()));
        let mut back = Vec::new();
        let mut collect = || {
            a.poll(|event| match event {
                Event::Sent { ticket } => back.push(ticket as usize),
                event => unexpected(event),
            });
            back.len()
        };
        send(a, to, &packet, 0);
        until(|| !stuck.poll(|_| ()) && collect() == 1);
        (1..PACKETS).for_each(|ticket| send(a, to, &packet, ticket));
        assert!((0..1000).all(|_| collect() < PACKETS / 2));
        a.abandon(to);
        assert!((PACKETS / 2..PACKETS).contains(&collect()));
        until(|| !stuck.poll(|_| ()) && collect() >= PACKETS);
        back.sort();
        assert_eq!(back, Vec::from_iter(0..PACKETS));
    });
}

#[test]
fn adapters_that_pin_their_buffers_have_short_ones() {
    under(&[VERBS, EFA, CXI], || assert_eq!(open().longest_packet(), MAX_PACKET));
}
