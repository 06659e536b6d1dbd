//! Choosing the shape of a grid.

use crate::{Result, ensure};

/// Looks for factors, largest first, whose largest and smallest differ least. Among equals it takes
/// the one with the larger small factors.
struct Search {
    divisors: Vec<usize>,
    chosen: Vec<usize>,
    best: Vec<usize>,
    spread: usize,
}

impl Search {
    /// Tries the ways to split `rest` into `slots` more factors.
    fn extend(&mut self, rest: usize, slots: usize) {
        if rest == 1 {
            let smallest = self.chosen.last().copied().filter(|_| slots == 0).unwrap_or(1);
            let spread = self.chosen.first().unwrap_or(&1) - smallest;
            let evener = || {
                let (chosen, best) = (self.chosen.iter().rev(), self.best.iter().rev());
                self.chosen.len().cmp(&self.best.len()).then_with(|| chosen.cmp(best)).is_gt()
            };
            if spread < self.spread || spread == self.spread && evener() {
                (self.spread, self.best) = (spread, self.chosen.clone());
            }
            return;
        }
        let limit = self.chosen.last().copied().unwrap_or(rest);
        for index in 1..self.divisors.len() {
            let factor = self.divisors[index];
            if factor > limit {
                break;
            }
            if !rest.is_multiple_of(factor) || factor.saturating_pow(slots as u32) < rest {
                continue;
            }
            // To do as well, every factor still to come must be at least this large.
            let floor = self.chosen.first().unwrap_or(&factor).saturating_sub(self.spread);
            if floor.saturating_pow(slots as u32 - 1) > rest / factor {
                break;
            }
            self.chosen.push(factor);
            self.extend(rest / factor, slots - 1);
            self.chosen.pop();
        }
    }
}

/// Fills the zeros of `dims`, largest first and as evenly as can be, so that its product is `nodes`.
pub fn balance_dimensions(nodes: usize, dims: &[i32]) -> Result<Vec<usize>> {
    ensure!(nodes > 0, Arg, "nnodes is 0, but must be at least 1");
    ensure!(dims.iter().all(|&size| size >= 0), Dims, "dims is {dims:?}, but none may be negative");
    let fixed =
        dims.iter().fold(1usize, |product, &size| product.saturating_mul(size.max(1) as usize));
    let slots = dims.iter().filter(|&&size| size == 0).count();
    let possible = nodes.is_multiple_of(fixed) && (slots > 0 || nodes == fixed);
    ensure!(possible, Dims, "no grid of {nodes} nodes has dims {dims:?}");

    let rest = nodes / fixed;
    let small = (1..=rest.isqrt()).filter(|&factor| rest.is_multiple_of(factor));
    let mut divisors: Vec<usize> = small.flat_map(|factor| [factor, rest / factor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut search = Search { divisors, chosen: Vec::new(), best: Vec::new(), spread: usize::MAX };
    search.extend(rest, slots);
    let mut factors = search.best.into_iter();
    Ok(dims
        .iter()
        .map(|&size| if size == 0 { factors.next().unwrap_or(1) } else { size as usize })
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_dimensions_are_as_even_as_any() {
        for nodes in 1..=600usize {
            let dims = balance_dimensions(nodes, &[0; 3]).unwrap();
            assert_eq!(dims.iter().product::<usize>(), nodes);
            assert!(dims.is_sorted_by(|a, b| a >= b));
            let pairs = (1..=nodes).flat_map(|a| (1..=a).map(move |c| (a, c)));
            let fits = |&(a, c): &(usize, usize)| {
                nodes % (a * c) == 0 && (c..=a).contains(&(nodes / a / c))
            };
            assert_eq!(
                Some(dims[0] - dims[2]),
                pairs.filter(fits).map(|(a, c)| a - c).min(),
                "{nodes}"
            );
        }
    }

    #[test]
    fn fixed_dimensions_stay() {
        assert_eq!(balance_dimensions(72, &[0, 3, 0]).unwrap(), [6, 3, 4]);
        assert_eq!(balance_dimensions(5040, &[0; 3]).unwrap(), [21, 16, 15]);
        assert!(balance_dimensions(7, &[0, 3]).is_err());
    }

    #[test]
    fn many_divisors_and_dimensions_end() {
        for slots in [5, 12, 40] {
            let dims = balance_dimensions(2_095_133_040, &vec![0; slots]).unwrap();
            assert_eq!(dims.iter().product::<usize>(), 2_095_133_040);
        }
    }
}
