//! Builds, installs and tests Weft.

fn main() {}
