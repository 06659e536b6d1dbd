//! Synchronisation in which the target takes part: fences, and post, start, complete and wait.

use std::sync::Arc;

use weft_engine::{Buffer, Envelope, Mode, Pattern, Request};

use super::epochs::Fence;
use crate::environment::{self, engine};
use crate::{Assertions, Error, Group, Result, Window, error};

/// The tags of the empty messages that open and close an epoch.
#[derive(Clone, Copy)]
enum Signal {
    Posted,
    Completed,
}

impl Window {
    /// Completes the open epoch's accesses on every rank, and opens another unless this fence is the last.
    pub fn fence(&self, assertions: Assertions) -> Result<()> {
        {
            let mut epochs = self.0.epochs.lock();
            if epochs.fence != Fence::Used {
                epochs.check_no_access()?;
            }
            epochs.check_no_exposure()?;
            epochs.fence = if assertions.no_succeed { Fence::Closed } else { Fence::Open };
        }
        match self.0.memory.flush(engine(), None) {
            Err(loss) if loss.is_loss() => {
                let team = &self.0.comm.channel()?.team;
                let barrier = engine().spoil_barrier(team, team.next_turn(), loss);
                Ok(engine().wait(barrier).into_result().map(drop)?)
            }
            flushed => self.0.comm.barrier()?.complete().and(flushed.map_err(Error::from)),
        }
    }

    fn ranks_of(&self, group: &Group) -> Result<Vec<usize>> {
        let own = self.group().ranks();
        let ranks: Option<_> = group.peers().iter().map(|peer| own.get(peer).copied()).collect();
        ranks.ok_or_else(|| error!(Group, "group has a process that is not in win's group"))
    }

    /// The message is empty, so it needs no waiting for. A `loss` fails its receive instead.
    fn signal(&self, rank: usize, signal: Signal, loss: Option<&weft_engine::Error>) -> Result<()> {
        let comm = &self.0.comm;
        let context = comm.channel()?.context.public();
        let envelope = Envelope { context, source: comm.rank() as u32, tag: signal as u32 };
        let peer = comm.group().peers()[rank];
        match loss {
            None => engine().send(Buffer::empty(), peer, envelope, Mode::Standard),
            Some(loss) => engine().send_loss(peer, envelope, loss.clone()),
        };
        Ok(())
    }

    fn listen(&self, rank: usize, signal: Signal) -> Result<Request> {
        let context = self.0.comm.channel()?.context.public();
        let pattern = Pattern { context, source: Some(rank as u32), tag: Some(signal as u32) };
        Ok(engine().receive(Buffer::empty(), pattern))
    }

    /// Opens this rank's memory to a group.
    pub fn post(&self, group: &Group) -> Result<()> {
        let ranks = self.ranks_of(group)?;
        self.0.epochs.lock().check_no_exposure()?;
        let origins = ranks.iter().map(|&rank| self.listen(rank, Signal::Completed));
        let origins = origins.collect::<Result<_>>()?;
        self.0.epochs.lock().origins = Some(origins);
        ranks.into_iter().try_for_each(|rank| self.signal(rank, Signal::Posted, None))
    }

    /// Opens an epoch of accesses to a group. The first access to each rank waits for its post.
    pub fn start(&self, group: &Group) -> Result<()> {
        let ranks = self.ranks_of(group)?;
        self.0.epochs.lock().check_no_access()?;
        let target = |rank| Ok((rank, Arc::new(self.listen(rank, Signal::Posted)?)));
        let targets = ranks.into_iter().map(target).collect::<Result<_>>()?;
        let mut epochs = self.0.epochs.lock();
        (epochs.fence, epochs.targets) = (Fence::Closed, Some(targets));
        Ok(())
    }

    /// Ends what [`Window::start`] began.
    pub fn complete(&self) -> Result<()> {
        let targets = self.0.epochs.lock().targets.take();
        let targets =
            targets.ok_or_else(|| error!(RmaSync, "win has no epoch from MPI_Win_start"))?;
        let flushed = self.0.memory.flush(engine(), None);
        let loss = flushed.as_ref().err().filter(|error| error.is_loss());
        targets.keys().try_for_each(|&rank| self.signal(rank, Signal::Completed, loss))?;
        environment::wait_until(|| targets.values().all(|post| post.is_complete()));
        Ok(flushed?)
    }

    fn origins(&self) -> Result<Arc<[Request]>> {
        let origins = self.0.epochs.lock().origins.clone();
        origins.ok_or_else(|| error!(RmaSync, "win has no epoch from MPI_Win_post"))
    }

    /// Ends what [`Window::post`] began.
    pub fn wait(&self) -> Result<()> {
        let origins = self.origins()?;
        environment::wait_until(|| origins.iter().all(Request::is_complete));
        self.0.epochs.lock().origins = None;
        let mut outcomes = origins.iter().filter_map(Request::outcome);
        Ok(outcomes.try_for_each(|outcome| outcome.into_result().map(drop))?)
    }

    /// The same if that takes no waiting. Says whether it did.
    pub fn test(&self) -> Result<bool> {
        let origins = self.origins()?;
        environment::progress();
        let is_over = origins.iter().all(Request::is_complete);
        if is_over { self.wait().map(|()| true) } else { Ok(false) }
    }
}
