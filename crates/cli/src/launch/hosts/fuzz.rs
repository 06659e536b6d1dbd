//! Whatever a host file holds, it is refused or gives names that are safe to hand to `ssh`.

use super::{allocation, list};

const WORDS: &str = "node|n|[|]|[1]|[1-4]|[0-999]|-|,|,|:|::| | |\n|\n|\r|\\|\"|'|#|@|%|=|(x|)|slots=|\
    max_slots=|user=|*|\u{feff}|fe80::1|10.0.0.1";

#[test]
fn host_files() {
    let words = Vec::from_iter(WORDS.split('|'));
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_owned();
    bolero::check!().for_each(|bytes| {
        let text = weft_fuzz::text(bytes, &words);
        std::fs::write(&path, &text).unwrap();
        let (nodes, tasks) = text.split_once(' ').unwrap_or((&text, ""));
        let lists = [list::read(&path), list::parse(&text), allocation::slurm(nodes, tasks)];
        for host in lists.iter().flatten().flatten() {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._:%".contains(&byte);
            assert!(!host.name.starts_with('-') && host.name.bytes().all(is_plain), "{host:?}");
            assert!(!host.name.is_empty() && host.slots != Some(0), "{host:?}");
        }
    });
}
