//! The line format that both sides share.

/// The longest line that either side accepts, well above what the limits of any launcher allow.
pub(crate) const MAX_LINE: usize = 64 * 1024;

/// One message without its newline: `key=value` words, in any order.
#[derive(Debug)]
pub(crate) struct Line(pub(crate) String);

impl Line {
    pub(crate) fn field(&self, key: &str) -> Option<&str> {
        self.0.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    pub(crate) fn number(&self, key: &str) -> Option<i64> {
        self.field(key)?.parse().ok()
    }

    /// Launchers leave `rc` out of some successful replies.
    pub(crate) fn succeeded(&self) -> bool {
        self.field("rc").is_none_or(|rc| rc == "0")
    }
}

/// How the name of a job starts when Weft's own launcher runs it.
pub(crate) const OWN_PREFIX: &str = "weft_";

/// Makes one word of any bytes, by writing some as `%` and two hexadecimal digits.
pub(crate) fn escape(bytes: &[u8]) -> String {
    let spell = |&byte: &u8| match byte.is_ascii_graphic() && byte != b'%' {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02x}"),
    };
    bytes.iter().map(spell).collect()
}

/// Undoes [`escape`].
pub(crate) fn unescape(word: &str) -> Option<Vec<u8>> {
    let mut pieces = word.split('%');
    let mut bytes = Vec::from(pieces.next()?);
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    Some(bytes)
}

/// Sizes of keys and values. Both count a terminating NUL, as C launchers do.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) key: usize,
    pub(crate) value: usize,
}

impl Limits {
    /// What Hydra, Slurm and Weft's own launcher allow.
    pub(crate) const USUAL: Limits = Limits { key: 64, value: 1024 };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_match_whole_keys_and_keep_equals_signs() {
        let line = Line("cmd=put  keylen=3 key=k value=YQ==".into());
        assert_eq!(line.field("key"), Some("k"));
        assert_eq!(line.field("value"), Some("YQ=="));
        assert_eq!(line.field("val"), None);
        assert_eq!(line.number("keylen"), Some(3));
        assert!(line.succeeded());
        assert!(!Line("cmd=get_result rc=-1".into()).succeeded());
    }
}
