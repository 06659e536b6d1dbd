//! The results as SVG: a panel for each test, and a line for each kind of memory.

use std::fs::{self, OpenOptions};
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use weft_live::Test;

use super::axis::Axis;
use super::results::{Point, Results, captions, unit};

const PANEL: (f64, f64) = (500.0, 350.0);
const MARGIN: f64 = 24.0;
const LINE: f64 = 19.0;

/// Colours that the colour-blind can tell apart. Marks differ too, for print.
const COLOURS: [&str; 9] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#882255",
    "#999933",
];
const MARKS: [&str; 4] = [
    "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
    "m-3-3h6v6h-6z",
    "m0-4.5l4 7.5h-8z",
    "m0-4.5l4.5 4.5l-4.5 4.5l-4.5-4.5z",
];

const HEADING: &str = r#"font-size="17" font-weight="bold""#;
const TITLE: &str = r#"font-size="15" font-weight="bold""#;
const QUIET: &str = r##"fill="#555""##;
const CENTRED: &str = r#"text-anchor="middle""#;

fn unwritable(path: &Path) -> String {
    format!("cannot write the plot to `{}`", path.display())
}

/// Fails if [`write`] would, and changes nothing.
pub(super) fn try_path(path: &Path) -> Result<()> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_other = ["png", "pdf", "jpg", "jpeg", "gif", "eps"].contains(&&*extension);
    ensure!(!is_other, "the plot is SVG, so name it `{}`", path.with_extension("svg").display());
    match OpenOptions::new().append(true).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            // If the path is a link, what has been made is its target.
            fs::write(path, "").and_then(|()| fs::remove_file(path.canonicalize()?))
        }
        opened => opened.map(drop),
    }
    .with_context(|| unwritable(path))
}

pub(super) fn write(results: &Results, path: &Path) -> Result<()> {
    fs::write(path, draw(results)).with_context(|| unwritable(path))
}

#[derive(Default)]
struct Drawing(Vec<String>);

fn escaped(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn outline(points: impl IntoIterator<Item = (f64, f64)>) -> String {
    Vec::from_iter(points.into_iter().map(|(x, y)| format!("{x:.1},{y:.1}"))).join(" ")
}

fn colour(series: usize) -> &'static str {
    COLOURS[series % COLOURS.len()]
}

