//! Fortran's module files, which suit one compiler only, and so are built when that one is first used.
//!
//! They are kept in the user's cache, in a folder whose name comes from the compiler and their source.
//! A folder is filled under another name and then renamed, so one that exists is whole.

use std::env;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf, absolute};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

const SOURCE: &str = "weft_modules.F90";

pub(super) struct Compiler<'a> {
    words: &'a [OsString],
    version: String,
}

impl<'a> Compiler<'a> {
    pub(super) fn identify(words: &'a [OsString]) -> io::Result<Compiler<'a>> {
        let mut compiler = Compiler { words, version: String::new() };
        let output = compiler.command()?.arg("--version").env("LC_ALL", "C").output()?;
        compiler.version = String::from_utf8_lossy(&output.stdout).into();
        Ok(compiler)
    }

    /// The same from any working folder.
    fn command(&self) -> io::Result<Command> {
        let program = Path::new(&self.words[0]);
        let is_path = program.components().count() > 1;
        let mut command = Command::new(if is_path { absolute(program)? } else { program.into() });
        command.arg0(program).args(&self.words[1..]).stdin(Stdio::null());
        Ok(command)
    }

    /// Whether it refuses calls that give one routine arguments of different types, unless told not to.
    pub(super) fn refuses_mismatches(&self) -> bool {
        let first = self.version.lines().next().unwrap_or_default();
        let major = || first.split_once(") ")?.1.split('.').next()?.parse::<u32>().ok();
        first.starts_with("GNU Fortran") && major() >= Some(10)
    }

    /// The folder of its module files. Every kind in them is explicit, so no flag would change them.
    pub(super) fn modules(&self, include: &Path) -> Result<PathBuf> {
        let path = include.join(SOURCE);
        let source = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut hasher = DefaultHasher::new();
        (self.words, &self.version, &source).hash(&mut hasher);
        let name = format!("fortran-{:016x}", hasher.finish());

        let mut refusals = Vec::new();
        for cache in caches() {
            let folder = cache.join(&name);
            match open(&cache).and_then(|()| take_turn(&folder)) {
                Ok(turn) if turn.is_some() => return self.build(&source, &folder).map(|()| folder),
                Ok(_) => return Ok(folder),
                Err(error) => refusals.push(format!("{}: {error}", cache.display())),
            }
        }
        bail!(
            "there is nowhere to keep the Fortran modules ({}); set XDG_CACHE_HOME to a folder of yours",
            refusals.join("; ")
        )
    }

    fn build(&self, source: &[u8], folder: &Path) -> Result<()> {
        let scratch = tempfile::tempdir_in(folder.parent().context("a cache has no folder")?)?;
        fs::write(scratch.path().join(SOURCE), source)?;
        let output = self.command()?.args(["-c", SOURCE]).current_dir(&scratch).output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "{} cannot compile Weft's modules, which need Fortran 2018's assumed types and ranks:\n{}",
            self.words[0].display(),
            complaint.lines().take(20).collect::<Vec<_>>().join("\n")
        );
        // Where locks do not work, another process may have got there first.
        match fs::rename(&scratch, folder) {
            Err(error) if !is_whole(folder) => {
                Err(error).with_context(|| format!("cannot create {}", folder.display()))
            }
            _ => Ok(()),
        }
    }
}

fn user() -> u32 {
    nix::unistd::geteuid().as_raw()
}

/// The places for a cache, best first.
fn caches() -> impl Iterator<Item = PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let usual = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let spare = absolute(env::temp_dir().join(format!("weft-cache-{}", user()))).ok();
    usual.map(|folder| folder.join("weft")).into_iter().chain(spare)
}

/// Makes sure that a cache exists, and that no other user has made it.
fn open(cache: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(cache)?;
    match cache.symlink_metadata()?.uid() == user() {
        true => Ok(()),
        false => Err(io::Error::other("it belongs to another user")),
    }
}

/// Cleaners of temporary folders take files and leave their folder.
fn is_whole(folder: &Path) -> bool {
    ["mpi.mod", "mpi_f08.mod"].iter().all(|module| folder.join(module).exists())
}

/// Waits until the folder is whole, or gives a lock to hold while making it. A parallel build would
/// otherwise compile the modules once for each of its first jobs.
fn take_turn(folder: &Path) -> io::Result<Option<File>> {
    if is_whole(folder) {
        return Ok(None);
    }
    let lock = File::create(folder.with_extension("lock"))?;
    // Some network file systems have no locks.
    let _ = lock.lock();
    if is_whole(folder) {
        return Ok(None);
    }
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(Some(lock))
}
