//! Every interleaving of the ring's two ends, and of two takers of a claim.
#![cfg(loom)]

use loom::sync::Arc;
use loom::thread;
use weft_shm::{Claims, Consumer, Producer, Ring};

#[test]
fn frames_arrive_whole_and_in_order_when_cells_and_bodies_are_reused() {
    const LENGTHS: [usize; 4] = [100, 3, 64, 100];
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(|| {
        let ring = Arc::new(Ring::<2, 256>::default());
        let theirs = Arc::clone(&ring);
        let writer = thread::spawn(move || {
            // SAFETY: the ring is new.
            let mut producer = unsafe { Producer::new(&theirs) };
            for (i, len) in LENGTHS.into_iter().enumerate() {
                while !producer.push(i as u16, [7, i as u64], len, |body| body.fill(i as u8)) {
                    thread::yield_now();
                }
            }
        });
        // SAFETY: the ring is new.
        let mut consumer = unsafe { Consumer::new(&ring) };
        for (i, len) in LENGTHS.into_iter().enumerate() {
            let expected = (i as u16, [7, i as u64], vec![i as u8; len]);
            while !consumer.pop_if(|frame| {
                assert_eq!((frame.kind, frame.head, frame.body.to_vec()), expected);
                true
            }) {
                thread::yield_now();
            }
        }
        writer.join().unwrap();
    });
}

#[test]
fn a_claim_goes_to_one_taker_even_when_its_word_is_reused() {
    loom::model(|| {
        let claims = Arc::new(Claims::<1>::default());
        let first = claims.open().unwrap();
        let theirs = Arc::clone(&claims);
        let other = thread::spawn(move || theirs.take(first));
        let mine = claims.take(first);
        let second = claims.open().unwrap();
        assert_ne!(mine, other.join().unwrap());
        assert!(claims.is_open(second));
    });
}
