//! Pairs receives with messages, in the order that MPI 5.0 section 3.5 demands.
//!
//! Every search is a few hash lookups. A receive with one wildcard of the two walks its communicator's
//! unexpected messages while they are few, so that other programs do not pay for its index.

use super::lists::Lists;
use super::{Envelope, Pattern};

const ANY: u32 = u32::MAX;
/// The families of unexpected messages that are always linked, and the most messages that are walked.
const USUAL_FAMILIES: usize = 2;
const SHORT_WALK: usize = 16;
const BY_ENVELOPE: usize = 0;
const BY_CONTEXT: usize = 1;
const BY_SOURCE: usize = 2;
const BY_TAG: usize = 3;
const SERIAL_BITS: u32 = 30;

pub(super) struct Matcher<Receive, Message> {
    /// By pattern, each with a serial number that orders it against those of other patterns.
    posted: Lists<(u64, Receive), 1>,
    posts: u64,
    wildcards: usize,
    unexpected: Lists<Message, 4>,
}

fn key(pattern: Pattern) -> Envelope {
    Envelope {
        context: pattern.context,
        source: pattern.source.unwrap_or(ANY),
        tag: pattern.tag.unwrap_or(ANY),
    }
}

#[inline]
fn ticket(serial: u64, index: usize) -> u64 {
    (serial % (1 << SERIAL_BITS)) << 32 | index as u64
}

fn is_wild(key: Envelope) -> bool {
    key.source == ANY || key.tag == ANY
}

impl<Receive, Message> Default for Matcher<Receive, Message> {
    fn default() -> Self {
        Matcher {
            posted: Lists::new(1),
            posts: 0,
            wildcards: 0,
            unexpected: Lists::new(USUAL_FAMILIES),
        }
    }
}

impl<Receive, Message> Matcher<Receive, Message> {
    /// Adds a receive that matches no unexpected message, and gives a ticket to withdraw it by.
    #[inline(always)]
    pub(super) fn post(&mut self, pattern: Pattern, make: impl FnOnce() -> Receive) -> u64 {
        self.posts += 1;
        self.wildcards += usize::from(is_wild(key(pattern)));
        let serial = self.posts;
        ticket(serial, self.posted.push([key(pattern)], || (serial, make())))
    }

    /// The receives in no order, each with its pattern and its ticket.
    pub(super) fn receives(&self) -> impl Iterator<Item = (Pattern, u64, &Receive)> {
        self.posted.iter().map(|(index, Envelope { context, source, tag }, (serial, receive))| {
            let [source, tag] = [source, tag].map(|part| Some(part).filter(|&part| part != ANY));
            (Pattern { context, source, tag }, ticket(*serial, index), receive)
        })
    }

    /// The unexpected messages in no order.
    pub(super) fn messages(&self) -> impl Iterator<Item = (Envelope, &Message)> {
        self.unexpected.iter().map(|(_, envelope, message)| (envelope, message))
    }

    /// Takes a receive back, unless it has been matched.
    pub(super) fn withdraw(&mut self, ticket: u64) -> Option<Receive> {
        let index = ticket as u32 as usize;
        self.posted.get(index).filter(|(serial, _)| serial % (1 << SERIAL_BITS) == ticket >> 32)?;
        Some(self.remove_receive(index))
    }

    #[inline(always)]
    fn remove_receive(&mut self, index: usize) -> Receive {
        let (key, (_, receive)) = self.posted.remove(index);
        self.wildcards -= usize::from(is_wild(key));
        receive
    }

    /// Takes the oldest receive that accepts `envelope`.
    #[inline(always)]
    pub(super) fn take_receive(&mut self, envelope: Envelope) -> Option<Receive> {
        Some(self.remove_receive(self.find_receive(envelope)?))
    }

    /// Whether any receive accepts `envelope`.
    #[inline(always)]
    pub(super) fn expects(&self, envelope: Envelope) -> bool {
        !self.posted.is_empty() && self.find_receive(envelope).is_some()
    }

    #[inline(always)]
    fn find_receive(&self, envelope: Envelope) -> Option<usize> {
        let first =
            |source, tag| self.posted.find(0, Envelope { source, tag, ..envelope }, |_, _| true);
        let Envelope { source, tag, .. } = envelope;
        let (index, _) = if self.wildcards == 0 {
            first(source, tag)?
        } else {
            let firsts = [first(source, tag), first(ANY, tag), first(source, ANY), first(ANY, ANY)];
            firsts.into_iter().flatten().min_by_key(|(_, (serial, _))| *serial)?
        };
        Some(index)
    }

    /// Keeps a message that matches no receive.
    pub(super) fn keep(&mut self, envelope: Envelope, message: Message) {
        let key = |source, tag| Envelope { source, tag, ..envelope };
        let keys = [envelope, key(ANY, ANY), key(envelope.source, ANY), key(ANY, envelope.tag)];
        self.unexpected.push(keys, || message);
    }

    #[inline(always)]
    fn find(&mut self, pattern: Pattern) -> Option<(usize, &Message)> {
        if self.unexpected.is_empty() { None } else { self.search(pattern) }
    }

    fn search(&mut self, pattern: Pattern) -> Option<(usize, &Message)> {
        let wanted = key(pattern);
        let family = match (pattern.source, pattern.tag) {
            (Some(_), Some(_)) => BY_ENVELOPE,
            (None, None) => BY_CONTEXT,
            _ if self.unexpected.len() <= SHORT_WALK => {
                let context = Envelope { source: ANY, tag: ANY, ..wanted };
                return self.unexpected.find(BY_CONTEXT, context, |has, _| pattern.accepts(has));
            }
            (source, _) => {
                self.unexpected.link_all(BY_CONTEXT);
                if source.is_some() { BY_SOURCE } else { BY_TAG }
            }
        };
        self.unexpected.find(family, wanted, |_, _| true)
    }

