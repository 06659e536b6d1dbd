//! Making communicators over given groups.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use weft_engine::{Envelope, Mode, Pattern};

use super::{Context, Side};
use crate::environment::{engine, identity};
use crate::point::send_tag;
use crate::staging::lend;
use crate::topology::Topology;
use crate::{Comm, Group, Handler, Info, Result, Tag, ensure};

/// Sends a new context from a group's first member to the others, down a binary tree. Sources are
/// badges, which are the same in every group that may be forming at once.
fn agree_on_context(group: &Group, over: Context, tag: u32) -> Result<Option<Context>> {
    let Some(rank) = group.rank() else { return Ok(None) };
    let (peers, context, mut word) = (group.peers(), over.private(), [Context::fresh().0]);
    if rank > 0 {
        let source = Some(engine().badge(peers[(rank - 1) / 2]));
        let pattern = Pattern { context, source, tag: Some(tag) };
        lend::<u8, _>(&[], &mut word, |engine, _, word| engine.receive(word, pattern))?;
    }
    for &child in peers.iter().skip(2 * rank + 1).take(2) {
        let envelope = Envelope { context, source: identity().badge(), tag };
        lend::<_, u8>(&word, &mut [], |engine, word, _| {
            engine.send(word, child, envelope, Mode::Standard)
        })?;
    }
    Ok(Some(Context(word[0])))
}

/// Calls that overlap have different labels, and 31 bits of hash keep them apart.
pub(super) fn tag_for(label: &str) -> u32 {
    (BuildHasherDefault::<DefaultHasher>::new().hash_one(label) >> 33) as u32
}

impl Comm {
    pub(super) fn child(
        &self,
        (group, remote): (Group, Option<(Group, Side)>),
        topology: Option<Topology>,
        context: Context,
    ) -> Comm {
        let child = Comm::new(group, remote, topology.map(Arc::new), self.handler().get());
        child.inherit_streams(self);
        child.open(context);
        child
    }

    /// A communicator over the first `size` ranks, with a topology and no attributes.
    pub(crate) fn prefix(&self, size: usize, topology: Option<Topology>) -> Result<Option<Comm>> {
        self.require_intra()?;
        let context = Context(self.follow(Context::fresh().0)?);
        let group = || self.group().derive(self.group().peers()[..size].iter().copied());
        Ok((self.rank() < size).then(|| self.child((group(), None), topology, context)))
    }

    /// A communicator over the same ranks, with a topology and no attributes.
    pub(crate) fn twin(&self, topology: Option<Topology>) -> Result<Comm> {
        Ok(self.prefix(self.size(), topology)?.expect("every rank is a member"))
    }

    fn check_subgroup(&self, group: &Group) -> Result<()> {
        ensure!(self.group().contains(group), Group, "group has a process that is not in comm");
        Ok(())
    }

    /// A communicator over `group`. Every rank calls, and their groups are equal or disjoint.
    pub fn create(&self, group: &Group) -> Result<Option<Comm>> {
        self.check_subgroup(group)?;
        if self.is_inter() {
            return self.split(group.rank().map(|_| 0), group.rank().unwrap_or(0) as i32);
        }
        let contexts = self.share(Context::fresh().0)?;
        Ok(group.rank().map(|_| {
            let leader = self.group().ranks()[&group.peers()[0]];
            self.child((group.clone(), None), None, Context(contexts[leader]))
        }))
    }

    /// A communicator over `group`. Only its members call.
    pub fn create_group(&self, group: &Group, tag: Tag) -> Result<Option<Comm>> {
        self.require_intra()?;
        self.check_subgroup(group)?;
        let context = agree_on_context(group, self.channel()?.context, send_tag("tag", tag)?)?;
        Ok(context.map(|context| self.child((group.clone(), None), None, context)))
    }

    /// A communicator over `group`, with no parent. Only its members call, all with the same label.
    pub fn from_group(
        group: &Group,
        label: &str,
        hints: &Info,
        handler: Handler,
    ) -> Result<Option<Comm>> {
        let Some(context) = agree_on_context(group, Context::ORPHANS, tag_for(label))? else {
            return Ok(None);
        };
        let comm = Comm::new(group.clone(), None, None, handler.clone());
        comm.handler().set(handler)?;
        comm.set_hints(hints)?;
        comm.open(context);
        Ok(Some(comm))
    }
}
