//! Messages that are sent in parts, each when it is ready.
//!
//! When a sender is set up, it tells its receiver how many parts it has and in which context they will
//! travel. That plan is what matches the two. From then on each part is an ordinary message, whose tag
//! is its number.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::error::Result;
use crate::{Buffer, Engine, Envelope, Mode, Pattern, Peer, Request};

/// The context, the number of parts, and the length of one.
type Plan = [[u8; 8]; 3];

/// The sending end.
#[derive(Clone, Copy)]
pub struct PartSender {
    to: Peer,
    context: u64,
}

impl PartSender {
    /// Sends the plan in `envelope`. The parts will use `context`, which nothing else does.
    pub fn new(
        engine: &Engine,
        (to, envelope): (Peer, Envelope),
        context: u64,
        [parts, part_len]: [usize; 2],
    ) -> PartSender {
        let plan: Plan = [context, parts as u64, part_len as u64].map(u64::to_ne_bytes);
        engine.send(Buffer::owning(plan.concat()), to, envelope, Mode::Standard);
        PartSender { to, context }
    }

    /// Starts to send the part that has a number.
    pub fn send(&self, engine: &Engine, part: Buffer, index: usize) -> Request {
        let envelope = Envelope { context: self.context, source: 0, tag: index as u32 };
        engine.send(part, self.to, envelope, Mode::Standard)
    }
}

/// The receiving end.
pub struct PartReceiver {
    plan: Buffer,
    planned: Request,
}

/// One message on its way in.
pub struct Parts {
    /// The length of one of the sender's parts, and their receives, once the plan has come.
    receives: Arc<OnceLock<(usize, Vec<Request>)>>,
    /// The whole message.
    pub request: Request,
}

impl PartReceiver {
    /// Listens for the next plan that fits `pattern`.
    pub fn new(engine: &Engine, pattern: Pattern) -> PartReceiver {
        let plan = Buffer::owning(Plan::default().concat());
        PartReceiver { planned: engine.receive(plan.clone(), pattern), plan }
    }

    /// Starts to receive every part of the next message.
    pub fn receive(&self, engine: &Engine, whole: Buffer) -> Parts {
        let (plan, planned) = (self.plan.clone(), self.planned.share());
        let receives = Arc::new(OnceLock::new());
        let shared = Arc::clone(&receives);
        let request = engine.submit(move |core| {
            core.start(async move {
                core.end_of(planned).await?;
                let word = |at| u64::from_ne_bytes(plan.window(at..at + 8).first());
                let [context, parts, len] = [0, 8, 16].map(word);
                let boundary = |index: u64| ((index * len) as usize).min(whole.len());
                let receive = |index| {
                    let pattern = Pattern { context, source: Some(0), tag: Some(index as u32) };
                    core.receive(whole.window(boundary(index)..boundary(index + 1)), pattern)
                };
                let (_, receives): &(_, Vec<_>) =
                    shared.get_or_init(|| (len as usize, (0..parts).map(receive).collect()));
                let mut result: Result<()> = Ok(());
                for receive in receives {
                    result = result.and(core.end_of(receive.share()).await);
                }
                result
            })
        });
        Parts { receives, request }
    }
}

impl Parts {
    /// Whether these bytes of the message are in place. Asking makes no progress.
    pub fn have(&self, bytes: Range<usize>) -> Result<bool> {
        let has_come = |request: &Request| match request.outcome() {
            Some(outcome) => outcome.into_result().map(|_| true),
            None => Ok(false),
        };
        let Some((len @ 1.., receives)) = self.receives.get() else {
            return has_come(&self.request);
        };
        let mut wanted = receives.iter().take(bytes.end.div_ceil(*len)).skip(bytes.start / len);
        wanted.try_fold(true, |all, receive| Ok(has_come(receive)? && all))
    }

    /// The length of the message that was sent, once it is known.
    pub fn sent(&self) -> Option<usize> {
        self.receives.get().map(|(len, receives)| len * receives.len())
    }
}
