//! Tests that run real ranks through the C ABI.

fn main() {}
