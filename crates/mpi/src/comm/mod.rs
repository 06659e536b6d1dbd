//! Communicators.

mod context;
mod create;
mod duplicate;
mod hints;
mod inter;
mod region;
pub(crate) mod source;
mod split;
mod words;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use weft_engine::{Hold, Peer, Team, calls};

pub(crate) use context::Context;
pub use split::SplitType;

use crate::environment::engine;
use crate::stream::Attachments;
use crate::topology::Topology;
use crate::{
    Attributed, Attributes, Comparison, Group, Handler, HandlerSlot, Id, Info, Kind, Object,
    Result, SendBuffer, ensure, environment, error,
};

/// A communicator. Clones are the same communicator.
#[derive(Clone)]
pub struct Comm(Arc<Inner>);

struct Inner {
    id: Id,
    rank: usize,
    group: Group,
    /// Whom its ranks name: the remote group if it has one, and otherwise its own.
    partners: Group,
    /// Which of an intercommunicator's groups is the local one.
    side: Option<Side>,
    /// Empty while a nonblocking duplication is agreeing on the context.
    channel: OnceLock<Channel>,
    topology: Option<Arc<Topology>>,
    name: Mutex<String>,
    /// The call that made it.
    maker: Option<&'static str>,
    hints: Info,
    handler: HandlerSlot,
    attributes: Attributes,
    send_buffer: SendBuffer,
    attachments: Mutex<Attachments>,
}

/// Both groups of an intercommunicator agree on their order in its team.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    First,
    Second,
}

/// What the engine needs to tell a communicator's traffic from all other.
pub(crate) struct Channel {
    pub(crate) context: Context,
    pub(crate) team: Arc<Team>,
    _bonds: Hold,
}

impl Comm {
    /// A communicator with no context yet, over a group that has this process in it.
    fn new(
        group: Group,
        remote: Option<(Group, Side)>,
        topology: Option<Arc<Topology>>,
        handler: Handler,
    ) -> Comm {
        let (partners, side) = remote.unzip();
        Comm(Arc::new(Inner {
            id: Id::fresh(),
            rank: group.rank().expect("a process is in its own communicators"),
            partners: partners.unwrap_or_else(|| group.clone()),
            side,
            group,
            channel: OnceLock::new(),
            topology,
            name: Mutex::default(),
            maker: calls::current(),
            hints: Info::default(),
            handler: HandlerSlot::new(Kind::Comm, handler),
            attributes: Attributes::default(),
            send_buffer: SendBuffer::default(),
            attachments: Mutex::default(),
        }))
    }

    fn open(&self, context: Context) {
        self.0.channel.get_or_init(|| {
            let peers = self.peers_in_team();
            let ((local, partners), _bonds) = (self.ranks_in_team(), engine().depend_on(&peers));
            let team = Team::new(context.public(), local.start + self.rank(), peers, partners);
            Channel { context, team, _bonds }
        });
        self.label_team();
    }

    /// Tells the engine what its reports should call the communicator.
    fn label_team(&self) {
        let label = match (self.name(), self.0.maker) {
            (name, _) if !name.is_empty() => name,
            (_, Some(call)) => format!("the communicator from {call}"),
            (_, None) => "an unnamed communicator".to_owned(),
        };
        self.0.channel.get().into_iter().for_each(|channel| channel.team.set_name(label.clone()));
    }

    /// The processes of its team, in an order that both groups of an intercommunicator share.
    fn peers_in_team(&self) -> Arc<[Peer]> {
        let (local, remote) = (self.group().peers(), self.partners().peers());
        match self.0.side {
            None => local.clone(),
            Some(Side::First) => [&local[..], remote].concat().into(),
            Some(Side::Second) => [&remote[..], local].concat().into(),
        }
    }

    /// Where the local group and the partners lie among the ranks of its team.
    pub(crate) fn ranks_in_team(&self) -> (Range<usize>, Range<usize>) {
        let (local, remote) = (self.size(), self.partners().size());
        match self.0.side {
            None => (0..local, 0..local),
            Some(Side::First) => (0..local, local..local + remote),
            Some(Side::Second) => (remote..remote + local, 0..remote),
        }
    }

    /// Makes `MPI_COMM_WORLD` and `MPI_COMM_SELF`.
    pub(crate) fn predefined() -> (Comm, Comm) {
        let make = |name, context, peers| {
            let comm =
                Comm::new(Group::new(None, peers), None, None, environment::initial_handler());
            comm.open(context);
            comm.set_name(name);
            comm
        };
        let (own, size) = (engine().rank(), engine().size() as u32);
        (
            make("MPI_COMM_WORLD", Context::WORLD, 0..size),
            make("MPI_COMM_SELF", Context::OWN, own..own + 1),
        )
    }

    /// `MPI_COMM_WORLD`.
    #[inline]
    pub fn world() -> Result<&'static Comm> {
        Ok(&environment::world_model()?.world)
    }

    /// `MPI_COMM_SELF`.
    pub fn own() -> Result<&'static Comm> {
        Ok(&environment::world_model()?.own)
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

    /// The processes that it sends to: the remote group if it has one, and otherwise its own.
    #[inline]
    pub(crate) fn partners(&self) -> &Group {
        &self.0.partners
    }

    /// Whether it joins two groups.
    #[inline]
    pub fn is_inter(&self) -> bool {
        self.0.side.is_some()
    }

    /// Fails for an intercommunicator.
    pub fn require_intra(&self) -> Result<()> {
        ensure!(
            !self.is_inter(),
            Comm,
            "comm is an intercommunicator, which this call does not take"
        );
        Ok(())
    }

    /// An intercommunicator's other group.
    pub fn remote_group(&self) -> Result<&Group> {
        ensure!(self.is_inter(), Comm, "comm is not an intercommunicator");
        Ok(self.partners())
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
        match self.group().compare(other.group()).max(self.partners().compare(other.partners())) {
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
        self.label_team();
    }

    /// Its error handler.
    pub fn handler(&self) -> &HandlerSlot {
        &self.0.handler
    }

    /// Its own buffer for buffered sends.
    pub fn send_buffer(&self) -> &SendBuffer {
        &self.0.send_buffer
    }

    pub(crate) fn attachments(&self) -> &Mutex<Attachments> {
        &self.0.attachments
    }

    /// Fails for a communicator that lasts as long as MPI does.
    fn check_freeable(&self) -> Result<()> {
        let predefined =
            [Comm::world(), Comm::own()].into_iter().flatten().any(|it| it.id() == self.id());
        ensure!(
            !predefined,
            Comm,
            "comm is MPI_COMM_WORLD or MPI_COMM_SELF, which cannot be freed"
        );
        Ok(())
    }

    /// Does what `MPI_Comm_free` does besides dropping it. Operations in flight go on.
    pub fn retire(&self) -> Result<()> {
        self.check_freeable()?;
        self.delete_attributes()?;
        crate::process::parent::forget(self);
        Ok(())
    }

    /// Waits until every member has come to give it up.
    pub fn disconnect(&self) -> Result<()> {
        self.check_freeable()?;
        self.settle_stream();
        self.barrier()?.complete()
    }
}

impl Attributed for Comm {
    fn attributes(&self) -> (Object<'_>, &Attributes) {
        (Object::Comm(self), &self.0.attributes)
    }
}
