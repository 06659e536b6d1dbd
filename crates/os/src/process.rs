//! This process: its threads, its ancestors, its machine and its end.

/// An even number that no other living thread of the process has.
#[inline(always)]
pub fn this_thread() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// The process `pid`, its parent, the parent of that, and so on.
pub fn ancestry(pid: u32) -> impl Iterator<Item = u32> {
    let parent = |pid: &u32| {
        let status = std::fs::read(format!("/proc/{pid}/status")).ok()?;
        // A program's name need not be UTF-8.
        let status = String::from_utf8_lossy(&status);
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    };
    std::iter::successors(Some(pid), parent).take_while(|&pid| pid > 0)
}

/// How many cores the machine has in use, whichever of them this process may have.
pub fn online_cores() -> usize {
    // SAFETY: this only reads a number.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) as usize }
}

/// Has `handler` run when the process exits. Says whether the C library had room for it.
pub fn run_at_exit(handler: extern "C" fn()) -> bool {
    // SAFETY: the C library runs the handler before it unloads this code.
    unsafe { libc::atexit(handler) == 0 }
}

/// Ends the process without running any exit handler.
pub fn exit_at_once(code: i32) -> ! {
    // SAFETY: the call has no preconditions.
    unsafe { libc::_exit(code) }
}
