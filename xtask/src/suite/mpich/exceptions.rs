//! The entries that are known not to pass, each with one of the reasons that are accepted.

use anyhow::{Result, bail};

const LIST: &str = include_str!("../../../../tests/suites/mpich.exceptions");

/// Why the entry `name` is not run, if it is listed.
pub(super) fn reason(name: &str) -> Result<Option<String>> {
    Ok(parse(LIST)?.into_iter().find(|&(listed, _)| listed == name).map(|(_, why)| why))
}

fn parse(list: &str) -> Result<Vec<(&str, String)>> {
    let lines = list.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let parse_line = |line| {
        let words: Vec<_> = str::split_whitespace(line).collect();
        let (name, reason, detail) = match words[..] {
            [name, "internals", ref detail @ ..] => {
                (name, "tests MPICH's internals or extensions", detail)
            }
            [name, "mpich-too", ref detail @ ..] => (name, "fails over MPICH too", detail),
            _ => bail!("mpich.exceptions has no accepted reason in {line:?}"),
        };
        Ok((name, format!("{reason}: {}", detail.join(" "))))
    };
    lines.map(parse_line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_accepted_reasons_are_listed() {
        parse(LIST).unwrap();
        assert!(parse("coll/bcast  slow  takes an hour").is_err());
    }
}
