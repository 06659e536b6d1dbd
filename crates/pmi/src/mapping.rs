//! `PMI_process_mapping`, in which a launcher says which ranks share a node.
#![forbid(unsafe_code)]

/// The key under which launchers leave it.
pub(crate) const KEY: &str = "PMI_process_mapping";

/// Hydra nests once. The terms are read by recursion.
const DEEPEST: i32 = 16;

enum Term {
    /// `(first,nodes,each)`: from node `first` on, `nodes` nodes take `each` ranks in turn. Hydra
    /// writes a node that takes one rank as a bare number.
    Block([usize; 3]),
    /// Hydra's `[TERM,...]xTIMES`.
    Repeated(Vec<Term>, usize),
}

impl Term {
    fn parse(text: &str) -> Option<Term> {
        if let Some(rest) = text.strip_prefix('[') {
            let (list, times) = rest.rsplit_once("]x")?;
            return Some(Term::Repeated(terms(list)?, times.parse().ok()?));
        }
        let Some(triple) = text.strip_prefix('(') else {
            return Some(Term::Block([text.parse().ok()?, 1, 1]));
        };
        let numbers = triple.strip_suffix(')')?.split(',').map(|word| word.parse().ok());
        numbers.collect::<Option<Vec<_>>>()?.try_into().ok().map(Term::Block)
    }

    fn ranks(&self) -> Option<usize> {
        match self {
            Term::Block([_, nodes, each]) => nodes.checked_mul(*each),
            Term::Repeated(terms, times) => total(terms)?.checked_mul(*times),
        }
    }
}

fn terms(list: &str) -> Option<Vec<Term>> {
    let (mut depth, mut deepest) = (0, 0);
    let ends_term = |character| {
        depth += i32::from("([".contains(character)) - i32::from(")]".contains(character));
        deepest = deepest.max(depth);
        character == ',' && depth == 0
    };
    let texts = Vec::from_iter(list.split(ends_term));
    (deepest <= DEEPEST).then(|| texts.into_iter().map(Term::parse).collect())?
}

fn total(terms: &[Term]) -> Option<usize> {
    terms.iter().try_fold(0usize, |sum, term| sum.checked_add(term.ranks()?))
}

/// The terms repeat until every rank has a node.
fn find(terms: &[Term], rank: usize) -> Option<usize> {
    let mut place = rank.checked_rem(total(terms)?)?;
    for term in terms {
        match (place.checked_sub(term.ranks()?), term) {
            (Some(rest), _) => place = rest,
            (None, Term::Block([first, _, each])) => return first.checked_add(place / each),
            (None, Term::Repeated(terms, _)) => return find(terms, place),
        }
    }
    None
}

/// The node of `rank` in `(vector,TERM,...)`.
pub(crate) fn node_of(mapping: &str, rank: usize) -> Option<usize> {
    find(&terms(mapping.strip_prefix("(vector,")?.strip_suffix(')')?)?, rank)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes(mapping: &str, size: usize) -> Option<Vec<usize>> {
        (0..size).map(|rank| node_of(mapping, rank)).collect()
    }

    #[test]
    fn blocks_follow_each_other_and_wrap_around() {
        assert_eq!(nodes("(vector,(0,2,2))", 4).unwrap(), [0, 0, 1, 1]);
        assert_eq!(nodes("(vector,(0,2,1))", 5).unwrap(), [0, 1, 0, 1, 0]);
        assert_eq!(nodes("(vector,(0,1,3),(1,2,1))", 7).unwrap(), [0, 0, 0, 1, 2, 0, 0]);
        assert_eq!(nodes("(vector,(0,1,0),(4,1,2))", 3).unwrap(), [4, 4, 4]);
    }

    #[test]
    fn hydra_has_short_forms() {
        assert_eq!(nodes("(vector,0,(1,1,2),2,0)", 5).unwrap(), [0, 1, 1, 2, 0]);
        assert_eq!(nodes("(vector,[(0,1,2),1]x2,2)", 7).unwrap(), [0, 0, 1, 0, 0, 1, 2]);
    }

    #[test]
    fn a_mapping_that_makes_no_sense_says_nothing() {
        let huge = format!("(vector,(0,{0},{0}))", usize::MAX);
        let deep = format!("(vector,{}0{})", "[".repeat(15_000), "]x1".repeat(15_000));
        let others = ["", "(vector)", "(vector,())", "(vector,(0,0,0))", "(vector,(0,2))"];
        for mapping in
            others.into_iter().chain(["(vector,(0,2,2),(2,", "(vector,(0,-1,2))", &huge, &deep])
        {
            assert_eq!(node_of(mapping, 0), None, "{mapping}");
        }
    }
}
