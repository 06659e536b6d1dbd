//! Builds and runs the examples, with an installed Weft.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::install::install;
use crate::workspace::{Workspace, files_in, run};

/// Installs Weft under the build folder, and runs both examples on four ranks.
pub(crate) fn demo(workspace: &Workspace) -> Result<()> {
    let prefix = workspace.target.join("weft");
    install(workspace, &prefix, false)?;
    let folder = workspace.target.join("demo");
    fs::create_dir_all(&folder)?;
    run(mpicc(&prefix, &folder.join("hello")).arg(workspace.root.join("examples/hello.c")))?;
    build_heat(workspace, &prefix, &folder)?;

    let launch = |program| {
        let mut mpiexec = Command::new(prefix.join("bin/mpiexec"));
        mpiexec.args(["--timeout", "300", "-n", "4"]).arg(folder.join(program));
        mpiexec
    };
    run(&mut launch("hello"))?;
    run(launch("heat").arg("--output").arg(folder.join("heat.png")))
}

/// Builds `folder/heat`, which also finds a Weft that travels beside it as `folder/weft`.
pub(crate) fn build_heat(workspace: &Workspace, prefix: &Path, folder: &Path) -> Result<()> {
    let mut sources = files_in(&workspace.root.join("examples/heat"))?;
    sources.retain(|path| path.extension().is_some_and(|end| end == "c"));
    let libraries = ["-lm", "-ldl", "-Wl,-rpath,$ORIGIN/weft/lib"];
    run(mpicc(prefix, &folder.join("heat")).args(sources).args(libraries))
}

fn mpicc(prefix: &Path, output: &Path) -> Command {
    let mut mpicc = Command::new(prefix.join("bin/mpicc"));
    mpicc.args(["-O2", "-Wall", "-Wextra", "-Werror", "-o"]).arg(output);
    mpicc
}
