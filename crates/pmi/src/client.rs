//! The rank's side of PMI-1.

use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;

use rustix::io::{Errno, FdFlags, retry_on_intr};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketType, sockopt};

use crate::wire::{Limits, Line, MAX_LINE, OWN_PREFIX, unescape};
use crate::{Error, Protocol, Seat, Spawn, mapping};

/// A connection to a launcher that speaks PMI-1.
#[derive(Debug)]
pub struct Client {
    socket: BufReader<UnixStream>,
    rank: usize,
    size: usize,
    store: String,
    limits: Limits,
}

impl Client {
    /// Connects over `PMI_FD`, and keeps that descriptor from programs that this one starts.
    ///
    /// Gives `None` when there is no launcher, and in a child of a rank, which inherits the
    /// variables but not the socket.
    pub fn from_env() -> Result<Option<Client>, Error> {
        if std::env::var_os("PMI_FD").is_none() {
            return Ok(None);
        }
        let fd: RawFd = variable("PMI_FD")?;
        if fd < 0 {
            return Ok(None);
        }
        // SAFETY: `fd` is not -1, and the borrow ends with this function. Should the number be
        // closed, or another's, it only meets the read-only queries of `leads_to_launcher`.
        let fd = unsafe { BorrowedFd::borrow_raw(fd) };
        if !leads_to_launcher(fd).map_err(io::Error::from)? {
            return Ok(None);
        }
        let (rank, size) = (variable("PMI_RANK")?, variable("PMI_SIZE")?);
        if rank >= size {
            return Err(Error::Environment(format!("PMI_RANK is {rank} but PMI_SIZE is {size}")));
        }
        rustix::io::fcntl_setfd(fd, FdFlags::CLOEXEC).map_err(io::Error::from)?;
        // A duplicate, so that `PMI_FD` never comes to name some other file in this process.
        Client::connect(fd.try_clone_to_owned()?.into(), rank, size).map(Some)
    }

    /// Greets the launcher at the other end of `socket`.
    pub fn connect(socket: UnixStream, rank: usize, size: usize) -> Result<Client, Error> {
        socket.set_nonblocking(false)?;
        let socket = BufReader::new(socket);
        let mut client = Client { socket, rank, size, store: String::new(), limits: Limits::USUAL };
        client.greet()?;
        let maxes = client.ask("cmd=get_maxes", "maxes")?;
        let usual = Limits::USUAL;
        client.limits.key = count(&maxes, "keylen_max").unwrap_or(usual.key);
        client.limits.value = count(&maxes, "vallen_max").unwrap_or(usual.value);
        client.store = client.ask_for("cmd=get_my_kvsname", "my_kvsname", "kvsname")?;
        Ok(client)
    }

    /// Tells the launcher that this rank uses MPI. After [`Protocol::finalize`], not every one listens.
    pub fn greet(&mut self) -> Result<(), Error> {
        // Slurm takes exactly this line, in one write.
        self.ask("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init").map(drop)
    }

    /// This process's rank in the job.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks in the job.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Which of the job's programs this rank runs, if the launcher says.
    pub fn appnum(&mut self) -> Result<Option<usize>, Error> {
        Ok(count(&self.ask("cmd=get_appnum", "appnum")?, "appnum"))
    }

    /// How many processes could usefully run, if the launcher says.
    pub fn universe_size(&mut self) -> Result<Option<usize>, Error> {
        let reply = self.ask("cmd=get_universe_size", "universe_size")?;
        Ok(count(&reply, "size").filter(|&size| size > 0))
    }

