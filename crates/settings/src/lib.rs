//! Weft's settings: one table of the `WEFT_*` variables, which feeds the library, MPI_T, `weft info`
//! and the manual.

#![forbid(unsafe_code)]

mod chosen;
mod setting;
mod size;
pub mod spelling;
mod strangers;
mod table;

pub use chosen::{are_fixed, choose, get, peek, value};
pub use setting::{BadValue, Form, Setting};
pub use size::Size;
pub use strangers::{Stranger, strangers};
pub use table::{Checking, ExportPolicy, Settings, Switch, TABLE, TOOLS};

/// The library's settings, then those of the tools.
pub fn all() -> impl Iterator<Item = &'static Setting> {
    TABLE.iter().chain(TOOLS)
}

/// The names of [`all`].
pub fn names() -> impl Iterator<Item = &'static str> {
    all().map(|setting| setting.name)
}

/// The setting with a name, which must be one of the [`names`].
pub fn find(name: &str) -> &'static Setting {
    all().find(|setting| setting.name == name).expect("the table has every name in the sources")
}
