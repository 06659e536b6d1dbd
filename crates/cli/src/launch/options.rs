//! The launcher's command line. Its grammar, with long options behind one dash and programs
//! separated by colons, is the MPI standard's, and is beyond the usual parsing crates.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

pub(super) const HELP: &str = "\
Starts the ranks of an MPI job on this machine

Usage: mpiexec [OPTIONS] PROGRAM [ARGUMENTS] [: [OPTIONS] PROGRAM [ARGUMENTS]]...

Options for one program:
  -n, -np COUNT        Start COUNT ranks of it (default: 1)
  -env NAME VALUE      Set a variable for it; NAME=VALUE also works
  -wdir FOLDER         Run it in FOLDER

Options for the whole job:
  -genv NAME VALUE     Set a variable for every rank; NAME=VALUE also works
  -x NAME[=VALUE]      The same. Ranks inherit the whole environment in any case
  --timeout SECONDS    End the job after this long, with status 124 (default: $MPIEXEC_TIMEOUT)
  --bind cores|none    Give each rank its own share of the cores (default), or do not
  -usize COUNT         Report COUNT as MPI_UNIVERSE_SIZE, which is otherwise not set
  -initial-errhandler mpi_errors_are_fatal|mpi_errors_abort|mpi_errors_return
                       Start with this error handler
  -memory-alloc-kinds LIST
                       Ask for these kinds of memory, such as cuda:device
  -h, --help           Print this help
  -V, --version        Print the version

Rank 0 reads standard input. When a rank fails, the job ends with that rank's status.

Examples:
  mpiexec -n 4 ./solver input.dat
  mpiexec -n 1 ./server : -n 3 -env ROLE worker python3 client.py";

/// Linux cannot have more processes than this.
pub(super) const MAX_RANKS: usize = 1 << 22;

/// Hydra's way to set a time limit.
const TIMEOUT_VARIABLE: &str = "MPIEXEC_TIMEOUT";

/// What a mistyped option is compared with.
const SUGGESTIONS: &[&str] = &[
    "-np",
    "-env",
    "-wdir",
    "-genv",
    "--timeout",
    "--bind",
    "-usize",
    "-initial-errhandler",
    "-memory-alloc-kinds",
    "--help",
    "--version",
];

pub(super) type Variables = Vec<(OsString, OsString)>;

#[derive(Debug)]
pub(super) enum Request {
    Help,
    Version,
    Run(Options),
    /// From the library, in a process that has no launcher and wants to spawn.
    Adopt,
}

#[derive(Debug, Default)]
pub(super) struct Options {
    pub(super) programs: Vec<Program>,
    pub(super) variables: Variables,
    pub(super) timeout: Option<Duration>,
    pub(super) bind: bool,
    pub(super) universe_size: Option<usize>,
}

#[derive(Debug, Default)]
pub(super) struct Program {
    pub(super) count: usize,
    pub(super) name: OsString,
    pub(super) arguments: Vec<OsString>,
    pub(super) variables: Variables,
    pub(super) folder: Option<PathBuf>,
}

impl Options {
    /// For each rank in order, the index of its program.
    pub(super) fn appnums(&self) -> Vec<usize> {
        let programs = self.programs.iter().enumerate();
        programs.flat_map(|(index, program)| std::iter::repeat_n(index, program.count)).collect()
    }
}

