//! File access beyond what `c/api` covers.

use super::behaviour::scenario;
use crate::case::Case;

pub(super) fn cases() -> Vec<Case> {
    let names = ["pipelined", "from-callback", "converted"];
    names.map(|name| scenario(1, &format!("gpu_files {name}"))).into()
}
