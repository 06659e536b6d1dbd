//! The `soft` info key: the numbers of processes that will do (MPI 5.0, section 11.8.4).

use crate::{Result, error};

/// The largest number from 1 to `most` in a list of `a`, `a:b` and `a:b:step`.
pub(super) fn largest(list: &str, most: usize) -> Result<Option<usize>> {
    let largest_of = |range: &str| {
        let numbers: Option<Vec<i32>> =
            range.split(':').map(|word| word.trim().parse().ok()).collect();
        let [first, last, step] = match numbers?[..] {
            [only] => [only, only, 1],
            [first, last] => [first, last, 1],
            [first, last, step] if step != 0 => [first, last, step],
            _ => return None,
        }
        .map(i64::from);
        let (low, high) = if step > 0 { (first, last) } else { (last, first) };
        let top = high.min(most as i64);
        let largest = top - (top - first).rem_euclid(step.abs());
        Some((largest >= low.max(1)).then_some(largest as usize))
    };
    let all: Option<Vec<_>> = list.split(',').map(largest_of).collect();
    let all =
        all.ok_or_else(|| error!(InfoValue, "soft is \"{list}\", not a list like 1,4:16:2"))?;
    Ok(all.into_iter().flatten().max())
}

#[cfg(test)]
mod tests {
    use super::largest;

    #[test]
    fn picks_the_largest_that_fits() {
        let cases = [("2:10:2,7", 9, 8), ("2:10:2,7", 7, 7), ("-3:99", 5, 5), ("10:1:-4", 9, 6)];
        for (list, most, wanted) in cases {
            assert_eq!(largest(list, most).unwrap(), Some(wanted), "{list}");
        }
        assert_eq!(largest("0,6:8", 5).unwrap(), None);
        assert!(["", "1:2:0", "1:2:3:4", "few"].iter().all(|list| largest(list, 5).is_err()));
    }
}
