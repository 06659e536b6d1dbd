//! `mpicc` and its kin: the system's compiler, with Weft's header and library added.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::exit::{Exit, print};
use crate::{VERSION, tree};

#[derive(Clone, Copy)]
pub(crate) enum Language {
    C,
    Cxx,
}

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

pub(crate) fn run(language: Language, abi: Abi, arguments: &[OsString]) -> Result<(), Exit> {
    let tree = Tree(tree::root()?);
    let include = vec![tree.flag("-I", abi.headers)];
    let library = vec![OsString::from(format!("-l{}", abi.library))];
    let mut compiler = language.compiler();
    let (mut query, mut passed) = (None, Words::new());
    for argument in arguments {
        let option = argument.to_str().and_then(|text| text.strip_prefix('-')).unwrap_or_default();
        let option = option.trim_start_matches('-');
        if QUERY_PREFIXES.iter().any(|prefix| option.starts_with(prefix)) {
            query = Some(option);
        } else if let Some(chosen) = option.strip_prefix("cc=").or(option.strip_prefix("cxx=")) {
            compiler = split(chosen.as_ref()).ok_or(Exit::usage(format!("-{option} is empty")))?;
        } else {
            passed.push(argument.clone());
        }
    }

    let stops_early = passed.iter().any(|word| COMPILE_ONLY.iter().any(|flag| word == flag));
    // The compiler counts a library as an input, so `mpicc -v` would try to link a program.
    let has_input = passed.iter().any(|word| is_input(word.as_bytes()));
    let command = |links: bool| {
        let (search, library) =
            if links { (tree.search(), library.clone()) } else { Default::default() };
        // Weft's folders come first, in case the user's hold another MPI.
        [compiler.clone(), include.clone(), search, passed.clone(), library].concat()
    };

    let Some(query) = query else {
        let words = command(has_input && !stops_early);
        let error = Command::new(&words[0]).args(&words[1..]).exec();
        let mut exit = Exit::cannot_run(words[0].as_ref(), &error);
        exit.message += &format!("; set {} to the compiler to use", language.variables()[0]);
        return Err(exit);
    };
    let answer = match query {
        "show" | "showme" => command(!stops_early),
        "compile-info" | "compile_info" => command(false),
        "link-info" | "link_info" => command(true),
        "showme:command" => compiler,
        "showme:compile" | "show-compile-info" => include,
        "showme:link" | "show-link-info" => [tree.search(), library].concat(),
        "showme:incdirs" => vec![tree.0.join(abi.headers).into()],
        "showme:libdirs" => vec![tree.0.join("lib").into()],
        "showme:libs" => vec![abi.library.into()],
        "showme:version" => return print(VERSION),
        _ => {
            return Err(Exit::usage(format!("unknown query `-{query}`; -show prints the command")));
        }
    };
    print(&answer.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "))
}

impl Language {
    fn variables(self) -> [&'static str; 2] {
        match self {
            Language::C => ["WEFT_CC", "MPICH_CC"],
            Language::Cxx => ["WEFT_CXX", "MPICH_CXX"],
        }
    }

    /// Never `CC` or `CXX`, which builds set to the wrapper itself.
    fn compiler(self) -> Words {
        let chosen = self.variables().into_iter().find_map(|name| split(&std::env::var_os(name)?));
        chosen.unwrap_or_else(|| match self {
            Language::C => vec!["cc".into()],
            Language::Cxx => vec!["c++".into()],
        })
    }
}

fn is_input(word: &[u8]) -> bool {
    !word.starts_with(b"-") || word == b"-" || word.starts_with(b"-l") || word.starts_with(b"-Wl,")
}

/// The words of a command such as `ccache gcc`, if it has any.
fn split(command: &OsStr) -> Option<Words> {
    let words = command.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    Some(words.map(|word| OsStr::from_bytes(word).into()).collect::<Words>())
        .filter(|all| !all.is_empty())
}

/// The installed tree.
struct Tree(PathBuf);

impl Tree {
    fn flag(&self, flag: &str, folder: &str) -> OsString {
        [flag.as_ref(), self.0.join(folder).as_os_str()].into_iter().collect()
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
