//! Hosts as people write them, on a command line or in a file.

use std::net::IpAddr;
use std::path::Path;

use super::{Host, ranges};
use crate::launch::file;
use crate::launch::options::count;

/// Reads `[USER@]HOST[:SLOTS],...`.
pub(crate) fn parse(list: &str) -> Result<Vec<Host>, String> {
    let mut hosts = Vec::new();
    ranges::items(list).try_for_each(|item| add(&mut hosts, entry(item)))?;
    if hosts.is_empty() { Err("the list of hosts is empty".into()) } else { Ok(hosts) }
}

fn add(hosts: &mut Vec<Host>, more: Result<Vec<Host>, String>) -> Result<(), String> {
    hosts.extend(more?);
    let most = ranges::MAX_NAMES;
    if hosts.len() > most {
        Err(format!("there are over {most} hosts; check the ranges"))
    } else {
        Ok(())
    }
}

/// Reads a file with lines such as Hydra's `HOST:SLOTS` or Open MPI's `HOST slots=SLOTS`.
pub(crate) fn read(path: &Path) -> Result<Vec<Host>, String> {
    read_with(path, line)
}

/// Likewise for a file with lines of another form.
pub(super) fn read_with(
    path: &Path,
    line: fn(&str) -> Result<Vec<Host>, String>,
) -> Result<Vec<Host>, String> {
    let mut hosts = Vec::new();
    for file::Line { source, words } in file::read(path)? {
        let text = words.join(" ".as_ref());
        let text = text.to_string_lossy();
        // Files that were joined have a byte-order mark in the middle.
        let text = text.split('#').next().unwrap_or_default().replace('\u{feff}', "");
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        if !text.is_empty() {
            add(&mut hosts, line(&text)).map_err(|error| format!("{source}: {error}"))?;
        }
    }
    if hosts.is_empty() { Err(format!("`{}` names no host", path.display())) } else { Ok(hosts) }
}

fn line(text: &str) -> Result<Vec<Host>, String> {
    let mut text = text.to_owned();
    // An address may end with two colons.
    let signs = if text.contains("::") { "=," } else { "=,:" };
    for sign in signs.split_inclusive(|_| true) {
        text = text.replace(&format!(" {sign}"), sign).replace(&format!("{sign} "), sign);
    }
    let (list, fields) = text.split_once(' ').unwrap_or((&text, ""));
    let mut hosts = parse(list)?;
    for field in fields.split([' ', ',']).filter(|field| !field.is_empty()) {
        hosts.iter_mut().try_for_each(|host| apply(host, field))?;
    }
    Ok(hosts)
}

fn apply(host: &mut Host, field: &str) -> Result<(), String> {
    let (key, value) = field.split_once('=').unwrap_or_default();
    match &*key.to_ascii_lowercase() {
        "slots" | "cpu" | "count" => {
            let slots = slot_count(value)?;
            if host.slots.replace(slots).is_some_and(|earlier| earlier != slots) {
                return Err(format!("`{}` is given two numbers of slots", host.name));
            }
        }
        "max_slots" | "max-slots" => host.max_slots = Some(slot_count(value)?),
        "user" | "username" => host.access.push(("user", plain(value, "a user's name")?)),
        "ifhn" => host.access.push(("ifhn", plain(value, "a host's name")?)),
        "port" => host.access.push(("port", plain(value, "a port")?)),
        _ => return Err(format!("expected `slots=COUNT` after the host, not `{field}`")),
    }
    Ok(())
}

