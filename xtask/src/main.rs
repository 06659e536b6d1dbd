//! `cargo xtask`: builds, installs and tests Weft.

mod discovery;
mod dist;
mod examples;
mod install;
mod kernels;
mod nvrtc;
mod suite;
mod test;
mod workspace;

use std::fs;
use std::path::{PathBuf, absolute};
use std::process::ExitCode;

use clap::Parser;

use crate::workspace::Workspace;

/// Builds, installs and tests Weft
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build Weft and lay out bin, include and lib under a folder, which can be moved afterwards
    Install {
        /// The folder to install in
        prefix: PathBuf,
        /// Leave out debugging information
        #[arg(long)]
        strip: bool,
        /// Which libraries to build
        #[arg(long, value_enum, default_value = "both")]
        abi: install::Abis,
    },
    /// Make the wheel, its source distribution and a tarball of the installed tree
    Dist {
        /// The folder to put them in [default: target/dist]
        dir: Option<PathBuf>,
        /// Link against this machine's glibc, instead of fetching glibc 2.28 with micromamba
        #[arg(long)]
        native: bool,
    },
    /// Rewrite docs/functions.md from the API table
    Functions,
    /// Build Weft and solve the heat equation on four ranks
    Demo,
    /// Run the tests, fetching what they need with pip
    Test {
        /// Run nothing but the process tests that match this
        filter: Option<String>,
    },
    /// Pack Weft, the process tests and the heat example for a GPU machine that has no Rust
    GpuTests {
        /// The folder to fill
        dir: PathBuf,
    },
    /// Install somebody else's test suite and run it over Weft
    #[command(subcommand)]
    Suite(suite::Suite),
    /// Compile the CUDA sources to the committed PTX
    Kernels {
        /// Write nothing, and fail if the committed PTX is stale
        #[arg(long)]
        check: bool,
    },
}

fn main() -> ExitCode {
    let outcome = perform(Task::parse()).inspect_err(|error| eprintln!("xtask: {error:#}"));
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn perform(task: Task) -> anyhow::Result<()> {
    // Not every task needs it: a packed suite runs where there is no checkout.
    let workspace = Workspace::locate();
    match task {
        Task::Install { prefix, strip, abi } => {
            install::install_for(&workspace?, &absolute(prefix)?, strip, abi)
        }
        Task::Dist { dir, native } => {
            let workspace = workspace?;
            let folder = dir.unwrap_or_else(|| workspace.target.join("dist"));
            dist::make(workspace, &absolute(folder)?, native)
        }
        Task::Functions => {
            Ok(fs::write(workspace?.root.join("docs/functions.md"), weft_api::listing())?)
        }
        Task::Demo => examples::demo(&workspace?),
        Task::Test { filter } => test::all(&workspace?, filter.as_deref()),
        Task::GpuTests { dir } => test::pack(&workspace?, &absolute(dir)?),
        Task::Suite(suite) => suite.perform(),
        Task::Kernels { check } => kernels::build(&workspace?, check),
    }
}