pub(super) fn parse(arguments: &[OsString]) -> Result<Request, String> {
    let mut job = Options { bind: true, ..Options::default() };
    for section in arguments.split(|word| word == ":") {
        let mut words = section.iter().map(OsString::as_os_str);
        let mut program = Program { count: 1, ..Program::default() };
        let name = loop {
            let word = match words.next() {
                Some(word) if word == "--" => break words.next(),
                Some(word) if word.as_bytes().starts_with(b"-") => word,
                other => break other,
            };
            let (option, mut attached) = split_at_equals(word);
            let option = &*option.to_string_lossy();
            let mut value = |what: &str| {
                attached.take().or_else(|| words.next()).ok_or(format!("{option} needs {what}"))
            };
            match option.trim_start_matches('-') {
                "h" | "help" => return Ok(Request::Help),
                "V" | "version" => return Ok(Request::Version),
                "n" | "np" => program.count = count(option, value("a number of ranks")?)?,
                "wdir" | "wd" => program.folder = Some(value("a folder")?.into()),
                "env" => program.variables.push(variable(&mut value)?),
                "genv" => job.variables.push(variable(&mut value)?),
                "x" => job.variables.extend(assignment(value("a variable's name")?)?),
                "timeout" => job.timeout = Some(seconds(option, value("a number of seconds")?)?),
                "bind" | "bind-to" => job.bind = binding(option, value("`cores` or `none`")?)?,
                "usize" => job.universe_size = Some(count(option, value("a number of ranks")?)?),
                "initial-errhandler" => {
                    let name = handler(option, value("an error handler's name")?)?;
                    job.variables.push((launch_variable("mpi_initial_errhandler"), name));
                }
                "memory-alloc-kinds" | "mpi-memory-alloc-kinds" => {
                    let list = value("a list of kinds of memory")?.into();
                    job.variables.push((launch_variable("mpi_memory_alloc_kinds"), list));
                }
                "adopt" if arguments.len() == 1 => return Ok(Request::Adopt),
                // Other launchers need these to do what this one always does.
                "oversubscribe" | "allow-run-as-root" | "genvall" | "envall" => {}
                _ => return Err(unknown(option)),
            }
        };
        program.name =
            name.ok_or("no program to run; try `mpiexec -n 4 ./program`, or --help")?.into();
        program.arguments = words.map(OsStr::to_owned).collect();
        job.programs.push(program);
    }
    if let (None, Some(text)) = (job.timeout, std::env::var_os(TIMEOUT_VARIABLE)) {
        // For Hydra, a number that is not above 0 is no limit.
        let is_off = text.to_string_lossy().parse::<f64>().is_ok_and(|seconds| seconds <= 0.0);
        job.timeout = (!is_off).then(|| seconds(TIMEOUT_VARIABLE, &text)).transpose()?;
    }
    Ok(Request::Run(job))
}

fn split_at_equals(word: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    (parts.next().unwrap_or_default(), parts.next())
}

/// Reads `NAME=VALUE`. A bare name gives `None`.
fn assignment(word: &OsStr) -> Result<Option<(OsString, OsString)>, String> {
    let (name, value) = split_at_equals(word);
    if name.is_empty() {
        return Err(format!("`{}` names no variable", word.display()));
    }
    Ok(value.map(|value| (name.into(), value.into())))
}

fn variable<'a>(
    mut next: impl FnMut(&str) -> Result<&'a OsStr, String>,
) -> Result<(OsString, OsString), String> {
    let word = next("a variable's name and value")?;
    match assignment(word)? {
        Some(variable) => Ok(variable),
        None => Ok((word.into(), next(&format!("a value for {}", word.display()))?.into())),
    }
}

fn count(option: &str, text: &OsStr) -> Result<usize, String> {
    let count = text.to_string_lossy().parse().ok().filter(|count| (1..=MAX_RANKS).contains(count));
    count.ok_or(format!(
        "{option} needs a number of ranks from 1 to {MAX_RANKS}, not `{}`",
        text.display()
    ))
}

fn seconds(option: &str, text: &OsStr) -> Result<Duration, String> {
    let seconds = text.to_string_lossy().parse::<f64>().ok().filter(|&seconds| seconds > 0.0);
    // A century is as good as never, and can still be added to the clock.
    let limit = seconds.map(|seconds| Duration::from_secs_f64(seconds.min(3e9)));
    limit.ok_or(format!("{option} needs a number of seconds above 0, not `{}`", text.display()))
}

fn binding(option: &str, text: &OsStr) -> Result<bool, String> {
    match text.to_str() {
        Some("cores" | "core") => Ok(true),
        Some("none") => Ok(false),
        _ => Err(format!("{option} needs `cores` or `none`, not `{}`", text.display())),
    }
}

fn handler(option: &str, text: &OsStr) -> Result<OsString, String> {
    const NAMES: [&str; 3] = ["mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"];
    let name = NAMES.iter().find(|name| text.eq_ignore_ascii_case(name)).map(OsString::from);
    name.ok_or(format!("{option} needs one of {}, not `{}`", NAMES.join(", "), text.display()))
}

/// The variable that carries a key of `MPI_INFO_ENV`.
pub(super) fn launch_variable(key: &str) -> OsString {
    let mut all = weft_pmi::LAUNCH_VARIABLES.into_iter();
    all.find(|entry| entry.0 == key).expect("the key is one of those").1.into()
}

fn unknown(option: &str) -> String {
    let bare = option.trim_start_matches('-');
    let distance = |known: &&&str| strsim::osa_distance(bare, known.trim_start_matches('-'));
    let nearest =
        SUGGESTIONS.iter().min_by_key(distance).filter(|near| distance(near) * 3 <= bare.len());
    let advice = match (bare, nearest) {
        ("host" | "hosts" | "H" | "hostfile" | "machinefile" | "f" | "ppn", _) => {
            "this launcher starts ranks on this machine only".into()
        }
        (_, Some(nearest)) => format!("did you mean `{nearest}`?"),
        _ => "--help lists the options".into(),
    };
    format!("unknown option `{option}`; {advice}")
}
