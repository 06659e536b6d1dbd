//! The launcher, or its absence.

use std::time::Duration;

use parking_lot::Mutex;
use weft_pmi::Client;

use crate::Peer;
use crate::error::{Error, ErrorKind, Result};

/// Without a launcher the job is this one rank.
pub(crate) struct Launcher {
    pub rank: Peer,
    pub size: usize,
    pub appnum: Option<usize>,
    pub universe_size: Option<usize>,
    client: Mutex<Option<Client>>,
}

impl Launcher {
    pub(crate) fn contact() -> Result<Launcher> {
        let Some(mut client) = Client::from_env()? else {
            let universe_size = std::thread::available_parallelism().ok().map(usize::from);
            let client = Mutex::default();
            return Ok(Launcher { rank: 0, size: 1, appnum: None, universe_size, client });
        };
        Ok(Launcher {
            rank: client.rank() as Peer,
            size: client.size(),
            appnum: client.appnum()?,
            universe_size: client.universe_size()?,
            client: Mutex::new(Some(client)),
        })
    }

    pub(crate) fn exists(&self) -> bool {
        self.client.lock().is_some()
    }

    fn ask(&self, request: impl FnOnce(&mut Client) -> Result<(), weft_pmi::Error>) -> Result<()> {
        Ok(self.client.lock().as_mut().map_or(Ok(()), request)?)
    }

    pub(crate) fn put(&self, key: &str, value: &str) -> Result<()> {
        self.ask(|client| client.put(key, value))
    }

    pub(crate) fn barrier(&self) -> Result<()> {
        self.ask(Client::barrier)
    }

    pub(crate) fn finalize(&self) -> Result<()> {
        self.ask(Client::finalize)
    }

    /// Undoes [`Launcher::finalize`]. A launcher that has hung up since is done without.
    pub(crate) fn resume(&self) {
        self.client.lock().take_if(|client| client.greet().is_err());
    }

    pub(crate) fn get(&self, key: &str) -> Result<String> {
        match &mut *self.client.lock() {
            Some(client) => Ok(client.get(key)?),
            None => Err(Error::new(ErrorKind::Launch, "there is no launcher")),
        }
    }

    /// Ends the job. No exit handler runs, since one could wait for the GPU or for another rank.
    pub(crate) fn abort(&self, code: i32) -> ! {
        // SAFETY: a null stream flushes all of the C library's.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        if let Some(Some(client)) = self.client.try_lock_for(Duration::from_secs(1)).as_deref_mut()
        {
            client.abort(code);
        }
        // SAFETY: it does not return.
        unsafe { libc::_exit(code) }
    }

    /// Ends the job over an error that belongs to no call.
    pub(crate) fn fail(&self, error: &Error) -> ! {
        let line = format!("weft: rank {}: {error}\n", self.rank);
        eprint!("{line}");
        self.abort(1)
    }
}
