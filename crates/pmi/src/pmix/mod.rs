//! The rank's side of PMIx, through the system's `libpmix`.
//!
//! A barrier collects nothing: a value is fetched from its rank's node when it is asked for. PMIx waits
//! for a key that does not exist, so each rank publishes all that it has under one key for each
//! barrier, which therefore always does.

mod abi;
mod claim;
mod library;
mod spawn;

use std::ffi::{CStr, CString, c_void};
use std::ptr::null;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use self::abi::{Calls, Datum, Info, Proc, Status, Value};
pub(crate) use self::claim::claim_rank;
use crate::wire::{Line, escape, unescape};
use crate::{Error, Protocol, Seat, Spawn};
use weft_os::as_guest;

/// How long a value may take to arrive. Not every launcher honours PMIx's own time limit.
const PATIENCE: Duration = Duration::from_secs(20);

/// Between two questions for a key that is not there yet.
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// How long a rank that aborts waits for the launcher to hear of it.
const LAST_WORDS: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(crate) struct Client {
    calls: Calls,
    own: Proc,
    size: usize,
    /// All that this rank has put.
    values: Vec<(String, String)>,
    barriers: usize,
}

/// A question that has been put to the library, which may read it until it answers.
struct Question {
    proc: Proc,
    key: CString,
    info: Option<Info>,
    answer: Sender<Result<Datum, Status>>,
}

unsafe extern "C" fn deliver(status: Status, value: *const Value, question: *mut c_void) {
    // SAFETY: the library answers once, with the pointer that `fetch` gave it and a value or null.
    let (question, value) = unsafe { (Box::from_raw(question.cast::<Question>()), value.as_ref()) };
    // SAFETY: a value that comes with success is valid during this call.
    let datum = value.filter(|_| status == abi::SUCCESS).map(|value| unsafe { value.copy() });
    // The asker may have given up.
    let _ = question.answer.send(datum.ok_or(status));
}

impl Client {
    pub(crate) fn connect() -> Result<Client, Error> {
        as_guest(|| {
            let (calls, mut own) = (library::load()?, Proc { nspace: [0; 256], rank: 0 });
            // SAFETY: `own` is a valid place for the answer, and there are no attributes.
            let status = unsafe { (calls.init)(&mut own, null(), 0) };
            let client = Client { calls, own, size: 1, values: Vec::new(), barriers: 0 };
            if status == abi::SUCCESS {
                return Ok(client);
            }
            Err(Error::Launcher(format!(
                "cannot reach the launcher that PMIX_NAMESPACE names ({}); put the folder of its own \
                 libpmix.so.2 in LD_LIBRARY_PATH, or unset that variable if it is left from another job",
                client.explain(status)
            )))
        })
    }

    fn explain(&self, status: Status) -> String {
        // SAFETY: the library has a lasting text for every number.
        unsafe { CStr::from_ptr((self.calls.error_string)(status)) }.to_string_lossy().into()
    }

    fn check(&self, call: &str, status: Status) -> Result<(), Error> {
        match status {
            abi::SUCCESS => Ok(()),
            _ => Err(Error::Launcher(format!("{call} failed with {}", self.explain(status)))),
        }
    }

    fn fetch(&self, rank: u32, key: CString, info: Option<Info>) -> Result<Datum, Status> {
        let (answer, answers) = mpsc::channel();
        let proc = Proc { rank, ..self.own };
        let question = Box::into_raw(Box::new(Question { proc, key, info, answer }));
        // SAFETY: the question lives until `deliver` frees it, which is not called after a refusal.
        unsafe {
            let (proc, key) = (&raw const (*question).proc, (*question).key.as_ptr());
            let (info, count) = (*question).info.as_ref().map_or((null(), 0), |it| (it as _, 1));
            let status = (self.calls.get_nb)(proc, key, info, count, deliver, question.cast());
            if status != abi::SUCCESS {
                drop(Box::from_raw(question));
                return Err(status);
            }
        }
        answers.recv_timeout(PATIENCE).unwrap_or(Err(abi::ERR_TIMEOUT))
    }

    /// Fetches a key that `rank` has published or is about to.
    fn await_key(&self, rank: usize, key: &CStr) -> Result<Datum, Status> {
        let start = Instant::now();
        loop {
            match self.fetch(rank as u32, key.into(), None) {
                Err(abi::ERR_NOT_FOUND) if start.elapsed() < PATIENCE => {}
                outcome => return outcome,
            }
            std::thread::sleep((start.elapsed() / 4).min(LONGEST_PAUSE));
        }
    }

    fn publish(&self, key: &CStr, text: &CStr) -> Result<(), Error> {
        // SAFETY: the arguments outlive the calls, and the library copies what it keeps.
        unsafe {
            let status = (self.calls.put)(abi::GLOBAL, key.as_ptr(), &mut Value::text(text));
            self.check("PMIx_Put", status)?;
            self.check("PMIx_Commit", (self.calls.commit)())
        }
    }

    /// A barrier of keys alone, in which each rank hears from twice as many in each round.
    ///
    /// In Slurm 22.05, a fence that collects nothing waits only for the node's own ranks. Nodes may
    /// start minutes apart, which this covers. After that they keep closer than [`PATIENCE`].
    fn await_other_nodes(&self) -> Result<(), Error> {
        let (rank, size) = (self.own.rank as usize, self.size);
        for step in (0..usize::BITS).map(|round| 1 << round).take_while(|&step| step < size) {
            let key = CString::new(format!("weft.heard.{step}")).expect("it has no NUL");
            self.publish(&key, c"1")?;
            while let Err(status) = self.await_key((rank + step) % size, &key) {
                if ![abi::ERR_NOT_FOUND, abi::ERR_TIMEOUT].contains(&status) {
                    self.check("PMIx_Get", status)?;
                }
            }
        }
        Ok(())
    }

