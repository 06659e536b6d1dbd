//! Which host each rank runs on.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Host, distinct};

/// Consecutive ranks on one node.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Run {
    pub(crate) node: usize,
    pub(crate) ranks: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    /// Each host once, with all its slots. Some may have no rank.
    pub(crate) nodes: Vec<Host>,
    pub(crate) runs: Vec<Run>,
}

impl Layout {
    /// How many ranks each node has.
    pub(crate) fn loads(&self) -> Vec<usize> {
        let mut loads = vec![0; self.nodes.len()];
        self.runs.iter().for_each(|run| loads[run.node] += run.ranks);
        loads
    }

    /// The nodes that have ranks, with their numbers of them.
    pub(crate) fn used(&self) -> impl Iterator<Item = (&Host, usize)> {
        self.nodes.iter().zip(self.loads()).filter(|(_, ranks)| *ranks > 0)
    }

    /// The node of each rank.
    pub(crate) fn ranks(&self) -> impl Iterator<Item = usize> {
        self.runs.iter().flat_map(|run| std::iter::repeat_n(run.node, run.ranks))
    }

    pub(crate) fn push(&mut self, node: usize, ranks: usize) {
        match self.runs.last_mut() {
            Some(last) if last.node == node => last.ranks += ranks,
            _ => self.runs.push(Run { node, ranks }),
        }
    }

    /// Fails if a node has more ranks than it may. Only `max_slots` is a limit, unless `is_strict`.
    pub(crate) fn check_room(&self, is_strict: bool) -> Result<(), String> {
        for (Host { name, slots, max_slots, .. }, ranks) in self.used() {
            if let Some(most) =
                slots.filter(|_| is_strict).or(*max_slots).filter(|&most| most < ranks)
            {
                return Err(format!(
                    "`{name}` would get {ranks} ranks, but may have only {most}; start fewer, or name more hosts"
                ));
            }
        }
        Ok(())
    }
}

/// Fills the slots of a list in order, and starts again from its top when they run out.
#[derive(Default)]
pub(crate) struct Dealer {
    pub(crate) layout: Layout,
    numbers: HashMap<String, usize>,
    /// Takes the place of every host's slots.
    per_node: Option<usize>,
    /// Each host gets one rank before any gets a second.
    in_turn: bool,
    /// The last program's list, and the free slots of this round through it, last first.
    hosts: Vec<Host>,
    free: Vec<Run>,
    /// If ranks go in turn: the next turn.
    turn: usize,
}

impl Dealer {
    pub(crate) fn new(per_node: Option<usize>, in_turn: bool) -> Dealer {
        Dealer { per_node, in_turn, ..Dealer::default() }
    }

    /// Places the next program's ranks, after those of the one before if that had the same `hosts`.
    pub(crate) fn deal(&mut self, hosts: &[Host], mut ranks: usize) {
        if self.hosts != hosts {
            (self.hosts, self.free, self.turn) = (hosts.into(), Vec::new(), 0);
            self.enlist();
        }
        while ranks > 0 {
            let Some(Run { node, ranks: room }) = self.free.pop() else {
                self.free = self.round();
                self.free.reverse();
                continue;
            };
            let taken = room.min(ranks);
            self.layout.push(node, taken);
            self.free.extend((taken < room).then_some(Run { node, ranks: room - taken }));
            ranks -= taken;
        }
    }

    /// Adds the list's new names to the nodes.
    fn enlist(&mut self) {
        let (nodes, known) = (&mut self.layout.nodes, self.numbers.len());
        for host in &self.hosts {
            let node = *self.numbers.entry(host.name.clone()).or_insert(nodes.len());
            if node == nodes.len() {
                nodes.push(Host { slots: Some(0), ..host.clone() });
            }
            if node >= known {
                let slots = nodes[node].slots.get_or_insert(0);
                *slots = self.per_node.unwrap_or(*slots + host.slots.unwrap_or(1));
            }
        }
    }

    fn round(&mut self) -> Vec<Run> {
        let run = |host: &Host, ranks| Run { node: self.numbers[&host.name], ranks };
        let runs: Vec<Run> = match self.per_node {
            Some(ranks) => distinct(&self.hosts).into_iter().map(|it| run(it, ranks)).collect(),
            None => self.hosts.iter().map(|it| run(it, it.slots.unwrap_or(1))).collect(),
        };
        if !self.in_turn {
            return runs;
        }
        // A slot's turn is the number of those before it on its node. Slots may be far more than
        // ranks, so this lists those of one turn.
        let mut taken = vec![0; self.numbers.len()];
        let with_turns = runs.into_iter().map(|Run { node, ranks }| {
            taken[node] += ranks;
            (node, taken[node] - ranks..taken[node])
        });
        let (turn, mut is_last) = (self.turn, true);
        let due = Vec::from_iter(with_turns.filter_map(|(node, turns)| {
            is_last &= turns.end <= turn + 1;
            turns.contains(&turn).then_some(Run { node, ranks: 1 })
        }));
        self.turn = if is_last { 0 } else { turn + 1 };
        due
    }
}

#[cfg(test)]
mod tests {
    use super::super::list;
    use super::*;

    #[test]
    fn ranks_fill_the_slots_in_order() {
        for (programs, per_node, in_turn, expected) in [
            (&[("a:2,b:3", 4)][..], None, false, "aabb"),
            (&[("a,b", 5)], None, false, "ababa"),
            (&[("a,a,b,a", 5)], None, false, "aabaa"),
            (&[("a:9,a,b", 5)], Some(2), false, "aabba"),
            (&[("a,a,a,b:2", 6)], None, true, "ababaa"),
            (&[("a:4000000,b,c:4000000", 6)], None, true, "abcaca"),
            (&[("a:2,b:2", 1), ("a:2,b:2", 2)], None, false, "aab"),
            (&[("b", 2), ("a:2,b", 3)], None, false, "bbaab"),
        ] {
            let mut dealer = Dealer::new(per_node, in_turn);
            for (hosts, ranks) in programs {
                dealer.deal(&list::parse(hosts).unwrap(), *ranks);
            }
            let layout = dealer.layout;
            assert_eq!(
                String::from_iter(layout.ranks().map(|it| &*layout.nodes[it].name)),
                expected
            );
        }
    }
}
