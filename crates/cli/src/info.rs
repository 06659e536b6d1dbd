//! `weft info`: every setting, with its value, where that comes from, and its meaning.

use clap::builder::PossibleValuesParser;
use serde::Serialize;
use weft_settings::{Form, Setting, Stranger};

use crate::VERSION;
use crate::exit::{Exit, print, print_json, say};

/// List every setting with its value, origin and meaning
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Only these settings
    #[arg(value_name = "SETTING", ignore_case = true, hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(weft_settings::names()))]
    names: Vec<String>,

    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Info {
    version: &'static str,
    program: String,
    settings: Vec<Row>,
    unknown: Vec<Unknown>,
}

#[derive(Serialize)]
struct Row {
    name: &'static str,
    /// As Weft understands it, or else as it was given.
    value: String,
    origin: &'static str,
    /// The one that gave the value.
    variable: Option<&'static str>,
    default: &'static str,
    takes: String,
    meaning: &'static str,
    error: Option<String>,
}

#[derive(Serialize)]
struct Unknown {
    name: String,
    nearest: &'static str,
}

impl Row {
    fn of(setting: &Setting) -> Row {
        let Setting { name, default, meaning, .. } = *setting;
        let (variable, text) = setting.given().unzip();
        let text = text.map_or(default.into(), |text| text.to_string_lossy().trim().to_owned());
        let (value, error) = match setting.parse(&text) {
            _ if matches!(setting.form, Form::Text(_)) => (text, None),
            Ok(value) => (setting.show(value), None),
            Err(error) => (text, Some(error.to_string())),
        };
        let origin = if variable.is_some() { "environment" } else { "default" };
        Row { name, value, origin, variable, default, takes: setting.takes(), meaning, error }
    }

    fn text(&self) -> String {
        let Row { name, value, origin, default, takes, meaning, .. } = self;
        let origin = match self.variable {
            Some(variable) if variable != *name => format!("{origin}, as {variable}"),
            _ => origin.to_string(),
        };
        let bad = if self.error.is_some() { ", NOT VALID" } else { "" };
        let usual =
            self.variable.map(|_| format!("; the default is {default}")).unwrap_or_default();
        let mut lines = vec![format!("\n{name} = {value}  ({origin}{bad})")];
        let prose = format!("{meaning} Takes {takes}{usual}.");
        lines.extend(textwrap::wrap(&prose, 76).iter().map(|line| format!("    {line}")));
        lines.join("\n")
    }
}

pub(crate) fn run(Arguments { names, json }: Arguments) -> Result<(), Exit> {
    let is_wanted = |setting: &&Setting| {
        names.is_empty() || names.iter().any(|name| name.eq_ignore_ascii_case(setting.name))
    };
    let strangers = weft_settings::strangers();
    let unknown =
        strangers.iter().cloned().map(|Stranger { name, nearest }| Unknown { name, nearest });
    let info = Info {
        version: VERSION,
        program: std::env::current_exe().unwrap_or_default().display().to_string(),
        settings: weft_settings::all().filter(is_wanted).map(Row::of).collect(),
        unknown: unknown.collect(),
    };
    if json {
        print_json(&info)?;
    } else {
        let rows = Vec::from_iter(info.settings.iter().map(Row::text)).join("\n");
        print(&format!("{VERSION} ({})\n{rows}", info.program))?;
    }
    strangers.iter().for_each(|stranger| say("weft info", &stranger.to_string()));
    let errors = info.settings.into_iter().filter_map(|row| row.error);
    errors
        .reduce(|all, one| format!("{all}\nweft info: {one}"))
        .map_or(Ok(()), |all| Err(Exit::new(1, all)))
}
