//! The fence, which carries out an epoch's accesses.

use weft_engine::{Buffer, Envelope, Mode, Pattern, Request};

use super::access::{Access, Action};
use crate::environment::{self, engine};
use crate::staging::Staging;
use crate::{Result, Window};

/// Tags. Each kind of traffic between a pair of ranks matches in the order of the origin's queue.
#[derive(Clone, Copy)]
enum Traffic {
    Put,
    Get,
    Accumulate,
}

impl Window {
    fn send(&self, buffer: Buffer, rank: usize, traffic: Traffic) -> Result<Request> {
        let comm = &self.0.comm;
        let context = comm.channel()?.context.public();
        let envelope = Envelope { context, source: comm.rank() as u32, tag: traffic as u32 };
        Ok(engine().send(buffer, comm.group().peers()[rank], envelope, Mode::Standard))
    }

    fn receive(&self, buffer: Buffer, rank: usize, traffic: Traffic) -> Result<Request> {
        let context = self.0.comm.channel()?.context.public();
        Ok(engine().receive(
            buffer,
            Pattern { context, source: Some(rank as u32), tag: Some(traffic as u32) },
        ))
    }

    /// Applies one accumulation from `origin`, whole, before any other.
    fn combine(&self, action: Action, place: Buffer, origin: usize) -> Result<()> {
        let Some(reduction) = action.reduction() else {
            return environment::wait(self.receive(place, origin, Traffic::Accumulate)?);
        };
        let operand = Staging::new(place.len())?;
        environment::wait(self.receive(operand.buffer(), origin, Traffic::Accumulate)?)?;
        environment::run(|engine| engine.reduce(operand.buffer(), place, reduction))
    }

    /// Completes the open epoch's accesses on every rank, and opens another unless this fence is the last.
    pub fn fence(&self, last: bool) -> Result<()> {
        let accesses = std::mem::replace(&mut *self.0.epoch.lock(), (!last).then(Vec::new))
            .unwrap_or_default();
        let mut lists = vec![Vec::new(); self.0.comm.size()];
        accesses.iter().for_each(|access| access.encode(&mut lists[access.target]));
        let lists = self.0.comm.trade(&lists)?;

        let (mut requests, mut accumulations) = (Vec::new(), Vec::new());
        environment::batch(|| -> Result<()> {
            for Access { action, origin, target, .. } in accesses {
                requests.push(match action {
                    Action::Put => self.send(origin, target, Traffic::Put)?,
                    Action::Get => self.receive(origin, target, Traffic::Get)?,
                    Action::Replace | Action::Combine(..) => {
                        self.send(origin, target, Traffic::Accumulate)?
                    }
                });
            }
            for (origin, list) in lists.iter().enumerate() {
                for (action, layout) in Access::decode(list)? {
                    let place = self.0.base.buffer(layout)?;
                    match action {
                        Action::Put => requests.push(self.receive(place, origin, Traffic::Put)?),
                        Action::Get => requests.push(self.send(place, origin, Traffic::Get)?),
                        Action::Replace | Action::Combine(..) => {
                            accumulations.push((action, place, origin))
                        }
                    }
                }
            }
            Ok(())
        })?;
        // Everything is seen through even after a failure, so that no peer is left waiting.
        let combined = accumulations
            .into_iter()
            .map(|(action, place, origin)| self.combine(action, place, origin));
        let results: Vec<_> = combined.chain(requests.into_iter().map(environment::wait)).collect();
        results.into_iter().collect()
    }
}
