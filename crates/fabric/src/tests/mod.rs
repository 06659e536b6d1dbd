//! Endpoints on the installed libfabric's software providers, over loopback, and on the test double.
//!
//! libfabric reads its variables once, so each test runs its body in processes of its own.

mod exchange;
mod failures;
mod guest;
mod tails;

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::{Access, Endpoint, Event, Memory, Registration, Wishes};

const TCP: &str = "FI_PROVIDER=tcp";
const VERBS: &str = "DOUBLE_PROVIDER=verbs";
const EFA: &str = "DOUBLE_PROVIDER=efa";
const CXI: &str = "DOUBLE_PROVIDER=cxi";
const EVERY: [&str; 5] = [TCP, "FI_PROVIDER=tcp;ofi_rxm", VERBS, EFA, CXI];

/// Set in the process that runs a test's body.
const INSIDE: &str = "FABRIC_TEST_INSIDE";

fn is_inside() -> bool {
    env::var_os(INSIDE).is_some()
}

/// The directory of the double, which lies beside the test program.
fn double() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fabric");
        let directory = env::current_exe().unwrap().with_extension("double");
        fs::create_dir_all(&directory).unwrap();
        let files = fs::read_dir(&sources).unwrap().map(|entry| entry.unwrap().path());
        let built = Command::new("cc")
            .args(files.filter(|path| path.extension().is_some_and(|it| it == "c")))
            .args([
                "-shared",
                "-fPIC",
                "-pthread",
                "-ldl",
                "-Wl,--version-script=symbols.map",
                "-o",
            ])
            .arg(directory.join("libfabric.so.1"))
            .current_dir(&sources)
            .status();
        assert!(built.unwrap().success(), "the double needs libfabric-dev");
        directory
    })
}

/// Runs the calling test again, with `settings` of the form `NAME=value NAME=value`.
fn again(settings: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"FI_"))
    {
        command.env_remove(name);
    }
    command.envs(
        ["FI_TCP_IFACE", "FI_NET_IFACE", "FI_SOCKETS_IFACE", "FI_UDP_IFACE"]
            .map(|name| (name, "lo")),
    );
    if settings.contains("DOUBLE_PROVIDER") {
        command.env("LD_LIBRARY_PATH", double());
    }
    command
        .env(INSIDE, "1")
        .envs(settings.split(' ').filter_map(|setting| setting.split_once('=')));
    command.stdin(Stdio::null());
    command
}

/// Whether the calling test passes under `settings`, and what it prints.
fn outcome(settings: &str) -> (bool, String) {
    let Output { status, stdout, stderr } = again(settings).output().unwrap();
    let text = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
    (status.success() && text.contains("1 passed"), format!("{settings}: {status}\n{text}"))
}

/// Runs `body` in a new process for each of the settings, and returns what those printed.
fn under(settings: &[&str], body: impl FnOnce()) -> Vec<String> {
    if is_inside() {
        body();
        return Vec::new();
    }
    let passed = |settings: &&str| {
        let (has_passed, text) = outcome(settings);
        assert!(has_passed, "{text}");
        text
    };
    settings.iter().map(passed).collect()
}

fn open() -> &'static Endpoint {
    Box::leak(Box::new(Endpoint::open(&Wishes::default()).unwrap()))
}

/// Repeats `round` until it says that it is done.
#[track_caller]
fn until(mut round: impl FnMut() -> bool) {
    let start = Instant::now();
    while !round() {
        assert!(start.elapsed() < Duration::from_secs(30), "this takes too long");
        thread::yield_now();
    }
}

fn unexpected(event: Event) {
    panic!("{event:?} was not expected");
}

/// Bytes that stay for ever, with their address and their registration.
fn registered(
    endpoint: &'static Endpoint,
    bytes: Vec<u8>,
    access: Access,
) -> (usize, Registration) {
    let (len, start) = (bytes.len(), bytes.leak().as_mut_ptr() as usize);
    // SAFETY: the memory is never freed.
    (start, unsafe { endpoint.register(start..start + len, Memory::Host, access) }.unwrap())
}

fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at % 251) as u8 ^ len as u8).collect()
}
