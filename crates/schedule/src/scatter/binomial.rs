//! Scatter of equal blocks down a binomial tree: the root sends a logarithmic number of messages.

use crate::Span;
use crate::builder::Builder;
use crate::tree::Tree;

/// `own` is where this rank's block goes, unless it stays in place.
pub(crate) fn binomial(plan: &mut Builder, root: usize, own: Option<Span>, block: usize) {
    let tree = Tree::new(plan, root);
    let len = tree.ranks.len() * block;
    let held = match (tree.parent, own) {
        (None, _) => Span::input(len),
        (Some(parent), Some(own)) if tree.children.is_empty() => return plan.receive(parent, own),
        (Some(parent), _) => {
            let held = Span::scratch(0, len);
            plan.receive(parent, held);
            plan.fence();
            held
        }
    };
    for (child, ranks) in tree.children.iter().rev() {
        plan.send(*child, held.part(tree.bytes(ranks, block)));
    }
    if let Some(own) = own {
        plan.copy(held.part(tree.bytes(&(plan.rank..plan.rank + 1), block)), own);
    }
}
