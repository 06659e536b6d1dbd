//! Segments, doors and bells, as two ranks use them.
#![cfg(not(loom))]

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::time::Duration;

use weft_shm::{Address, Bell, Door, LaneReader, LaneWriter, MAX_FRAME, Segment};

#[test]
fn a_lane_behaves_as_a_queue_through_a_second_mapping() {
    let (own, file) = Segment::create(200).unwrap();
    let door = Door::open().unwrap();
    door.offer(0, vec![(file, 42)]);
    let address: Address = door.address().to_string().parse().unwrap();
    let (parcel, process) = address.fetch(0).unwrap();
    assert_eq!((parcel.len(), parcel[0].1, process.is_some()), (1, 42, true));
    let theirs = Segment::map(&parcel[0].0, 200).unwrap();

    // SAFETY: the lane is new, and these are its only ends.
    let (mut writer, mut reader) =
        unsafe { (LaneWriter::new(&theirs.lane(130).ring), LaneReader::new(&own.lane(130).ring)) };
    let mut model = VecDeque::new();
    for i in 0..20_000usize {
        let len = if i % 997 == 0 { MAX_FRAME } else { i * 7919 % [41, 300, 9000][i / 1000 % 3] };
        while !writer.push(1, [i as u64, 0], len, |body| body.fill(i as u8)) {
            assert!(reader.producer_waited());
            let (number, len): (usize, usize) = model.pop_front().expect("an empty ring has room");
            assert!(reader.pop_if(
                |frame| frame.head[0] == number as u64 && frame.body == vec![number as u8; len]
            ));
        }
        model.push_back((i, len));
    }

    let mut announced = Vec::new();
    theirs.doorbell().press(theirs.lane(130), 130);
    own.lane(3).watch();
    theirs.doorbell().press(theirs.lane(3), 3);
    own.doorbell().answer(|lane| announced.push(lane));
    own.doorbell().answer(|lane| announced.push(lane));
    assert_eq!(announced, [130]);
}

#[test]
fn a_door_refuses_a_wrong_token_and_a_withdrawn_key() {
    let door = Door::open().unwrap();
    door.offer(5, vec![(Segment::create(1).unwrap().1, 0)]);
    let text = door.address().to_string();
    let wrong: Address = format!("{}-1", text.split_once('-').unwrap().0).parse().unwrap();
    assert!(wrong.fetch(5).is_err());
    assert!(door.address().fetch(5).is_ok());
    assert_eq!(door.withdraw(5), 1);
    assert!(door.address().fetch(5).is_err());
}

#[test]
fn a_silent_visitor_holds_up_no_other_and_is_answered_when_it_speaks() {
    let door = Door::open().unwrap();
    door.offer(0, vec![(Segment::create(1).unwrap().1, 7)]);
    let text = door.address().to_string();
    let (name, token) = text.split_once('-').unwrap();
    let socket = SocketAddr::from_abstract_name(format!("weft-{name}")).unwrap();
    let mut silent = UnixStream::connect_addr(&socket).unwrap();
    assert!(door.address().fetch(0).is_ok());
    let token = u128::from_str_radix(token, 16).unwrap().to_ne_bytes();
    silent.write_all(&[&token[..], &[0; 9]].concat()).unwrap();
    let mut number = [0; 8];
    silent.read_exact(&mut number).unwrap();
    assert_eq!(usize::from_ne_bytes(number), 7);
}

#[test]
fn a_guest_learns_its_number_or_is_refused() {
    let door = Door::open().unwrap();
    door.offer(0, vec![(Segment::create(1).unwrap().1, 0)]);
    assert!(door.address().fetch_as(b"known", 0).is_err());
    door.receive_guests(|card| (card == b"known").then_some(7));
    assert_eq!(door.address().fetch_as(b"known", 0).unwrap().0[0].1, 7);
    assert!(door.address().fetch_as(b"other", 0).is_err());
    assert!(!door.address().is_deserted());
}

#[test]
fn a_segment_of_another_size_is_refused() {
    let (_, file) = Segment::create(2).unwrap();
    assert!(Segment::map(&file, 3).is_err());
}

#[test]
fn a_ring_between_arming_and_sleeping_is_not_lost() {
    let bell = Bell::default();
    let mut armed = bell.arm();
    bell.ring();
    assert!(armed.sleep(Duration::from_secs(60)));
    assert!(!armed.sleep(Duration::from_millis(1)));
}
