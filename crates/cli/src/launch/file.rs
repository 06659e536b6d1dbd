//! Reads a file of programs or of hosts as lines of words, which are quoted as in a shell.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use encoding_rs::Encoding;

/// Far more than any list of programs, so that a wrong name cannot fill the memory.
const MAX_BYTES: u64 = 16 << 20;

pub(super) struct Line {
    /// The file, and the number of the line where it starts.
    pub(super) source: String,
    pub(super) words: Vec<OsString>,
}

/// Leaves out comments and blank lines.
pub(super) fn read(path: &Path) -> Result<Vec<Line>, String> {
    let (name, mut bytes) = (path.display(), Vec::new());
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("cannot read `{name}`: {error}"))? as u64 > MAX_BYTES {
        return Err(format!("`{name}` is over {} MiB; is it the right file?", MAX_BYTES >> 20));
    }
    // Without a byte-order mark the bytes stay as they are, as they do on a command line.
    if let Some((encoding, _)) = Encoding::for_bom(&bytes) {
        bytes = encoding.decode(&bytes).0.into_owned().into_bytes();
    }
    if bytes.contains(&0) {
        return Err(format!("`{name}` is not plain text; is it the right file, and in UTF-8?"));
    }
    let lines =
        split(&bytes).map_err(|number| format!("{name}:{number}: a quote is not closed"))?;
    let line = |(number, words)| Line { source: format!("{name}:{number}"), words };
    Ok(lines.into_iter().map(line).collect())
}

/// The error is the number of a line that leaves a quote open.
fn split(text: &[u8]) -> Result<Vec<(usize, Vec<OsString>)>, usize> {
    let physical = text
        .split(|&byte| byte == b'\n')
        .flat_map(|line| line.trim_ascii_end().split(|&byte| byte == b'\r'));
    let (mut lines, mut joined, mut first) = (Vec::new(), Vec::new(), None);
    // The empty line ends one that the file's last backslash continues.
    for (number, line) in (1..).zip(physical.chain([&b""[..]])) {
        // Unlike in a shell, a line can be commented out from the middle of a continued one.
        if line.trim_ascii_start().starts_with(b"#") {
            continue;
        }
        let start = *first.get_or_insert(number);
        joined.extend_from_slice(line.trim_ascii_end());
        // Reading all of a continued line again for each of its parts would take quadratic time.
        let backslashes = line.trim_ascii_end().iter().rev().take_while(|&&byte| byte == b'\\');
        if backslashes.count() % 2 == 1 && !line.contains(&b'#') {
            joined.pop();
            continue;
        }
        let Some(words) = shlex::bytes::split(&joined) else {
            joined.pop().filter(|&last| last == b'\\').ok_or(start)?;
            continue;
        };
        if !words.is_empty() {
            lines.push((start, words.into_iter().map(OsString::from_vec).collect()));
        }
        (joined, first) = (Vec::new(), None);
    }
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str) -> Result<Vec<String>, usize> {
        let show = |(number, words): (usize, Vec<OsString>)| {
            format!("{number}:{}", words.join("|".as_ref()).display())
        };
        Ok(split(text.as_bytes())?.into_iter().map(show).collect())
    }

    #[test]
    fn lines_are_read_as_people_write_them() {
        let text = "# it's a job\n\n  a\t'b c' \"d#\" e\\ f '' # g \\\nh \\ \n# i \\\n  j#k\nl \\";
        for ending in ["\n", "\r\n", "\r"] {
            let lines = shown(&text.replace('\n', ending)).unwrap();
            assert_eq!(lines, ["3:a|b c|d#|e f|", "4:h|j#k", "7:l"], "{ending:?}");
        }
    }

    #[test]
    fn a_line_may_be_continued_very_often() {
        let lines = split(("a \\\n".repeat(200_000) + "b\\\\\nc").as_bytes()).unwrap();
        assert_eq!(Vec::from_iter(lines.iter().map(|line| line.1.len())), [200_001, 1]);
    }

    #[test]
    fn an_open_quote_does_not_swallow_the_next_line() {
        assert_eq!(shown("a\nb \\\n it's\nit's\n"), Err(2));
    }
}
