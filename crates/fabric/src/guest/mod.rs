//! Keeps libfabric from changing the application's process.
//!
//! libfabric reads its settings, installs its handlers and starts its threads while it is loaded and
//! while an endpoint is opened. All of that happens inside [`visit`].

mod descriptors;
mod environment;
mod settings;

use std::sync::{Mutex, PoisonError};

use crate::Error;
use crate::library::Library;
use descriptors::Descriptors;
use environment::Overlay;

/// Loads libfabric, runs `work`, and puts the process back as it was. With `gpu`, libfabric may use CUDA.
pub(crate) fn visit<T>(
    gpu: bool,
    work: impl FnOnce(Library) -> Result<T, Error>,
) -> Result<T, Error> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    weft_os::as_guest(|| {
        let _descriptors = Descriptors::note();
        let library = {
            let _environment = Overlay::new(settings::FOR_LOADING);
            Library::load()?
        };
        let _environment = Overlay::new(&settings::for_starting(library.version, gpu));
        work(library)
    })
}
