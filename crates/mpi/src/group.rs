//! Groups: ordered sets of processes.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use weft_engine::Peer;

use crate::environment::engine;
use crate::{Rank, Result, ensure, error};

/// How alike two groups or communicators are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
#[derive(Clone, Debug)]
pub struct Group {
    peers: Arc<[Peer]>,
    rank: Option<usize>,
}

impl FromIterator<Peer> for Group {
    fn from_iter<I: IntoIterator<Item = Peer>>(peers: I) -> Group {
        Group::around(engine().rank(), peers)
    }
}

impl Group {
    pub(crate) fn around(own: Peer, peers: impl IntoIterator<Item = Peer>) -> Group {
        let peers: Arc<[Peer]> = peers.into_iter().collect();
        Group { rank: peers.iter().position(|&peer| peer == own), peers }
    }

    /// The group with no members.
    pub fn empty() -> &'static Group {
        static EMPTY: LazyLock<Group> = LazyLock::new(|| Group::around(0, []));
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
    #[inline]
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
        self.peers.iter().copied().chain(other.filtered(self, false)).collect()
    }

    /// The members that are also in `other`.
    pub fn intersection(&self, other: &Group) -> Group {
        self.filtered(other, true).collect()
    }

    /// The members that are not in `other`.
    pub fn difference(&self, other: &Group) -> Group {
        self.filtered(other, false).collect()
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
        ranks.iter().map(pick).collect()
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