/// One name, or several if it has a range.
fn entry(text: &str) -> Result<Vec<Host>, String> {
    let (user, text) = text.rsplit_once('@').map_or((None, text), |(user, it)| (Some(user), it));
    let (pattern, slots) = match text.rsplit_once(':').filter(|_| address(text).is_none()) {
        Some((pattern, "*" | "auto")) => (pattern, None),
        Some((pattern, slots)) => (pattern, Some(slot_count(slots)?)),
        None => (text, None),
    };
    let names = match address(pattern) {
        Some(address) => vec![address.into()],
        None => {
            let names = ranges::expand(pattern)
                .ok_or(format!("`{pattern}` needs a range such as `node[01-04,07]`"))?;
            names.iter().map(|it| name(it)).collect::<Result<_, _>>()?
        }
    };
    let user = user.map(|user| plain(user, "a user's name")).transpose()?;
    let access = Vec::from_iter(user.map(|user| ("user", user)));
    let host = |name| Host { name, slots, max_slots: None, access: access.clone() };
    Ok(names.into_iter().map(host).collect())
}

/// Without its brackets. It may end with a zone, as in `fe80::1%ib0`.
fn address(text: &str) -> Option<&str> {
    let text = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(text);
    let (number, zone) = text.split_once('%').unwrap_or((text, "0"));
    (number.parse::<IpAddr>().is_ok() && plain(zone, "").is_ok()).then_some(text)
}

fn name(text: &str) -> Result<String, String> {
    // Digits alone are a count that has strayed, or an address with a slip in it.
    match text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        true => Err(format!("`{text}` is not a host's name or address")),
        false => plain(text, "a host's name or address"),
    }
}

/// A word that goes on to `ssh`, which must not take it for an option.
fn plain(text: &str, what: &str) -> Result<String, String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    match !text.is_empty() && !text.starts_with(['-', '.']) && text.bytes().all(is_plain) {
        true => Ok(text.into()),
        false => Err(format!("`{}` is not {what}", text.escape_debug())),
    }
}

pub(super) fn slot_count(text: &str) -> Result<usize, String> {
    count(text, "slots").map_err(|needed| format!("a host needs {needed}, not `{text}`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_many_spellings() {
        for (text, expected) in [
            ("a", "a:0"),
            ("a:4", "a:4"),
            ("a : 4", "a:4"),
            ("a Slots = 4, max-slots=8", "a:4"),
            ("me@a:4 slots=4 ifhn=a-ib", "a:4"),
            ("a:1, b:2,", "a:1 b:2"),
            ("n[1-2] cpu=3", "n1:3 n2:3"),
            ("n[1,3]:2", "n1:2 n3:2"),
            ("10.0.0.1:2", "10.0.0.1:2"),
            ("fd00::1:2", "fd00::1:2:0"),
            ("fd00:: slots=2", "fd00:::2"),
            ("[fe80::1%ib0]:2", "fe80::1%ib0:2"),
        ] {
            let show = |host: Host| format!("{}:{}", host.name, host.slots.unwrap_or(0));
            assert_eq!(
                Vec::from_iter(line(text).unwrap().into_iter().map(show)).join(" "),
                expected
            );
        }
    }

    #[test]
    fn nonsense_is_quoted() {
        for (text, message) in [
            ("a b", "not `b`"),
            ("a;4", "`a;4` is not a host's"),
            ("a,4", "`4` is not a host's"),
            ("10.0.0.256", "`10.0.0.256` is not a host's"),
            ("slots=4", "`slots=4` is not a host's"),
            ("-oProxyCommand", "is not a host's"),
            ("-x@a", "`-x` is not a user's"),
            ("a:", "not ``"),
            ("a:2 slots=3", "two numbers of slots"),
            ("a slots=2.5", "not `2.5`"),
            ("[compute]", "needs a range"),
        ] {
            assert!(line(text).unwrap_err().contains(message), "{text}: {:?}", line(text));
        }
    }

    #[test]
    fn ranges_fill_neither_the_stack_nor_the_memory() {
        for pattern in ["[1]".repeat(30_000), format!("n[{}1-999999]", "0".repeat(70_000))] {
            assert!(parse(&pattern).unwrap_err().contains("needs a range"));
        }
        assert!(
            parse(&["n[1-600000]"; 1000].join(",")).unwrap_err().contains("over 1048576 hosts")
        );
    }
}