    /// The oldest message that `pattern` accepts.
    #[inline(always)]
    pub(super) fn peek(&mut self, pattern: Pattern) -> Option<&Message> {
        self.find(pattern).map(|(_, message)| message)
    }

    /// Takes that message.
    #[inline(always)]
    pub(super) fn take_message(&mut self, pattern: Pattern) -> Option<Message> {
        let (index, ..) = self.find(pattern)?;
        Some(self.unexpected.remove(index).1)
    }

    /// Takes one particular message, unless it has been matched.
    pub(super) fn recall(
        &mut self,
        envelope: Envelope,
        is_it: impl Fn(&Message) -> bool,
    ) -> Option<Message> {
        let (index, ..) =
            self.unexpected.find(BY_ENVELOPE, envelope, |_, message| is_it(message))?;
        Some(self.unexpected.remove(index).1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn accepts(pattern: &Pattern, envelope: &Envelope) -> bool {
        pattern.context == envelope.context
            && pattern.source.unwrap_or(envelope.source) == envelope.source
            && pattern.tag.unwrap_or(envelope.tag) == envelope.tag
    }

    fn take_first<T>(
        list: &mut Vec<(T, usize)>,
        wanted: impl Fn(&T, usize) -> bool,
    ) -> Option<usize> {
        list.iter().position(|(item, id)| wanted(item, *id)).map(|index| list.remove(index).1)
    }

    #[test]
    fn order_survives_the_growth_of_the_tables() {
        let mut matcher = Matcher::<u32, u32>::default();
        let envelope = |id: u32| Envelope { context: 1, source: 0, tag: id % 700 };
        let pattern = |tag| Pattern { context: 2, source: Some(0), tag };
        for id in 0..5000 {
            matcher.post(Pattern { context: 1, ..pattern(Some(id % 700)) }, || id);
            matcher.keep(Envelope { context: 2, ..envelope(id) }, id);
        }
        for id in 0..5000 {
            assert_eq!(matcher.take_receive(envelope(id)), Some(id));
            assert_eq!(matcher.take_message(pattern((id % 2 == 0).then_some(id % 700))), Some(id));
        }
    }

    #[test]
    fn one_wildcard_finds_the_oldest_each_time_that_many_messages_have_come() {
        let mut matcher = Matcher::<(), u32>::default();
        for count in [40, 3000, 17] {
            let keep = |matcher: &mut Matcher<_, _>, ids: std::ops::Range<u32>| {
                ids.for_each(|id| {
                    matcher.keep(Envelope { context: 1, source: id % 3, tag: id % 5 }, id)
                });
            };
            keep(&mut matcher, 0..count);
            assert_eq!(matcher.peek(Pattern { context: 1, source: None, tag: Some(4) }), Some(&4));
            keep(&mut matcher, count..2 * count);
            for (source, tag) in [(Some(2), None), (None, Some(3)), (None, None)] {
                let pattern = Pattern { context: 1, source, tag };
                let taken = Vec::from_iter(std::iter::from_fn(|| matcher.take_message(pattern)));
                let is_wanted = |id: &u32| match (source, tag) {
                    (Some(_), _) => id % 3 == 2,
                    _ => id % 3 != 2 && (id % 5 == 3) == tag.is_some(),
                };
                assert_eq!(taken, Vec::from_iter((0..2 * count).filter(is_wanted)));
            }
        }
    }

    proptest! {
        #[test]
        fn it_agrees_with_two_plain_lists(
            steps in prop::collection::vec((0..8u8, 0..2u64, 0..3u32, 0..3u32, any::<usize>()), 0..400),
        ) {
            let mut matcher = Matcher::<usize, usize>::default();
            let (mut receives, mut messages) = (Vec::new(), Vec::new());
            let (mut tickets, mut kept) = (Vec::new(), Vec::new());
            for (id, (action, context, source, tag, pick)) in steps.into_iter().enumerate() {
                let envelope = Envelope { context, source: source % 2, tag: tag % 2 };
                let pattern = Pattern { context, source: (source < 2).then_some(source), tag: (tag < 2).then_some(tag) };
                match action {
                    0 | 1 => {
                        let expected = take_first(&mut messages, |has, _| accepts(&pattern, has));
                        prop_assert_eq!(matcher.peek(pattern).copied(), expected);
                        prop_assert_eq!(matcher.take_message(pattern), expected);
                        if expected.is_none() {
                            tickets.push((matcher.post(pattern, || id), id));
                            receives.push((pattern, id));
                        }
                    }
                    2 | 3 | 6 | 7 => {
                        let expected = take_first(&mut receives, |wants, _| accepts(wants, &envelope));
                        prop_assert_eq!(matcher.take_receive(envelope), expected);
                        if expected.is_none() {
                            matcher.keep(envelope, id);
                            messages.push((envelope, id));
                            kept.push((envelope, id));
                        }
                    }
                    4 if !tickets.is_empty() => {
                        let (ticket, old) = tickets[pick % tickets.len()];
                        prop_assert_eq!(matcher.withdraw(ticket), take_first(&mut receives, |_, id| id == old));
                    }
                    5 if !kept.is_empty() => {
                        let (envelope, old) = kept[pick % kept.len()];
                        let expected = take_first(&mut messages, |_, id| id == old);
                        prop_assert_eq!(matcher.recall(envelope, |&id| id == old), expected);
                    }
                    _ => {}
                }
            }
        }
    }
}
