//! The launcher, or its absence.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use weft_pmi::{Protocol, Seat, Spawn};

use super::own_launcher;
use crate::Peer;
use crate::error::{Error, ErrorKind, Result};

/// How long a process that is ending waits for another thread to be done with the launcher.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long it waits for its output to be read.
const READING_TIME: Duration = Duration::from_millis(500);

/// The launcher that is yet to hear that this rank is done, and the process that has to tell it.
static OWED: OnceLock<(&Launcher, u32)> = OnceLock::new();

/// Without a launcher the job is this one rank.
pub(crate) struct Launcher {
    pub rank: Peer,
    pub size: usize,
    pub appnum: Option<usize>,
    pub universe_size: Option<usize>,
    /// The launcher's number for this rank's node. The numbers of a job need not start at 0.
    pub host: Option<usize>,
    is_wefts: bool,
    client: Mutex<Option<Box<dyn Protocol>>>,
    /// This process has started the launcher, only to spawn. It changes under the client's lock.
    is_own: AtomicBool,
    /// The process may exit, and a launcher other than Weft's has not been told.
    is_done: AtomicBool,
    /// The exit handler has run, so there is no later time to tell it.
    is_exiting: AtomicBool,
}

extern "C" fn at_exit() {
    // A child that was forked has a copy of the connection.
    if let Some((launcher, _)) = OWED.get().filter(|(_, process)| *process == std::process::id()) {
        launcher.is_exiting.store(true, Relaxed);
        if launcher.is_done.load(Relaxed) {
            launcher.take_leave();
        }
    }
}

impl Launcher {
    pub(crate) fn contact() -> Result<Launcher> {
        let (client, seat) = weft_pmi::contact()?.unzip();
        let Seat { rank, size, appnum, universe_size, node, is_wefts } =
            seat.unwrap_or(Seat::ALONE);
        Ok(Launcher {
            rank: rank as Peer,
            size,
            appnum,
            universe_size,
            host: node,
            is_wefts,
            client: Mutex::new(client),
            is_own: AtomicBool::new(false),
            is_done: AtomicBool::new(false),
            is_exiting: AtomicBool::new(false),
        })
    }

    pub(crate) fn exists(&self) -> bool {
        self.client.lock().is_some()
    }

    /// Whether there is no launcher, or Weft's own, which starts ranks on one node only.
    pub(crate) fn is_wefts(&self) -> bool {
        self.is_wefts
    }

    /// Gives `None` if there is no launcher.
    fn ask<T>(
        &self,
        request: impl FnOnce(&mut dyn Protocol) -> Result<T, weft_pmi::Error>,
    ) -> Result<Option<T>> {
        Ok(self.client.lock().as_mut().map(|client| request(&mut **client)).transpose()?)
    }

    pub(crate) fn put(&self, key: &str, value: &str) -> Result<()> {
        self.ask(|client| client.put(key, value)).map(drop)
    }

    pub(crate) fn barrier(&self) -> Result<()> {
        self.ask(|client| client.barrier()).map(drop)
    }

    /// Lets the process exit. Other launchers than Weft's hang up when they hear so, and a later
    /// session may need them for an address, so they hear it only when the process does exit.
    pub(crate) fn finalize(&'static self) -> Result<()> {
        if !self.is_wefts {
            self.is_done.store(true, Relaxed);
            let is_first = OWED.set((self, std::process::id())).is_ok();
            if self.is_exiting.load(Relaxed) || (is_first && !weft_os::run_at_exit(at_exit)) {
                self.take_leave();
            }
            return Ok(());
        }
        let finalized = self.ask(|client| client.finalize());
        // Its own ends with the last job that it has spawned, and may have done so over a failure.
        let own = self.client.lock().take_if(|_| self.is_own.load(Relaxed));
        if own.is_some() { Ok(()) } else { finalized.map(drop) }
    }

    fn take_leave(&self) {
        if let Some(mut client) = self.client.try_lock_for(PATIENCE).and_then(|mut it| it.take()) {
            // The rank's work is done, so a launcher that has gone is no failure of its own.
            let _ = client.finalize();
        }
    }

    /// Undoes [`Launcher::finalize`]. A launcher that has hung up since is done without.
    pub(crate) fn resume(&self) {
        self.is_done.store(false, Relaxed);
        self.client.lock().take_if(|client| self.is_wefts && client.resume().is_err());
    }

    /// Starts another job, through a launcher of its own if this process has none.
    pub(crate) fn spawn(&self, job: &Spawn) -> Result<()> {
        let mut slot = self.client.lock();
        slot.take_if(|client| self.is_own.load(Relaxed) && client.is_hung_up());
        let client = match &mut *slot {
            Some(client) => client,
            None => {
                self.is_own.store(true, Relaxed);
                slot.insert(Box::new(own_launcher::start()?))
            }
        };
        Ok(client.spawn(job)?)
    }

    pub(crate) fn is_hung_up(&self) -> bool {
        self.client
            .try_lock()
            .is_some_and(|client| client.as_ref().is_some_and(|it| it.is_hung_up()))
    }

    /// What `rank` has put before the last barrier, under a key that no other rank uses.
    pub(crate) fn get_from(&self, rank: Peer, key: &str) -> Result<String> {
        self.ask(|client| client.get_from(rank as usize, key))?.ok_or_else(absence)
    }

    /// What the launcher, or the job that spawned this one, has left under `key`.
    pub(crate) fn get(&self, key: &str) -> Result<String> {
        self.ask(|client| client.get(key))?.ok_or_else(absence)
    }

    /// Ends the job. No exit handler runs, since one could wait for the GPU or for another rank.
    pub(crate) fn abort(&self, code: i32) -> ! {
        weft_os::flush_streams();
        if let Some(Some(client)) = self.client.try_lock_for(PATIENCE).as_deref_mut() {
            // Hydra drops the output that it has not read when it hears of an abort.
            weft_os::await_readers(READING_TIME);
            client.abort(code);
        }
        weft_os::exit_at_once(code)
    }

    /// Ends the job over an error that belongs to no call.
    pub(crate) fn fail(&self, error: &Error) -> ! {
        let line = format!("weft: rank {}: {error}\n", self.rank);
        eprint!("{line}");
        self.abort(1)
    }
}

fn absence() -> Error {
    Error::new(ErrorKind::Launch, "there is no launcher")
}
