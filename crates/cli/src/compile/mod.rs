//! `mpicc` and its kin: the system's compiler, with Weft's header and library added.

mod language;
mod modules;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

pub(crate) use self::language::Language;
use self::language::split;
use self::modules::Compiler;
use crate::exit::{Exit, print};
use crate::{VERSION, tree};

/// Where the headers of a binary interface are, and what its library is called.
#[derive(Clone, Copy)]
pub(crate) struct Abi {
    headers: &'static str,
    library: &'static str,
}

impl Abi {
    pub(crate) const MPICH: Abi = Abi { headers: "include", library: "mpi" };
    pub(crate) const STANDARD: Abi = Abi { headers: "include/mpi_abi", library: "mpi_abi" };
}

/// With any of these the compiler stops before linking, and some warn of linker flags.
const COMPILE_ONLY: &[&str] = &["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];

/// Options that start like this are questions to an MPI wrapper. Build systems try several and
/// believe the first that succeeds, so those that are not understood must fail.
const QUERY_PREFIXES: &[&str] =
    &["show", "cray-print-opts", "compile-info", "compile_info", "link-info", "link_info"];

type Words = Vec<OsString>;

/// The queries whose answers have no flag for compiling.
const LINK_QUERIES: &[&str] = &[
    "showme:command",
    "showme:link",
    "show-link-info",
    "showme:libdirs",
    "showme:libs",
    "showme:version",
];

pub(crate) fn run(language: Language, abi: Abi, arguments: &[OsString]) -> Result<(), Exit> {
    let tree = Tree(tree::root()?);
    let mut compiler = language.compiler();
    let (mut query, mut passed) = (None, Words::new());
    for argument in arguments {
        let option = argument.to_str().and_then(|text| text.strip_prefix('-')).unwrap_or_default();
        let option = option.trim_start_matches('-');
        if QUERY_PREFIXES.iter().any(|prefix| option.starts_with(prefix)) {
            query = Some(option);
        } else if let Some(("cc" | "cxx" | "fc" | "f77" | "f90", chosen)) = option.split_once('=') {
            compiler = split(chosen.as_ref()).ok_or(Exit::usage(format!("-{option} is empty")))?;
        } else {
            passed.push(argument.clone());
        }
    }
    let is_for_linker = |index: usize| index > 0 && passed[index - 1] == "-Xlinker";
    let stops_early = (passed.iter().enumerate())
        .any(|(index, word)| COMPILE_ONLY.iter().any(|flag| word == flag) && !is_for_linker(index));
    // The compiler counts a library as an input, so `mpicc -v` would try to link a program.
    let has_input = passed.iter().any(|word| is_input(word.as_bytes()));

    let (mut folders, mut flags) = (vec![tree.0.join(abi.headers)], Words::new());
    if language.is_fortran() && query.map_or(has_input, |query| !LINK_QUERIES.contains(&query)) {
        let identified = Compiler::identify(&compiler);
        let fortran = identified.map_err(|error| language.cannot_run(&compiler[0], &error))?;
        folders.push(fortran.modules(&folders[0])?);
        let is_lenient = language == Language::OldFortran && fortran.refuses_mismatches();
        flags.extend(is_lenient.then(|| "-fallow-argument-mismatch".into()));
    }
    flags.splice(..0, folders.iter().map(|folder| joined("-I", folder)));
    let libraries = language.is_fortran().then_some("mpifort").into_iter().chain([abi.library]);
    let library: Words = libraries.clone().map(|name| joined("-l", name)).collect();
    let command = |links: bool| {
        let (search, library) =
            if links { (tree.search(), library.clone()) } else { Default::default() };
        // Weft's folders come first, in case the user's hold another MPI.
        [compiler.clone(), flags.clone(), search, passed.clone(), library].concat()
    };

    let Some(query) = query else {
        let words = command(has_input && !stops_early);
        let error = Command::new(&words[0]).args(&words[1..]).exec();
        return Err(language.cannot_run(&words[0], &error));
    };
    let answer = match query {
        "show" | "showme" => command(!stops_early),
        "compile-info" | "compile_info" => command(false),
        "link-info" | "link_info" => command(true),
        "showme:command" => compiler,
        "showme:compile" | "show-compile-info" => flags,
        "showme:link" | "show-link-info" => [tree.search(), library].concat(),
        "showme:incdirs" => folders.into_iter().map(OsString::from).collect(),
        "showme:libdirs" => vec![tree.0.join("lib").into()],
        "showme:libs" => libraries.map(OsString::from).collect(),
        "showme:version" => return print(VERSION),
        _ => {
            return Err(Exit::usage(format!("unknown query `-{query}`; -show prints the command")));
        }
    };
    print(&answer.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "))
}

fn is_input(word: &[u8]) -> bool {
    !word.starts_with(b"-") || word == b"-" || word.starts_with(b"-l") || word.starts_with(b"-Wl,")
}

fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    [flag.as_ref(), value.as_ref()].into_iter().collect()
}

/// The installed tree.
struct Tree(PathBuf);

impl Tree {
    fn flag(&self, flag: &str, folder: &str) -> OsString {
        joined(flag, self.0.join(folder))
    }

    /// The new tags let `LD_LIBRARY_PATH` choose another library at run time.
    fn search(&self) -> Words {
        let rpath = if self.0.as_os_str().as_bytes().contains(&b',') {
            // `-Wl,` would cut the path at its comma.
            vec!["-Xlinker".into(), self.flag("-rpath=", "lib")]
        } else {
            vec![self.flag("-Wl,-rpath,", "lib")]
        };
        [vec![self.flag("-L", "lib")], rpath, vec!["-Wl,--enable-new-dtags".into()]].concat()
    }
}

/// Quotes for a shell, in the one form that CMake also reads: `-I"/a b"`.
fn quote(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "+,-./:=@_%".contains(c)) {
        return word.into();
    }
    let flag = ["-I", "-L", "-Wl,"].into_iter().find(|flag| word.starts_with(flag)).unwrap_or("");
    let mut quoted = format!("{flag}\"");
    for c in word[flag.len()..].chars() {
        quoted.extend("\"$\\`".contains(c).then_some('\\'));
        quoted.push(c);
    }
    quoted + "\""
}
