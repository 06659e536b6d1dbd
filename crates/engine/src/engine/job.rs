//! The start and the end of this process's part in the job.

use parking_lot::Mutex;

use super::{Confined, Engine, Service};
use crate::core::Core;
use crate::error::Result;
use crate::node::{Launcher, Node};
use crate::{Collective, Peer, Team, settings};

/// The context of the barriers at the end. No communicator gets as far as this.
const FAREWELL: u64 = (1 << 63) - 1;

impl Engine {
    /// Joins the job, and returns when every rank has. A process does this once.
    pub fn start() -> Result<&'static Engine> {
        let settings = settings::get().map_err(Clone::clone)?;
        let launcher: &'static Launcher = Box::leak(Box::new(Launcher::contact()?));
        let node = Node::join(launcher)?;
        let (bell, crowded) = (node.segment.bell(), launcher.size > node.board().cores());
        let service = Service::new(node.segment.porter());
        let errands = &*Box::leak(Box::default());
        let core = Box::leak(Box::new(Core::new(settings, node, launcher.size, errands)));
        let engine: &'static Engine = Box::leak(Box::new(Engine {
            core: Mutex::new(Confined(core)),
            launcher,
            errands,
            service,
            bell,
            crowded,
            visits: Default::default(),
            sleepers: Default::default(),
            uses_gpu: Default::default(),
            needs_gate: Default::default(),
        }));
        engine.visit(|core| core.start_gpu());
        engine.start_service()?;
        Ok(engine)
    }

    /// Leaves the job, once every rank has come here. Sends whose requests were dropped are
    /// delivered first, since their receivers come only when they have them.
    pub fn finish(&self) -> Result<()> {
        let everyone =
            Team::new(FAREWELL, self.rank() as usize, (0..self.size() as Peer).collect());
        let barrier = || {
            self.wait(self.collective(&everyone, everyone.next_turn(), Collective::Barrier))
                .into_result()
        };
        barrier()?;
        self.ask(|core| {
            core.node.segment.mark_finished();
            core.close_mappings();
        });
        barrier()?;
        self.service.stop();
        self.bell.ring();
        let core = self.lock();
        core.release_gpus();
        if core.settings.report {
            let text = core.report.text(self.rank());
            eprint!("{text}");
        }
        // Until all are here, one may yet knock at this rank's door.
        self.launcher.barrier()?;
        self.launcher.finalize()
    }

    /// Ends the whole job with this exit status.
    pub fn abort(&self, code: i32) -> ! {
        self.launcher.abort(code)
    }

    /// This process's rank in the job.
    #[inline]
    pub fn rank(&self) -> Peer {
        self.launcher.rank
    }

    /// The number of processes in the job.
    #[inline]
    pub fn size(&self) -> usize {
        self.launcher.size
    }

    /// Which of the launcher's programs this is.
    pub fn appnum(&self) -> Option<usize> {
        self.launcher.appnum
    }

    /// How many processes the launcher could run.
    pub fn universe_size(&self) -> Option<usize> {
        self.launcher.universe_size
    }

    /// Whether `peer` is on this node. Shared memory is the only transport, so every rank is.
    pub fn shares_node(&self, peer: Peer) -> bool {
        (peer as usize) < self.size()
    }
}
