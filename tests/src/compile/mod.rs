//! Builds the stand-in driver and the test programs, each only when its sources or its command have changed.

mod doctor;
mod fabric;
mod fortran;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::thread;

use anyhow::{Context, Result, ensure};

const SOURCES: &str = env!("CARGO_MANIFEST_DIR");
const WARNINGS: &str = "-Wall -Wextra -Werror";

/// The directories, under the work directory, of the stand-in and of its CUDA 11.4 build.
pub(crate) const STANDIN: &str = "standin";
pub(crate) const OLD_STANDIN: &str = "standin-11.4";
/// The directory, beside the programs, of the double of libfabric.
pub(crate) const DOUBLE: &str = "double";

/// The programs that have a folder of `c/` each.
const FOLDER_PROGRAMS: [&str; 3] = ["matrix", "random", "faults"];

struct Rule {
    output: PathBuf,
    compiler: OsString,
    flags: Vec<OsString>,
    inputs: Vec<PathBuf>,
    /// What else it depends on.
    headers: Vec<PathBuf>,
}

impl Rule {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.compiler);
        command.args(&self.inputs).args(&self.flags).arg("-o").arg(&self.output);
        command
    }

    /// Where the last command is kept. It names the prefix, which a program has as its runpath.
    fn record(&self) -> PathBuf {
        self.output.with_added_extension("command")
    }

    fn is_fresh(&self) -> bool {
        if fs::read_to_string(self.record()).ok() != Some(format!("{:?}", self.command())) {
            return false;
        }
        let modified = |path: &PathBuf| path.metadata().and_then(|data| data.modified()).ok();
        let Some(built) = modified(&self.output) else { return false };
        self.inputs.iter().chain(&self.headers).all(|p| modified(p).is_some_and(|at| at < built))
    }

    fn run(&self) -> Result<()> {
        fs::create_dir_all(self.output.parent().context("an output needs a directory")?)?;
        let mut command = self.command();
        let done = command.output().with_context(|| format!("cannot run {:?}", self.compiler))?;
        ensure!(done.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&done.stderr));
        Ok(fs::write(self.record(), format!("{command:?}"))?)
    }
}

/// Runs independent rules on all cores.
fn make(rules: Vec<Rule>) -> Result<()> {
    let stale = Mutex::new(rules.into_iter().filter(|rule| !rule.is_fresh()));
    let next = || stale.lock().ok()?.next();
    let errors: Vec<_> = thread::scope(|scope| {
        let work = || std::iter::from_fn(next).filter_map(|rule| rule.run().err()).collect();
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        let finish = |w: thread::ScopedJoinHandle<Vec<_>>| w.join().expect("a worker panicked");
        workers.into_iter().flat_map(finish).map(|error| format!("{error:#}")).collect()
    });
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    Ok(())
}

/// The files of a source directory that have this extension, in order.
fn files(directory: &str, extension: &str) -> Result<Vec<PathBuf>> {
    let directory = Path::new(SOURCES).join(directory);
    let entries = directory.read_dir().with_context(|| directory.display().to_string())?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension() == Some(OsStr::new(extension)));
    paths.sort();
    Ok(paths)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn words(flags: &str) -> Vec<OsString> {
    flags.split_whitespace().chain(WARNINGS.split(' ')).map(OsString::from).collect()
}

fn compiler(variable: &str, otherwise: &str) -> OsString {
    std::env::var_os(variable).unwrap_or_else(|| otherwise.into())
}

