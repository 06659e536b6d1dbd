//! The nodes that a batch system has given to the job in which the launcher runs.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use super::list::{self, slot_count};
use super::{Host, distinct, slurm_name};
use crate::enclosing;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Manager {
    Flux,
    Slurm,
    Pbs,
    Lsf,
    GridEngine,
}

/// Each with the variable that gives it away. Flux comes first, since it runs inside the others.
const MANAGERS: [(Manager, &str); 5] = [
    (Manager::Flux, "FLUX_URI"),
    (Manager::Slurm, "SLURM_JOB_NODELIST"),
    (Manager::Pbs, "PBS_NODEFILE"),
    (Manager::Lsf, "LSB_MCPU_HOSTS"),
    (Manager::GridEngine, "PE_HOSTFILE"),
];

fn find() -> Option<(Manager, &'static str, String)> {
    MANAGERS.into_iter().find_map(|(manager, variable)| {
        Some((manager, variable, env::var(variable).ok().filter(|value| !value.is_empty())?))
    })
}

pub(crate) fn manager() -> Option<Manager> {
    find().map(|(manager, ..)| manager)
}

/// Gives none outside an allocation, in one that is only this machine, and in a process that is itself
/// one of several tasks, which would each take all the nodes.
pub(crate) fn hosts() -> Result<Vec<Host>, String> {
    let is_free = !enclosing::is_rank() || enclosing::is_in_slurm_shell();
    let Some((manager, variable, value)) = find().filter(|_| is_free) else {
        return Ok(Vec::new());
    };
    let hosts = match manager {
        Manager::Flux if env::var_os("FLUX_TASK_RANK").is_some() => Ok(Vec::new()),
        Manager::Slurm if weft_pmi::slurm_tasks().is_some() => Ok(Vec::new()),
        Manager::Flux => flux(),
        Manager::Slurm => slurm(&value, &env::var("SLURM_TASKS_PER_NODE").unwrap_or_default()),
        Manager::Pbs => list::read(Path::new(&value)),
        Manager::Lsf => pairs(&value),
        Manager::GridEngine => list::read_with(Path::new(&value), |line| {
            pairs(&Vec::from_iter(line.split(' ').take(2)).join(" "))
        }),
    };
    let mut hosts = hosts.map_err(|error| {
        format!("cannot use the allocation of {variable}: {error}; name the hosts with -hosts")
    })?;
    // A script runs on one of its nodes, under whatever name. Only `salloc` leaves its shell outside.
    let is_inside = manager != Manager::Slurm || slurm_name().is_some();
    if is_inside && distinct(&hosts).len() == 1 {
        hosts.clear();
    }
    Ok(hosts)
}

/// `tasks` is like `4(x2),1`.
pub(super) fn slurm(nodes: &str, tasks: &str) -> Result<Vec<Host>, String> {
    let mut hosts = list::parse(nodes)?;
    let mut rest = hosts.iter_mut();
    for group in tasks.split(',').filter(|group| !group.is_empty()) {
        let (slots, times) = group.trim_end_matches(')').split_once("(x").unwrap_or((group, "1"));
        let (slots, times) = (slot_count(slots)?, slot_count(times)?);
        rest.by_ref().take(times).for_each(|host| host.slots = Some(slots));
    }
    Ok(hosts)
}

/// Reads `HOST SLOTS HOST SLOTS...`.
fn pairs(text: &str) -> Result<Vec<Host>, String> {
    let words = Vec::from_iter(text.split_whitespace());
    let entry = |pair: &[&str]| list::parse(&format!("{}:{}", pair[0], pair.get(1).unwrap_or(&"")));
    Ok(words.chunks(2).map(entry).collect::<Result<Vec<_>, _>>()?.concat())
}

fn flux() -> Result<Vec<Host>, String> {
    let ask = |words: &str| {
        let mut flux = Command::new("flux");
        let output =
            flux.args(words.split(' ')).stdin(Stdio::null()).stderr(Stdio::inherit()).output();
        let output = output.map_err(|error| format!("cannot run `flux`: {error}"))?;
        let answer = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        output.status.success().then_some(answer).ok_or(format!("`flux {words}` failed"))
    };
    let mut hosts = list::parse(&ask("getattr hostlist")?)?;
    let cores = slot_count(&ask("resource list -s all -no {ncores}")?)?;
    let each = (cores / hosts.len()).max(1);
    hosts.iter_mut().for_each(|host| host.slots = Some(each));
    Ok(hosts)
}
