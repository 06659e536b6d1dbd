//! Tells each launcher where the ranks go, in its own words.

use std::env;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::Command;

use anyhow::Context;
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::{Launcher, Order, is_stale};
use crate::exit::Exit;
use crate::launch::hosts::{Host, Layout, Run, slurm_name};
use crate::launch::label::Label;

/// What `sbatch` leaves for `srun` to take as defaults, and which would contradict the layout.
const SLURM_DEFAULTS: &str = "SLURM_NTASKS_PER_NODE SLURM_NTASKS_PER_SOCKET SLURM_NTASKS_PER_CORE \
    SLURM_NNODES SLURM_JOB_NUM_NODES SLURM_DISTRIBUTION";

/// A step that this one spawns reads the same file of hosts from its top, and needs a line for each rank.
const SPAWNED_RANKS: usize = 4096;

/// Names a file with the host of each rank.
pub(super) const SLURM_HOSTS: &str = "SLURM_HOSTFILE";

#[derive(Default)]
pub(super) struct Translation {
    /// What will not be as the command line says.
    pub(super) notes: Vec<String>,
    /// It has no name, so that nothing is left to remove. It stays open when this process becomes
    /// the launcher.
    pub(super) host_file: Option<File>,
}

/// Adds all that comes before the program to `command`.
pub(super) fn translate(
    launcher: Launcher,
    order: &mut Order,
    command: &mut Command,
) -> Result<Translation, Exit> {
    let (mut out, mut unused) = (Translation::default(), Vec::new());
    for option in &order.foreign {
        match launcher.spelling(option) {
            Some(name) => drop(command.arg(name).args(&option.values)),
            None => unused.extend(option.complaint()),
        }
    }
    let usable: &[&str] = match launcher {
        Launcher::Srun => out.srun(order, command).map(|()| &[][..]),
        Launcher::Hydra => out.hydra(order, command).map(|()| &["user", "ifhn"][..]),
        Launcher::Prterun => out.prterun(order, command).map(|()| &["user", "port"][..]),
        Launcher::Flux => out.flux(order, command).map(|()| &[][..]),
    }?;
    for (key, _) in order.layout.nodes.iter().flat_map(|host| &host.access) {
        let text = format!("the hosts' `{key}`");
        unused.extend((!usable.contains(key) && !unused.contains(&text)).then_some(text));
    }
    if !unused.is_empty() {
        let program = launcher.program();
        out.notes.push(format!("ignoring {}: {program} takes no such settings", unused.join(", ")));
    }
    Ok(out)
}

fn size(order: &Order) -> usize {
    order.layout.runs.iter().map(|run| run.ranks).sum()
}

fn job_name(order: &Order) -> String {
    let name = Path::new(&order.job.programs[0].name).file_name().unwrap_or_default();
    format!("--job-name={}", name.display())
}

fn reader(order: &Order) -> String {
    order.job.reader.map_or("none".into(), |rank| rank.to_string())
}

/// The nodes that have no rank, where spawned ones may go.
fn spare(layout: &Layout) -> impl Iterator<Item = Run> {
    let idle = layout.loads().into_iter().enumerate().filter(|(_, ranks)| *ranks == 0);
    idle.map(|(node, _)| Run { node, ranks: layout.nodes[node].slots.unwrap_or(1) })
}

/// The host's settings that have one of `keys`, as fields of a host file.
fn fields(host: &Host, keys: [&str; 2]) -> String {
    let known = host.access.iter().filter(|(key, _)| keys.contains(key));
    known.map(|(key, value)| format!(" {key}={value}")).collect()
}

/// The fewest runs that give all of `runs` when they are repeated. The last may be cut short.
fn period(runs: &[Run]) -> &[Run] {
    let Some(length) = (1..runs.len()).find(|&at| runs[at].node == runs[0].node) else {
        return runs;
    };
    let repeats = |at: usize| {
        let (run, model) = (runs[at], runs[at % length]);
        run == model || (at + 1 == runs.len() && run.node == model.node && run.ranks < model.ranks)
    };
    if (length..runs.len()).all(repeats) { &runs[..length] } else { runs }
}

