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
    client: Option<Mutex<Client>>,
}

impl Launcher {
    pub(crate) fn contact() -> Result<Launcher> {
        let Some(mut client) = Client::from_env()? else {
            return Ok(Launcher {
                rank: 0,
                size: 1,
                appnum: None,
                universe_size: None,
                client: None,
            });
        };
        Ok(Launcher {
            rank: client.rank() as Peer,
            size: client.size(),
            appnum: client.appnum()?,
            universe_size: client.universe_size()?,
            client: Some(Mutex::new(client)),
        })
    }

    fn ask(&self, request: impl FnOnce(&mut Client) -> Result<(), weft_pmi::Error>) -> Result<()> {
        Ok(self.client.as_ref().map_or(Ok(()), |client| request(&mut client.lock()))?)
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

    pub(crate) fn get(&self, key: &str) -> Result<String> {
        let client = self
            .client
            .as_ref()
            .ok_or_else(|| Error::new(ErrorKind::Launch, "there is no launcher"))?;
        Ok(client.lock().get(key)?)
    }

    /// Ends the job. No exit handler runs, since one could wait for the GPU or for another rank.
    pub(crate) fn abort(&self, code: i32) -> ! {
        // SAFETY: a null stream flushes all of the C library's.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        if let Some(mut client) =
            self.client.as_ref().and_then(|client| client.try_lock_for(Duration::from_secs(1)))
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
