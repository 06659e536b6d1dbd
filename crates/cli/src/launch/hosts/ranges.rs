//! Names with ranges in them, such as `gpu[01-04,07]`, as Slurm and Flux write them.

/// More names than any machine has nodes, so that a slip cannot fill the memory.
pub(super) const MAX_NAMES: usize = 1 << 20;
/// What the domain name system allows.
const MAX_NAME: usize = 255;

/// Splits at the commas that are not in brackets.
pub(super) fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    let ends_item = move |character| {
        is_inside = character == '[' || (is_inside && character != ']');
        character == ',' && !is_inside
    };
    list.split(ends_item).map(str::trim).filter(|item| !item.is_empty())
}

/// Gives `None` if a range makes no sense.
pub(super) fn expand(pattern: &str) -> Option<Vec<String>> {
    let Some((start, rest)) = pattern.split_once('[') else { return Some(vec![pattern.into()]) };
    // Each range adds a digit to every name, and a level to this recursion.
    (rest.matches('[').count() < MAX_NAME).then_some(())?;
    let (ranges, rest) = rest.split_once(']')?;
    let (ends, mut names) = (expand(rest)?, Vec::new());
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let numbers = first.parse::<u64>().ok()?..=last.parse().ok()?;
        for number in Some(numbers).filter(|numbers| !numbers.is_empty())? {
            let width = first.len();
            (start.len() + width <= MAX_NAME).then_some(())?;
            names.extend(ends.iter().map(|end| format!("{start}{number:0width$}{end}")));
            if names.len() > MAX_NAMES || names.last()?.len() > MAX_NAME {
                return None;
            }
        }
    }
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_keep_their_zeros_and_multiply() {
        let names: Vec<_> = items("a, n[08-10,3],r[1-2]n[9-10]-ib,").flat_map(expand).collect();
        assert_eq!(names.concat().join(" "), "a n08 n09 n10 n3 r1n9-ib r1n10-ib r2n9-ib r2n10-ib");
        for pattern in ["n[", "n[]", "n[2-1]", "n[a-c]", "n[1-]", "n[0-99999999999]"] {
            assert_eq!(expand(pattern), None, "{pattern}");
        }
    }
}
