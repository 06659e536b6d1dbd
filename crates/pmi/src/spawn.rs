//! The request to start another job: for each program, a block of lines that each hold one value.
#![forbid(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use crate::wire::{MAX_LINE, escape, unescape};

pub(crate) const FIRST_LINE: &str = "mcmd=spawn";
const LAST_LINE: &str = "endcmd";

/// A job to start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spawn {
    /// Its programs, in the order of their ranks.
    pub programs: Vec<Program>,
    /// What its ranks find in their store at the start.
    pub store: Vec<(String, String)>,
}

/// One program of a [`Spawn`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    /// How many ranks run it.
    pub count: usize,
    /// Its file.
    pub file: PathBuf,
    /// Its arguments, without its own name.
    pub arguments: Vec<OsString>,
    /// Where it runs.
    pub folder: Option<PathBuf>,
}

impl Spawn {
    /// Each program's block, or else the value that a line cannot carry. Only Weft's own launcher
    /// reads values that are `escaped`, which may then have any bytes.
    pub(crate) fn blocks(&self, escaped: bool) -> Result<Vec<String>, OsString> {
        let block = |(index, program): (usize, &Program)| {
            let number = |number: usize| OsString::from(number.to_string());
            let mut fields: Vec<(String, OsString)> = vec![
                ("nprocs".into(), number(program.count)),
                ("execname".into(), program.file.clone().into()),
                ("totspawns".into(), number(self.programs.len())),
                ("spawnssofar".into(), number(index + 1)),
                ("argcnt".into(), number(program.arguments.len())),
            ];
            fields.extend(
                (1..).zip(&program.arguments).map(|(n, word)| (format!("arg{n}"), word.clone())),
            );
            let store = self.store.iter().map(|(key, value)| (key.as_str(), value.as_ref()));
            let folder = program.folder.iter().map(|folder| ("wdir", folder.as_os_str()));
            let lists: [(&str, Vec<(&str, &OsStr)>); 2] =
                [("preput", store.collect()), ("info", folder.collect())];
            for (list, entries) in lists {
                fields.push((format!("{list}_num"), number(entries.len())));
                for (n, (key, value)) in entries.into_iter().enumerate() {
                    fields.push((format!("{list}_key_{n}"), key.into()));
                    fields.push((format!("{list}_val_{n}"), value.into()));
                }
            }
            let mut text = format!("{FIRST_LINE}\n{}", if escaped { "escaped=1\n" } else { "" });
            for (key, value) in fields {
                let word = if escaped { Some(escape(value.as_bytes())) } else { plain(&value) };
                let line = word.map(|word| format!("{key}={word}\n"));
                text += &line.filter(|line| line.len() <= MAX_LINE).ok_or(value)?;
            }
            Ok(format!("{text}{LAST_LINE}\n"))
        };
        self.programs.iter().enumerate().map(block).collect()
    }
}

/// A value that other launchers read as it is. Hydra drops a backslash, and ends the job over no text.
fn plain(value: &OsStr) -> Option<String> {
    value.to_str().filter(|text| !text.is_empty() && !text.contains(['\n', '\\'])).map(String::from)
}

/// A request that has partly arrived.
#[derive(Debug, Default)]
pub(crate) struct Reader {
    spawn: Spawn,
    block: HashMap<String, String>,
}

/// The lines are not a request.
pub(crate) struct Malformed;

impl Reader {
    /// Takes a line, and gives the request if that was its last.
    pub(crate) fn read(&mut self, line: &str) -> Result<Option<Spawn>, Malformed> {
        if line != LAST_LINE {
            let (key, value) = line.split_once('=').ok_or(Malformed)?;
            self.block.insert(key.into(), value.into());
            return Ok(None);
        }
        let is_last = self.end_block().ok_or(Malformed)?;
        Ok(is_last.then(|| std::mem::take(&mut self.spawn)))
    }

    /// Says whether it was the last.
    fn end_block(&mut self) -> Option<bool> {
        let block = std::mem::take(&mut self.block);
        let number = |key: &str| block.get(key)?.parse::<usize>().ok();
        let value = |key: &str| match block.contains_key("escaped") {
            true => unescape(block.get(key)?).map(OsString::from_vec),
            false => block.get(key).map(OsString::from),
        };
        let list = |name: &str| -> Option<Vec<(OsString, OsString)>> {
            let entry =
                |n| value(&format!("{name}_key_{n}")).zip(value(&format!("{name}_val_{n}")));
            (0..number(&format!("{name}_num")).unwrap_or(0)).map(entry).collect()
        };
        let arguments = (1..=number("argcnt").unwrap_or(0)).map(|n| value(&format!("arg{n}")));
        self.spawn.programs.push(Program {
            count: number("nprocs")?,
            file: value("execname")?.into(),
            arguments: arguments.collect::<Option<_>>()?,
            folder: list("info")?
                .into_iter()
                .find(|(key, _)| key == "wdir")
                .map(|(_, it)| it.into()),
        });
        if self.spawn.store.is_empty() {
            let text = |(key, value): (OsString, OsString)| {
                key.into_string().ok().zip(value.into_string().ok())
            };
            self.spawn.store = list("preput")?.into_iter().map(text).collect::<Option<_>>()?;
        }
        Some(number("spawnssofar")? >= number("totspawns")?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_launcher_gets_only_what_it_reads_unchanged() {
        let blocks = |argument: &str| {
            let program = Program {
                file: "/a".into(),
                arguments: vec![argument.into()],
                ..Program::default()
            };
            Spawn { programs: vec![program], store: Vec::new() }.blocks(false)
        };
        assert!(blocks("a b%").unwrap()[0].contains("\narg1=a b%\n"));
        for argument in ["", "a\nb", "a\\b"] {
            assert_eq!(blocks(argument).unwrap_err(), argument);
        }
    }
}
