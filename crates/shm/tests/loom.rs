//! Every interleaving of the ring's two ends, of two takers of a claim, and of a bias being revoked.
#![cfg(loom)]

use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::thread;
use weft_shm::{Bias, Claims, Consumer, Producer, Ring};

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

#[test]
fn a_revoked_bias_leaves_the_data_to_one_thread() {
    loom::model(|| {
        let shared = Arc::new((Bias::default(), UnsafeCell::new(0)));
        // SAFETY: loom fails the test, before the access, if another may race with it.
        let add = |count: &UnsafeCell<u32>| count.with_mut(|count| unsafe { *count += 1 });
        shared.0.grant();
        let theirs = Arc::clone(&shared);
        let favourite = thread::spawn(move || {
            let (bias, count) = &*theirs;
            let has_entered = bias.enter();
            if has_entered {
                add(count);
                bias.leave();
            }
            has_entered
        });
        let (bias, count) = &*shared;
        bias.revoke();
        while bias.is_in_use() {
            thread::yield_now();
        }
        add(count);
        let expected = 1 + u32::from(favourite.join().unwrap());
        // SAFETY: the other thread has ended.
        assert_eq!(count.with(|count| unsafe { *count }), expected);
    });
}
