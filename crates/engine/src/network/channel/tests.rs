use proptest::prelude::*;

use super::*;

type Packet = (Header, Vec<u8>);

fn frame(channel: &mut Channel, body: &[u8], is_last: bool) -> Packet {
    (
        channel.stamp(Purpose::Frame { len: body.len(), is_last, matters: true }, false),
        body.to_vec(),
    )
}

fn signal(channel: &mut Channel, purpose: Purpose) -> Packet {
    (channel.stamp(purpose, false), Vec::new())
}

/// The frames that a packet lets through.
fn arrive(channel: &mut Channel, (header, body): Packet) -> Result<Vec<Vec<u8>>, Garbled> {
    let first = (header, body.clone(), channel.accept(&header, &body));
    let mut frames = Vec::new();
    for (_, body, step) in [first].into_iter().chain(std::iter::from_fn(|| channel.overdue())) {
        match step? {
            Step::Nothing => {}
            Step::Deliver => frames.push(body),
            Step::DeliverJoined(whole) => frames.push(whole),
        }
    }
    Ok(frames)
}

/// Two ends whose counts are about to wrap.
fn late_pair() -> [Channel; 2] {
    let at = Position { frames: u32::MAX - 100, bytes: u32::MAX - 5000 };
    let end = || Channel {
        sent: at,
        last_frame: at.frames,
        confirmed: at,
        taken: at,
        told: at,
        ..Channel::default()
    };
    [end(), end()]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    #[test]
    fn frames_arrive_whole_and_in_order_however_packets_overtake(
        lens in prop::collection::vec((1..9000usize, 1..3usize), 0..700),
        picks in prop::collection::vec(any::<usize>(), 1..50),
    ) {
        let [mut sender, mut receiver] = late_pair();
        let frames = Vec::from_iter(lens.iter().enumerate().map(|(n, (len, _))| vec![n as u8; *len]));
        let (mut unsent, mut got) = (frames.iter().zip(&lens).peekable(), Vec::new());
        let (mut out, mut back, mut picks) = (Vec::new(), Vec::new(), picks.iter().cycle());
        while got.len() < frames.len() {
            while let Some((body, (len, parts))) = unsent.next_if(|_| sender.has_room()) {
                let mut pieces = body.chunks(len.div_ceil(*parts)).peekable();
                while let Some(piece) = pieces.next() {
                    out.push(frame(&mut sender, piece, pieces.peek().is_none()));
                }
            }
            prop_assert!(out.len() <= WINDOW.frames as usize + 1);
            let (pick, count) = (*picks.next().unwrap(), out.len() + back.len());
            prop_assert!(count > 0, "both ends wait");
            match (pick % count).checked_sub(out.len()) {
                None => got.extend(arrive(&mut receiver, out.remove(pick % count)).unwrap()),
                Some(index) => prop_assert!(arrive(&mut sender, back.remove(index)).unwrap().is_empty()),
            }
            if receiver.owes_receipt() {
                back.push(signal(&mut receiver, Purpose::Receipt));
            }
        }
        prop_assert_eq!(got, frames);
    }

    #[test]
    fn any_headers_leave_the_memory_bounded(words in prop::collection::vec((0..600u32, any::<u16>()), 0..2000)) {
        let mut channel = Channel::default();
        for (number, flags) in words {
            let _ = arrive(&mut channel, (Header { number, flags, ..Header::zeroed() }, vec![0; 9000]));
            prop_assert!(channel.early.len() <= MOST_AHEAD as usize);
            prop_assert!(channel.partial.len() <= weft_shm::MAX_FRAME);
        }
    }
}

#[test]
fn nonsense_is_refused() {
    let [mut sender, mut receiver] = late_pair();
    let (first, second) = (frame(&mut sender, b"a", true), frame(&mut sender, b"b", true));
    assert_eq!(arrive(&mut receiver, second.clone()), Ok(vec![]));
    assert_eq!(arrive(&mut receiver, second), Err(Garbled));
    assert_eq!(arrive(&mut receiver, first.clone()), Ok(vec![b"a".to_vec(), b"b".to_vec()]));
    assert_eq!(arrive(&mut receiver, first), Err(Garbled));

    let (mut receipt, _) = signal(&mut receiver, Purpose::Receipt);
    receipt.taken.frames += 1;
    assert_eq!(sender.accept(&receipt, &[]), Err(Garbled));
}

#[test]
fn credit_ends_with_the_receivers_room_and_comes_back_unasked() {
    let [mut sender, mut receiver] = late_pair();
    receiver.hold(EAGER_CREDIT as i64 + 1);
    arrive(&mut sender, signal(&mut receiver, Purpose::Receipt)).unwrap();
    assert!(!sender.has_credit() && !receiver.owes_receipt());
    receiver.hold(-(EAGER_CREDIT as i64));
    assert!(receiver.owes_receipt());
    arrive(&mut sender, signal(&mut receiver, Purpose::Receipt)).unwrap();
    assert!(sender.has_credit() && !receiver.owes_receipt());
}

#[test]
fn a_peer_that_speaks_but_misses_a_frame_has_not_answered() {
    let [mut sender, mut receiver] = late_pair();
    let lost = frame(&mut sender, b"a", true);
    let ask = |sender: &mut Channel, receiver: &mut Channel| {
        arrive(receiver, signal(sender, Purpose::Question)).unwrap();
        assert!(receiver.owes_receipt());
        arrive(sender, signal(receiver, Purpose::Receipt)).unwrap();
        std::mem::take(&mut sender.has_answered)
    };
    assert!(!ask(&mut sender, &mut receiver));
    arrive(&mut receiver, lost).unwrap();
    assert!(ask(&mut sender, &mut receiver) && sender.is_settled());
}

#[test]
fn news_of_the_end_is_no_frame() {
    let [mut sender, mut receiver] = late_pair();
    arrive(&mut receiver, frame(&mut sender, b"a", true)).unwrap();
    let receipt = signal(&mut receiver, Purpose::Receipt);
    let news = (sender.stamp(Purpose::News, true), Vec::new());
    assert!(!sender.has_delivered());
    arrive(&mut sender, receipt).unwrap();
    assert!(sender.has_delivered() && !sender.is_settled());
    assert_eq!(arrive(&mut receiver, news), Ok(vec![]));
    assert!(receiver.peer_is_finished && receiver.owes_receipt());
}

#[test]
fn fuzz_headers() {
    type Fields = (i8, i8, i16, u16, u16);
    bolero::check!().with_type::<Vec<Fields>>().for_each(|packets| {
        let [mut channel, _] = late_pair();
        for &(ahead, frames, bytes, flags, len) in packets {
            frame(&mut channel, &[0; 100], true);
            let Position { frames: at, bytes: so_far } = channel.confirmed;
            let taken = Position {
                frames: at.wrapping_add_signed(i32::from(frames) / 32),
                bytes: so_far.wrapping_add_signed(i32::from(bytes) / 256),
            };
            let number = channel.taken.frames.wrapping_add_signed(i32::from(ahead) / 16);
            let header = Header { taken, number, flags, ..Header::zeroed() };
            let Ok(whole) = arrive(&mut channel, (header, vec![0; len.into()])) else { return };
            assert!(whole.iter().all(|body| body.len() <= usize::from(u16::MAX)));
            assert!(channel.early.len() < MOST_AHEAD as usize);
            assert!(channel.sent.since(channel.confirmed).frames as usize <= packets.len());
        }
    });
}
