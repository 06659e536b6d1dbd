//! The thread that polls the network while nobody else does.
//!
//! No packet can ring a bell, and a provider connects, sends and answers only while it is polled. So
//! this thread runs for as long as the endpoint is open, which is until the process exits.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::{Engine, Locked};
use crate::Identity;
use crate::error::Result;
use crate::network::{is_exiting, note_exit};

/// The time between two looks grows from the first of these to the second while nothing comes.
const LOOKS: (Duration, Duration) = (Duration::from_micros(100), Duration::from_millis(4));
/// Waiting for the lock slows a thread that spins in MPI, so it is left alone for this long.
const LOCK_PATIENCE: Duration = Duration::from_millis(50);
/// A thread that exits may be inside MPI itself, and hold the lock.
const EXIT_PATIENCE: Duration = Duration::from_millis(200);

/// The engine, and the process that it belongs to, which a forked child is not.
static OWNER: OnceLock<(&Engine, u32)> = OnceLock::new();

extern "C" fn stand_down() {
    if let Some((engine, _)) = OWNER.get().filter(|(_, pid)| *pid == std::process::id()) {
        note_exit();
        engine.look_within(EXIT_PATIENCE, |_| ());
    }
}

impl Engine {
    /// Opens the network if it is not open, and returns what other processes know this one by then.
    pub fn open_network(&'static self) -> Result<Identity> {
        let identity =
            self.ask(|core| core.node.open_network(core.settings).map(|it| *it.identity()))?;
        static POSTED: OnceLock<Result<()>> = OnceLock::new();
        let posted = POSTED.get_or_init(|| {
            OWNER.get_or_init(|| (self, std::process::id()));
            self.has_network.store(true, Relaxed);
            weft_os::run_at_exit(stand_down);
            self.start_thread("weft-network", || self.keep_lookout()).map(drop)
        });
        posted.clone().map(|()| identity)
    }

    fn keep_lookout(&self) {
        let (mut interval, mut polls, mut looked) = (LOOKS.0, 0, Instant::now());
        loop {
            std::thread::sleep(interval);
            let insist = || (looked.elapsed() >= LOCK_PATIENCE).then(|| self.core.lock());
            let Some(guard) = self.core.try_lock().or_else(insist) else {
                interval = LOOKS.1;
                continue;
            };
            looked = Instant::now();
            if is_exiting() {
                return;
            }
            let core = Locked { engine: self, guard };
            core.catch_up();
            interval =
                if core.look_out(&mut polls) { LOOKS.0 } else { (interval * 2).min(LOOKS.1) };
        }
    }
}

impl Locked<'_> {
    /// Polls, unless another thread has since the last look. Says whether more is likely to come.
    fn look_out(&self, polls: &mut u64) -> bool {
        let network = self.node.network().expect("the lookout has a network");
        let is_needed = network.polls() == *polls;
        if is_needed {
            self.poll_network(network);
        }
        *polls = network.polls();
        self.feel_pulses(network);
        let has_moved = self.announce();
        if has_moved && self.needs_progress() {
            self.engine.service.demand();
        }
        is_needed && (has_moved || network.is_sending())
    }
}
