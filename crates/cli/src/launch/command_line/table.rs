//! Every option: its names, and what it does.

use weft_settings::spelling;

use super::words::{self, LONG_DASHES, Sort, Words};
use super::{Parser, Request};
use crate::launch::hand_over::Launcher;
use crate::launch::hosts::list;
use crate::launch::label::Label;
use crate::launch::options::{Environment, ForeignOption, launch_variable};
use crate::launch::placement::{Level, Mapping};

type Outcome = Result<(), String>;
type Action = fn(&mut Parser, &mut Words) -> Outcome;

/// Each name has the dashes that it is usually written with. Either number is accepted.
#[expect(clippy::unit_arg, reason = "an action is one assignment, and reads best on one line")]
const OPTIONS: &[(&str, Action)] = &[
    ("-n -np -c", |p, w| Ok(p.section.count = Some(w.count("ranks")?))),
    ("-wdir -wd", |p, w| {
        Ok(p.section.program.folder = Some(w.value(Sort::Folder, "a folder")?.into()))
    }),
    (
        "-path",
        |p, w| Ok(p.section.program.path = Some(w.value(Sort::Folder, "a list of folders")?)),
    ),
    ("-configfile --app", |p, w| p.name_file(w)),
    ("-ppn -N --npernode -perhost", |p, w| Ok(p.per_node = Some(w.count("ranks")?))),
    ("--pernode", |p, _| Ok(p.per_node = Some(1))),
    ("-host -hosts -H -hostlist", |p, w| {
        Ok(p.section.hosts =
            list::parse(&w.value(Sort::Text, "a list of hosts")?.to_string_lossy())?)
    }),
    ("-hostfile -machinefile -f --default-hostfile", |p, w| {
        Ok(p.section.hosts = list::read(w.value(Sort::File, "a file of hosts")?.as_ref())?)
    }),
    ("--hand-over", |p, w| Ok(p.launcher = Some(w.parsed("a launcher", Launcher::parse)?))),
    // Variables.
    ("-env", |p, w| Ok(p.section.program.environment.set.push(w.pair()?))),
    ("-envlist", |p, w| Ok(inherit_only(&mut p.section.program.environment, w.names()?))),
    ("-envnone", |p, _| Ok(p.section.program.environment.inherits_all = Some(false))),
    ("-envall", |p, _| Ok(p.section.program.environment.inherits_all = Some(true))),
    ("-genv", |p, w| Ok(p.job.environment.set.push(w.pair()?))),
    ("-genvlist", |p, w| Ok(inherit_only(&mut p.job.environment, w.names()?))),
    ("-genvnone", |p, _| Ok(p.job.environment.inherits_all = Some(false))),
    ("-genvall", |p, _| Ok(p.job.environment.inherits_all = Some(true))),
    ("-x", export),
    // Cores and GPUs.
    ("--bind-to --bind -binding", |p, w| {
        w.parsed("a part, such as core", |it| p.policy.bind_to(it))
    }),
    ("--map-by", |p, w| w.parsed("a part, such as package", |it| p.policy.map_by(it))),
    ("--rank-by", |p, w| w.parsed("an order, such as fill", |it| p.policy.rank_by(it))),
    ("--cpu-set --cpu-list", |p, w| w.parsed("a list of cores", |it| p.policy.keep_to(it))),
    ("--cpus-per-rank --cpus-per-proc", |p, w| Ok(p.policy.width = Some(w.count("cores")?))),
    ("--npersocket", |p, w| {
        let ranks = Some(w.count("ranks")?);
        Ok(p.policy.mapping = Some(Mapping { ranks, ..Mapping::by(Level::Package) }))
    }),
    ("--bind-to-none", |p, _| p.policy.bind_to("none")),
    ("--bind-to-core", |p, _| p.policy.bind_to("core")),
    ("--bind-to-socket", |p, _| p.policy.bind_to("socket")),
    ("--byslot", |p, _| p.policy.map_by("slot")),
    ("--bynode", |p, _| p.policy.map_by("node")),
    ("--bycore", |p, _| p.policy.map_by("core")),
    ("--bysocket", |p, _| p.policy.map_by("socket")),
    ("--use-hwthread-cpus", |p, _| Ok(p.policy.counts_threads = true)),
    ("--oversubscribe", |p, _| Ok(p.policy.oversubscribe = Some(true))),
    ("--nooversubscribe", |p, _| Ok(p.policy.oversubscribe = Some(false))),
    ("--report-bindings --display-map", |p, _| Ok(p.job.reports_bindings = true)),
    ("--display", |p, w| Ok(p.job.reports_bindings = w.parsed("bind or map", is_display)?)),
    ("--gpus-per-rank -gpus-per-proc", |p, w| {
        Ok(p.job.gpus_per_rank = Some(if w.has_number() { w.count("GPUs")? } else { 1 }))
    }),
    // Input and output.
    ("-l -prepend-rank", |p, _| Ok(p.job.label = Some(Label::parse("[%r] ")?))),
    ("-prepend-pattern", |p, w| Ok(p.job.label = Some(w.parsed("a pattern", Label::parse)?))),
    ("--tag-output", |p, _| Ok(p.job.label = Some(Label::Tag))),
    ("--merge-stderr-to-stdout", |p, _| Ok(p.job.merges_output = true)),
    ("--stdin", |p, w| Ok(p.job.reader = w.parsed("a rank", reader)?)),
    ("-q --quiet", |p, _| Ok(p.job.quiet = true)),
    // The rest.
    (
        "--timeout",
        |p, w| Ok(p.job.timeout = Some(w.parsed("a number of seconds", words::seconds)?)),
    ),
    ("-usize", |p, w| Ok(p.job.universe_size = Some(w.count("ranks")?))),
    ("-initial-errhandler", |p, w| {
        let name = w.parsed("an error handler's name", handler)?;
        Ok(p.job.environment.set.push((launch_variable("mpi_initial_errhandler"), name.into())))
    }),
    ("-memory-alloc-kinds -mpi-memory-alloc-kinds", |p, w| {
        let list = w.value(Sort::Text, "a list of kinds of memory")?;
        Ok(p.job.environment.set.push((launch_variable("mpi_memory_alloc_kinds"), list)))
    }),
    ("-h --help", |p, _| Ok(p.instead = Some(Request::Help))),
    ("-V --version -info", |p, _| Ok(p.instead = Some(Request::Version))),
    // Other launchers' own machinery.
    ("--mca --gmca --omca --pmixmca --gpmixmca --prtemca", |p, w| {
        let (key, value) = w.pair()?;
        foreign(p, w, vec![key, value])
    }),
    (
        "--tune -am --prefix -launcher -launcher-exec -bootstrap -rmk -demux -topolib -iface -localhost",
        |p, w| {
            let value = w.value(Sort::Text, "a value")?;
            foreign(p, w, vec![value])
        },
    ),
    (
        "-v -verbose --noprefix -enable-x -disable-x -disable-hostname-propagation -print-all-exitcodes",
        |p, w| foreign(p, w, Vec::new()),
    ),
    ("--allow-run-as-root", |p, w| foreign(p, w, Vec::new())),
];

