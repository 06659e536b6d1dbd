//! Making intercommunicators, and merging them.

use weft_engine::{Envelope, Identity, Mode, Pattern, Peer};

use super::create::tag_for;
use super::source::LEADER;
use super::{Context, Side};
use crate::environment::{self, engine, identity};
use crate::point::send_tag;
use crate::staging::lend;
use crate::{Comm, Group, Handler, Info, Result, Tag, ensure, error};

/// Sends some bytes to the other group's leader, and receives its own.
fn swap_messages(peer: Peer, over: Context, tag: u32, own: &[u8]) -> Result<Vec<u8>> {
    let (context, source) = (over.private(), Some(engine().badge(peer) | LEADER));
    let envelope = Envelope { context, source: identity().badge() | LEADER, tag };
    let swap = |own: &[u8], theirs: &mut [u8]| {
        let mut send = None;
        let received = lend(own, theirs, |engine, own, theirs| {
            send = Some(engine.send(own, peer, envelope, Mode::Standard));
            engine.receive(theirs, Pattern { context, source, tag: Some(tag) })
        });
        send.map_or(Ok(()), environment::wait).and(received)
    };
    let mut len = [0; size_of::<usize>()];
    swap(&own.len().to_ne_bytes(), &mut len)?;
    let mut theirs = vec![0; usize::from_ne_bytes(len)];
    swap(own, &mut theirs).map(|()| theirs)
}

impl Comm {
    /// The two leaders' proposals for a context, and the other group's members.
    fn greet(
        &self,
        leader: usize,
        locals: &[Identity],
        swap: &mut impl FnMut(&[u8]) -> Result<Vec<u8>>,
    ) -> Result<([u64; 2], Vec<Identity>)> {
        let greetings = self.relay(leader, || {
            let context = Context::fresh().0.to_ne_bytes();
            let theirs = swap(&[&context, bytemuck::cast_slice(locals)].concat())?;
            Ok([&context, &theirs[..]].concat())
        })?;
        let (contexts, remotes) = greetings
            .split_first_chunk::<16>()
            .filter(|(_, rest)| {
                !rest.is_empty() && rest.len().is_multiple_of(size_of::<Identity>())
            })
            .ok_or_else(|| error!(Other, "the other group's leader is not in a matching call"))?;
        let remotes = remotes.chunks(size_of::<Identity>()).map(bytemuck::pod_read_unaligned);
        Ok((bytemuck::pod_read_unaligned(contexts), remotes.collect()))
    }

    /// An intercommunicator to a group that does the same. `swap` runs on the leader alone, up to
    /// three times, and trades bytes with the other leader.
    pub(crate) fn bridge(
        &self,
        leader: usize,
        mut swap: impl FnMut(&[u8]) -> Result<Vec<u8>>,
    ) -> Result<Comm> {
        let locals = self.share(engine().identity())?;
        let ([mut own, mut theirs], mut remotes) = self.greet(leader, &locals, &mut swap)?;
        let everyone = || locals.iter().chain(&remotes);
        let mut opened = Ok(());
        // A job that has had one node to itself opens the network now, and all tell their addresses.
        if everyone().any(|other| !other.shares_node_with(&identity()))
            && !everyone().all(Identity::is_on_network)
        {
            opened = engine().open_network().map(drop);
            ([own, theirs], remotes) =
                self.greet(leader, &self.share(engine().identity())?, &mut swap)?;
        }
        let spans_jobs = locals.iter().chain(&remotes).any(|other| other.job() != identity().job());

        let met = opened.and_then(|()| engine().meet(remotes));
        let made = met.map_err(Into::into).and_then(|(peers, _numbers)| {
            let remote = self.group().derive(peers);
            ensure!(remote.intersection(self.group()).size() == 0, Comm, "the two groups overlap");
            let side = if own < theirs { Side::First } else { Side::Second };
            Ok(self.child(
                (self.group().clone(), Some((remote, side))),
                None,
                Context(own.min(theirs)),
            ))
        });
        if !spans_jobs {
            return made;
        }
        // No process goes on, and perhaps exits, before all have their links to it.
        let made = self.agree(made);
        let verdict = self.relay(leader, || swap(&[made.is_ok().into()]));
        let comm = made?;
        ensure!(verdict? == [1], Other, "the other group could not reach this one");
        Ok(comm)
    }

    /// An intercommunicator to another group, whose leader this one's reaches through `peer`.
    pub fn link(
        &self,
        local_leader: i32,
        (peer, remote_leader): (Result<&Comm>, i32),
        tag: Tag,
    ) -> Result<Comm> {
        self.require_intra()?;
        self.bridge(self.member("local_leader", local_leader)?, |own| {
            let peer = peer.clone()?;
            let leader = self.remote_leader(peer.partners(), remote_leader)?;
            swap_messages(leader, peer.channel()?.context, send_tag("tag", tag)?, own)
        })
    }

    fn remote_leader(&self, group: &Group, rank: i32) -> Result<Peer> {
        let leader = group.peers()[group.member("remote_leader", rank)?];
        ensure!(
            !self.group().peers().contains(&leader),
            Rank,
            "remote_leader is in the local group"
        );
        Ok(leader)
    }

    /// An intercommunicator with no parent. The members of both groups call, all with the same label.
    pub fn from_groups(
        (local, local_leader): (&Group, i32),
        (remote, remote_leader): (Result<&Group>, i32),
        label: &str,
        hints: &Info,
        handler: Handler,
    ) -> Result<Option<Comm>> {
        if local.size() == 0 || remote.as_ref().is_ok_and(|remote| remote.size() == 0) {
            return Ok(None);
        }
        let leader = local.member("local_leader", local_leader)?;
        let local = Comm::from_group(local, label, hints, handler)?
            .ok_or_else(|| error!(Group, "local_group does not have this process"))?;
        let comm = local.bridge(leader, |own| {
            let leader = local.remote_leader(remote.clone()?, remote_leader)?;
            swap_messages(leader, Context::ORPHANS, tag_for(label), own)
        })?;
        comm.set_hints(hints)?;
        Ok(Some(comm))
    }

    /// A communicator over both groups. One that is `high` comes after one that is not.
    pub fn merge(&self, high: bool) -> Result<Comm> {
        let (local, remote) = (self.group(), self.remote_group()?);
        let offers = self.share([high.into(), Context::fresh().0])?;
        let (own, theirs) = self.ranks_in_team();
        let order = |start: usize| (offers[start][0], start);
        let (low, high) =
            if order(own.start) < order(theirs.start) { (local, remote) } else { (remote, local) };
        Ok(self.child((low.union(high), None), None, Context(offers[0][1])))
    }
}
