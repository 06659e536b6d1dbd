//! A spawned job's tie to the processes that spawned it.

use parking_lot::Mutex;

use super::ports::Call;
use super::runtime::{engine, identity};
use crate::{Comm, Group, Info, Result, environment, error};

/// The keys under which a spawned job finds the port to call, and its family.
pub(super) const PORT_KEY: &str = "weft-parent";
pub(super) const FAMILY_KEY: &str = "weft-family";

static PARENT: Mutex<Option<Comm>> = Mutex::new(None);
static FAMILY: Mutex<Option<String>> = Mutex::new(None);

/// Names a job that was not spawned, together with all that descend from it.
pub(super) fn family() -> String {
    FAMILY.lock().clone().unwrap_or_else(|| identity().job().to_string())
}

/// Connects a job that has just started with its parents, if it has any.
pub(super) fn connect() -> Result<()> {
    let is_spawned = std::env::var_os("PMI_SPAWNED").is_some_and(|value| value == "1");
    let Some(port) = is_spawned.then(|| engine().launcher_says(PORT_KEY)).flatten() else {
        return Ok(());
    };
    *FAMILY.lock() = engine().launcher_says(FAMILY_KEY);
    let everyone = Group::new(None, 0..engine().size() as u32);
    let job =
        Comm::from_group(&everyone, PORT_KEY, &Info::default(), environment::initial_handler())?;
    let parent =
        job.expect("this process is in its job").call(0, || Ok(Call { port, limit: None }));
    let parent = parent.map_err(|cause| error!(Spawn, "cannot reach the spawning job: {cause}"))?;
    parent.set_name("MPI_COMM_PARENT");
    *PARENT.lock() = Some(parent);
    Ok(())
}

/// `comm` is being freed.
pub(crate) fn forget(comm: &Comm) {
    PARENT.lock().take_if(|parent| parent.id() == comm.id());
}

impl Comm {
    /// The intercommunicator to the processes that spawned this job, until it is freed.
    pub fn parent() -> Option<Comm> {
        PARENT.lock().clone()
    }
}
