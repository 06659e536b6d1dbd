//! All the state behind the engine's lock, and one round of progress.

use std::cell::{Cell, RefCell};

use crate::collective::Plans;
use crate::errands::Errands;
use crate::gpu::{Caller, Gpus};
use crate::insight::Agreements;
use crate::message::wire::Note;
use crate::message::{DEPOSIT_ROOM, Deposits, Express, Receiving};
use crate::mover::Copier;
use crate::network::{Network, is_exiting};
use crate::node::{Inbound, Node};
use crate::report::Report;
use crate::scratch::ScratchPool;
use crate::settings::Settings;
use crate::staging::HostStaging;
use crate::tally::Tallies;
use crate::task::{Mail, Tasks};
use crate::window::{Awaited, Exposed};
use crate::{Outcome, Request};

/// It lives for ever, so that tasks can refer to it. Each module adds the methods of its own job.
pub(crate) struct Core {
    pub settings: &'static Settings,
    pub node: Node,
    pub inbound: RefCell<Inbound>,
    pub receiving: Receiving,
    pub express: Express,
    pub exposed: Exposed,
    pub awaited: Awaited,
    pub tallies: Tallies,
    pub tasks: Tasks,
    pub mail: Mail<Note>,
    pub gpus: Gpus,
    /// Staging memory that holds parts of messages until their receivers have taken them.
    pub transit: HostStaging,
    /// The same for whole messages that nobody has asked for yet.
    pub deposits: Deposits,
    /// Staging memory for this rank's own copies to and from the GPU, and for parts that it reads from
    /// other nodes. Neither waits for another rank's application.
    pub bounce: HostStaging,
    pub scratch: ScratchPool,
    pub copier: Copier,
    pub plans: Plans,
    pub report: Report,
    pub agreements: Agreements,
    pub errands: &'static Errands,
    /// The round is driven by an application thread that is blocked in MPI anyway.
    pub attending: Cell<bool>,
    /// A blocking send or receive is being posted.
    pub is_awaited: Cell<bool>,
}

impl Core {
    pub(crate) fn new(settings: &'static Settings, node: Node, errands: &'static Errands) -> Core {
        let inbound = RefCell::new(Inbound::new(node.lanes()));
        let (segment, len) = (&node.segment, node.segment.staging().len());
        let middle = (len - DEPOSIT_ROOM) / 2..(len + DEPOSIT_ROOM) / 2;
        let [transit, deposits, bounce] = [0..middle.start, middle.clone(), middle.end..len]
            .map(|part| HostStaging::of(segment, part));
        Core {
            settings,
            node,
            inbound,
            receiving: Receiving::default(),
            express: Express::default(),
            exposed: Exposed::default(),
            awaited: Awaited::default(),
            tallies: Tallies::default(),
            tasks: Tasks::default(),
            mail: Mail::default(),
            gpus: Gpus::default(),
            transit,
            deposits: Deposits::of(deposits),
            bounce,
            scratch: ScratchPool::default(),
            copier: Copier::default(),
            plans: Plans::default(),
            report: Report::new(settings.report),
            agreements: Agreements::default(),
            errands,
            attending: Cell::new(false),
            is_awaited: Cell::new(false),
        }
    }

    /// Runs `operation` as a task.
    #[inline]
    pub(crate) fn start(&self, operation: impl Future<Output: Into<Outcome>> + 'static) -> Request {
        let (request, completer) = Request::pending();
        self.tasks.spawn_for(completer, operation);
        request
    }

    /// Has `post` start an operation whose caller stays in MPI until it has ended.
    #[inline(always)]
    pub(crate) fn blocking(&self, post: impl FnOnce() -> Request) -> Request {
        self.is_awaited.set(true);
        let request = post();
        self.is_awaited.set(false);
        request
    }

    /// Does what can be done now. Unless it is `thorough`, it reads no further in a lane than the
    /// first unexpected message, since the receives for the next ones are probably about to come.
    #[inline]
    pub(crate) fn progress(&'static self, thorough: bool) {
        self.inbound
            .borrow_mut()
            .drain(&self.node, |peer, frame| self.handle(peer, frame) || thorough);
        if let Some(network) = self.node.network() {
            self.poll_network(network);
            // An exit handler that calls MPI has no lookout any more.
            if is_exiting() {
                self.feel_pulses(network);
            }
        }
        if !self.tasks.is_empty() {
            if self.gpus.poll() {
                self.tasks.note_movement();
            }
            self.tasks.run_all();
            self.gpus.flush(match (self.attending.get(), self.receiving.expects_work()) {
                (false, _) => Caller::GoesOn,
                (true, false) => Caller::Waits,
                (true, true) => Caller::ExpectsMore,
            });
        }
    }

    /// Whether something would be held up if nobody made progress.
    #[inline]
    pub(crate) fn needs_progress(&self) -> bool {
        !self.tasks.is_empty() || self.receiving.expects_work()
    }

    /// Whether something may happen that rings no bell.
    #[inline]
    pub(crate) fn needs_polling(&self) -> bool {
        !self.tasks.is_empty()
            && (self.tasks.wait_for_clock() || !self.gpus.are_idle() || self.is_carrying())
    }

    /// Whether bytes are crossing the network, which may move them only while it is polled.
    #[inline]
    pub(crate) fn is_carrying(&self) -> bool {
        self.node.network().is_some_and(Network::is_carrying)
    }
}
