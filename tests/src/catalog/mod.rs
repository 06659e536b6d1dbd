//! Every case, by subject.

mod abi;
mod behaviour;
mod bench;
mod courier;
mod doctor;
mod examples;
mod fabric;
mod files;
mod fortran;
mod hardship;
mod hierarchy;
mod insight;
mod launch;
mod machines;
mod matrix;
mod network;
mod processes;
mod python;
mod random;
mod routes;
mod standin;
mod streams;

use anyhow::{Context, Result};

use crate::case::{Case, Driver};

/// `api_list` has a line for each API test: its name, then its rank counts. The cases that need tens of
/// gigabytes or some minutes are there only if `filter` asks for them.
pub(crate) fn all(api_list: &str, filter: &str) -> Result<Vec<Case>> {
    let mut cases = standin::cases();
    cases.extend(matrix::cases());
    cases.extend(api(api_list)?);
    cases.extend(behaviour::cases());
    cases.extend(routes::cases());
    cases.extend(courier::cases());
    cases.extend(streams::cases());
    cases.extend(abi::cases(api(api_list)?));
    cases.extend(processes::cases());
    cases.extend(fabric::cases());
    cases.extend(files::cases());
    cases.extend(fortran::cases());
    cases.extend(launch::cases());
    cases.extend(examples::cases());
    cases.extend(bench::cases());
    let networked = network::across_nodes(&cases, filter.starts_with("networked"));
    cases.extend(insight::checked(&cases, filter.starts_with("checked")));
    cases.extend(networked);
    cases.extend(network::cases());
    cases.extend(insight::cases());
    cases.extend(doctor::cases());
    cases.extend(hierarchy::cases());
    cases.extend(python::cases());
    cases.extend(hardship::cases());
    cases.extend(random::cases());
    if filter.starts_with("giant") {
        cases.extend(behaviour::giants());
        cases.extend(hardship::giants());
    } else if filter.starts_with("every-fault") {
        cases.extend(hardship::whole_sweeps());
    } else if filter.starts_with("soak") {
        cases.extend(random::soaks());
    } else if filter.starts_with("valgrind") {
        cases.extend(under_valgrind(api(api_list)?));
    } else if filter.starts_with("long-halo") {
        cases.extend(streams::long_runs());
    }
    Ok(cases)
}

fn api(list: &str) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for (name, counts) in list.lines().filter_map(|line| line.split_once(' ')) {
        for count in counts.split_whitespace() {
            let ranks = count.parse().with_context(|| format!("{name}.c: {count:?} ranks"))?;
            let case = Case::new(format!("api/{name}/{ranks}-ranks"), ranks, format!("api-{name}"));
            cases.push(case.on(Driver::None));
        }
    }
    Ok(cases)
}

/// Valgrind cannot know what another process has written, so single copies are off.
fn under_valgrind(mut cases: Vec<Case>) -> Vec<Case> {
    const VALGRIND: &[&str] = &["valgrind", "--quiet", "--error-exitcode=99", "--fair-sched=yes"];
    cases.push(Case::new("random", 3, "random programs 0 6").on(Driver::None));
    let checked = |case: Case| {
        let name = format!("valgrind/{}", case.name);
        // That one reads the setting.
        let settings = if case.name.contains("tools") { &[] } else { machines::NO_SINGLE_COPY };
        case.renamed(name).under(VALGRIND).with(settings).within(600)
    };
    cases.into_iter().map(checked).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    #[test]
    fn names_are_unique() {
        let mut seen = HashSet::new();
        for case in super::all("example 1 2\n", "giant").unwrap() {
            assert!(seen.insert(case.name.clone()), "{} appears twice", case.name);
        }
    }
}
