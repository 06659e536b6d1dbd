//! Runs one case as a job of real processes, within its time limit.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, PoisonError, RwLock};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, anyhow};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::case::{Case, Driver};
use crate::compile::{DOUBLE, OLD_STANDIN, STANDIN};

/// Where the cases run.
pub(crate) struct Site {
    pub(crate) prefix: PathBuf,
    pub(crate) bin: PathBuf,
    /// The directory that holds the stand-ins, or none on a machine with a real GPU.
    pub(crate) standins: Option<PathBuf>,
}

/// Shared by ordinary cases, and held exclusively by one that must run alone.
static MACHINE: RwLock<()> = RwLock::new(());

const GRACE: Duration = Duration::from_secs(3);
const OUTPUT_LINES: usize = 60;

impl Site {
    /// Why the case cannot run here.
    pub(crate) fn obstacle(&self, case: &Case) -> Option<String> {
        let on_path = |tool: &str| {
            env::var_os("PATH")
                .is_some_and(|p| env::split_paths(&p).any(|d| d.join(tool).is_file()))
        };
        if case.name.starts_with("standard-abi/") && !self.prefix.join("bin/mpicc_abi").exists() {
            return Some("needs libmpi_abi.so.1".into());
        }
        if case.needs_root && !rustix::process::geteuid().is_root() {
            return Some("needs root".into());
        }
        if case.needs_root && case.name.contains("nodes/") && !on_path("ip") {
            return Some("needs iproute2".into());
        }
        if let Some(need) = self.unmet_need(case) {
            return Some(format!("needs {need}"));
        }
        if case.name.starts_with("fortran/") && !self.bin.join(&case.command[0]).exists() {
            return Some("needs gfortran".into());
        }
        if case.uses_libfabric() && !has_libfabric() {
            return Some("needs libfabric".into());
        }
        if case.uses_double() && !self.bin.join(DOUBLE).exists() {
            return Some("needs libfabric's headers".into());
        }
        match (case.driver, &self.standins, case.tool.first()) {
            (Driver::Standin | Driver::OldStandin, None, _) => Some("needs the stand-in".into()),
            (Driver::Real, Some(_), _) => Some("needs a real GPU".into()),
            _ if case.wrapper == "own-mps" && !on_path("nvidia-cuda-mps-control") => {
                Some("needs MPS".into())
            }
            (_, _, Some(tool)) if !on_path(tool) => Some(format!("needs {tool}")),
            _ => {
                case.imports.filter(|modules| !python_has(modules)).map(|it| format!("needs {it}"))
            }
        }
    }

