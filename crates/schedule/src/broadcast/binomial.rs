//! Broadcast down a binomial tree: the fewest rounds.

use crate::Span;
use crate::builder::Builder;
use crate::tree::Tree;

pub(crate) fn binomial(plan: &mut Builder, root: usize, data: Span) {
    let tree = Tree::new(plan, root);
    if let Some(parent) = tree.parent {
        plan.receive(parent, data);
        plan.fence();
    }
    // The farthest child has the deepest subtree, so it goes first.
    for (child, _) in tree.children.iter().rev() {
        plan.send(*child, data);
    }
}
