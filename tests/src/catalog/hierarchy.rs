//! Collectives on several nodes.

use super::behaviour::variant;
use crate::case::Case;

pub(super) fn cases() -> Vec<Case> {
    vec![
        variant(6, "hierarchy sums", "even").across_nodes("2"),
        variant(7, "hierarchy sums", "uneven").across_nodes("4"),
        variant(6, "hierarchy rank-order", "even").across_nodes("2"),
        Case::new("hierarchy/groups-apart", 4, "api-intercommunicators").across_nodes("1"),
        // Small blocks are passed on only among more than eight ranks.
        variant(10, "hierarchy blocks", "uneven").across_nodes("4"),
    ]
}
