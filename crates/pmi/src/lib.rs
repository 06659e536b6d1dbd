//! Launcher protocols: the PMI-1 client and server.