    /// What the kernel or a container denies, of the things that a case does to its processes.
    fn unmet_need(&self, case: &Case) -> Option<&'static str> {
        let (need, trial) = match (case.wrapper.split(' ').nth(1), &case.command[..]) {
            (Some("bare" | "tidy"), _) => ("a mount namespace", "confine bare -- true"),
            (Some("one-core"), _) => ("a control group", "confine one-core -- true"),
            (_, [sweep, kind, ..]) if sweep == "sweep" && kind != "driver" => {
                ("seccomp's listeners, of Linux 5.5", "faults can-fail-calls")
            }
            _ => return None,
        };
        let (program, arguments) = trial.split_once(' ')?;
        let folder = tempfile::tempdir().ok()?;
        let mut command = Command::new(self.bin.join(program));
        command.args(arguments.split(' ')).current_dir(folder.path());
        command.env("LD_LIBRARY_PATH", self.prefix.join("lib"));
        command.output().is_ok_and(|trial| !trial.status.success()).then_some(need)
    }

    /// The variables and the words of the command that runs the case.
    fn invocation(&self, case: &Case) -> (Vec<(&'static str, String)>, Vec<String>) {
        let text = |path: PathBuf| path.display().to_string();
        let mut libraries = vec![text(self.prefix.join("lib"))];
        if let (Some(standins), true) = (&self.standins, case.driver != Driver::None) {
            let old = case.driver == Driver::OldStandin;
            libraries.push(text(standins.join(if old { OLD_STANDIN } else { STANDIN })));
        }
        libraries.extend(case.uses_double().then(|| text(self.bin.join(DOUBLE))));
        libraries.extend(env::var("LD_LIBRARY_PATH").ok().filter(|path| !path.is_empty()));
        let mut variables = vec![("LD_LIBRARY_PATH", libraries.join(":"))];
        if self.standins.is_some() {
            // The stand-in obeys this, and the user's own is meant for real GPUs.
            variables.push(("CUDA_VISIBLE_DEVICES", "0,1,2,3,4,5,6,7".into()));
        }
        if case.imports.is_some() {
            let mut packages = vec![text(self.prefix.join("lib/python"))];
            packages.extend(env::var("PYTHONPATH").ok().filter(|path| !path.is_empty()));
            variables.push(("PYTHONPATH", packages.join(":")));
            variables.push(("PYTHONDONTWRITEBYTECODE", "1".into()));
        }
        variables.extend(case.environment.iter().map(|&(name, value)| (name, value.to_owned())));

        let located = |word: &str| {
            Some(self.bin.join(word)).filter(|path| path.is_file()).map_or(word.to_owned(), text)
        };
        let mut words = Vec::from_iter(case.wrapper.split_whitespace().map(located));
        if case.ranks > 0 {
            let weft = text(self.prefix.join("bin/weft"));
            words.extend([weft, case.launcher.into(), "-n".into(), case.ranks.to_string()]);
            words.extend(case.options.split_whitespace().map(str::to_owned));
        }
        words.extend(case.tool.iter().map(|&word| word.to_owned()));
        let folder = if case.command[0] == "weft" { &self.prefix.join("bin") } else { &self.bin };
        words.push(text(folder.join(&case.command[0])));
        words.extend_from_slice(&case.command[1..]);
        (variables, words)
    }

    /// The error holds the job's output, and a command that runs it again.
    pub(crate) fn run(&self, case: &Case) -> Result<()> {
        let _alone = case.alone.then(|| MACHINE.write().unwrap_or_else(PoisonError::into_inner));
        let _among = (!case.alone).then(|| MACHINE.read().unwrap_or_else(PoisonError::into_inner));
        let (variables, words) = self.invocation(case);
        let directory = tempfile::Builder::new().prefix("weft-test-").tempdir()?;
        let log = directory.path().join("output");
        let mut child = start(&variables, &words, directory.path(), File::create(&log)?)?;
        let status = wait(&mut child, case.limit)?;
        if status.is_none() {
            stop(&mut child)?;
        }

        let mut output = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        let verdict = match status {
            Some(status) => {
                output += &format!("[{status}]");
                case.judge(status.success(), &output)
            }
            None => Err(anyhow!("the job was still running after {:?}", case.limit)),
        };
        verdict.map_err(|why| {
            let settings: Vec<_> = variables.iter().map(|(n, v)| format!("{n}={v}")).collect();
            anyhow!("{why}\n$ {} {}\n{}", settings.join(" "), words.join(" "), abridged(&output))
        })
    }
}

fn has_libfabric() -> bool {
    static IS_THERE: LazyLock<bool> = LazyLock::new(|| {
        let preload = Command::new("true").env("LD_PRELOAD", "libfabric.so.1").output();
        preload.is_ok_and(|preload| preload.stderr.is_empty())
    });
    *IS_THERE
}

fn python_has(modules: &str) -> bool {
    let import = Command::new("python3").arg("-c").arg(format!("import {modules}")).output();
    import.is_ok_and(|import| import.status.success())
}

fn start(
    variables: &[(&str, String)],
    words: &[String],
    within: &Path,
    log: File,
) -> Result<Child> {
    let mut command = Command::new(&words[0]);
    for (name, _) in env::vars_os() {
        if ["WEFT_", "STANDIN_"].iter().any(|start| name.to_string_lossy().starts_with(start)) {
            command.env_remove(name);
        }
    }
    command.args(&words[1..]).envs(variables.iter().cloned()).current_dir(within).process_group(0);
    command.env("STANDIN_MACHINE", within.join("machine"));
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    command.spawn().with_context(|| format!("cannot run {}", words[0]))
}

fn wait(child: &mut Child, limit: Duration) -> Result<Option<ExitStatus>> {
    let deadline = Instant::now() + limit;
    loop {
        let status = child.try_wait()?;
        if status.is_some() || Instant::now() > deadline {
            return Ok(status);
        }
        thread::sleep(Duration::from_millis(10));
    }
}

/// Asks first, so that the launcher can end its ranks and they can say where they were.
fn stop(child: &mut Child) -> Result<()> {
    let group = Pid::from_child(child);
    kill_process_group(group, Signal::TERM)?;
    if wait(child, GRACE)?.is_none() {
        kill_process_group(group, Signal::KILL)?;
        child.wait()?;
    }
    Ok(())
}

fn abridged(output: &str) -> String {
    let mut lines: Vec<_> = output.lines().collect();
    if lines.len() > OUTPUT_LINES {
        lines.splice(OUTPUT_LINES / 2..lines.len() - OUTPUT_LINES / 2, ["[...]"]);
    }
    lines.join("\n")
}
