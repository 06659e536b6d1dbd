//! Two nodes of two ranks each, under each launcher, all on this machine.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;

use super::slurm::Slurm;
use crate::suite::Entry;
use crate::suite::cache::Cache;
use crate::workspace::{Workspace, capture, is_present, run};

pub(super) const RANKS: usize = 4;

/// Has PRRTE 3.0.14.
const OPEN_MPI: &str = "5.0.11";

/// PRRTE cannot be told to keep to the loopback interface, so it gets a network that has no other.
const ISOLATED: [&str; 7] =
    ["unshare", "--map-root-user", "--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"];

/// What the suite runs or loads, each with the Debian package that has it.
const NEEDS: [(&str, &str); 5] = [
    ("slurmctld", "slurmctld"),
    ("slurmd", "slurmd"),
    ("srun", "slurm-client"),
    ("munged", "munge"),
    ("ip", "iproute2"),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Launcher {
    /// With this value of `--mpi`.
    Srun(&'static str),
    Hydra,
    Prterun,
}

pub(super) struct Cluster<'a> {
    cache: &'a Cache,
    mpiexec: PathBuf,
    is_root: bool,
    /// Started for the first entry that needs it.
    slurm: Option<Arc<Slurm>>,
}

fn words(text: &str) -> impl Iterator<Item = OsString> {
    text.split_whitespace().map(OsString::from)
}

impl Cluster<'_> {
    pub(super) fn new<'a>(cache: &'a Cache, prefix: &Path) -> Result<Cluster<'a>> {
        let is_root = capture(Command::new("id").arg("-u"))?.trim() == "0";
        let missing = Vec::from_iter(NEEDS.iter().filter(|(program, _)| !is_present(program)));
        if is_root && is_present("apt-get") {
            let mut packages = Command::new(Workspace::locate()?.root.join(".ci/packages"));
            run(packages.args(missing.iter().map(|(_, package)| package)))?;
        }
        Ok(Cluster { cache, mpiexec: prefix.join("bin/mpiexec"), is_root, slurm: None })
    }

    /// Why `launcher` cannot run here.
    fn obstacle(&self, launcher: Launcher) -> Option<String> {
        let can_isolate =
            || capture(Command::new(ISOLATED[0]).args(&ISOLATED[1..]).arg("true")).is_ok();
        match launcher {
            Launcher::Srun(_) if !self.is_root => Some("needs root"),
            Launcher::Srun(_) if !NEEDS.iter().all(|it| is_present(it.0)) => Some("needs Slurm"),
            Launcher::Prterun if !can_isolate() => Some("needs a network namespace"),
            _ => None,
        }
        .map(String::from)
    }

    /// Has `launcher` start the entry's ranks: by itself, or `through` Weft's `mpiexec` with these options.
    pub(super) fn host(
        &mut self,
        mut entry: Entry,
        launcher: Launcher,
        through: Option<&str>,
    ) -> Result<Entry> {
        entry.skip = self.obstacle(launcher);
        if entry.skip.is_some() {
            return Ok(entry);
        }
        let job = &mut entry.job;
        let (home, direct, handed) = match launcher {
            Launcher::Srun(kind) => {
                let slurm = self.slurm.clone().map_or_else(|| Slurm::start().map(Arc::new), Ok)?;
                job.variables.push(("SLURM_CONF".into(), slurm.configuration().into()));
                job.launcher
                    .extend(through.iter().flat_map(|_| words("salloc -N2 --ntasks-per-node=2")));
                // Or a spawned step would wait for this one's CPUs.
                job.variables
                    .extend(through.is_none().then(|| ("SLURM_OVERLAP".into(), "1".into())));
                // The daemons last as long as any entry that needs them.
                let (judge, kept) = (entry.judge, self.slurm.insert(slurm).clone());
                entry.judge = Box::new(move |output, success| {
                    let _ = &kept;
                    judge(output, success)
                });
                (
                    None,
                    format!("srun --mpi={kind} -N2 --ntasks-per-node=2 --kill-on-bad-exit=1"),
                    "",
                )
            }
            Launcher::Hydra => (
                Some(self.cache.mpich()?),
                "mpiexec.hydra -launcher fork -hosts localhost,127.0.0.1 -ppn 2 -n 4".into(),
                "--hand-over hydra -launcher fork -hosts localhost,127.0.0.1 -ppn 2",
            ),
            Launcher::Prterun => {
                job.launcher.extend(ISOLATED.map(OsString::from));
                // It takes every name of this machine for one node.
                job.variables.push(("WEFT_RANKS_PER_NODE".into(), "2".into()));
                let package = format!("openmpi={OPEN_MPI}");
                (
                    Some(self.cache.conda(&format!("openmpi-{OPEN_MPI}"), &[&package])?),
                    "prterun --allow-run-as-root --map-by :OVERSUBSCRIBE --bind-to none -n 4"
                        .into(),
                    "--hand-over prterun --allow-run-as-root -hosts localhost,127.0.0.1 -ppn 2",
                )
            }
        };
        if let Some(home) = home {
            let inherited = env::var_os("PATH").unwrap_or_default();
            let path = [home.join("bin")].into_iter().chain(env::split_paths(&inherited));
            job.variables.push(("PATH".into(), env::join_paths(path)?));
        }
        match through {
            Some(options) => {
                job.launcher.push(self.mpiexec.clone().into());
                job.launcher.extend(words(handed).chain(words(options)));
            }
            None => job.launcher.extend(words(&direct)),
        }
        Ok(entry)
    }
}
