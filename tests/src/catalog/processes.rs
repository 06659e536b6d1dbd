//! Jobs that start, meet and leave each other.

use crate::case::Case;

pub(super) fn cases() -> Vec<Case> {
    Vec::new()
}