/// Builds both stand-ins under `work`.
pub(crate) fn standin(work: &Path) -> Result<()> {
    const KERNELS: &str = "../crates/gpu/kernels";
    let object = |source: &Path| work.join("objects").join(stem(source) + ".o");
    let mut flags = words("-std=c++17 -c -O2 -g1 -fPIC -fvisibility=hidden -ffp-contract=off");
    flags.extend([
        "-fno-strict-aliasing".into(),
        "-I".into(),
        Path::new(SOURCES).join(KERNELS).into(),
    ]);
    let headers = [files("standin", "h")?, files("c/support", "h")?].concat();
    let kernels = [headers.clone(), files(KERNELS, "h")?, files(KERNELS, "cu")?].concat();
    let sources = files("standin", "cc")?;
    let compile = |source: &PathBuf| Rule {
        output: object(source),
        compiler: compiler("CXX", "c++"),
        flags: flags.clone(),
        inputs: vec![source.clone()],
        headers: if stem(source) == "kernels" { kernels.clone() } else { headers.clone() },
    };
    make(sources.iter().map(compile).collect())?;

    let link = |directory: &str, left_out: &str| Rule {
        output: work.join(directory).join("libcuda.so.1"),
        compiler: compiler("CXX", "c++"),
        flags: words(
            "-shared -pthread -ldl -Wl,-soname,libcuda.so.1,-z,defs,-z,nodelete,-Bsymbolic",
        ),
        inputs: sources.iter().filter(|s| stem(s) != left_out).map(|s| object(s)).collect(),
        headers: Vec::new(),
    };
    make(vec![link(STANDIN, ""), link(OLD_STANDIN, "api_recent")])
}

/// Builds the test programs into `bin`. Stripped ones are for packing.
pub(crate) fn programs(prefix: &Path, bin: &Path, objects: &Path, strip: bool) -> Result<()> {
    let mpicc = prefix.join("bin/mpicc").into_os_string();
    let mpicxx = prefix.join("bin/mpicxx").into_os_string();
    let mut headers = vec![prefix.join("include/mpi.h")];
    for folder in ["", "api", "support"].into_iter().chain(FOLDER_PROGRAMS) {
        headers.extend(files(&format!("c/{folder}"), "h")?);
    }
    let rule = |output: PathBuf, compiler: &OsString, flags: &str, inputs: Vec<PathBuf>| {
        let dialect = if *compiler == mpicxx { "gnu++17" } else { "gnu11" };
        let mut flags = words(&format!("-std={dialect} -O2 -fno-strict-aliasing {flags}"));
        flags.push(if strip { "-s" } else { "-g" }.into());
        for directory in [Path::new(SOURCES).join("c"), prefix.join("include")] {
            flags.extend(["-I".into(), directory.into()]);
        }
        Rule { output, compiler: compiler.clone(), flags, inputs, headers: headers.clone() }
    };

    let support = files("c/support", "c")?;
    let object = |source: &PathBuf| objects.join(format!("support-{}.o", stem(source)));
    make(support.iter().map(|s| rule(object(s), &mpicc, "-c", vec![s.clone()])).collect())?;

    let with_mpi: Vec<_> = support.iter().map(object).collect();
    let without_mpi: Vec<_> = support.iter().filter(|s| stem(s) != "job").map(object).collect();
    let program = |name: String, compiler, sources: &[PathBuf], support: &[PathBuf]| {
        rule(bin.join(name), compiler, "-pthread -ldl -lm", [sources, support].concat())
    };
    let cc = compiler("CC", "cc");
    let mut rules = Vec::new();
    for name in FOLDER_PROGRAMS {
        rules.push(program(name.into(), &mpicc, &files(&format!("c/{name}"), "c")?, &with_mpi));
    }
    for source in files("c/behaviour", "cc")? {
        rules.push(program(stem(&source), &mpicxx, &[source], &with_mpi));
    }
    for source in files("c/behaviour", "c")? {
        rules.push(program(stem(&source), &mpicc, &[source], &with_mpi));
    }
    let single = files("../examples/gpu", "c")?.into_iter().map(|path| (stem(&path), vec![path]));
    for (name, sources) in single.chain([("heat".to_owned(), files("../examples/heat", "c")?)]) {
        let mut example = program(name, &mpicc, &sources, &[]);
        example
            .headers
            .extend([files("../examples", "h")?, files("../examples/gpu", "inc")?].concat());
        rules.push(example);
    }
    for source in files("c/unlinked", "c")? {
        rules.push(program(stem(&source), &cc, &[source], &without_mpi));
    }
    let mut portable = vec![("matrix".to_owned(), [files("c/matrix", "c")?, support].concat())];
    for source in files("c/api", "c")? {
        let name = format!("api-{}", stem(&source));
        rules.push(program(name.clone(), &mpicc, std::slice::from_ref(&source), &[]));
        portable.push((name, vec![source]));
    }
    let mpicc_abi = prefix.join("bin/mpicc_abi");
    for (name, sources) in portable.into_iter().filter(|_| mpicc_abi.exists()) {
        let flags = "-include mpi-ext.h -pthread -ldl -lm";
        rules.push(rule(
            bin.join(format!("standard-{name}")),
            &mpicc_abi.clone().into(),
            flags,
            sources,
        ));
    }
    make(rules)?;
    for script in [files("../examples", "py")?, files("python", "py")?].concat() {
        fs::copy(&script, bin.join(stem(&script) + ".py"))?;
    }
    for script in Path::new(SOURCES).join("scripts").read_dir()? {
        let script = script?;
        fs::copy(script.path(), bin.join(script.file_name()))?;
    }
    fortran::programs(prefix, bin, objects, strip)?;
    fabric::double(bin)?;
    doctor::parts(&mpicc, &bin.join("doctor"))?;
    foreign(prefix, bin)
}

