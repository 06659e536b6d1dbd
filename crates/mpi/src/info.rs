//! Info objects: ordered lists of keys and values.

use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use crate::{Result, ensure, environment, error};

/// Keys are searched one by one.
const MOST_KEYS: usize = 4096;

/// An info object. Clones share their contents.
#[derive(Clone, Debug, Default)]
pub struct Info(Arc<Mutex<Vec<(String, String)>>>);

impl Info {
    /// The contents of `MPI_INFO_ENV`: how the process was started. Starting MPI adds to them.
    pub fn of_job() -> Info {
        static JOB: LazyLock<Info> = LazyLock::new(Info::of_environment);
        JOB.clone()
    }

    /// How the process was started, as far as that is known without MPI running.
    pub fn of_environment() -> Info {
        let info = Info::default();
        let line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
        let line = String::from_utf8_lossy(&line);
        let mut words = line.split_terminator('\0');
        if let Some(command) = words.next() {
            info.set("command", command);
            let arguments = words.collect::<Vec<_>>().join(" ");
            if !arguments.is_empty() {
                info.set("argv", &arguments);
            }
        }
        for (key, variable) in weft_engine::LAUNCH_VARIABLES {
            if let Ok(value) = std::env::var(variable) {
                info.set(key, &value);
            }
        }
        info.set("host", &environment::processor_name());
        info.set("arch", std::env::consts::ARCH);
        if let Ok(folder) = std::env::current_dir() {
            info.set("wdir", &folder.to_string_lossy());
        }
        info
    }

    /// The resources by which a communicator can be split, and whether the process is confined to one.
    pub fn of_hardware() -> Info {
        let info = Info::default();
        info.set("mpi_shared_memory", "true");
        info
    }

    /// An independent copy.
    pub fn duplicate(&self) -> Info {
        Info(Arc::new(Mutex::new(self.0.lock().clone())))
    }

    /// The value under a key.
    pub fn get(&self, key: &str) -> Option<String> {
        self.0.lock().iter().find(|entry| entry.0 == key).map(|entry| entry.1.clone())
    }

    /// The length in bytes of the value under a key.
    pub fn value_len(&self, key: &str) -> Option<usize> {
        self.get(key).map(|value| value.len())
    }

    /// Sets the value under a key. A key that exists keeps its place.
    pub fn set(&self, key: &str, value: &str) {
        let mut entries = self.0.lock();
        match entries.iter_mut().find(|entry| entry.0 == key) {
            Some(entry) => value.clone_into(&mut entry.1),
            None => entries.push((key.to_owned(), value.to_owned())),
        }
    }

    /// The same, unless that makes more keys than any program needs.
    pub fn try_set(&self, key: &str, value: &str) -> Result<()> {
        let has_room = self.key_count() < MOST_KEYS || self.get(key).is_some();
        ensure!(has_room, Info, "info has {MOST_KEYS} keys, and can hold no more; delete some");
        self.set(key, value);
        Ok(())
    }

    /// Sets the value under a key that has none.
    pub(crate) fn set_default(&self, key: &str, value: &str) {
        if self.get(key).is_none() {
            self.set(key, value);
        }
    }

    /// Removes a key, which must exist.
    pub fn delete(&self, key: &str) -> Result<()> {
        let mut entries = self.0.lock();
        let place = entries.iter().position(|entry| entry.0 == key);
        entries.remove(place.ok_or_else(|| error!(InfoNokey, "info has no key \"{key}\""))?);
        Ok(())
    }

    /// The number of keys.
    pub fn key_count(&self) -> usize {
        self.0.lock().len()
    }

    /// The key at a place.
    pub fn key(&self, n: usize) -> Result<String> {
        let entries = self.0.lock();
        ensure!(n < entries.len(), Arg, "n is {n}, but info has {} keys", entries.len());
        Ok(entries[n].0.clone())
    }

    /// Takes over the values that `given` has under any of `keys`.
    pub(crate) fn adopt(&self, given: &Info, keys: &[&str]) {
        for key in keys {
            if let Some(value) = given.get(key) {
                self.set(key, &value);
            }
        }
    }
}
