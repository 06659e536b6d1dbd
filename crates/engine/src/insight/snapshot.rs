//! Answers `weft status`.

use std::time::Duration;

use weft_status::{Awaited, Communicator, Desk, Kind, Operation, Partner, Snapshot, Wait};

use super::calls;
use super::inquiry::{self, Sought};
use crate::collective::{self, Team};
use crate::core::Core;
use crate::message::Unmatched;
use crate::request::Whereabouts;
use crate::{Buffer, Engine, Pattern, Peer};

/// The most unmatched operations of one kind that are described.
const MOST: usize = 256;
/// A holder of the lock that takes longer is stuck in a system call or in the driver.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

impl Engine {
    /// Lets `weft status` ask. A job runs without that if the socket cannot be made.
    pub(crate) fn open_desk(&'static self, core: &Core) {
        let (job, size) = (core.node.job as u32, self.size() as u32);
        let desk = Desk { job, size, rank: self.rank(), pid: std::process::id() };
        if let Ok(listener) = desk.listen() {
            core.node.door.also_serve(listener, move |visitor| {
                // A visitor who is turned away, or whom no thread can be found for, sees the socket close.
                let answer = move || drop(Desk::answer(&visitor, || self.snapshot()));
                drop(weft_os::spawn_quietly("weft-status", answer));
            });
        }
    }

    fn snapshot(&self) -> Snapshot {
        let statements = inquiry::hold(|| self.wake_waiters(), || self.is_attended());
        let describe = |core: Option<&'static Core>| {
            let wait = |statement: &inquiry::Statement| Wait {
                call: statement.call.map(str::to_owned),
                seconds: statement.waited.as_secs_f64(),
                any_of: (statement.sought.iter())
                    .filter_map(|&sought| Some(core?.describe_sought(sought)))
                    .collect(),
            };
            Snapshot {
                last_call: calls::last().map(str::to_owned),
                is_threaded: calls::is_threaded(),
                waits: statements.iter().map(wait).collect(),
                ..core.map_or_else(stuck_under_lock, Core::describe_itself)
            }
        };
        self.look_within(LOCK_PATIENCE, |core| describe(Some(core)))
            .unwrap_or_else(|| describe(None))
    }
}

fn stuck_under_lock() -> Snapshot {
    let work = "a call to the CUDA driver or the system that has not returned";
    Snapshot { busy_with: Some(work.to_owned()), ..Snapshot::default() }
}

impl Core {
    fn describe_itself(&'static self) -> Snapshot {
        let mut snapshot = Snapshot {
            neighbours: if self.node.job_spans_nodes() {
                self.node.neighbours().collect()
            } else {
                Vec::new()
            },
            is_finished: self.node.segment.is_finished(),
            busy_with: (!self.gpus.are_idle()).then(|| "copies on the GPU".to_owned()),
            ..Snapshot::default()
        };
        let mut counts = [0; 4];
        self.for_each_unmatched(|unmatched| {
            counts[unmatched.kind as usize] += 1;
            if counts[unmatched.kind as usize] <= MOST {
                snapshot.unmatched.push(self.describe(unmatched));
            } else {
                snapshot.omitted += 1;
            }
        });
        snapshot
    }

    fn describe_sought(&self, sought: Sought) -> Awaited {
        let wanted = match sought {
            Sought::Request(Whereabouts::Nowhere) => return Vec::new(),
            Sought::Request(whereabouts) => whereabouts,
            Sought::Message(pattern) => {
                let (peer, whereabouts, buffer) = (None, Whereabouts::Nowhere, None);
                let probe =
                    Unmatched { kind: Kind::Probe, pattern, peer, whereabouts, buffer, len: 0 };
                return vec![self.describe(probe)];
            }
        };
        let mut operations = Vec::new();
        self.for_each_unmatched(|unmatched| {
            let is_step = unmatched.kind != Kind::Arrived
                && collective::whereabouts_of_step(unmatched.pattern) == Some(wanted);
            if (unmatched.whereabouts == wanted || is_step) && operations.len() < MOST {
                operations.push(self.describe(unmatched));
            }
        });
        operations
    }

    fn describe(&self, Unmatched { kind, pattern, peer, buffer, len, .. }: Unmatched) -> Operation {
        let Pattern { context, source, tag } = pattern;
        let (team, is_internal) = (Team::with_context(context), collective::is_internal(context));
        let members = team.as_deref().map_or(&[][..], Team::partners);
        let addressed = |rank: u32| match collective::whereabouts_of_step(pattern) {
            Some(_) => Some(team.as_ref()?.peer(rank as usize)),
            // The library's other messages give their source a meaning of its own.
            None => members.get(rank as usize).copied().filter(|_| !is_internal),
        };
        let is_own = |peer: &Peer| !self.node.is_guest(*peer);
        let partner = match (peer.or_else(|| addressed(source?)), source) {
            (Some(peer), _) if is_own(&peer) => {
                let inner = members.iter().position(|&member| member == peer);
                Partner::Rank(peer, inner.map(|rank| rank as u32).filter(|&rank| rank != peer))
            }
            (None, None) if !members.is_empty() && members.iter().all(is_own) => {
                Partner::Any(members.to_vec())
            }
            _ => Partner::Unknown,
        };
        let name = team.as_deref().map_or_else(|| "an unknown communicator".to_owned(), Team::name);
        let memory = buffer.map(|buffer: &Buffer| buffer.memory_in_words().to_owned());
        Operation {
            kind,
            partner,
            tag,
            comm: Communicator { context, name },
            is_internal,
            len,
            memory,
        }
    }
}