/// Other launchers' options that would change the job, and what to do without them.
const MISSING: &[(&str, &str)] = &[
    ("rankfile rf", "list each rank's CPUs with `--bind-to user:0+1,2+3`"),
    ("membind", "start the program under `numactl`"),
    ("nolocal", "name the other hosts with -hosts"),
    ("disable-auto-cleanup enable-recovery with-ft", "a rank that fails always ends the job"),
    (
        "output output-filename outfile-pattern errfile-pattern timestamp-output",
        "label lines with --tag-output, or redirect them in a script that reads $PMI_RANK",
    ),
];

pub(super) fn names() -> impl Iterator<Item = (&'static str, Action)> {
    OPTIONS.iter().flat_map(|&(names, action)| names.split(' ').map(move |name| (name, action)))
}

fn bare(name: &str) -> &str {
    name.trim_start_matches('-')
}

pub(super) fn find(option: &str) -> Result<Action, String> {
    if let Some((_, action)) = names().find(|(name, _)| bare(name) == bare(option)) {
        return Ok(action);
    }
    match MISSING.iter().find(|(names, _)| names.split(' ').any(|name| name == bare(option))) {
        Some((_, advice)) => Err(format!("Weft has no `{option}`; {advice}")),
        None => Err(format!("unknown option `{option}`; {}", suggestion(option))),
    }
}

