//! Checks a frame from another node before anything acts on it.
//!
//! Such a frame may name no address, mapping or claim, since those mean something on one node only.
//! What depends on a buffer or a window is checked where that is at hand.

use serde::Deserialize;
use weft_shm::Frame;

use super::wire::{
    ASIDE, EAGER, NOTE, NOTICE, Note, Notice, OFFER, Offer, SIGNED, Signed, Source, Staged,
};

fn holds<'a, T: Deserialize<'a>>(bytes: &'a [u8], is_sound: impl FnOnce(T) -> bool) -> bool {
    postcard::take_from_bytes(bytes).is_ok_and(|(value, rest)| rest.is_empty() && is_sound(value))
}

fn is_message(kind: u16, body: &[u8], eager_limit: usize) -> bool {
    match kind {
        EAGER => body.len() <= eager_limit,
        OFFER => holds(body, |Offer { len, source, .. }| match source {
            Source::Registered(_) | Source::Elsewhere | Source::Lost(_) => {
                len <= isize::MAX as usize
            }
            Source::HostBlock(_) | Source::Gpu { .. } => false,
        }),
        _ => false,
    }
}

#[inline]
pub(crate) fn is_sound(&Frame { kind, body, .. }: &Frame, eager_limit: usize) -> bool {
    match kind {
        SIGNED => postcard::take_from_bytes(body)
            .is_ok_and(|(Signed { kind, .. }, rest)| is_message(kind, rest, eager_limit)),
        NOTE => holds(body, |note| match note {
            Note::Stage { on_gpu, .. } => !on_gpu,
            Note::Staged { place, .. } => matches!(place, Staged::Registered(_)),
            Note::Reading | Note::Finish(_) | Note::Recalled | Note::Release => true,
            Note::Reply(_) | Note::Counted(_) | Note::Text(_) => true,
            Note::Write { .. } | Note::Deliver { .. } | Note::Cancel => false,
        }),
        NOTICE | ASIDE => holds(body, |notice| match notice {
            Notice::Recall { .. } | Notice::Version(_) | Notice::Lock { .. } => true,
            Notice::Count { .. } | Notice::Read { .. } => true,
            Notice::Work { .. } | Notice::Mapped { .. } | Notice::Freed { .. } => false,
        }),
        _ => is_message(kind, body, eager_limit),
    }
}

#[cfg(test)]
mod tests {
    use super::super::EAGER_LIMIT;
    use super::super::wire::{DEPOSIT, LOAN, decode, decode_start, encode};
    use super::*;

    fn passes(kind: u16, body: &[u8]) -> bool {
        is_sound(&Frame { kind, head: [0; 2], body }, EAGER_LIMIT)
    }

    #[test]
    fn addresses_and_excess_lengths_are_refused() {
        let offer = |len, source| encode(&Offer { len, mailbox: 1, source });
        assert!(passes(OFFER, &offer(1 << 40, Source::Elsewhere)));
        assert!(!passes(OFFER, &offer(usize::MAX, Source::Elsewhere)));
        assert!(!passes(OFFER, &offer(8, Source::HostBlock(0x1000))));
        assert!(!passes(DEPOSIT, &encode(&(0usize, 1usize << 16, false))));
        assert!(passes(EAGER, &[0; EAGER_LIMIT]) && !passes(EAGER, &[0; EAGER_LIMIT + 1]));
        assert!(!passes(NOTE, &encode(&Note::Staged { place: Staged::Host(0), release: 1 })));
        assert!(!passes(NOTICE, &encode(&Notice::Freed { export: 1 })));
        assert!(!passes(LOAN, &[0; 32]) && !passes(LOAN + 1, &[]));

        let signed = |kind| encode(&Signed { kind, signature: "MPI_INT".into() });
        assert!(passes(SIGNED, &[signed(OFFER), offer(8, Source::Elsewhere)].concat()));
        assert!(!passes(SIGNED, &[signed(OFFER), offer(8, Source::HostBlock(8))].concat()));
        assert!(!passes(SIGNED, &[signed(NOTE), encode(&Note::Release)].concat()));
    }

    #[test]
    fn a_note_that_is_cut_short_or_runs_on_is_refused() {
        let note = encode(&Note::Stage { part: 300..70_000, on_gpu: false, reply: 1 << 40 });
        assert!(passes(NOTE, &note));
        assert!((0..note.len()).all(|len| !passes(NOTE, &note[..len])));
        assert!(!passes(NOTE, &[&note[..], &[0]].concat()));
    }

    /// What passes is decoded as the engine does it, which panics if it cannot be.
    #[test]
    fn fuzz_frames() {
        bolero::check!().for_each(|bytes| {
            // Most bytes of a real frame are small numbers.
            let bytes = Vec::from_iter(bytes.iter().map(|&b| if b < 128 { b % 12 } else { b }));
            let Some((&kind, body)) = bytes.split_first() else { return };
            let (kind, body) = match u16::from(kind) {
                kind if !passes(kind, body) => return,
                SIGNED => {
                    Some(decode_start::<Signed>(body)).map(|(it, rest)| (it.kind, rest)).unwrap()
                }
                kind => (kind, body),
            };
            match kind {
                EAGER => assert!(body.len() <= EAGER_LIMIT),
                OFFER => assert!(decode::<Offer>(body).len <= isize::MAX as usize),
                NOTE => drop(decode::<Note>(body)),
                _ => drop(decode::<Notice>(body)),
            }
        });
    }
}