    /// The launcher's number for this rank's node, if it says.
    fn node(&mut self) -> Result<Option<usize>, Error> {
        // Slurm's mapping is wrong under `--distribution=arbitrary`. Its store is named after the step.
        let slurm = |name| std::env::var(name).unwrap_or_default();
        if self.store == format!("{}.{}", slurm("SLURM_JOB_ID"), slurm("SLURM_STEP_ID"))
            && let Ok(node) = slurm("SLURM_NODEID").parse()
        {
            return Ok(Some(node));
        }
        match self.get(mapping::KEY) {
            Ok(text) => Ok(mapping::node_of(&text, self.rank)),
            Err(Error::Refused { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Whether the launcher is Weft's own, which starts ranks on one node only.
    fn is_wefts(&self) -> bool {
        self.store.starts_with(OWN_PREFIX)
    }

    fn write(&mut self, lines: &str) -> io::Result<()> {
        let mut rest = lines.as_bytes();
        while !rest.is_empty() {
            // SIGPIPE belongs to the application.
            let send = || net::send(self.socket.get_ref(), rest, SendFlags::NOSIGNAL);
            rest = &rest[retry_on_intr(send)?..];
        }
        Ok(())
    }

    fn reply(&mut self) -> io::Result<Line> {
        let mut text = String::new();
        (&mut self.socket).take(MAX_LINE as u64).read_line(&mut text)?;
        if text.pop() != Some('\n') {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof));
        }
        Ok(Line(text))
    }

    fn ask(&mut self, request: &str, expected: &str) -> Result<Line, Error> {
        self.write(&format!("{request}\n"))?;
        let reply = self.reply()?;
        if reply.field("cmd") == Some(expected) && reply.succeeded() {
            Ok(reply)
        } else {
            Err(Error::Refused { request: request.into(), reply: reply.0 })
        }
    }

    fn ask_for(&mut self, request: &str, expected: &str, field: &str) -> Result<String, Error> {
        let reply = self.ask(request, expected)?;
        match reply.field(field) {
            Some(value) => Ok(value.into()),
            None => Err(Error::Refused { request: request.into(), reply: reply.0 }),
        }
    }
}

impl Protocol for Client {
    fn seat(&mut self) -> Result<Seat, Error> {
        Ok(Seat {
            rank: self.rank,
            size: self.size,
            appnum: self.appnum()?,
            universe_size: self.universe_size()?,
            node: self.node()?,
            is_wefts: self.is_wefts(),
        })
    }

    fn put(&mut self, key: &str, value: &str) -> Result<(), Error> {
        check(key, self.limits.key)?;
        check(value, self.limits.value)?;
        let request = format!("cmd=put kvsname={} key={key} value={value}", self.store);
        self.ask(&request, "put_result").map(drop)
    }

    fn barrier(&mut self) -> Result<(), Error> {
        self.ask("cmd=barrier_in", "barrier_out").map(drop)
    }

    fn get(&mut self, key: &str) -> Result<String, Error> {
        check(key, self.limits.key)?;
        self.ask_for(&format!("cmd=get kvsname={} key={key}", self.store), "get_result", "value")
    }

    fn get_from(&mut self, _: usize, key: &str) -> Result<String, Error> {
        self.get(key)
    }

    fn spawn(&mut self, job: &Spawn) -> Result<(), Error> {
        let blocks = job.blocks(self.is_wefts()).map_err(|value| {
            Error::Spawn(format!(
                "the launcher's protocol cannot carry {:.80}",
                format!("{value:?}")
            ))
        })?;
        blocks.iter().try_for_each(|block| self.write(block))?;
        let reply = self.reply()?;
        if reply.field("cmd") == Some("spawn_result") && reply.succeeded() {
            return Ok(());
        }
        Err(match reply.field("msg").and_then(unescape) {
            Some(reason) => Error::Spawn(String::from_utf8_lossy(&reason).into()),
            None => Error::Refused { request: "spawn".into(), reply: reply.0 },
        })
    }

    fn finalize(&mut self) -> Result<(), Error> {
        self.ask("cmd=finalize", "finalize_ack").map(drop)
    }

    fn resume(&mut self) -> Result<(), Error> {
        self.greet()
    }

    fn abort(&mut self, code: i32) {
        // With no launcher left to tell, the caller's exit is all that remains to be done.
        let _ = self.write(&format!("cmd=abort exitcode={code}\n"));
    }

    fn is_hung_up(&self) -> bool {
        let flags = RecvFlags::PEEK | RecvFlags::DONTWAIT;
        !matches!(
            retry_on_intr(|| net::recv(self.socket.get_ref(), &mut [0; 1], flags)),
            Ok((1, _)) | Err(Errno::AGAIN)
        )
    }
}

/// Launchers pass one end of a Unix stream socket that they made. In a process that only inherited
/// the number, it is closed, or names a file or a socket of the process's own.
///
/// Any other failure is an error, lest each rank of a job take itself for the only one.
fn leads_to_launcher(fd: BorrowedFd) -> Result<bool, Errno> {
    let is_unix_stream = || {
        Ok(sockopt::socket_domain(fd)? == AddressFamily::UNIX
            && sockopt::socket_type(fd)? == SocketType::STREAM
            && net::getpeername(fd)
                .map(|_| weft_os::peer_process(fd) != Some(rustix::process::getpid()))?)
    };
    match is_unix_stream() {
        Err(Errno::BADF | Errno::NOTSOCK | Errno::NOTCONN) => Ok(false),
        outcome => outcome,
    }
}

fn variable<T: std::str::FromStr>(name: &str) -> Result<T, Error> {
    let text = std::env::var_os(name)
        .ok_or_else(|| Error::Environment(format!("PMI_FD is set but {name} is not")))?;
    let number = text.to_str().and_then(|text| text.parse().ok());
    number.ok_or_else(|| Error::Environment(format!("{name} is {text:?}, not a valid number")))
}

/// A field that launchers set to -1 when they do not know.
fn count(line: &Line, key: &str) -> Option<usize> {
    line.number(key)?.try_into().ok()
}

fn check(word: &str, limit: usize) -> Result<(), Error> {
    if (1..limit).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_graphic()) {
        Ok(())
    } else {
        Err(Error::Unsendable { word: word.into(), most: limit.saturating_sub(1) })
    }
}
