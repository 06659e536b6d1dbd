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

use super::options::{Options, Program, launch_variable};
use crate::exit::Exit;

/// How LAMMPS, PyTorch and MPI.jl decide whether to pass GPU pointers to MPI.
const GPU_VARIABLES: [(&str, &str); 2] =
    [("MPICH_GPU_SUPPORT_ENABLED", "1"), ("JULIA_MPI_HAS_CUDA", "true")];

/// An enclosing job's, which would send a rank to the wrong launcher.
const FOREIGN_VARIABLES: [&str; 4] = ["PMI_PORT", "PMI_ID", "PMI_JOBID", "PMI_SPAWNED"];

const DRIVER: &str = "libcuda.so.1";

/// A program that has been found, so that a mistake shows before any rank starts.
pub(super) struct Prepared<'a> {
    program: &'a Program,
    pub(super) file: PathBuf,
    variables: BTreeMap<OsString, OsString>,
}

impl<'a> Prepared<'a> {
    pub(super) fn new(job: &Options, program: &'a Program) -> Result<Prepared<'a>, Exit> {
        let mut variables: BTreeMap<_, _> = env::vars_os().collect();
        for foreign in
            FOREIGN_VARIABLES.into_iter().chain(weft_pmi::LAUNCH_VARIABLES.map(|it| it.1))
        {
            variables.remove(OsStr::new(foreign));
        }
        variables.insert(launch_variable("maxprocs"), program.count.to_string().into());
        let mut folder = PathBuf::from(".");
        if let Some(chosen) = &program.folder {
            // The dot makes this fail for a file, and for a folder that cannot be entered.
            let entered = chosen.join(".").metadata().and_then(|_| chosen.canonicalize());
            folder = entered.with_context(|| format!("cannot run in `{}`", chosen.display()))?;
            variables.insert("PWD".into(), folder.clone().into());
        }
        variables.extend(job.variables.iter().chain(&program.variables).cloned());

        let get = |name: &str| variables.get(OsStr::new(name)).cloned().unwrap_or_default();
        let file = find(&program.name, &get("PATH"), &folder)
            .map_err(|error| Exit::cannot_run(program.name.as_ref(), &error))?;
        let setting = get("WEFT_GPU");
        let off = ["off", "0", "false", "no"].iter().any(|off| setting.eq_ignore_ascii_case(off));
        if !off && driver_exists(&get("LD_LIBRARY_PATH"), &folder) {
            for (name, value) in GPU_VARIABLES {
                variables.entry(name.into()).or_insert(value.into());
            }
        }
        Ok(Prepared { program, file, variables })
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

/// Looks on `path` as a shell would, then in the ranks' `folder`, then in the launcher's.
fn find(name: &OsStr, path: &OsStr, folder: &Path) -> io::Result<PathBuf> {
    let searched = !name.as_bytes().contains(&b'/');
    let path = if path.is_empty() { "/usr/bin:/bin".as_ref() } else { path };
    let on_path = env::split_paths(path).filter(|_| searched).map(|entry| folder.join(entry));
    let mut problem = io::Error::new(
        io::ErrorKind::NotFound,
        match searched {
            true => "it is neither on PATH nor in the working folder",
            false => "there is no such file",
        },
    );
    for candidate in on_path.chain([folder.into(), PathBuf::new()]).map(|place| place.join(name)) {
        if candidate.is_file() && access(&candidate, AccessFlags::X_OK).is_ok() {
            return std::path::absolute(candidate);
        } else if candidate.exists() {
            problem = io::Error::other("it is not an executable file");
        }
    }
    Err(problem)
}

/// Looks where a rank's loader will. Loading the driver to find out would slow every start.
fn driver_exists(library_path: &OsStr, folder: &Path) -> bool {
    let chosen = env::split_paths(library_path).map(|entry| folder.join(entry));
    let usual = ["/usr/lib64".into(), format!("/usr/lib/{}-linux-gnu", env::consts::ARCH)];
    let cached = || {
        let cache = std::fs::read("/etc/ld.so.cache").unwrap_or_default();
        cache.split(|&byte| byte == 0).any(|entry| {
            entry.ends_with(DRIVER.as_bytes()) && Path::new(OsStr::from_bytes(entry)).is_file()
        })
    };
    chosen.chain(usual.map(PathBuf::from)).any(|place| place.join(DRIVER).is_file()) || cached()
}
