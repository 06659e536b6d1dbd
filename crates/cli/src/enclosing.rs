//! The job that this command is itself a process of, if there is one.

use std::env;

/// Whether a launcher has started this process as a rank.
pub(crate) fn is_rank() -> bool {
    ["PMI_RANK", "PMIX_RANK"].iter().any(|name| env::var_os(name).is_some())
}

/// Whether it must not start a job of its own unasked: it is a rank, or one of several tasks of an
/// `srun` that offers no PMI. `MPI_Init` tells those what they lack.
pub(crate) fn is_task() -> bool {
    is_rank() || weft_pmi::slurm_tasks().is_some()
}

/// Whether it runs in the shell of `srun --pty`, which is a job of one rank where Slurm offers PMI unasked.
pub(crate) fn is_in_slurm_shell() -> bool {
    let is_unset_or = |name, value: &str| env::var_os(name).is_none_or(|it| it == value);
    env::var_os("SLURM_PTY_PORT").is_some()
        && is_unset_or("PMI_SIZE", "1")
        && is_unset_or("PMIX_RANK", "0")
}
