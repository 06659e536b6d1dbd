//! The standard ABI, the tool interface and prebuilt binaries.

use crate::case::Case;

pub(super) fn cases() -> Vec<Case> {
    Vec::new()
}
