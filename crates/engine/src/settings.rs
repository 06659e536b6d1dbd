//! The `WEFT_*` environment variables. They are read once, and until then a tool may override them.

use std::sync::LazyLock;

use parking_lot::Mutex;

use crate::{Error, ErrorKind};

/// One variable.
pub struct Setting {
    /// Its name.
    pub name: &'static str,
    /// The names of its values. A tool knows each by its place here.
    pub choices: &'static [&'static str],
    /// Its value when it is unset or empty.
    pub default: &'static str,
    /// What it does.
    pub meaning: &'static str,
}

/// Which GPU memory other ranks may map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExportPolicy {
    All,
    Staging,
}

trait Value: Copy + 'static {
    const CHOICES: &[&str];
    const VALUES: &[Self];
}

impl Value for bool {
    const CHOICES: &[&str] = &["off", "on"];
    const VALUES: &[bool] = &[false, true];
}

impl Value for ExportPolicy {
    const CHOICES: &[&str] = &["all", "staging"];
    const VALUES: &[ExportPolicy] = &[ExportPolicy::All, ExportPolicy::Staging];
}

impl Setting {
    /// The number of the choice that a variable's text names.
    fn parse(&self, text: &str) -> Result<usize, Error> {
        let text = Some(text.trim()).filter(|text| !text.is_empty()).unwrap_or(self.default);
        let lowercase = text.to_lowercase();
        let word = match lowercase.as_str() {
            "1" | "true" | "yes" => "on",
            "0" | "false" | "no" => "off",
            other => other,
        };
        self.choices.iter().position(|&choice| choice == word).ok_or_else(|| {
            let (name, choices) = (self.name, self.choices.join(" or "));
            Error::new(ErrorKind::Setting, format!("{name} is \"{text}\": set it to {choices}"))
        })
    }
}

macro_rules! settings {
    ($($field:ident: $type:ty = $name:literal, $default:literal, $meaning:literal;)*) => {
        /// Every setting.
        pub const TABLE: &[Setting] = &[
            $(Setting { name: $name, choices: <$type>::CHOICES, default: $default, meaning: $meaning }),*
        ];

        #[derive(Debug)]
        pub(crate) struct Settings {
            $(pub $field: $type,)*
        }

        impl Settings {
            fn read(choice: impl Fn(usize) -> Result<usize, Error>) -> Result<Settings, Error> {
                let mut index = 0..;
                Ok(Settings { $($field: <$type>::VALUES[choice(index.next().expect("it has no end"))?],)* })
            }
        }
    };
}

settings! {
    gpu: bool = "WEFT_GPU", "on",
        "Off takes every buffer for host memory, and never calls the CUDA driver.";
    gpu_export: ExportPolicy = "WEFT_GPU_EXPORT", "all",
        "Which GPU memory other ranks may map. With staging, they never map the application's.";
    gpu_idle_test: bool = "WEFT_GPU_IDLE_TEST", "on",
        "Off never asks whether a whole context is idle, which can end a graph capture. It implies WEFT_GPU_EXPORT=staging.";
    gpu_kernels: bool = "WEFT_GPU_KERNELS", "on",
        "Off launches no kernel: copy engines move the data and the CPU reduces it.";
    report: bool = "WEFT_REPORT", "off",
        "On has each rank print, in MPI_Finalize, the routes that its messages took.";
    single_copy: bool = "WEFT_SINGLE_COPY", "on",
        "Off sends large host messages through shared memory, and never reads or writes another process.";
}

/// The choices that no longer depend on the environment.
struct Chosen {
    choices: [Option<usize>; TABLE.len()],
    /// They are in use, and can change no more.
    fixed: bool,
}

static CHOSEN: Mutex<Chosen> = Mutex::new(Chosen { choices: [None; TABLE.len()], fixed: false });

impl Chosen {
    fn choice(&self, index: usize) -> Result<usize, Error> {
        let variable = || std::env::var_os(TABLE[index].name).unwrap_or_default();
        self.choices[index].map_or_else(|| TABLE[index].parse(&variable().to_string_lossy()), Ok)
    }
}

/// The number of a setting's choice, unless its variable names none.
pub fn choice(index: usize) -> Option<usize> {
    CHOSEN.lock().choice(index).ok()
}

/// Whether it is too late to [`choose`].
pub fn are_fixed() -> bool {
    CHOSEN.lock().fixed
}

/// Overrides a setting's variable with one of its choices, and says whether that came in time.
pub fn choose(index: usize, choice: usize) -> bool {
    let mut chosen = CHOSEN.lock();
    if !chosen.fixed {
        chosen.choices[index] = Some(choice);
    }
    !chosen.fixed
}

/// The settings as they stand. Unlike [`get`], it leaves them open to change.
pub(crate) fn peek() -> Result<Settings, Error> {
    let chosen = CHOSEN.lock();
    Settings::read(|index| chosen.choice(index))
}

#[inline]
pub(crate) fn get() -> Result<&'static Settings, &'static Error> {
    static SETTINGS: LazyLock<Result<Settings, Error>> = LazyLock::new(|| {
        let mut chosen = CHOSEN.lock();
        *chosen =
            Chosen { choices: std::array::from_fn(|index| chosen.choice(index).ok()), fixed: true };
        Settings::read(|index| chosen.choice(index))
    });
    SETTINGS.as_ref()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<Settings, Error> {
        Settings::read(|index| {
            TABLE[index].parse(if TABLE[index].name == name { value } else { "" })
        })
    }

    #[test]
    fn values_parse_as_people_type_them() {
        assert!(with("WEFT_REPORT", " TRUE\r").unwrap().report);
        assert!(!with("WEFT_GPU", "0").unwrap().gpu);
        assert!(with("WEFT_GPU", "").unwrap().gpu);
        assert_eq!(with("WEFT_GPU_EXPORT", "Staging").unwrap().gpu_export, ExportPolicy::Staging);
    }

    #[test]
    fn a_bad_value_names_the_setting_and_its_choices() {
        assert_eq!(
            with("WEFT_GPU", "maybe").unwrap_err().message,
            "WEFT_GPU is \"maybe\": set it to off or on"
        );
    }

    #[test]
    fn the_manual_lists_every_setting() {
        let manual =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md"))
                .unwrap();
        for Setting { name, default, meaning, .. } in TABLE {
            let row = format!("| `{name}` | `{default}` | {meaning} |");
            assert!(manual.contains(&row), "docs/settings.md lacks the row\n{row}");
        }
    }
}
