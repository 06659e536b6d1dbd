//! Where things are, and how to run the tools that work on them.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// Weft's version.
pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The checkout and its build folder.
pub(crate) struct Workspace {
    pub(crate) root: PathBuf,
    pub(crate) target: PathBuf,
    /// The C compiler that links what is shipped.
    pub(crate) linker: PathBuf,
}

const DEFAULT_LINKER: &str = "cc";

/// The variable by which Cargo is given a linker.
pub(crate) fn linker_variable() -> String {
    format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_LINKER", env::consts::ARCH.to_uppercase())
}

impl Workspace {
    pub(crate) fn locate() -> Result<Workspace> {
        // Cargo's value at run time stays right when a built checkout is moved.
        let package = env::var_os("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?;
        let root = Path::new(&package).parent().context("xtask has no parent folder")?.to_owned();
        let target = match env::var_os("CARGO_TARGET_DIR") {
            Some(target) => std::path::absolute(target)?,
            None => root.join("target"),
        };
        let linker = env::var_os(linker_variable()).unwrap_or(DEFAULT_LINKER.into()).into();
        Ok(Workspace { root, target, linker })
    }

    /// Where an optimised build's files are. Conda's compilers name a target, which adds a folder.
    pub(crate) fn release(&self) -> PathBuf {
        self.target.join(env::var_os("CARGO_BUILD_TARGET").unwrap_or_default()).join("release")
    }

    /// Cargo with `arguments`, which are separated by spaces.
    pub(crate) fn cargo(&self, arguments: &str) -> Command {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.current_dir(&self.root).env("CARGO_TARGET_DIR", &self.target);
        // Naming the default would make Cargo build everything again.
        if self.linker != Path::new(DEFAULT_LINKER) {
            cargo.env(linker_variable(), &self.linker);
        }
        cargo.args(arguments.split(' '));
        cargo
    }

    /// The folder that holds a wheel's files, which pip fetches on first use.
    pub(crate) fn wheel(&self, name: &str, version: &str) -> Result<PathBuf> {
        let wheels = self.target.join("wheels");
        let folder = wheels.join(format!("{name}-{version}"));
        if !folder.exists() {
            eprintln!("Fetching {name} {version}");
            fs::create_dir_all(&wheels)?;
            // Renamed once whole, so that an interrupted download is not taken for a finished one.
            let partial = tempfile::tempdir_in(&wheels)?;
            let files = partial.path().join("files");
            run(Command::new("python3")
                .args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"])
                .args(["--no-deps", "--only-binary=:all:", "--target"])
                .arg(&files)
                .arg(format!("{name}=={version}"))
                .env("PIP_ROOT_USER_ACTION", "ignore"))
            .with_context(|| format!("cannot fetch {name}, which takes Python 3 with pip"))?;
            fs::rename(files, &folder)?;
        }
        Ok(folder)
    }
}

/// Runs `command` on this terminal, and fails if it does.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let line = spell(command);
    let status = command.status().with_context(|| format!("cannot start `{line}`"))?;
    ensure!(status.success(), "`{line}` failed ({status})");
    Ok(())
}

/// Runs `command` and returns its standard output. Its messages show only if it fails.
pub(crate) fn capture(command: &mut Command) -> Result<String> {
    let line = spell(command);
    let output = command.output().with_context(|| format!("cannot start `{line}`"))?;
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "`{line}` failed ({}):\n{out}{err}", output.status);
    Ok(out.into_owned())
}

/// The program and arguments of `command`, for people to read.
pub(crate) fn spell(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

/// Whether a program is on `PATH`, or a file is at its full path.
pub(crate) fn is_present(need: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join(need).is_file())
}

pub(crate) fn make_executable(path: &Path) -> Result<()> {
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}

/// The files of `folder`, in order of name.
pub(crate) fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot list {folder:?}"))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|path| path.is_file());
    files.sort();
    Ok(files)
}
