//! What a program's ranks are started with: its file, its folder and its variables.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use nix::unistd::{AccessFlags, access};

use super::gpus::{self, Driver, Gpus};
use super::options::{Options, Program, launch_variable};
use crate::exit::Exit;

/// An enclosing job's, which would send a rank to the wrong launcher.
const FOREIGN_VARIABLES: [&str; 6] =
    ["PMI_PORT", "PMI_ID", "PMI_JOBID", "PMI_SPAWNED", "PMIX_NAMESPACE", "PMIX_RANK"];

/// Inherited even under `-genvnone`: without it, `weft run` would leave a program on its old MPI.
const REDIRECTION: &str = "LD_AUDIT";

pub(super) type Variables = BTreeMap<OsString, OsString>;

/// A program that has been found, so that a mistake shows before any rank starts.
pub(super) struct Prepared<'a> {
    program: &'a Program,
    pub(super) file: PathBuf,
    variables: Variables,
    /// If `--gpus-per-rank` was given: the GPUs to share out, or why there are none.
    gpus: Option<Result<Gpus, String>>,
}

impl<'a> Prepared<'a> {
    pub(super) fn all(job: &'a Options) -> Result<Vec<Prepared<'a>>, Exit> {
        let mut driver = Driver::default();
        let prepare = |program: &'a Program| {
            Prepared::new(job, program, &mut driver).map_err(|exit| match &program.source {
                Some(source) => Exit { message: format!("{source}: {}", exit.message), ..exit },
                None => exit,
            })
        };
        job.programs.iter().map(prepare).collect()
    }

    fn new(job: &Options, program: &'a Program, driver: &mut Driver) -> Result<Prepared<'a>, Exit> {
        let mut variables = inherited(job, program);
        variables.insert(launch_variable("maxprocs"), program.count.to_string().into());
        let mut folder = PathBuf::from(".");
        if let Some(chosen) = &program.folder {
            // The dot makes this fail for a file, and for a folder that cannot be entered.
            let entered = chosen.join(".").metadata().and_then(|_| chosen.canonicalize());
            folder = entered.with_context(|| format!("cannot run in `{}`", chosen.display()))?;
            variables.insert("PWD".into(), folder.clone().into());
        }
        let chosen: Variables =
            job.environment.set.iter().chain(&program.environment.set).cloned().collect();
        variables.extend(chosen.clone());

        let path = variables.get(OsStr::new("PATH")).cloned().or_else(|| env::var_os("PATH"));
        let file = find(program, &path.unwrap_or_default(), &folder)
            .map_err(|error| Exit::cannot_run(program.name.as_ref(), &error))?;

        let is_supported = driver.is_supported(&variables, &folder);
        for (name, yes) in gpus::support_variables() {
            let name = OsString::from(name);
            if is_supported {
                variables.entry(name).or_insert(yes.into());
            } else if !chosen.contains_key(&name)
                && variables.get(&name).is_some_and(|it| it == yes)
            {
                // From the modulefile or an enclosing job, and not true of this one.
                variables.remove(&name);
            }
        }
        let gpus = job.gpus_per_rank.map(|_| driver.gpus(&variables, &folder));
        if let (Some(Ok(gpus)), Some(own)) = (&gpus, job.gpus_per_rank)
            && own > gpus.count()
        {
            let count = gpus.count();
            return Err(Exit::usage(format!(
                "a rank cannot have {own} GPUs: the job sees {count}"
            )));
        }
        Ok(Prepared { program, file, variables, gpus })
    }

    /// Says so if `--gpus-per-rank` has none to give, and whether it did.
    pub(super) fn note_missing_gpus(&self, options: &Options) -> bool {
        let Some(Err(why)) = &self.gpus else { return false };
        options.note(&format!("--gpus-per-rank has no GPU to give: {why}"));
        true
    }

    /// Puts first the GPUs of the rank that has this `place` on its node, and names them for a report.
    pub(super) fn give_gpus(
        &self,
        command: &mut Command,
        options: &Options,
        place: usize,
    ) -> String {
        let (Some(Ok(gpus)), Some(own)) = (&self.gpus, options.gpus_per_rank) else {
            return String::new();
        };
        let order = gpus.order(place, own);
        command.env(gpus::VISIBLE, order.join(","));
        format!(", GPU {}", order[..own].join(","))
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(&self.file);
        command.args(&self.program.arguments).env_clear().envs(&self.variables);
        if let Some(folder) = &self.program.folder {
            command.current_dir(folder);
        }
        command
    }
}

fn inherited(job: &Options, program: &Program) -> Variables {
    let (general, own) = (&job.environment, &program.environment);
    let takes_all = own.inherits_all.or(general.inherits_all).unwrap_or(true);
    let is_wanted =
        |name: &OsStr| takes_all || name == REDIRECTION || own.lists(name) || general.lists(name);
    let mut variables: Variables = env::vars_os().filter(|(name, _)| is_wanted(name)).collect();
    for foreign in FOREIGN_VARIABLES.into_iter().chain(weft_pmi::LAUNCH_VARIABLES.map(|it| it.1)) {
        variables.remove(OsStr::new(foreign));
    }
    variables
}

pub(super) fn is_executable(file: &Path) -> bool {
    file.is_file() && access(file, AccessFlags::X_OK).is_ok()
}

/// Looks on the program's own path and on `path` as a shell would, then in the ranks' `folder`,
/// then in the launcher's.
fn find(program: &Program, path: &OsStr, folder: &Path) -> io::Result<PathBuf> {
    let name = &program.name;
    let searched = !name.as_bytes().contains(&b'/');
    let path = if path.is_empty() { "/usr/bin:/bin".as_ref() } else { path };
    let entries = program.path.iter().flat_map(env::split_paths).chain(env::split_paths(path));
    let on_path = entries.filter(|_| searched).map(|entry| folder.join(entry));
    let mut problem = io::Error::new(
        io::ErrorKind::NotFound,
        match searched {
            true => "it is neither on PATH nor in the working folder",
            false => "there is no such file",
        },
    );
    for candidate in on_path.chain([folder.into(), PathBuf::new()]).map(|place| place.join(name)) {
        if is_executable(&candidate) {
            return std::path::absolute(candidate);
        } else if candidate.exists() {
            problem = io::Error::other("it is not an executable file");
        }
    }
    Err(problem)
}
