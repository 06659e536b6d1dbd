//! Writes `docs/functions.md`.

use crate::table::all_functions;
use crate::{Abi, Form, Function, Standing, functions};

const COLUMNS: usize = 110;

const KEY: &str = "\
Each name is given without its `MPI_`, and has a `PMPI_` twin. A mark after it stands for more functions:

| Mark | Also exists |
|---|---|
| `c` | the large-count `_c` form of each |
| `i` | the nonblocking form |
| `p` | the persistent `_init` form |
";

/// The words that introduce the functions of each standing. Unmarked ones work in both libraries.
const GROUPS: [(Standing, &str); 8] = [
    (Standing::Standard, ""),
    (Standing::Forum, "For programs built with the MPI Forum's header, in `libmpi_abi.so.1` only:"),
    (Standing::Conversion, "Conversions for Fortran, in `libmpi.so.12` only:"),
    (Standing::Removed, "Removed from the standard, in `libmpi.so.12` only:"),
    (Standing::Extension, "Extensions:"),
    (Standing::Former, "Names from MPICH 4.0, with no prototype, in `libmpi.so.12` only:"),
    (
        Standing::Private,
        "Private to those libraries, with no twin or prototype, in `libmpi.so.12` only:",
    ),
    (
        Standing::Unsupported,
        "**Not implemented.** These are in `libmpi.so.12` only so that libraries which import them can load. \
         Each raises `MPI_ERR_UNSUPPORTED_OPERATION`, and has no prototype:",
    ),
];

fn paragraph(introduction: &str, items: &[String]) -> String {
    let list = items.join(",\t") + ".";
    let mut lines = vec![String::new()];
    for word in introduction.split_whitespace().chain(list.split('\t')) {
        match lines.last_mut() {
            Some(line) if line.is_empty() => *line += word,
            Some(line) if line.len() + word.len() < COLUMNS => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    format!("\n{}\n", lines.join("\n"))
}

/// One item for a function and its other forms, which follow it in the table.
fn item(forms: &[&Function]) -> String {
    let marks = [
        ('c', forms.iter().any(|function| function.large)),
        ('i', forms.iter().any(|function| function.form == Form::Nonblocking)),
        ('p', forms.iter().any(|function| function.form == Form::Persistent)),
    ];
    let marks: String = marks.into_iter().filter_map(|(mark, has)| has.then_some(mark)).collect();
    let name = forms[0].name.trim_start_matches("MPI_");
    if marks.is_empty() { format!("`{name}`") } else { format!("`{name}` ({marks})") }
}

/// The page that lists every function and its state.
pub fn listing() -> String {
    let count = |abi| functions(abi).iter().filter(|f| f.name.starts_with("MPI_")).count();
    let mut page = format!(
        "# Functions\n\n\
         `{}` implements {} `MPI_` functions, and `{}` {}. This page is made from the\n\
         table in `crates/api/table` by `cargo xtask functions`.\n\n{KEY}",
        Abi::Mpich.soname(),
        count(Abi::Mpich),
        Abi::Standard.soname(),
        count(Abi::Standard),
    );
    let is_other_form =
        |next: &Function| next.large || matches!(next.form, Form::Nonblocking | Form::Persistent);
    for chapter in all_functions().chunk_by(|a, b| a.chapter == b.chapter) {
        page += &format!("\n## {}\n", chapter[0].chapter);
        for (standing, introduction) in GROUPS {
            let group: Vec<_> = chapter.iter().filter(|f| f.standing() == standing).collect();
            let items: Vec<_> = group.chunk_by(|_, next| is_other_form(next)).map(item).collect();
            if !items.is_empty() {
                page += &paragraph(introduction, &items);
            }
        }
    }
    page
}
