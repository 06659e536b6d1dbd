//! The `WEFT_*` environment variables. They are read once.

use std::sync::LazyLock;

use crate::{Error, ErrorKind};

/// One variable.
pub struct Setting {
    /// Its name.
    pub name: &'static str,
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

trait Value: Sized {
    const CHOICES: &str;

    fn parse(lowercase: &str) -> Option<Self>;
}

impl Value for bool {
    const CHOICES: &str = "on or off";

    fn parse(lowercase: &str) -> Option<bool> {
        match lowercase {
            "on" | "1" | "true" | "yes" => Some(true),
            "off" | "0" | "false" | "no" => Some(false),
            _ => None,
        }
    }
}

impl Value for ExportPolicy {
    const CHOICES: &str = "all or staging";

    fn parse(lowercase: &str) -> Option<ExportPolicy> {
        match lowercase {
            "all" => Some(ExportPolicy::All),
            "staging" => Some(ExportPolicy::Staging),
            _ => None,
        }
    }
}

fn parse<T: Value>(name: &str, default: &str, given: Option<String>) -> Result<T, Error> {
    let text = given.as_deref().map(str::trim).filter(|text| !text.is_empty()).unwrap_or(default);
    T::parse(&text.to_lowercase()).ok_or_else(|| {
        Error::new(ErrorKind::Setting, format!("{name} is \"{text}\": set it to {}", T::CHOICES))
    })
}

macro_rules! settings {
    ($($field:ident: $type:ty = $name:literal, $default:literal, $meaning:literal;)*) => {
        /// Every setting.
        pub const TABLE: &[Setting] = &[$(Setting { name: $name, default: $default, meaning: $meaning }),*];

        #[derive(Debug)]
        pub(crate) struct Settings {
            $(pub $field: $type,)*
        }

        impl Settings {
            fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Settings, Error> {
                Ok(Settings { $($field: parse($name, $default, variable($name))?,)* })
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

#[inline]
pub(crate) fn get() -> Result<&'static Settings, &'static Error> {
    static SETTINGS: LazyLock<Result<Settings, Error>> = LazyLock::new(|| {
        Settings::read(|name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
    });
    SETTINGS.as_ref()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<Settings, Error> {
        Settings::read(|asked| (asked == name).then(|| value.to_owned()))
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
            "WEFT_GPU is \"maybe\": set it to on or off"
        );
    }

    #[test]
    fn the_manual_lists_every_setting() {
        let manual =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md"))
                .unwrap();
        for Setting { name, default, meaning } in TABLE {
            let row = format!("| `{name}` | `{default}` | {meaning} |");
            assert!(manual.contains(&row), "docs/settings.md lacks the row\n{row}");
        }
    }
}
