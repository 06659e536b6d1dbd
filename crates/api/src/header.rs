//! Writes the C headers.

use crate::constants::mpich_constants;
use crate::table::{Function, functions};

const COLUMNS: usize = 110;

fn prototype(function: &Function, prefix: &str) -> String {
    let mut items: Vec<String> = function.slots().map(|slot| slot.declaration()).collect();
    items.extend(function.flags.contains('v').then(|| "...".to_owned()));
    items.extend(items.is_empty().then(|| "void".to_owned()));

    let mut text = String::new();
    let mut line = format!("{} {prefix}{}({}", function.result_type(), function.name, items[0]);
    for item in &items[1..] {
        if line.len() + item.len() + ", );".len() > COLUMNS {
            text += &format!("{line},\n");
            line = format!("    {item}");
        } else {
            line += &format!(", {item}");
        }
    }
    format!("{text}{line});\n")
}

fn definitions() -> String {
    let mut text = String::new();
    for section in mpich_constants() {
        for constant in &section.constants {
            // Plain integers carry no cast, so that the preprocessor can compare them.
            let cast =
                if section.ctype == "int" { String::new() } else { format!("({})", section.ctype) };
            let bare = cast.is_empty() && !constant.literal.starts_with('-');
            let (open, close) = if bare { ("", "") } else { ("(", ")") };
            text += &format!("#define {} {open}{cast}{}{close}\n", constant.name, constant.literal);
        }
        text += "\n";
    }
    text
}

fn prototypes() -> String {
    let mut text = String::new();
    for chapter in functions().chunk_by(|a, b| a.chapter == b.chapter) {
        text += &format!("/* {} */\n", chapter[0].chapter);
        for prefix in ["", "P"] {
            text.extend(chapter.iter().map(|function| prototype(function, prefix)));
            text += "\n";
        }
    }
    text
}

/// The headers of `libmpi.so.12`: each one's file name and text.
pub fn headers() -> Vec<(&'static str, String)> {
    let mpi = format!(
        r#"/* The Message Passing Interface of Weft, with the MPICH ABI. Generated from Weft's API table. */
#ifndef MPI_INCLUDED
#define MPI_INCLUDED

#include <stdint.h>

#define WEFT_VERSION "{version}"

#ifdef __cplusplus
extern "C" {{
#endif

{types}
{definitions}{prototypes}#ifdef __cplusplus
}}
#endif

#endif
"#,
        version = env!("CARGO_PKG_VERSION"),
        types = include_str!("../include/types.h"),
        definitions = definitions(),
        prototypes = prototypes(),
    );
    vec![("mpi.h", mpi), ("mpi-ext.h", include_str!("../include/mpi-ext.h").to_owned())]
}
