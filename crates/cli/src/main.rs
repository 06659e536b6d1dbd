//! The weft command, which is also mpiexec, mpirun, mpicc and mpicxx.

fn main() {}
