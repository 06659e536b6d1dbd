//! Joining layouts, and finding the loops that a list spells out.

use std::sync::Arc;

use crate::node::{Block, Body, Node, Part};
use crate::{Layout, Overflow};

impl Layout {
    /// The parts, one after another in the packed stream. Takes linear time.
    ///
    /// A list that repeats a pattern at equal distances becomes a loop over that pattern.
    pub fn concat(parts: impl IntoIterator<Item = Layout>) -> Result<Layout, Overflow> {
        let mut merged: Vec<Layout> = Vec::new();
        let mut size = 0isize;
        for part in parts.into_iter().filter(|part| part.width > 0) {
            size = size.checked_add_unsigned(part.size()).ok_or(Overflow)?;
            match merged.last_mut() {
                Some(last) if touches(last, &part) => last.width += part.width,
                _ => merged.push(part),
            }
        }
        rolled(&merged)
    }
}

fn touches(first: &Layout, second: &Layout) -> bool {
    first.is_block() && second.is_block() && first.offset + first.width as isize == second.offset
}

/// Rolls `parts` up one prime factor of their number at a time; `repeated` fuses the loops again.
fn rolled(parts: &[Layout]) -> Result<Layout, Overflow> {
    match parts {
        [] => return Ok(Layout::block(0)),
        [only] => return only.clone().checked(),
        _ => {}
    }
    for count in prime_factors(parts.len()) {
        let period = parts.len() / count;
        if let Some(stride) = stride_at(parts, period) {
            return rolled(&parts[..period])?.repeated(count, stride);
        }
    }
    listed(parts)
}

/// The distinct primes that divide `n`.
fn prime_factors(mut n: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let prime = (2..=n.isqrt()).find(|&d| n.is_multiple_of(d)).or((n > 1).then_some(n))?;
        while n.is_multiple_of(prime) {
            n /= prime;
        }
        Some(prime)
    })
}

/// The distance at which every part recurs `period` parts later, if there is one.
fn stride_at(parts: &[Layout], period: usize) -> Option<isize> {
    let stride = parts[period].offset.checked_sub(parts[0].offset)?;
    let recurs = |(a, b): (&Layout, &Layout)| {
        a.offset.checked_add(stride) == Some(b.offset) && congruent(a, b)
    };
    parts.iter().zip(&parts[period..]).all(recurs).then_some(stride)
}

/// Whether two layouts differ only by a shift. Lists are compared by identity, to stay linear.
fn congruent(a: &Layout, b: &Layout) -> bool {
    (a.count, a.stride, a.width) == (b.count, b.stride, b.width)
        && match (&a.node, &b.node) {
            (None, None) => true,
            (Some(a), Some(b)) => match (&a.body, &b.body) {
                (Body::Loop(a), Body::Loop(b)) => congruent(a, b),
                _ => Arc::ptr_eq(a, b),
            },
            _ => false,
        }
}

fn listed(parts: &[Layout]) -> Result<Layout, Overflow> {
    let origin = parts[0].offset;
    let mut end = 0;
    let members = parts.iter().map(|part| {
        end += part.size();
        let offset = part.offset.checked_sub(origin).ok_or(Overflow)?;
        Ok(Part { layout: Layout { offset, ..part.clone() }.checked()?, end })
    });
    let body = if parts.iter().all(Layout::is_block) {
        let compact = |part: Part| Block { offset: part.layout.offset, end: part.end };
        Body::Blocks(members.map(|part| part.map(compact)).collect::<Result<_, _>>()?)
    } else {
        Body::Parts(members.collect::<Result<_, _>>()?)
    };
    Ok(Layout { offset: origin, ..Layout::of(Node::new(body)?) })
}
