//! Publishing a port under a service's name.
//!
//! A name is published for the publisher's family of jobs, and also for all of the user's jobs on the
//! node unless one of those has it. So two runs of one program do not get in each other's way.
//! A lookup goes on to the other nodes that the job has to do with.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use parking_lot::Mutex;
use weft_engine::Sign;

use super::parent::family;
use super::runtime::engine;
use crate::{Result, ensure, error};

/// Each service's port, and its signs.
static PUBLISHED: Mutex<BTreeMap<String, (String, Vec<Sign>)>> = Mutex::new(BTreeMap::new());

/// The most bytes in a service's name, or in the port that it stands for. Both may cross the network.
const LONGEST: usize = 4096;

/// The name within the family, and on the node.
fn scoped(service: &str) -> [String; 2] {
    [format!("{}/{service}", family()), format!("/{service}")]
}

/// Publishes a port until this process unpublishes it, or ends its use of MPI.
pub fn publish(service: &str, port: &str) -> Result<()> {
    ensure!(!port.is_empty(), Port, "port_name is empty");
    ensure!(port.len() <= LONGEST, Port, "port_name has over {LONGEST} bytes");
    ensure!(service.len() <= LONGEST, Service, "service_name has over {LONGEST} bytes");
    let [near, far] = scoped(service);
    let taken = || error!(Service, "service_name \"{service}\" is published already");
    engine().read_sign_afar(&near).map_or(Ok(()), |_| Err(taken()))?;
    let near = Sign::put_up(&near, port.into()).map_err(|cause| match cause.kind() {
        ErrorKind::AddrInUse => taken(),
        _ => error!(Service, "service_name cannot be published: {cause}"),
    })?;
    let signs = [near].into_iter().chain(Sign::put_up(&far, port.into())).collect();
    PUBLISHED.lock().insert(service.into(), (port.into(), signs));
    Ok(())
}

/// The port that is published under a name.
pub fn look_up(service: &str) -> Result<String> {
    ensure!(service.len() <= LONGEST, Name, "service_name has over {LONGEST} bytes");
    let read = |name: &String| Sign::read(name).or_else(|| engine().read_sign_afar(name));
    let port = scoped(service).iter().find_map(read);
    port.ok_or_else(|| error!(Name, "service_name \"{service}\" is not published"))
}

/// Undoes [`publish`].
pub fn unpublish(service: &str, port: &str) -> Result<()> {
    let mut published = PUBLISHED.lock();
    ensure!(
        published.get(service).is_some_and(|entry| entry.0 == port),
        Service,
        "this process has not published port_name as \"{service}\""
    );
    published.remove(service);
    Ok(())
}

pub(super) fn unpublish_all() {
    PUBLISHED.lock().clear();
}
