//! Reduction of a short vector up a binomial tree.

use super::{Partial, Vector};
use crate::Target;
use crate::builder::Builder;
use crate::tree::Tree;

pub(crate) fn binomial(plan: &mut Builder, vector: Vector, root: usize) {
    let tree = Tree::new(plan, root);
    let mut partial = Partial::new(vector.data, vector.result(&Target::Root(root), plan.rank));
    for (child, _) in &tree.children {
        partial.absorb(plan, *child);
    }
    if let Some(parent) = tree.parent {
        plan.send(parent, partial.value);
    }
}
