//! Communicators.

mod context;
mod create;
mod words;

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use weft_engine::{Engine, Team};

pub(crate) use context::Context;
pub use create::SplitType;

use crate::topology::Topology;
use crate::{
    Attributed, Attributes, Comparison, Group, Handler, HandlerSlot, Id, Info, Kind, Object,
    Policy, Result, SendBuffer, environment, error,
};

/// The promises that a program may make about a communicator. Weft records them and needs none.
const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

/// A communicator. Clones are the same communicator.
#[derive(Clone)]
pub struct Comm(Arc<Inner>);

struct Inner {
    id: Id,
    rank: usize,
    group: Group,
    /// Empty while a nonblocking duplication is agreeing on the context.
    channel: OnceLock<Channel>,
    topology: Option<Arc<Topology>>,
    name: Mutex<String>,
    hints: Info,
    handler: HandlerSlot,
    attributes: Attributes,
    send_buffer: SendBuffer,
}

/// What the engine needs to tell a communicator's traffic from all other.
pub(crate) struct Channel {
    pub(crate) context: Context,
    pub(crate) team: Arc<Team>,
}

impl Comm {
    /// A communicator with no context yet, over a group that has this process in it.
    fn new(group: Group, topology: Option<Arc<Topology>>, handler: Handler) -> Comm {
        Comm(Arc::new(Inner {
            id: Id::fresh(),
            rank: group.rank().expect("a process is in its own communicators"),
            group,
            channel: OnceLock::new(),
            topology,
            name: Mutex::default(),
            hints: Info::default(),
            handler: HandlerSlot::new(Kind::Comm, handler),
            attributes: Attributes::default(),
            send_buffer: SendBuffer::default(),
        }))
    }

    fn open(&self, context: Context) {
        let team = || Team::new(context.public(), self.rank(), self.group().peers().clone());
        self.0.channel.get_or_init(|| Channel { context, team: team() });
    }

    /// Makes `MPI_COMM_WORLD` and `MPI_COMM_SELF`.
    pub(crate) fn predefined(engine: &Engine) -> (Comm, Comm) {
        let own = engine.rank();
        let make = |name, context, peers| {
            let comm =
                Comm::new(Group::around(own, peers), None, Handler::Predefined(Policy::AreFatal));
            comm.open(context);
            comm.set_name(name);
            comm
        };
        let everyone = 0..engine.size() as u32;
        (
            make("MPI_COMM_WORLD", Context::WORLD, everyone),
            make("MPI_COMM_SELF", Context::OWN, own..own + 1),
        )
    }

    /// `MPI_COMM_WORLD`.
    #[inline]
    pub fn world() -> Result<&'static Comm> {
        Ok(&environment::runtime()?.world)
    }

    /// `MPI_COMM_SELF`.
    pub fn own() -> Result<&'static Comm> {
        Ok(&environment::runtime()?.own)
    }

    /// The communicator to the processes that spawned this job. Only a launcher starts Weft's jobs.
    pub fn parent() -> Option<Comm> {
        None
    }

    /// Its identity.
    #[inline]
    pub fn id(&self) -> Id {
        self.0.id
    }

    /// This process's rank.
    #[inline]
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// The number of processes.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.group.size()
    }

    /// Its processes.
    #[inline]
    pub fn group(&self) -> &Group {
        &self.0.group
    }

    /// Whether it joins two groups. Every communicator that Weft makes has one.
    pub fn is_inter(&self) -> bool {
        false
    }

    /// Checks that the argument called `name` is one of its ranks.
    #[inline]
    pub fn member(&self, name: &str, rank: i32) -> Result<usize> {
        self.0.group.member(name, rank)
    }

    #[inline]
    pub(crate) fn channel(&self) -> Result<&Channel> {
        let unready =
            || error!(Comm, "comm cannot be used until the request of its MPI_Comm_idup completes");
        self.0.channel.get().ok_or_else(unready)
    }

    pub(crate) fn topology(&self) -> Option<&Topology> {
        self.0.topology.as_deref()
    }

    /// Compares identity, members and order.
    pub fn compare(&self, other: &Comm) -> Comparison {
        match self.group().compare(other.group()) {
            Comparison::Ident if self.id() != other.id() => Comparison::Congruent,
            comparison => comparison,
        }
    }

    /// Its name.
    pub fn name(&self) -> String {
        self.0.name.lock().clone()
    }

    /// Names it.
    pub fn set_name(&self, name: &str) {
        name.trim_end_matches(' ').clone_into(&mut self.0.name.lock());
    }

    /// The hints in force.
    pub fn hints(&self) -> Info {
        let hints = Info::default();
        ASSERTIONS.iter().for_each(|key| hints.set(key, "false"));
        hints.adopt(&self.0.hints, &ASSERTIONS);
        self.report_memory_kinds(&self.0.hints, &hints);
        hints
    }

    /// Sets the keys on kinds of memory in `report`, for an object of this communicator's that was
    /// `given` some hints.
    pub(crate) fn report_memory_kinds(&self, given: &Info, report: &Info) {
        let kinds = if environment::supports_cuda() { "mpi,system,cuda" } else { "mpi,system" };
        report.set("mpi_memory_alloc_kinds", kinds);
        report.adopt(given, &["mpi_assert_memory_alloc_kinds"]);
    }

    /// Takes the hints that it knows from `info`.
    pub fn set_hints(&self, info: &Info) {
        self.0.hints.adopt(info, &ASSERTIONS);
    }

    /// Its error handler.
    pub fn handler(&self) -> &HandlerSlot {
        &self.0.handler
    }

    /// Its own buffer for buffered sends.
    pub fn send_buffer(&self) -> &SendBuffer {
        &self.0.send_buffer
    }

    /// Fails for a communicator that lasts as long as MPI does.
    fn check_freeable(&self) -> Result<()> {
        let predefined = [Comm::world()?.id(), Comm::own()?.id()].contains(&self.id());
        crate::ensure!(
            !predefined,
            Comm,
            "comm is MPI_COMM_WORLD or MPI_COMM_SELF, which cannot be freed"
        );
        Ok(())
    }

    /// Does what `MPI_Comm_free` does besides dropping it. Operations in flight go on.
    pub fn retire(&self) -> Result<()> {
        self.check_freeable()?;
        self.delete_attributes()
    }

    /// Waits until every member has come to give it up.
    pub fn disconnect(&self) -> Result<()> {
        self.check_freeable()?;
        self.barrier()?.complete()
    }
}

impl Attributed for Comm {
    fn attributes(&self) -> (Object<'_>, &Attributes) {
        (Object::Comm(self), &self.0.attributes)
    }
}
