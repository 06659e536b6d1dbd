//! The suite's rules for whether a program passed.

use std::str::FromStr;

use anyhow::{Error, Result, bail, ensure};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Expected {
    /// "No Errors", no other output, and a status of 0.
    #[default]
    Success,
    /// Another status.
    Failure,
    /// "No Errors", and then another status.
    LateFailure,
}

impl FromStr for Expected {
    type Err = Error;

    fn from_str(kind: &str) -> Result<Expected> {
        match kind {
            "TestStatus" | "TestErrFatal" => Ok(Expected::Failure),
            "TestStatusNoErrors" => Ok(Expected::LateFailure),
            _ => bail!("the result test {kind:?} is unknown"),
        }
    }
}

impl Expected {
    pub(super) fn judge(self, output: &str, success: bool) -> Result<()> {
        let is_verdict = |line: &&str| matches!(line.trim(), "No Errors" | "No errors");
        let (verdicts, others): (Vec<_>, Vec<_>) = output.lines().partition(is_verdict);
        if let (Expected::Success, Some(line)) = (self, others.first()) {
            bail!("it printed {:?}", line.chars().take(160).collect::<String>());
        }
        ensure!(!output.contains("symbol lookup error"), "the library lacks a function");
        let count = verdicts.len();
        ensure!(self == Expected::Failure || count == 1, "it said \"No Errors\" {count} times");
        match self {
            Expected::Success => ensure!(success, "its status is not 0"),
            Expected::Failure | Expected::LateFailure => ensure!(!success, "its status is 0"),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_takes_the_right_words_and_status() {
        let passes = |expected: Expected, output| {
            [true, false].map(|success| expected.judge(output, success).is_ok())
        };
        assert_eq!(passes(Expected::Success, " No Errors\n"), [true, false]);
        for output in ["", " Found 1 errors\n", "oops\n No Errors\n", " No Errors\n No Errors\n"] {
            assert_eq!(passes(Expected::Success, output), [false, false], "{output}");
        }
        assert_eq!(passes(Expected::Failure, "aborted\n"), [false, true]);
        assert_eq!(passes(Expected::Failure, "a: symbol lookup error: MPI_X\n"), [false, false]);
        assert_eq!(passes(Expected::LateFailure, " No Errors\n"), [false, true]);
        assert_eq!(passes(Expected::LateFailure, ""), [false, false]);
    }
}
