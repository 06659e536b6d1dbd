//! `weft bench`: measures messages and collectives on the machine at hand.

mod axis;
mod job;
mod machine;
mod options;
mod plot;
mod results;
mod table;
mod work;

use indicatif::{ProgressBar, ProgressStyle};
use weft_settings::Size;

pub(crate) use self::job::FOR_PARENT;
pub(crate) use self::options::Arguments;
use self::results::Results;
use self::work::Event;
use crate::exit::{Exit, print, print_json};

pub(crate) fn run(arguments: Arguments) -> Result<(), Exit> {
    let mut audience = Audience {
        results: Results::default(),
        bar: ProgressBar::hidden(),
        wants_text: !arguments.json,
        printed: Ok(()),
    };
    let job = job::Job { ranks: arguments.ranks.unwrap_or(2) as usize };
    let outcome = job.run(|rank, tell| work::work(&arguments, rank, tell), |it| audience.hear(it));
    if let Some(caveat) = table::caveat(&audience.results.results) {
        audience.show(&caveat);
    }
    let Audience { mut results, bar, printed, .. } = audience;
    bar.finish_and_clear();
    if results.results.is_empty() && results.failures.is_empty() {
        return outcome;
    }

    // Whatever went wrong, what has been measured is kept.
    results.failures.extend(outcome.as_ref().err().map(|exit| exit.message.clone()));
    let printed = if arguments.json { print_json(&results) } else { printed };
    let path = arguments.plot.filter(|_| !results.results.is_empty());
    let drawn = path.map_or(Ok(()), |path| plot::write(&results, &path));
    if results.failures.is_empty() {
        return printed.and(Ok(drawn?));
    }
    let unwritten = [printed.err(), drawn.err().map(Exit::from)];
    results.failures.extend(unwritten.into_iter().flatten().map(|exit| exit.message));
    let failures = options::distinct(results.failures).join("\nweft bench: ");
    Err(Exit::new(outcome.err().map_or(1, |exit| exit.status), failures))
}

/// Keeps the events, and shows each test's table as soon as it is complete.
struct Audience {
    results: Results,
    bar: ProgressBar,
    wants_text: bool,
    printed: Result<(), Exit>,
}

impl Audience {
    fn hear(&mut self, event: Event) {
        match event {
            Event::Started { machine, points } => {
                self.show(&format!("{}\n{}", machine.lines().join("\n"), table::LEGEND));
                self.results.machine = machine;
                // It draws on standard error, and only if that is a terminal.
                let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {wide_msg}");
                self.bar = ProgressBar::new(points as u64).with_style(style.expect("it is valid"));
            }
            Event::Measuring { test, memory, bytes, done } => {
                self.bar.set_position(done as u64);
                self.bar.set_message(format!("{test}, {memory}, {}", Size(bytes)));
            }
            Event::Measured(point) => self.results.results.push(point),
            Event::Failed(why) => self.results.failures.push(why),
            Event::Finished(test) if self.results.tests().contains(&test) => {
                self.show(&table::table(&self.results, test));
            }
            Event::Finished(_) => {}
        }
    }

    fn show(&mut self, text: &str) {
        if self.wants_text && self.printed.is_ok() {
            self.printed = self.bar.suspend(|| print(text));
        }
    }
}