/// For each of these libraries there is a program `for-NAME` that was linked with a decoy of that soname.
const FOREIGN: [(&str, &str); 5] = [
    ("mpich", "libmpi.so.12"),
    ("debian", "libmpich.so.12"),
    ("cray", "libmpi_gnu_123.so.12"),
    ("standard", "libmpi_abi.so.1"),
    ("open-mpi", "libmpi.so.40"),
];

/// Builds the programs of `c/foreign`. Their rpath names the decoys, and beats `LD_LIBRARY_PATH`.
fn foreign(prefix: &Path, bin: &Path) -> Result<()> {
    let source = |name: &str| Path::new(SOURCES).join("c/foreign").join(name);
    let folder = bin.join("foreign");
    let rule = |output: PathBuf, flags: &str, inputs: &[PathBuf]| {
        let mut flags =
            words(&format!("{flags} -Wl,--disable-new-dtags,-rpath,$ORIGIN:$ORIGIN/foreign"));
        for headers in output
            .ends_with("for-standard")
            .then_some("include/mpi_abi")
            .into_iter()
            .chain(["include"])
        {
            flags.extend(["-I".into(), prefix.join(headers).into()]);
        }
        Rule {
            output,
            compiler: compiler("CC", "cc"),
            flags,
            inputs: inputs.to_vec(),
            headers: Vec::new(),
        }
    };
    let library = |name: &str, inputs: &[PathBuf]| {
        rule(folder.join(name), &format!("-shared -fPIC -Wl,-soname,{name}"), inputs)
    };
    make(FOREIGN.map(|(_, soname)| library(soname, &[source("decoy.c")])).into())?;

    let mut rules = vec![rule(bin.join("interpreter"), "-ldl", &[source("interpreter.c")])];
    for (name, soname) in FOREIGN {
        let inputs = [source("main.c"), source("solver.c"), folder.join(soname)];
        rules.push(rule(bin.join(format!("for-{name}")), "", &inputs));
        rules.push(library(&format!("libsolver-{name}.so"), &inputs[1..]));
    }
    make(rules)?;
    let inputs = [source("main.c"), folder.join("libsolver-open-mpi.so")];
    make(vec![rule(bin.join("through-open-mpi"), "", &inputs)])
}

/// A line for each program of `c/api`: its name, then the rank counts from its first line.
pub(crate) fn api_list() -> Result<String> {
    let line = |source: &PathBuf| {
        let text = fs::read_to_string(source)?;
        let ranks = text.lines().next().and_then(|first| first.strip_prefix("// ranks:"));
        let ranks = ranks.filter(|ranks| !ranks.trim().is_empty()).with_context(|| {
            format!("{} must start with a line like `// ranks: 1 2 4`", source.display())
        })?;
        Ok(format!("{} {ranks}\n", stem(source)))
    };
    files("c/api", "c")?.iter().map(line).collect()
}
