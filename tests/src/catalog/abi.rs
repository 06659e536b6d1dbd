//! The standard ABI and prebuilt binaries.

use crate::case::{Case, Driver};

/// `api` are the API tests, which run again on the standard ABI.
pub(super) fn cases(mut api: Vec<Case>) -> Vec<Case> {
    for case in &mut api {
        case.name.insert_str(0, "standard-abi/");
        case.command[0].insert_str(0, "standard-");
    }
    let run = |name: &str, program: &str| Case::new(name, 3, program).redirected();
    let solves = |name: &str, program: &str| run(name, program).prints("3 of 3 ranks");
    let cases = [
        Case::new("abi/bindings", 2, "bindings"),
        Case::new("abi/unset-handler", 1, "api-abi unset-handler"),
        Case::new("standard-abi/unset-handler", 1, "standard-api-abi unset-handler")
            .fails_with("MPI_Send: dest"),
        Case::new("abi/run/not-without-it", 1, "for-mpich").fails_with("the other MPI was loaded"),
        solves("abi/run/mpich", "for-mpich"),
        solves("abi/run/debian", "for-debian"),
        solves("abi/run/cray", "for-cray"),
        solves("standard-abi/run", "for-standard"),
        solves("abi/run/interpreter", "interpreter"),
        solves("abi/run/script", "for-debian").under(&["sh", "-c", "\"$0\"; exit"]),
        run("abi/run/open-mpi", "for-open-mpi")
            .fails_with("the program needs libmpi.so.40, which is Open MPI"),
        run("abi/run/open-mpi-library", "through-open-mpi")
            .fails_with("libsolver-open-mpi.so needs libmpi.so.40"),
    ];
    api.extend(cases.map(|case| case.on(Driver::None)));
    // This one also shows that the CUDA driver works under `weft run`.
    api.push(run("standard-abi/matrix", "standard-matrix rounds 0 1").within(150));
    api
}
