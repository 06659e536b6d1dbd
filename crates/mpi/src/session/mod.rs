//! Sessions.

use std::sync::Arc;

use crate::HandlerSlot;

/// A session. Clones are the same session.
#[derive(Clone)]
pub struct Session(Arc<HandlerSlot>);

impl Session {
    /// Its error handler.
    pub fn handler(&self) -> &HandlerSlot {
        &self.0
    }
}