    /// What the launcher told this process at its start, about a rank or the job.
    fn fact(&self, rank: u32, key: &CStr) -> Option<Datum> {
        self.fetch(rank, key.into(), Some(Info::flag(abi::OPTIONAL))).ok()
    }

    fn number(&self, rank: u32, key: &CStr) -> Option<usize> {
        match self.fact(rank, key)? {
            Datum::Number(number) => Some(number as usize),
            _ => None,
        }
    }

    /// Under which each rank has published its values for the last barrier.
    fn key(&self) -> CString {
        CString::new(format!("weft.{}", self.barriers)).expect("it has no NUL")
    }
}

impl Protocol for Client {
    fn seat(&mut self) -> Result<Seat, Error> {
        let (rank, job) = (self.own.rank, abi::RANK_WILDCARD);
        let size = self.number(job, abi::JOB_SIZE).filter(|&size| size > rank as usize);
        let unknown = || Error::Launcher("the launcher does not say how large the job is".into());
        self.size = size.ok_or_else(unknown)?;
        Ok(Seat {
            rank: rank as usize,
            size: self.size,
            appnum: self.number(rank, abi::APPNUM),
            universe_size: self.number(job, abi::UNIV_SIZE).filter(|&size| size > 0),
            node: self.number(rank, abi::NODEID),
            is_wefts: false,
        })
    }

    fn put(&mut self, key: &str, value: &str) -> Result<(), Error> {
        self.values.retain(|(other, _)| other != key);
        self.values.push((key.into(), value.into()));
        Ok(())
    }

    fn barrier(&mut self) -> Result<(), Error> {
        self.barriers += 1;
        self.publish(&self.key(), &CString::new(pack(&self.values)).expect("NULs are escaped"))?;
        let everyone = Proc { rank: abi::RANK_WILDCARD, ..self.own };
        // SAFETY: `everyone` outlives the call, and there are no attributes.
        self.check("PMIx_Fence", unsafe { (self.calls.fence)(&everyone, 1, null(), 0) })?;
        let is_slurm = self.own.nspace.map(|letter| letter as u8).starts_with(b"slurm.");
        if is_slurm && self.barriers == 1 { self.await_other_nodes() } else { Ok(()) }
    }

    fn get(&mut self, key: &str) -> Result<String, Error> {
        // A job that no rank has spawned can only have inherited the variable.
        let has_parent = || {
            [self.own.rank, abi::RANK_WILDCARD]
                .iter()
                .any(|&it| self.fact(it, abi::PARENT_ID).is_some())
        };
        let store = std::env::var(spawn::STORE_VARIABLE).ok().filter(|_| has_parent());
        let value = store.and_then(|store| unpack(store, key));
        value.ok_or_else(|| Error::Launcher(format!("the launcher has no `{key}`")))
    }

    fn get_from(&mut self, rank: usize, key: &str) -> Result<String, Error> {
        let why = match self.await_key(rank, &self.key()) {
            Ok(Datum::Text(text)) => match unpack(text, key) {
                Some(value) => return Ok(value),
                None => "that rank has not published it".into(),
            },
            Ok(_) => "what came is not text".into(),
            Err(status) => self.explain(status),
        };
        Err(Error::Launcher(format!("the launcher did not give rank {rank}'s `{key}`: {why}")))
    }

    fn spawn(&mut self, job: &Spawn) -> Result<(), Error> {
        let (request, mut name): (_, abi::Namespace) = (spawn::Apps::new(job)?, [0; 256]);
        let (apps, count) = (request.apps.as_ptr(), request.apps.len());
        // SAFETY: `request` outlives the call, and `name` has the size of a job's name.
        match unsafe { (self.calls.spawn)(null(), 0, apps, count, name.as_mut_ptr()) } {
            abi::SUCCESS => Ok(()),
            abi::ERR_NOT_SUPPORTED => Err(Error::Spawn(
                "this launcher cannot start more processes; use Hydra or prterun".into(),
            )),
            status => Err(Error::Spawn(format!(
                "the launcher did not start the new job ({}); it may have no free slots",
                self.explain(status)
            ))),
        }
    }

    fn finalize(&mut self) -> Result<(), Error> {
        // SAFETY: there are no attributes.
        self.check("PMIx_Finalize", as_guest(|| unsafe { (self.calls.finalize)(null(), 0) }))
    }

    fn abort(&mut self, code: i32) {
        let (abort, (done, wait)) = (self.calls.abort, mpsc::channel());
        // SAFETY: the message is a string, and no list of processes stands for the whole job.
        let tell = move || _ = done.send(unsafe { abort(code, c"MPI_Abort".as_ptr(), null(), 0) });
        // The call waits for an answer, which a launcher that has gone never gives.
        if weft_os::spawn_quietly("weft-abort", tell).is_ok() {
            let _ = wait.recv_timeout(LAST_WORDS);
        }
    }
}

/// One line of `key=value` words, which is never empty.
fn pack(values: &[(String, String)]) -> String {
    let word = |(key, value): &(String, String)| format!(" {key}={}", escape(value.as_bytes()));
    values.iter().map(word).fold("weft".into(), |line, word| line + &word)
}

fn unpack(line: String, key: &str) -> Option<String> {
    String::from_utf8(unescape(Line(line).field(key)?)?).ok()
}
