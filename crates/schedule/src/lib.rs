//! Collective algorithms as pure functions from a shape to steps.