impl Translation {
    /// Gives the path under which the launcher finds these lines.
    fn write_hosts(&mut self, lines: impl Iterator<Item = String>) -> Result<String, Exit> {
        let text: String = lines.map(|line| line + "\n").collect();
        let write = || -> anyhow::Result<File> {
            let mut file = File::from(memfd_create("hosts", MFdFlags::empty())?);
            file.write_all(text.as_bytes())?;
            file.rewind()?;
            Ok(file)
        };
        let file = self.host_file.insert(write().context("cannot write the list of hosts")?);
        Ok(format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()))
    }

    fn relabel(&mut self, form: &str) {
        self.notes
            .push(format!("lines will start with `{form}`, the nearest that the launcher has"));
    }

    fn srun(&mut self, order: &Order, command: &mut Command) -> Result<(), Exit> {
        let layout = &order.layout;
        let name =
            |host: &Host| slurm_name().filter(|_| host.is_here()).unwrap_or(host.name.clone());
        let names = Vec::from_iter(layout.nodes.iter().map(name));
        let lines = Vec::from_iter(layout.ranks().map(|node| &names[node]));
        let lines = lines.iter().cycle().take(lines.len() + SPAWNED_RANKS);
        let hosts = self.write_hosts(lines.map(|name| name.to_string()))?;
        for variable in SLURM_DEFAULTS.split_whitespace() {
            command.env_remove(variable);
        }
        // Or this step, and any that it spawns, would wait for the CPUs of one that is running.
        command.env("SLURM_OVERLAP", "1").env(SLURM_HOSTS, hosts);
        if !env::var("SLURM_MPI_TYPE").is_ok_and(|kind| kind.starts_with("pmi")) {
            command.arg("--mpi=pmi2");
        }
        command.arg(format!("--ntasks={}", size(order)));
        command.args(["--distribution=arbitrary", "--cpu-bind=none", "--export=ALL"]);
        command.args(["--kill-on-bad-exit=1", &format!("--input={}", reader(order))]);
        command
            .arg(job_name(order))
            .args(layout.check_room(true).is_err().then_some("--overcommit"));
        if order.job.label.is_some() {
            command.arg("--label");
            self.relabel("RANK: ");
        }
        Ok(())
    }

    fn hydra(&mut self, order: &Order, command: &mut Command) -> Result<(), Exit> {
        let (job, layout) = (&order.job, &order.layout);
        if let Some(Host { name, .. }) = layout.nodes.iter().find(|host| host.name.contains(':')) {
            return Err(Exit::usage(format!("Hydra takes no IPv6 address; give `{name}` by name")));
        } else if job.reader.is_some_and(|rank| rank > 0) {
            return Err(Exit::usage(
                "Hydra gives standard input to rank 0 only; leave out --stdin",
            ));
        }
        // Hydra goes round its list, and takes each line for another node.
        let mut runs = period(&layout.runs).to_vec();
        if runs.len() > layout.used().count() {
            let note = "Hydra takes a host that comes up again for another node, so some of its \
                        ranks will use the network among themselves";
            self.notes.push(note.into());
        }
        if runs.len() == layout.runs.len() {
            runs.extend(spare(layout));
        }
        let line = |Run { node, ranks }| {
            let host: &Host = &layout.nodes[node];
            format!("{}:{ranks}{}", host.name, fields(host, ["user", "ifhn"]))
        };
        command.args(["-f", &self.write_hosts(runs.into_iter().map(line))?]);
        // For the jobs that this one spawns.
        for (name, value) in job.environment.set.iter().filter(|(_, value)| !value.is_empty()) {
            command.arg("-genv").args([name, value]);
        }
        match job.label.as_ref().map(Label::pattern) {
            Some(Some(pattern)) => drop(command.args(["-prepend-pattern", &pattern])),
            Some(None) => {
                command.arg("-prepend-rank");
                self.relabel("[RANK] ");
            }
            None => {}
        }
        // Not `-bind-to none`, with which Hydra cannot spawn.
        command.env_remove("HYDRA_BINDING").args(["-n", &size(order).to_string()]);
        Ok(())
    }

    fn prterun(&mut self, order: &Order, command: &mut Command) -> Result<(), Exit> {
        let layout = &order.layout;
        // Each line is a slot, and ranks take them in order.
        let free = spare(layout).flat_map(|run| std::iter::repeat_n(run.node, run.ranks));
        let free = free.take(SPAWNED_RANKS);
        let line = |node: usize| {
            let host = &layout.nodes[node];
            let user = host.access.iter().find(|(key, _)| *key == "user");
            let user = user.map_or(String::new(), |(_, user)| format!("{user}@"));
            format!("{user}{}{}", host.name, fields(host, ["port", ""]))
        };
        command.args(["--hostfile", &self.write_hosts(layout.ranks().chain(free).map(line))?]);
        command.args(["--map-by", "seq:OVERSUBSCRIBE", "--bind-to", "none"]);
        command.args(["--stdin", &reader(order), "-n", &size(order).to_string()]);
        if let Some(label) = &order.job.label {
            command.args(["--output", "tag"]);
            if label.pattern().is_some() {
                self.relabel("[JOB,RANK]<STREAM>: ");
            }
        }
        // It passes on only the variables that are named.
        for (name, _) in env::vars_os().filter(|(name, _)| !is_stale(name)) {
            let text = name.to_string_lossy();
            let is_its_own = ["PMIX_", "PRTE_"].iter().any(|start| text.starts_with(start));
            let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if is_plain && !is_its_own && !["", "HOSTNAME"].contains(&&*text) {
                command.arg("-x").arg(&name);
            }
        }
        Ok(())
    }

    /// Flux takes a number of nodes, and spreads the ranks evenly.
    fn flux(&mut self, order: &mut Order, command: &mut Command) -> Result<(), Exit> {
        let (size, loads) = (size(order), order.layout.loads());
        let used = Vec::from_iter((0..loads.len()).filter(|&node| loads[node] > 0));
        let share = |at: usize| size / used.len() + usize::from(at < size % used.len());
        let blocks =
            Vec::from_iter(used.iter().zip(0..).map(|(&node, at)| Run { node, ranks: share(at) }));
        command.args(["run", &format!("--nodes={}", used.len()), &format!("--ntasks={size}")]);
        command.args(["--exclusive", &job_name(order)]);
        if order.names_hosts {
            let names = Vec::from_iter(used.iter().map(|&node| &*order.layout.nodes[node].name));
            command.arg(format!("--requires=host:{}", names.join(",")));
        }
        if order.layout.runs == blocks {
        } else if order.layout.ranks().eq(used.iter().copied().cycle().take(size)) {
            command.arg("--taskmap=cyclic");
        } else if order.names_hosts {
            return Err(Exit::usage("Flux gives each host the same number of ranks; use -ppn"));
        } else {
            self.notes.push(format!("Flux will spread the ranks evenly over {} nodes", used.len()));
            order.layout.runs = blocks;
        }
        if order.job.label.is_some() {
            command.arg("--label-io");
            self.relabel("RANK: ");
        }
        Ok(())
    }
}
