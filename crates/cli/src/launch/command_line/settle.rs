//! Settles what the command line has left open: how many ranks there are, and where they run.

use std::time::Duration;

use super::{Parser, Request, Section, words};
use crate::launch::hand_over::Order;
use crate::launch::hosts::{self, Dealer, Host, allocation};
use crate::launch::options::{ForeignOption, MAX_RANKS, Program, TIMEOUT_VARIABLE};
use crate::launch::placement::Machine;

impl Parser {
    pub(super) fn settle(mut self) -> Result<Request, String> {
        let names_hosts = self.sections.iter().any(|section| !section.hosts.is_empty());
        let lists = self.host_lists()?;
        let is_far = |host: &Host| self.launcher.is_some() || !host.is_here();
        let may_leave = lists.iter().any(|list| hosts::distinct(list).into_iter().any(is_far));
        let machine = Machine::read();
        let per_node = match self.policy.mapping.is_some_and(|it| it.ranks.is_some()) {
            // The other nodes are taken to be like this one.
            true if may_leave && self.per_node.is_none() => {
                Some(machine.ranks(&self.policy, None)?)
            }
            _ => self.per_node,
        };

        let is_alone = self.sections.len() == 1;
        for (Section { program, count, hosts: own }, list) in self.sections.drain(..).zip(&lists) {
            let count = match (count, per_node) {
                (Some(count), _) => count,
                _ if !is_alone => hosts::total_slots(&own).unwrap_or(1),
                (_, Some(ranks)) if may_leave => ranks * hosts::distinct(list).len(),
                (_, Some(ranks)) => ranks,
                _ if may_leave => hosts::total_slots(list).unwrap_or(1),
                _ => machine.ranks(&self.policy, hosts::total_slots(&own))?,
            };
            self.job.programs.push(Program { count, ..program });
        }
        let mut job = self.job;
        let size: usize = job.programs.iter().map(|program| program.count).sum();
        if size > MAX_RANKS {
            return Err(format!("a job has 1 to {MAX_RANKS} ranks, not {size}"));
        } else if let Some(rank) = job.reader.filter(|&rank| rank >= size) {
            return Err(format!("--stdin names rank {rank}, but the last is {}", size - 1));
        }
        if job.timeout.is_none() {
            job.timeout = inherited_timeout()?;
        }

        if may_leave {
            let mut dealer = Dealer::new(per_node, self.policy.alternates_nodes);
            job.programs.iter().zip(&lists).for_each(|(it, list)| dealer.deal(list, it.count));
            let Parser { policy, launcher, foreign, .. } = self;
            let layout = dealer.layout;
            if launcher.is_some() || layout.used().any(|(host, _)| !host.is_here()) {
                layout.check_room(policy.oversubscribe == Some(false))?;
                let order = Order { job, policy, layout, names_hosts, launcher, foreign };
                return Ok(Request::HandOver(Box::new(order)));
            }
            (self.policy, self.foreign) = (policy, foreign);
        }
        job.placement = machine.place(&self.policy, size)?;
        let ignored = Vec::from_iter(self.foreign.iter().filter_map(ForeignOption::complaint));
        if !ignored.is_empty() {
            job.note(&format!("ignoring {}: Weft needs no such settings", ignored.join(", ")));
        }
        Ok(Request::Run(Box::new(job)))
    }

    /// Each program's hosts: its own, or else those of the program before it, or else the
    /// allocation's, or else this machine.
    fn host_lists(&self) -> Result<Vec<Vec<Host>>, String> {
        let mut lists: Vec<Vec<Host>> = Vec::new();
        for Section { hosts: own, .. } in &self.sections {
            let list = match lists.last() {
                _ if !own.is_empty() => own.clone(),
                Some(previous) => previous.clone(),
                None => allocation::hosts()?,
            };
            lists.push(if list.is_empty() {
                vec![Host::new(hosts::host_name(), None)]
            } else {
                list
            });
        }
        Ok(lists)
    }
}

fn inherited_timeout() -> Result<Option<Duration>, String> {
    let text = std::env::var_os(TIMEOUT_VARIABLE).unwrap_or_default();
    let text = text.to_string_lossy();
    // For Hydra, a number that is not above 0 is no limit.
    let is_off = text.is_empty() || text.parse::<f64>().is_ok_and(|seconds| seconds <= 0.0);
    let limit = (!is_off).then(|| words::seconds(&text)).transpose();
    limit.map_err(|needed| format!("{TIMEOUT_VARIABLE} needs {needed}, not `{text}`"))
}
