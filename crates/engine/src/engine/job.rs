//! The start and the end of this process's part in the job.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::lock::{Biased, Lock};
use super::{Confined, Engine, Relay, Service};
use crate::core::Core;
use crate::error::Result;
use crate::message::reserved::{FAREWELL, ROLL_CALL};
use crate::node::{Launcher, Node, all_are_near, node_of, record_nodes};
use crate::settings::{self, Checking};
use crate::task::pieces;
use crate::{Blocks, Buffer, Call, Collective, Hold, Identity, Peer, Spawn, Team, calls, findings};

impl Engine {
    /// Joins the job, and returns when every rank has. A process does this once.
    pub fn start() -> Result<&'static Engine> {
        let settings = settings::get().map_err(Clone::clone)?;
        // This comes before Weft's first thread.
        let lock = Biased::new(weft_shm::Bias::prepare());
        let launcher: &'static Launcher = Box::leak(Box::new(Launcher::contact()?));
        let node = Node::join(launcher, settings)?;
        let (bell, crowded) = (node.segment.bell(), node.is_crowded().into());
        let spans_nodes = node.job_spans_nodes();
        let service = Service::new(node.segment.porter());
        let errands = &*Box::leak(Box::default());
        let core = Box::leak(Box::new(Core::new(settings, node, errands)));
        let engine: &'static Engine = Box::leak(Box::new(Engine {
            core: Lock::from_raw(lock, Confined(core)),
            launcher,
            errands,
            service,
            relay: Relay::new(bell),
            bell,
            crowded,
            has_network: Default::default(),
            is_checking: settings.check != Checking::Off,
            visits: Default::default(),
            sleepers: Default::default(),
            turns: Default::default(),
            wariness: Default::default(),
            uses_gpu: Default::default(),
            needs_gate: Default::default(),
        }));
        findings::begin(launcher, settings.check);
        calls::follow(engine.is_checking);
        engine.visit(|core| {
            engine.open_desk(core);
            core.start_gpu();
            core.node.begin_watch()
        })?;
        engine.start_service()?;
        if spans_nodes {
            engine.call_roll()?;
        }
        Ok(engine)
    }

    /// In a job that spans nodes, learns every rank's. A rank that cannot be reached shows here.
    fn call_roll(&'static self) -> Result<()> {
        let own = self.open_network()?.node;
        let (entry, everyone) = (own.to_ne_bytes(), self.whole_job(ROLL_CALL));
        let table = Buffer::owning(entry.repeat(self.size()));
        let gather = Collective::Allgather { input: None, outputs: Blocks::Even(table.clone()) };
        let (turn, call) = (everyone.next_turn(), Call::new(gather, &everyone));
        self.wait(self.submit(move |core| core.collective(everyone, turn, call))).into_result()?;
        let entries = pieces(table.len(), entry.len());
        let nodes = entries.map(|at| u64::from_ne_bytes(table.window(at).first())).collect();
        self.crowded.fetch_or(record_nodes(nodes, own) > weft_os::online_cores(), Relaxed);
        Ok(())
    }

    fn whole_job(&self, context: u64) -> Arc<Team> {
        let (peers, all) = ((0..self.size() as Peer).collect(), 0..self.size());
        let everyone = Team::new(context, self.rank() as usize, peers, all);
        everyone.set_name("the whole job".to_owned());
        everyone
    }

    /// Whether the settings call for anything to be done before each buffer is used.
    pub fn needs_precautions(&self) -> bool {
        self.is_checking || settings::get().is_ok_and(|settings| settings.gpu_sync)
    }

    /// Waits until every rank of the job has come to do the same.
    pub fn rally(&self) -> Result<()> {
        let everyone = self.whole_job(FAREWELL);
        let barrier = self.collective(&everyone, everyone.next_turn(), Collective::Barrier);
        self.wait(barrier).into_result().map(drop)
    }

    /// Lets go of what other processes own, before [`Engine::finish`].
    pub fn withdraw(&self) {
        self.ask(|core| {
            core.node.set_finished(true);
            core.close_mappings();
        });
    }

    /// Gets ready for the process to exit. Sends whose requests were dropped are delivered first,
    /// unless nobody is left to receive them.
    pub fn finish(&self) -> Result<()> {
        self.set_finished_afar(true);
        self.wait_until(|| self.ask(|core| core.tasks.is_empty() || core.node.all_are_finished()));
        self.flush_network();
        self.service.stop();
        self.bell.ring();
        let core = self.lock();
        core.copier.stop();
        core.release_gpus();
        findings::conclude();
        if core.settings.report {
            let network = core.node.network().map(|network| network.describe());
            let text = core.report.text(self.rank(), network);
            eprint!("{text}");
        }
        self.launcher.finalize()
    }

    /// Tells the processes on other nodes whether this one may exit.
    fn set_finished_afar(&self, finished: bool) {
        self.ask(move |core| core.node.network().inspect(|it| it.set_finished(finished)).is_some());
    }

    /// Waits until they have all that this one has sent.
    fn flush_network(&self) {
        let began = Instant::now();
        self.poll_until(|| {
            self.ask(move |core| {
                core.node.network().is_none_or(|it| it.is_flushed(&core.node, began.elapsed()))
            })
        });
    }

    /// Undoes [`Engine::withdraw`] and [`Engine::finish`], whatever the other ranks do.
    pub fn resume(&'static self) -> Result<()> {
        self.launcher.resume();
        self.visit(|core| {
            core.node.set_finished(false);
            core.start_gpu();
        });
        self.set_finished_afar(false);
        self.start_service()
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

    /// What the launcher, or the job that spawned this one, has left under `key`.
    pub fn launcher_says(&self, key: &str) -> Option<String> {
        self.launcher.get(key).ok()
    }

    /// Has another job started.
    pub fn spawn(&self, job: &Spawn) -> Result<()> {
        self.launcher.spawn(job)
    }

    /// Whether the launcher has gone, and with it any job that it was starting.
    pub fn has_lost_launcher(&self) -> bool {
        self.launcher.is_hung_up()
    }

    /// Whether `peer` is on this node.
    pub fn shares_node(&self, peer: Peer) -> bool {
        all_are_near() || node_of(peer) == node_of(self.rank())
    }

    /// What other processes know this one by.
    pub fn identity(&self) -> Identity {
        self.ask(|core| core.node.identity(core.node.rank)).expect("a process knows itself")
    }

    /// The [`Identity::badge`] of `peer`.
    pub fn badge(&self, peer: Peer) -> u32 {
        self.ask(move |core| core.node.badge(peer))
    }

    /// This process's numbers for some others, which last as long as the hold.
    pub fn meet(&self, identities: Vec<Identity>) -> Result<(Vec<Peer>, Hold)> {
        self.ask(move |core| core.meet(&identities))
    }

    /// Makes the numbers of `peers` last as long as the hold.
    pub fn remember(&self, peers: &[Peer]) -> Hold {
        self.hold(peers, false)
    }

    /// While the hold lasts, the death of any of `peers` ends this job.
    pub fn depend_on(&self, peers: &[Peer]) -> Hold {
        self.hold(peers, true)
    }

    fn hold(&self, peers: &[Peer], connects: bool) -> Hold {
        let guests =
            Vec::from_iter(peers.iter().copied().filter(|&peer| peer as usize >= self.size()));
        if guests.is_empty() {
            return Hold::default();
        }
        self.ask(move |core| core.node.hold(&guests, connects))
    }
}
