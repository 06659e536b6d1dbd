//! Takes options and their values from the words of a command line.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use crate::launch::options::count;

/// What a word processor makes of one dash or two.
pub(super) const LONG_DASHES: [char; 3] = ['–', '—', '−'];

/// The sort of value that an option takes, which tells completion what to offer.
#[derive(Clone, Copy)]
pub(super) enum Sort {
    Folder,
    File,
    Variable,
    /// Whatever the option's parser accepts.
    Parsed,
    /// Any text, or names that are not ours to list.
    Text,
}

#[derive(Default)]
pub(super) struct Words {
    rest: VecDeque<OsString>,
    /// The option that is being read, as it was typed.
    pub(super) option: String,
    /// What followed its `=`, until that is taken.
    attached: Option<OsString>,
    /// What an option needed when the words had run out.
    pub(super) lacking: Option<Sort>,
}

impl Words {
    pub(super) fn new(words: Vec<OsString>) -> Words {
        Words { rest: words.into(), ..Words::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// Moves on to the next option, if one comes before the program.
    pub(super) fn next_option(&mut self) -> Result<bool, String> {
        if self.attached.is_some() {
            return Err(format!("{} takes no value", self.option));
        }
        let is_option = |word: &OsString| {
            word.to_string_lossy().starts_with(|first| first == '-' || LONG_DASHES.contains(&first))
        };
        let Some(word) = self.take_if(is_option).filter(|word| word != "--") else {
            return Ok(false);
        };
        let (option, value) = split_at_equals(&word);
        (self.option, self.attached) = (option.to_string_lossy().into(), value.map(Into::into));
        let stem = self.option.trim_end_matches(|c: char| c.is_ascii_digit());
        if ["-n", "-np"].contains(&stem) && stem != self.option && value.is_none() {
            self.attached = Some(self.option.split_off(stem.len()).into());
        }
        Ok(true)
    }

    /// The program and its arguments, up to the next colon or the end; and whether there was a colon.
    pub(super) fn command(&mut self) -> (Vec<OsString>, bool) {
        let command = std::iter::from_fn(|| self.take_if(|word| word != ":")).collect();
        (command, self.rest.pop_front().is_some())
    }

    fn take_if(&mut self, wanted: impl Fn(&OsString) -> bool) -> Option<OsString> {
        self.rest.front().is_some_and(wanted).then(|| self.rest.pop_front())?
    }

    pub(super) fn value(&mut self, sort: Sort, what: &str) -> Result<OsString, String> {
        let value = self.attached.take().or_else(|| self.rest.pop_front());
        self.lacking = value.is_none().then_some(sort);
        value.ok_or_else(|| format!("{} needs {what}", self.option))
    }

    /// Whether a value that may be left out is there.
    pub(super) fn has_number(&self) -> bool {
        let is_number = |word: &OsString| word.to_string_lossy().parse::<f64>().is_ok();
        self.attached.is_some() || self.rest.front().is_some_and(is_number)
    }

    /// Gives the value to `parse`, whose error says what the option needs.
    pub(super) fn parsed<T>(
        &mut self,
        what: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, String> {
        let text = self.value(Sort::Parsed, what)?;
        parse(&text.to_string_lossy())
            .map_err(|needed| format!("{} needs {needed}, not `{}`", self.option, text.display()))
    }

    pub(super) fn count(&mut self, things: &str) -> Result<usize, String> {
        self.parsed(&format!("a number of {things}"), |text| count(text, things))
    }

    /// `NAME=VALUE`, or a bare name.
    pub(super) fn assignment(&mut self) -> Result<(OsString, Option<OsString>), String> {
        let word = self.value(Sort::Variable, "a name")?;
        match split_at_equals(&word) {
            (name, _) if name.is_empty() => Err(format!("`{}` names no variable", word.display())),
            (name, value) => Ok((name.into(), value.map(Into::into))),
        }
    }

    /// `NAME=VALUE`, or `NAME VALUE`.
    pub(super) fn pair(&mut self) -> Result<(OsString, OsString), String> {
        let (name, value) = self.assignment()?;
        let what = format!("a value for {}", name.display());
        Ok((name, value.map_or_else(|| self.value(Sort::Text, &what), Ok)?))
    }

    pub(super) fn names(&mut self) -> Result<Vec<OsString>, String> {
        let list = self.value(Sort::Text, "a list of names")?;
        let names = list.as_bytes().split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
        Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
    }
}

fn split_at_equals(word: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    (parts.next().unwrap_or_default(), parts.next())
}

pub(super) fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.trim().parse::<f64>().ok().filter(|&seconds| seconds > 0.0);
    // A century is as good as never, and can still be added to the clock.
    let limit = seconds.map(|seconds| Duration::from_secs_f64(seconds.min(3e9)));
    limit.ok_or_else(|| "a number of seconds above 0".into())
}
