//! `weft status`: asks a running job what its ranks wait for.

use weft_status::{Job, Survey};

use crate::exit::{Exit, print, print_json};

/// Show what each rank of a running job waits for, and name any deadlock
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The job's name, or the process id of its launcher or of a rank. Needed only if you run several
    job: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(options: Arguments) -> Result<(), Exit> {
    let surveys = Vec::from_iter(choose(options.job.as_deref())?.iter().map(Job::survey));
    if options.json {
        print_json(&surveys)?;
    } else {
        print(&text(&surveys))?;
    }
    match surveys.iter().any(|survey| !survey.deadlocks.is_empty()) {
        true => Err(Exit::new(1, "the job is deadlocked")),
        false => Ok(()),
    }
}

/// What the ranks that this process has started wait for, if any has begun MPI.
pub(crate) fn of_own_ranks() -> Option<String> {
    let own = Job::all().ok()?.into_iter().filter(|job| job.stems_from(std::process::id()));
    Some(text(&Vec::from_iter(own.map(|job| job.survey())))).filter(|text| !text.is_empty())
}

fn text(surveys: &[Survey]) -> String {
    Vec::from_iter(surveys.iter().map(Survey::to_string)).join("\n").trim_end().to_owned()
}

/// The jobs that a name stands for. A launcher has several if one has spawned others.
fn choose(name: Option<&str>) -> Result<Vec<Job>, Exit> {
    let unlisted = |error| Exit::new(1, format!("cannot list this machine's sockets: {error}"));
    let all = Job::all().map_err(unlisted)?;
    let is_named = |job: &&Job| match name {
        None => all.len() == 1,
        Some(name) => job.name() == name || name.parse().is_ok_and(|pid| job.stems_from(pid)),
    };
    let chosen = Vec::from_iter(all.iter().filter(is_named).cloned());
    if !chosen.is_empty() {
        return Ok(chosen);
    }
    let describe = |job: &Job| format!("\n  {}  {} x {}", job.name(), job.size(), job.program());
    let list = String::from_iter(all.iter().map(describe));
    let message = match name {
        _ if all.is_empty() => {
            "you have no job on this machine whose ranks are past MPI_Init".to_owned()
        }
        Some(name) => format!("`{name}` is none of your jobs on this machine, which are:{list}"),
        None => format!("you have several jobs on this machine; name one:{list}"),
    };
    Err(Exit::new(1, message))
}
