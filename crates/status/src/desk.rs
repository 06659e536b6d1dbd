//! The sockets at which ranks answer, and how a job's are found.
//!
//! Their names are abstract, so they go with their processes. Any user can list them, and each end
//! hangs up on a process of another user.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::{Duration, Instant};

use rustix::net::{self, AddressFamily, SendFlags, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::geteuid;
use weft_os::is_own_user;

use crate::{Answer, Snapshot, Survey};

const PREFIX: &str = "weft-status";
/// Starts every answer, so that two versions of Weft do not misread each other.
const STAMP: &[u8] = concat!("weft ", env!("CARGO_PKG_VERSION"), "\n").as_bytes();
/// How long either end waits for the other.
const PATIENCE: Duration = Duration::from_secs(2);

/// Where one rank answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Desk {
    /// A number that the job's ranks share.
    pub job: u32,
    /// The number of ranks.
    pub size: u32,
    /// This one.
    pub rank: u32,
    /// Its process.
    pub pid: u32,
}

impl Desk {
    fn name(&self) -> String {
        let Desk { job, size, rank, pid } = self;
        format!("{PREFIX}/{}/{job}/{size}/{rank}/{pid}", geteuid().as_raw())
    }

    /// The desk with this name, if it is one of this user's.
    fn named(name: &str) -> Option<Desk> {
        let numbers = name.split('/').skip(2).map(|word| word.parse().ok());
        let [job, size, rank, pid] = numbers.collect::<Option<Vec<_>>>()?.try_into().ok()?;
        Some(Desk { job, size, rank, pid }).filter(|desk| desk.name() == name && rank < size)
    }

    /// Opens it.
    pub fn listen(&self) -> io::Result<UnixListener> {
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(self.name())?)
    }

    /// Answers a visitor, if that is a process of this user's.
    pub fn answer(visitor: &UnixStream, snapshot: impl FnOnce() -> Snapshot) -> io::Result<()> {
        if !is_own_user(visitor) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        visitor.set_write_timeout(Some(PATIENCE))?;
        let bytes = postcard::to_extend(&snapshot(), STAMP.to_vec()).map_err(io::Error::other)?;
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            // SIGPIPE belongs to the application.
            rest = &rest[net::send(visitor, rest, SendFlags::NOSIGNAL)?..];
        }
        Ok(())
    }

    /// It never waits, not even for a stopped process whose queue is full.
    fn visit(&self) -> io::Result<UnixStream> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        net::connect(&socket, &SocketAddrUnix::new_abstract_name(self.name().as_bytes())?)?;
        let stream = UnixStream::from(socket);
        stream.set_nonblocking(false)?;
        is_own_user(&stream).then_some(stream).ok_or(io::ErrorKind::PermissionDenied.into())
    }
}

fn hear(mut stream: UnixStream, deadline: Instant) -> Answer {
    let left = deadline.saturating_duration_since(Instant::now()).max(Duration::from_millis(1));
    let mut bytes = Vec::new();
    if stream.set_read_timeout(Some(left)).and_then(|()| stream.read_to_end(&mut bytes)).is_err() {
        return Answer::Silent;
    }
    match bytes.strip_prefix(STAMP).and_then(|body| postcard::from_bytes(body).ok()) {
        Some(snapshot) => Answer::Given(snapshot),
        // A rank that has no thread to spare hangs up too.
        None if bytes.is_empty() => Answer::Silent,
        None => Answer::OtherVersion,
    }
}

/// A job of this user's on this machine.
#[derive(Clone, Debug)]
pub struct Job {
    /// Those of its ranks that are still there, in order. There is at least one.
    desks: Vec<Desk>,
}

/// A file of `/proc`. The process's name is cut short there, perhaps within a letter.
fn about(pid: u32, file: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/{file}")).ok()?).into())
}

impl Job {
    /// Every job whose ranks have begun MPI.
    pub fn all() -> io::Result<Vec<Job>> {
        let sockets = std::fs::read("/proc/net/unix")?;
        Ok(Job::listed_in(&String::from_utf8_lossy(&sockets)))
    }

    fn listed_in(sockets: &str) -> Vec<Job> {
        let mut jobs: BTreeMap<(u32, u32), BTreeMap<u32, Desk>> = BTreeMap::new();
        for desk in sockets.lines().filter_map(|line| Desk::named(line.rsplit_once(" @")?.1)) {
            jobs.entry((desk.job, desk.size)).or_default().insert(desk.rank, desk);
        }
        jobs.into_values().map(|desks| Job { desks: desks.into_values().collect() }).collect()
    }

    /// What a user calls it.
    pub fn name(&self) -> String {
        format!("job-{:08x}", self.desks[0].job)
    }

    /// How many ranks it began with.
    pub fn size(&self) -> usize {
        self.desks[0].size as usize
    }

    /// The program that its first rank runs.
    pub fn program(&self) -> String {
        about(self.desks[0].pid, "comm").map_or("?".into(), |name| name.trim_end().into())
    }

    /// Whether `pid` is one of its ranks, or has started one.
    pub fn stems_from(&self, pid: u32) -> bool {
        self.desks.iter().any(|desk| weft_os::ancestry(desk.pid).any(|ancestor| ancestor == pid))
    }

    /// Asks all its ranks at once.
    pub fn survey(&self) -> Survey {
        let began = Instant::now();
        let mut answers = vec![Answer::Gone; self.size()];
        // In groups, to stay within any limit on descriptors.
        for desks in self.desks.chunks(128) {
            let visits: Vec<_> = desks.iter().map(Desk::visit).collect();
            let deadline = Instant::now() + PATIENCE;
            for (desk, visit) in desks.iter().zip(visits) {
                answers[desk.rank as usize] = match visit {
                    Ok(stream) => hear(stream, deadline),
                    Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => Answer::Gone,
                    Err(_) => Answer::Silent,
                };
            }
        }
        let seconds = began.elapsed().as_secs_f64();
        Survey::new(self.name(), self.program(), answers, seconds)
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_name_that_is_not_utf8_hides_no_parent() {
        // The kernel keeps 15 bytes of a name, which here ends within a letter.
        let script = "printf 'wärmeleitung_ü' >/proc/$$/comm; echo; read _";
        let mut shell = Command::new("sh");
        let shell = shell.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = shell.spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let job = Job { desks: vec![Desk { job: 1, size: 1, rank: 0, pid: child.id() }] };
        let found = (job.stems_from(std::process::id()), job.program());
        child.wait().unwrap();
        assert_eq!(found, (true, "wärmeleitung_\u{fffd}".into()));
    }

    #[test]
    fn only_this_users_desks_are_listed() {
        let desk = |job, rank| Desk { job, size: 2, rank, pid: 100 + rank };
        let line = |name: String| format!("0000: 00000002 00000000 00010000 0001 01 77 @{name}\n");
        let stranger = format!("{PREFIX}/{}/9/2/0/5", geteuid().as_raw() + 1);
        let names =
            [desk(7, 1), desk(7, 0), desk(7, 0), desk(8, 1), desk(8, 2)].map(|it| it.name());
        let sockets: String =
            names.into_iter().chain([stranger, "weft-1f".into()]).map(line).collect();
        let found: Vec<_> = Job::listed_in(&sockets).into_iter().map(|job| job.desks).collect();
        assert_eq!(found, [vec![desk(7, 0), desk(7, 1)], vec![desk(8, 1)]]);
    }
}