impl Drawing {
    fn text(&mut self, (x, y): (f64, f64), style: &str, text: &str) {
        self.0.push(format!(r#"<text x="{x:.1}" y="{y:.1}" {style}>{}</text>"#, escaped(text)));
    }

    fn line(&mut self, points: impl IntoIterator<Item = (f64, f64)>, colour: &str, width: f64) {
        let points = outline(points);
        self.0.push(format!(
            r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{width}"/>"#
        ));
    }

    /// A browser shows the `tip` when the pointer is on the mark.
    fn mark(&mut self, (x, y): (f64, f64), series: usize, tip: &str) {
        let (shape, colour, tip) = (MARKS[series % MARKS.len()], colour(series), escaped(tip));
        self.0.push(format!(
            r#"<path d="M{x:.1} {y:.1}{shape}" fill="{colour}"><title>{tip}</title></path>"#
        ));
    }

    /// Gives the height that it has reached.
    fn header(&mut self, results: &Results, width: f64) -> f64 {
        let mut y = MARGIN + 8.0;
        let method = "Lines are medians, and bands reach the quartiles.".to_owned();
        for (index, line) in results.machine.lines().iter().chain([&method]).enumerate() {
            // A letter is about 7 pixels wide.
            for line in textwrap::wrap(line, ((width - 2.0 * MARGIN) / 7.0) as usize) {
                self.text((MARGIN, y), if index == 0 { HEADING } else { QUIET }, &line);
                y += LINE;
            }
        }
        self.text((MARGIN, y + 8.0), "", "Memory:");
        let (mut x, mut y) = (MARGIN + 66.0, y + 4.0);
        for (series, memory) in results.memories().into_iter().enumerate() {
            let room = 58.0 + 7.0 * memory.len() as f64;
            if x + room > width {
                (x, y) = (MARGIN + 66.0, y + LINE);
            }
            self.line([(x, y), (x + 26.0, y)], colour(series), 2.0);
            self.mark((x + 13.0, y), series, memory);
            self.text((x + 32.0, y + 4.0), "", memory);
            x += room;
        }
        y + 12.0
    }

    fn panel(&mut self, results: &Results, test: Test, (x, y): (f64, f64)) {
        let (left, right) = (x + 94.0, x + PANEL.0 - MARGIN);
        let (top, bottom) = (y + 54.0, y + PANEL.1 - 52.0);
        let across = Axis::binary(results.of(test).map(|point| point.bytes as f64), left..right);
        let up = Axis::decimal(results.of(test).flat_map(Point::figures), bottom..top);

        for (value, label) in &up.ticks {
            let y = up.pixel(*value);
            self.line(
                [(left, y), (right, y)],
                if label.is_empty() { "#f2f2f2" } else { "#ddd" },
                1.0,
            );
            if !label.is_empty() {
                self.text((left - 6.0, y + 4.0), r#"font-size="11" text-anchor="end""#, label);
            }
        }
        for (value, label) in &across.ticks {
            let x = across.pixel(*value);
            self.line([(x, top), (x, bottom)], "#ddd", 1.0);
            self.text((x, bottom + 16.0), &format!(r#"font-size="11" {CENTRED}"#), label);
        }
        self.line([(left, top), (left, bottom), (right, bottom)], "#555", 1.0);

        let (figure, size) = captions(test);
        let (quantity, better) =
            if test == Test::Bandwidth { ("bandwidth", "higher") } else { ("time", "lower") };
        self.text((left, top - 28.0), TITLE, &test.to_string());
        self.text((left, top - 11.0), QUIET, &format!("{figure}; {better} is better"));
        self.text(((left + right) / 2.0, bottom + 36.0), CENTRED, &format!("{size} size"));
        let middle = (x + MARGIN + 6.0, (top + bottom) / 2.0);
        let turned = format!(r#"{CENTRED} transform="rotate(-90 {} {})""#, middle.0, middle.1);
        self.text(middle, &turned, &format!("{quantity} ({})", unit(test)));

        for (series, memory) in results.memories().into_iter().enumerate() {
            let points = Vec::from_iter(results.of(test).filter(|point| point.memory == memory));
            let [low, median, high] = [0, 1, 2].map(|figure| {
                let place =
                    |it: &&Point| (across.pixel(it.bytes as f64), up.pixel(it.figures()[figure]));
                Vec::from_iter(points.iter().map(place))
            });
            let (band, colour) =
                (outline(low.into_iter().chain(high.into_iter().rev())), colour(series));
            self.0.push(format!(r#"<polygon points="{band}" fill="{colour}" opacity="0.15"/>"#));
            self.line(median.clone(), colour, 2.0);
            for (place, point) in median.into_iter().zip(points) {
                let (bytes, value) = (weft_settings::Size(point.bytes), point.figures()[1]);
                let value = super::table::rounded(value);
                self.mark(
                    place,
                    series,
                    &format!("{test}, {memory}, {bytes}: {value} {}", unit(test)),
                );
            }
        }
    }
}

fn draw(results: &Results) -> String {
    let (tests, mut drawing) = (results.tests(), Drawing::default());
    let columns = tests.len().min(if tests.len() > 4 { 3 } else { 2 });
    let width = PANEL.0 * columns as f64;
    let top = drawing.header(results, width);
    for (index, &test) in tests.iter().enumerate() {
        let (column, row) = ((index % columns) as f64, (index / columns) as f64);
        drawing.panel(results, test, (column * PANEL.0, top + row * PANEL.1));
    }
    let height = top + PANEL.1 * tests.len().div_ceil(columns) as f64;
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%" height="100%" fill="white"/>
{}
</svg>
"##,
        drawing.0.join("\n")
    )
}