fn suggestion(option: &str) -> String {
    let (typed, known) = (option.trim_start_matches(LONG_DASHES), || names().map(|(name, _)| name));
    if let Some(name) = spelling::meant(typed, known()) {
        let dash = if option.starts_with(LONG_DASHES) { ", with a plain dash" } else { "" };
        return format!("did you mean `{name}`{dash}?");
    }
    match spelling::nearest(typed, known()) {
        Some(name) => format!("the nearest is `{name}`, and --help lists the rest"),
        None => "--help lists the options".into(),
    }
}

fn foreign(parser: &mut Parser, words: &Words, values: Vec<std::ffi::OsString>) -> Outcome {
    parser.foreign.push(ForeignOption { name: words.option.clone(), values });
    Ok(())
}

fn inherit_only(environment: &mut Environment, names: Vec<std::ffi::OsString>) {
    environment.inherits_all = Some(false);
    environment.listed.extend(names);
}

/// Before the first program `-x` is for the whole job. After it, programs use it to differ.
fn export(parser: &mut Parser, words: &mut Words) -> Outcome {
    let environment = match parser.sections.is_empty() && parser.section.program.source.is_none() {
        true => &mut parser.job.environment,
        false => &mut parser.section.program.environment,
    };
    match words.assignment()? {
        (name, Some(value)) => environment.set.push((name, value)),
        (name, None) => environment.listed.push(name),
    }
    Ok(())
}

fn is_display(list: &str) -> Result<bool, String> {
    let is_known = |it: &str| ["bind", "bindings", "map"].contains(&&*it.to_ascii_lowercase());
    list.split(',').all(is_known).then_some(true).ok_or("bind or map".into())
}

fn reader(text: &str) -> Result<Option<usize>, String> {
    (text != "none").then(|| text.parse().map_err(|_| "a rank or `none`".into())).transpose()
}

pub(super) const HANDLERS: [&str; 3] =
    ["mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"];

fn handler(text: &str) -> Result<&'static str, String> {
    let name = HANDLERS.into_iter().find(|name| text.eq_ignore_ascii_case(name));
    name.ok_or_else(|| format!("one of {}", HANDLERS.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_every_name_and_none_is_taken_twice() {
        let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/launching.md");
        let manual = std::fs::read_to_string(manual).unwrap();
        for (name, _) in names() {
            assert!(manual.split(['`', ' ']).any(|word| word == name), "the manual lacks {name}");
            assert_eq!(names().filter(|(other, _)| bare(other) == bare(name)).count(), 1, "{name}");
        }
    }

    #[test]
    fn the_help_offers_only_real_options() {
        let words = super::super::HELP.split([' ', '\n', ',', ';']);
        for option in words.filter(|word| word.starts_with('-')) {
            assert!(find(option).is_ok(), "{option}");
        }
    }

    #[test]
    fn the_nearest_option_is_offered() {
        for (typed, meant) in [
            ("--report-binding", "--report-bindings"),
            ("--report", "--report-bindings"),
            ("--bindto", "--bind-to"),
            ("--MAP_BY", "--map-by"),
            ("--gpus-per-task", "--gpus-per-rank"),
            ("--allow-root", "--allow-run-as-root"),
            ("--config", "-configfile"),
            ("--tag", "--tag-output"),
            ("–np", "-np"),
        ] {
            let error = find(typed).unwrap_err();
            assert!(error.contains(&format!(" `{meant}`")), "{error}");
        }
    }
}
