//! Completes the launcher's command line, by having its parser read the words so far.

use std::ffi::OsString;

use super::words::{Sort, Words};
use super::{HELP, Parser, table};
use crate::completions::Offer;

/// Words that some option takes. Each is offered where the parser accepts it.
const VOCABULARY: &str = "hwthread core l1cache l2cache l3cache numa package socket node slot none fill span bind map \
     srun hydra prterun flux";

pub(crate) fn complete(before: &[OsString], word: &str) -> Offer {
    let mut words = Words::new(before.to_vec());
    loop {
        // A bad value is the business of the real start.
        while words.next_option().unwrap_or(false) {
            let _ = table::find(&words.option).map(|it| it(&mut Parser::default(), &mut words));
            if let Some(sort) = words.lacking {
                return values(&words.option, sort);
            }
        }
        match words.command() {
            (_, true) => {}
            (command, _) if !command.is_empty() => return Offer::Files,
            _ if !word.starts_with('-') => return Offer::Programs,
            _ => {
                return match word.split_once('=') {
                    Some((option, _)) => {
                        complete(&[option.into()], "").after(&format!("{option}="))
                    }
                    None => options(word),
                };
            }
        }
    }
}

fn options(word: &str) -> Offer {
    let spelt = |name: &str| match word.starts_with("--") && name.len() > 3 {
        true => format!("--{}", name.trim_start_matches('-')),
        false => name.to_owned(),
    };
    let usual = Vec::from_iter(table::names().map(|(name, _)| (spelt(name), meaning(name))));
    if usual.iter().any(|(name, _)| name.starts_with(word)) {
        return Offer::Words(usual);
    }
    Offer::Words(
        usual.into_iter().map(|(name, text)| (name.replacen("--", "-", 1), text)).collect(),
    )
}

/// The first clause of what the help says about an option, if it has an entry there.
fn meaning(option: &str) -> String {
    let mut entries = HELP.split("\n  -").skip(1).map(|entry| format!("-{entry}"));
    let text = entries.find_map(|entry| {
        let (names, text) = entry.split("\n\n").next()?.split_once("  ")?;
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        names.split([' ', ',', '\n']).any(|name| name == option).then_some(text)
    });
    let ends = [". ", ": ", "; ", " ("];
    ends.iter().fold(text.unwrap_or_default(), |text, end| text.split(end).take(1).collect())
}

fn values(option: &str, sort: Sort) -> Offer {
    let accepts = |value: &&str| {
        let mut words = Words::new(vec![value.into()]);
        table::find(option).is_ok_and(|action| action(&mut Parser::default(), &mut words).is_ok())
    };
    let plain = |names: Vec<&str>| {
        Offer::Words(names.iter().map(|it| (it.to_string(), "".into())).collect())
    };
    match sort {
        Sort::Folder => Offer::Folders,
        Sort::File => Offer::Files,
        Sort::Variable => plain(weft_settings::names().collect()),
        Sort::Parsed if !accepts(&"?") => {
            plain(VOCABULARY.split(' ').chain(table::HANDLERS).filter(accepts).collect())
        }
        Sort::Parsed | Sort::Text => plain(vec![]),
    }
}
