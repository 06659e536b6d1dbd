//! Failures and signals.

use std::os::unix::process::ExitStatusExt;

use super::*;

/// The letter for a process's state, with `Z` also for one that is gone.
fn state(process: &str) -> char {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").map_or('Z', |(_, rest)| rest.chars().next().unwrap())
}

fn all_reach(expected: char, processes: &str) {
    let reached = || processes.lines().all(|process| state(process) == expected);
    eventually(&format!("{processes:?} are in state {expected}"), reached);
}

#[test]
fn one_failing_rank_ends_the_job_and_is_named() {
    for (action, status, message) in [
        ("exit 3", 3, "rank 1 exited with status 3"),
        ("kill -KILL $$", 137, "rank 1 was killed by SIGKILL"),
        ("kill -40 $$", 168, "rank 1 was killed by signal 40"),
        ("init; pmi abort exitcode=7", 7, "rank 1 aborted the job with code 7"),
        ("echo cmd=abort exitcode=256 >&$PMI_FD; exit", 1, "rank 1 aborted the job with code 256"),
        ("init; exit 0", 1, "rank 1 exited without calling MPI_Finalize"),
        ("exit 0", 1, "rank 1 exited while rank 0 waits for it"),
        ("pmi nonsense", 1, "rank 1 sent the launcher a request that it cannot serve"),
    ] {
        let script =
            format!("[ $PMI_RANK = 0 ] || {{ printf last; {action}; }}; init; pmi barrier_in");
        assert_eq!(fails(&mut job("-n 2", &script), status, message), "last");
    }
}

#[test]
fn a_death_is_blamed_before_the_abort_that_it_caused() {
    let script = "echo $$; read -r _ <&$PMI_FD";
    let running = Running::start(&mut job(
        "-n 2",
        &format!("trap 'echo cmd=abort >&$PMI_FD; exit 1' TERM; {script}"),
    ));
    let ranks = running.expect("\n", 2);
    running.signal(Signal::SIGSTOP);
    all_reach('T', &running.child.id().to_string());
    for (rank, signal) in ranks.lines().zip([Signal::SIGTERM, Signal::SIGKILL]) {
        kill(Pid::from_raw(rank.parse().unwrap()), signal).unwrap();
    }
    all_reach('Z', &ranks);
    running.signal(Signal::SIGCONT);
    running.expect("was killed by SIGKILL", 1);
}

#[test]
fn a_death_that_shows_after_the_abort_is_named_too() {
    let script = "[ $PMI_RANK = 0 ] || trap 'kill -KILL $$' TERM; init; pmi barrier_in
                  [ $PMI_RANK = 1 ] || pmi abort exitcode=7
                  while :; do read -rt 0.05 _ <&$PMI_FD; done";
    fails(
        &mut job("-n 2", script),
        7,
        "rank 0 aborted the job with code 7, and rank 1 was killed by SIGKILL",
    );
}

#[test]
fn the_time_limit_ends_even_ranks_that_ignore_sigterm() {
    let script = "trap '' TERM; sleep 100 & echo $!; wait";
    all_reach('Z', &fails(&mut job("-n 2 --timeout 1", script), 124, "time limit of 1 s"));
}

#[test]
fn nothing_outlives_a_killed_launcher() {
    // A rank behind a wrapper, and one that leaves the process group.
    let mut command = job("-n 2", "sleep 100 & echo $!; echo $$; wait");
    let running =
        Running::start(command.args([":", "setsid", "bash", "-c", "echo $$; exec sleep 100"]));
    let processes = running.expect("\n", 5);
    assert!(processes.lines().all(|process| state(process) != 'Z'));
    running.signal(Signal::SIGKILL);
    all_reach('Z', &processes);
}

#[test]
fn a_finished_job_does_not_wait_for_its_strays() {
    all_reach('Z', &succeeds(&mut job("-n 2", "sleep 100 & echo $!")));
}

#[test]
fn signals_reach_every_rank() {
    let script = "trap 'echo user' USR1; trap 'echo saved; exit' TERM; echo $$
                  while :; do read -rt 0.05 _ <&$PMI_FD; done";
    let mut running = Running::start(&mut job("-n 3", script));
    let ranks = running.expect("\n", 3);
    running.signal(Signal::SIGUSR1);
    running.expect("user", 3);
    running.signal(Signal::SIGTSTP);
    all_reach('T', &format!("{ranks}{}", running.child.id()));
    running.signal(Signal::SIGCONT);
    running.signal(Signal::SIGTERM);
    assert_eq!(running.child.wait().unwrap().code(), Some(143));
    assert!(running.expect("saved", 3).ends_with("mpiexec: ended the job on SIGTERM\n"));
}

#[test]
fn an_interrupt_is_seen_by_the_calling_shell_and_nohup_is_respected() {
    let mut command = Command::new("env");
    command.args([
        "--default-signal=INT",
        "--ignore-signal=HUP,CHLD",
        WEFT,
        "mpiexec",
        "--timeout=60",
        "-n=1",
    ]);
    let mut running = Running::start(command.args(["bash", "-c", "echo ready; exec sleep 100"]));
    running.expect("ready", 1);
    running.signal(Signal::SIGHUP);
    running.signal(Signal::SIGINT);
    assert_eq!(running.child.wait().unwrap().signal(), Some(Signal::SIGINT as i32));
}

#[test]
fn hydras_variable_sets_a_time_limit() {
    let script = "MPIEXEC_TIMEOUT=0.2 exec $0 mpiexec sleep 100";
    fails(&mut shell(script), 124, "time limit of 0.2 s");
    succeeds(&mut shell("MPIEXEC_TIMEOUT=-1 exec $0 mpiexec true"));
}
