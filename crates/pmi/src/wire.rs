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
