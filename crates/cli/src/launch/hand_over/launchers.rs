//! The launchers that can take a job, and the choice among them.

use std::env;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Order;
use crate::launch::environment::is_executable;
use crate::launch::hosts::allocation::{self, Manager};
use crate::launch::options::ForeignOption;

pub(super) const CURE: &str = "put MPICH's `mpiexec.hydra` (in the package mpich) or PRRTE's \
    `prterun` (in Open MPI 5) on PATH on every host, or run inside an allocation of Slurm or Flux";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Launcher {
    Srun,
    Hydra,
    Prterun,
    Flux,
}

impl Launcher {
    /// The error says what the option needs.
    pub(crate) fn parse(name: &str) -> Result<Launcher, String> {
        match &*name.to_ascii_lowercase() {
            "srun" | "slurm" => Ok(Launcher::Srun),
            "hydra" => Ok(Launcher::Hydra),
            "prterun" | "prrte" => Ok(Launcher::Prterun),
            "flux" => Ok(Launcher::Flux),
            _ => Err("srun, hydra, prterun or flux".into()),
        }
    }

    pub(super) fn program(self) -> &'static str {
        match self {
            Launcher::Srun => "srun",
            Launcher::Hydra => "mpiexec.hydra",
            Launcher::Prterun => "prterun",
            Launcher::Flux => "flux",
        }
    }

    /// The variable in which it tells a process its rank.
    pub(super) fn rank_variable(self) -> &'static str {
        match self {
            Launcher::Srun => "SLURM_PROCID",
            Launcher::Hydra => "PMI_RANK",
            Launcher::Prterun => "PMIX_RANK",
            Launcher::Flux => "FLUX_TASK_RANK",
        }
    }

    /// How it spells `option`, if that is one of its own.
    pub(super) fn spelling(self, option: &ForeignOption) -> Option<&'static str> {
        let own = match self {
            Launcher::Hydra => {
                "-launcher -launcher-exec -bootstrap -rmk -demux -topolib -iface -localhost -v \
                 -verbose -enable-x -disable-x -disable-hostname-propagation -print-all-exitcodes"
            }
            Launcher::Prterun => "--prtemca --pmixmca --gpmixmca --allow-run-as-root",
            Launcher::Srun | Launcher::Flux => "",
        };
        own.split_whitespace().find(|name| name.trim_start_matches('-') == option.bare_name())
    }

    fn find(self) -> Option<PathBuf> {
        let path = env::var_os("PATH")?;
        let mut files = env::split_paths(&path).map(|folder| folder.join(self.program()));
        files.find(|file| is_executable(file) && !is_weft(file))
    }
}

/// A site may link other launchers' names to Weft's.
fn is_weft(file: &Path) -> bool {
    let file = file.canonicalize().unwrap_or_default();
    file.ends_with("weft") || env::current_exe().is_ok_and(|own| own == file)
}

/// The first that is installed of: the one whose options say how to reach the hosts, the allocation's
/// own, Hydra, PRRTE, and `srun`, which then asks for the nodes itself.
pub(super) fn choose(order: &Order) -> Result<(Launcher, PathBuf), String> {
    let found = |launcher: Launcher| Some((launcher, launcher.find()?));
    if let Some(launcher) = order.launcher {
        let program = launcher.program();
        return found(launcher)
            .ok_or(format!("--hand-over needs `{program}`, which is not on PATH"));
    }
    let addressed = order.foreign.iter().filter_map(|option| match option.bare_name() {
        "launcher" | "launcher-exec" | "bootstrap" | "rmk" => Some(Launcher::Hydra),
        "prtemca" => Some(Launcher::Prterun),
        _ => None,
    });
    let native = match allocation::manager() {
        Some(Manager::Slurm) => Some(Launcher::Srun),
        Some(Manager::Flux) => Some(Launcher::Flux),
        _ => None,
    };
    let others = [Launcher::Hydra, Launcher::Prterun, Launcher::Srun];
    addressed.chain(native).chain(others).find_map(found).ok_or_else(|| {
        let far = order.layout.used().find(|(host, _)| !host.is_here());
        let far = far.map_or("", |(host, _)| &host.name);
        format!("starting ranks on `{far}` takes another launcher, and there is none; {CURE}")
    })
}
