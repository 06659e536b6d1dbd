//! Groups: ordered sets of processes.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use weft_engine::{Hold, Peer};

use crate::environment::engine;
use crate::{Rank, Result, Session, ensure, error};

/// How alike two groups or communicators are, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Comparison {
    /// The same communicator, or groups with the same members in the same order.
    Ident,
    /// Different communicators over identical groups.
    Congruent,
    /// The same members in another order.
    Similar,
    /// Different members.
    Unequal,
}

/// A group.
#[derive(Clone, Default)]
pub struct Group {
    peers: Arc<[Peer]>,
    rank: Option<usize>,
    /// The session that it is derived from, unless that is the world model.
    session: Option<Session>,
    _numbers: Hold,
}

impl Group {
    pub(crate) fn new(session: Option<&Session>, peers: impl IntoIterator<Item = Peer>) -> Group {
        let (engine, peers): (_, Arc<[Peer]>) = (engine(), peers.into_iter().collect());
        Group {
            rank: peers.iter().position(|&peer| peer == engine.rank()),
            session: session.cloned(),
            _numbers: engine.remember(&peers),
            peers,
        }
    }

    /// Another group of the same session.
    pub(crate) fn derive(&self, peers: impl IntoIterator<Item = Peer>) -> Group {
        Group::new(self.session(), peers)
    }

    pub(crate) fn session(&self) -> Option<&Session> {
        self.session.as_ref()
    }

    /// The group with no members.
    pub fn empty() -> &'static Group {
        static EMPTY: LazyLock<Group> = LazyLock::new(Group::default);
        &EMPTY
    }

    /// The number of members.
    #[inline]
    pub fn size(&self) -> usize {
        self.peers.len()
    }

    /// This process's rank, if it is a member.
    pub fn rank(&self) -> Option<usize> {
        self.rank
    }

    #[inline]
    pub(crate) fn peers(&self) -> &Arc<[Peer]> {
        &self.peers
    }

    pub(crate) fn ranks(&self) -> FxHashMap<Peer, usize> {
        self.peers.iter().copied().zip(0..).collect()
    }

    /// Checks that an argument is one of the group's ranks.
    #[inline(always)]
    pub(crate) fn member(&self, name: &str, rank: i32) -> Result<usize> {
        let size = self.size();
        ensure!(
            (rank as usize) < size,
            Rank,
            "{name} is {rank}, but must be at least 0 and below {size}"
        );
        Ok(rank as usize)
    }

    /// Compares members and their order.
    pub fn compare(&self, other: &Group) -> Comparison {
        if self.peers == other.peers {
            Comparison::Ident
        } else if self.size() == other.size() && other.contains(self) {
            Comparison::Similar
        } else {
            Comparison::Unequal
        }
    }

    pub(crate) fn contains(&self, other: &Group) -> bool {
        other.filtered(self, false).next().is_none()
    }

    /// The ranks in `other` of the given members, with `None` for those that are not in it.
    pub fn translate(&self, ranks: &[Rank], other: &Group) -> Result<Vec<Option<Rank>>> {
        let theirs = other.ranks();
        let translate = |&rank| match rank {
            Rank::At(rank) => {
                let peer = self.peers[self.member("a rank in ranks1", rank)?];
                Ok(theirs.get(&peer).map(|&rank| Rank::At(rank as i32)))
            }
            Rank::Null => Ok(Some(Rank::Null)),
            Rank::Any => Err(error!(Rank, "ranks1 holds MPI_ANY_SOURCE")),
        };
        ranks.iter().map(translate).collect()
    }

    /// The members that are, or are not, in `other`.
    fn filtered(&self, other: &Group, inside: bool) -> impl Iterator<Item = Peer> {
        let theirs = other.ranks();
        self.peers.iter().copied().filter(move |peer| theirs.contains_key(peer) == inside)
    }

    /// These members, then the rest of `other`'s.
    pub fn union(&self, other: &Group) -> Group {
        let peers = self.peers.iter().copied().chain(other.filtered(self, false));
        Group::new(self.session().or(other.session()), peers)
    }

    /// The members that are also in `other`.
    pub fn intersection(&self, other: &Group) -> Group {
        self.derive(self.filtered(other, true))
    }

    /// The members that are not in `other`.
    pub fn difference(&self, other: &Group) -> Group {
        self.derive(self.filtered(other, false))
    }

    /// The members with the given ranks, in the given order.
    pub fn include(&self, ranks: &[i32]) -> Result<Group> {
        let mut seen = vec![false; self.size()];
        let pick = |&rank| {
            let rank = self.member("a rank in the list", rank)?;
            ensure!(
                !std::mem::replace(&mut seen[rank], true),
                Rank,
                "the list has rank {rank} twice"
            );
            Ok(self.peers[rank])
        };
        Ok(self.derive(ranks.iter().map(pick).collect::<Result<Vec<_>>>()?))
    }

    /// The members without the given ranks.
    pub fn exclude(&self, ranks: &[i32]) -> Result<Group> {
        Ok(self.difference(&self.include(ranks)?))
    }

    /// The ranks that triples of first, last and stride stand for.
    pub fn expand(&self, ranges: &[[i32; 3]]) -> Result<Vec<i32>> {
        let mut ranks = Vec::new();
        for &[first, last, stride] in ranges {
            let span = i64::from(last) - i64::from(first);
            ensure!(
                stride != 0 && span * i64::from(stride.signum()) >= 0,
                Arg,
                "in ranges, a stride of {stride} does not lead from {first} to {last}"
            );
            for step in 0..=span / i64::from(stride) {
                let rank = (i64::from(first) + step * i64::from(stride)) as i32;
                self.member("a rank in ranges", rank)?;
                ranks.push(rank);
            }
        }
        Ok(ranks)
    }
}
