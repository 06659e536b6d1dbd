//! How a command ends when it does not succeed.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};
use std::time::Duration;

use nix::sys::signal::{Signal, raise};

/// A status that is not zero, and the reason for it.
#[derive(Debug)]
pub(crate) struct Exit {
    pub(crate) status: u8,
    pub(crate) message: String,
    /// Die of SIGINT rather than exit, which is how a shell knows to leave its loop or script.
    pub(crate) interrupted: bool,
}

impl Exit {
    pub(crate) fn new(status: u8, message: impl Into<String>) -> Exit {
        Exit { status: status.max(1), message: message.into(), interrupted: false }
    }

    pub(crate) fn usage(message: impl Into<String>) -> Exit {
        Exit::new(2, message)
    }

    /// The status that a shell gives for a death by `signal`.
    pub(crate) fn signalled(signal: i32, message: impl Into<String>) -> Exit {
        Exit::new(128 + signal as u8, message)
    }

    /// The status that `timeout` gives.
    pub(crate) fn timed_out(limit: Duration) -> Exit {
        Exit::new(124, format!("the job ran past its time limit of {} s", limit.as_secs_f64()))
    }

    /// Ends as a child has. The `message` is for a failure.
    pub(crate) fn like(child: ExitStatus, message: &str) -> Result<(), Exit> {
        match child.code() {
            Some(0) => Ok(()),
            Some(code) => Err(Exit::new(code as u8, message)),
            None => Err(Exit::signalled(child.signal().unwrap_or_default(), message)),
        }
    }

    /// The statuses that a shell gives for a program that it cannot find or cannot run.
    pub(crate) fn cannot_run(program: &Path, error: &io::Error) -> Exit {
        let status = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
        Exit::new(status, format!("cannot run `{}`: {error}", program.display()))
    }

    pub(crate) fn report(self, tool: &str) -> ExitCode {
        if !self.message.is_empty() {
            say(tool, &self.message);
        }
        if self.interrupted {
            let _ = raise(Signal::SIGINT);
        }
        self.status.into()
    }
}

impl From<anyhow::Error> for Exit {
    fn from(error: anyhow::Error) -> Exit {
        Exit::new(1, format!("{error:#}"))
    }
}

/// Prints a line on standard error, in one write.
pub(crate) fn say(tool: &str, text: &str) {
    // If standard error is closed there is nowhere left to complain.
    let _ = io::stderr().write_all(format!("{tool}: {text}\n").as_bytes());
}

/// Prints a line. Unlike `println!`, does not panic when the reader has gone.
pub(crate) fn print(text: &str) -> Result<(), Exit> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Exit::new(1, format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub(crate) fn print_json(value: &impl serde::Serialize) -> Result<(), Exit> {
    print(&serde_json::to_string_pretty(value).map_err(anyhow::Error::from)?)
}
