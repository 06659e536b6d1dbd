//! Writes the C headers.

use crate::{Abi, Function, constants, functions};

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

/// The definitions of the constants whose names are `wanted`.
fn definitions(abi: Abi, wanted: impl Fn(&str) -> bool) -> String {
    let mut text = String::new();
    for mut section in constants(abi) {
        section.constants.retain(|constant| wanted(constant.name));
        for constant in &section.constants {
            // Plain integers carry no cast, so that the preprocessor can compare them.
            let cast =
                if section.ctype == "int" { String::new() } else { format!("({})", section.ctype) };
            let bare = cast.is_empty() && !constant.literal.starts_with('-');
            let (open, close) = if bare { ("", "") } else { ("(", ")") };
            text += &format!("#define {} {open}{cast}{}{close}\n", constant.name, constant.literal);
        }
        text.extend(section.constants.first().map(|_| '\n'));
    }
    text
}

/// The prototypes of the functions whose names are `wanted`.
fn prototypes(abi: Abi, wanted: impl Fn(&str) -> bool) -> String {
    let mut functions = functions(abi);
    functions.retain(|function| function.standing().is_declared() && wanted(&function.name));
    let mut text = String::new();
    for chapter in functions.chunk_by(|a, b| a.chapter == b.chapter) {
        text += &format!("/* {} */\n", chapter[0].chapter);
        for prefix in ["", "P"] {
            text.extend(chapter.iter().map(|function| prototype(function, prefix)));
            text += "\n";
        }
    }
    text
}

fn header(title: &str, guard: &str, preamble: &str, body: &str) -> String {
    format!(
        r#"/* {title} Generated from Weft's API table. */
#ifndef {guard}
#define {guard}

{preamble}
#ifdef __cplusplus
extern "C" {{
#endif

{body}#ifdef __cplusplus
}}
#endif

#endif
"#
    )
}

const CUDA_AWARE: &str = r#"#include "mpi.h"

/* Every build of Weft can use CUDA. MPIX_Query_cuda_support() says whether this process can. */
#define OMPI_HAVE_MPI_EXT_CUDA 1
#define MPIX_CUDA_AWARE_SUPPORT 1
"#;

/// The headers of an ABI: each one's file name and text. MPICH's `mpi.h` has the extensions in it. The
/// standard's has none, so there `mpi-ext.h` has them.
pub fn headers(abi: Abi) -> [(&'static str, String); 2] {
    let part = |types: &str, wanted: fn(&str) -> bool| {
        format!("{types}\n{}{}", definitions(abi, wanted), prototypes(abi, wanted))
    };
    let (name, types) = match abi {
        Abi::Mpich => ("the MPICH ABI", include_str!("../include/mpich.h")),
        Abi::Standard => ("the standard ABI", include_str!("../include/standard.h")),
    };
    let types = format!("{types}\n{}", include_str!("../include/callbacks.h"));
    let mut main = part(&types, |name| name.starts_with("MPI_"));
    let mut extensions =
        part(include_str!("../include/extensions.h"), |name| !name.starts_with("MPI_"));
    if abi == Abi::Mpich {
        main.extend(extensions.drain(..));
    }
    let title = format!("The Message Passing Interface of Weft, with {name}.");
    let preamble =
        format!("#include <stdint.h>\n\n#define WEFT_VERSION \"{}\"\n", env!("CARGO_PKG_VERSION"));
    [
        ("mpi.h", header(&title, "MPI_INCLUDED", &preamble, &main)),
        ("mpi-ext.h", header("Weft's extensions.", "WEFT_MPI_EXT_H", CUDA_AWARE, &extensions)),
    ]
}
