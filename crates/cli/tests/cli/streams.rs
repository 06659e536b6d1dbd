//! Standard input, output and error.

use std::io::{Read, Write};

use super::*;

#[test]
fn only_rank_0_reads_input_and_takes_no_more_than_it_wants() {
    let script =
        r#"printf 'a\nb\n' | { "$0" mpiexec -n 2 bash -c 'read x; echo $PMI_RANK$x'; cat; }"#;
    assert_eq!(sorted(&succeeds(&mut shell(script))), ["0a", "1", "b"]);
}

#[test]
fn lines_written_in_pieces_stay_whole() {
    let script = "for i in {1..300}; do for j in 1 2 3 4; do printf $PMI_RANK; done; echo; done
                  head -c 300000 /dev/zero | tr '\\0' $PMI_RANK; echo";
    let output = succeeds(&mut job("-n 3", script));
    assert_eq!(output.lines().count(), 3 * 301);
    for line in output.lines() {
        assert!(
            [4, 300_000].contains(&line.len()) && line.bytes().all(|c| c == line.as_bytes()[0])
        );
    }
}

#[test]
fn all_output_reaches_a_slow_reader() {
    let script = r#""$0" mpiexec -n 4 head -c 30000 /dev/urandom | { sleep 1.5; wc -c; }"#;
    assert_eq!(succeeds(&mut shell(script)).trim(), "120000");
}

#[test]
fn output_and_error_stay_apart_or_in_order() {
    let script = "echo 1; echo 2 >&2; printf 3";
    let output = job("", script).output().unwrap();
    assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"1\n3"[..], &b"2\n"[..]));
    assert_eq!(Running::start(&mut job("", script)).expect("3", 1), "1\n2\n3");
}

#[test]
fn another_rank_or_none_can_read_input() {
    for (reader, expected) in [("1", ["0", "1a"]), ("none", ["0", "1"])] {
        let script = r#"echo a | "$0" mpiexec -n 2 --stdin $1 bash -c 'read x; echo $PMI_RANK$x'"#;
        assert_eq!(sorted(&succeeds(shell(script).arg(reader))), expected);
    }
}

#[test]
fn lines_are_labelled() {
    let script = "printf 'a\\nb'; echo c >&2";
    for (options, expected) in [
        ("-n 2 -l", &["[0] a", "[0] b", "[1] a", "[1] b"][..]),
        ("--prepend-pattern=%g.%r%%", &["0.0%a", "0.0%b"]),
        ("--tag-output", &["[1,0]<stdout>: a", "[1,0]<stdout>: b"]),
        ("-prepend-rank --merge-stderr-to-stdout", &["[0] a", "[0] bc"]),
    ] {
        assert_eq!(sorted(&succeeds(&mut job(options, script))), expected);
    }
    let one_file = Running::start(&mut job("-tag-output", script)).expect("\n", 3);
    assert_eq!(sorted(&one_file), ["[1,0]<stderr>: c", "[1,0]<stdout>: a", "[1,0]<stdout>: b"]);
}

#[test]
fn a_prompt_shows_before_its_answer() {
    let script = "[ $PMI_RANK = 1 ] || { printf 'name? '; read x; echo hello $x; }";
    let mut running = Running::start(job("-n 2", script).stdin(Stdio::piped()));
    running.expect("name? ", 1);
    running.child.stdin.take().unwrap().write_all(b"Ada\n").unwrap();
    running.expect("name? hello Ada\n", 1);
}

#[test]
fn on_a_terminal_ranks_write_to_one_and_get_what_is_typed() {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut command = job("", "read x; [ -t 1 ] && echo got $x");
    command.stdin(terminal.slave.try_clone().unwrap()).stdout(terminal.slave);
    let mut screen = File::from(terminal.master);
    screen.write_all(b"it\n").unwrap();
    assert!(command.status().unwrap().success());
    let mut shown = [0; 12];
    screen.read_exact(&mut shown).unwrap();
    assert_eq!(&shown, b"it\r\ngot it\r\n");
}

#[test]
fn output_that_cannot_be_written_ends_the_job() {
    let script = r#"set -o pipefail; "$0" mpiexec --timeout 60 yes : sleep 100 | head -1"#;
    assert_eq!(fails(&mut shell(script), 141, "standard output was closed"), "y\n");
    let full = File::create("/dev/full").unwrap();
    fails(mpiexec("echo").stdout(full), 1, "cannot write to standard output");
}

#[test]
fn a_stalled_reader_does_not_defeat_the_time_limit() {
    let (_reader, writer) = std::io::pipe().unwrap();
    let mut command = mpiexec("--timeout 0.5 yes");
    let mut child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
    eventually("the launcher exits", || child.try_wait().unwrap().is_some());
    assert_eq!(child.wait().unwrap().code(), Some(124));
}

#[test]
fn a_helper_that_outlives_its_rank_waits_for_a_slow_reader() {
    // That is more than the pipes on its way hold. A busy machine gets a second to start the helper.
    let rank = "yes 123456789 | head -c 500000 & sleep 1";
    let script = format!(r#""$0" mpiexec -n 1 --timeout 60 bash -c '{rank}' | (sleep 3; wc -c)"#);
    assert_eq!(succeeds(&mut shell(&script)).trim(), "500000");
}

#[test]
fn a_helper_that_writes_without_end_does_not_keep_the_launcher() {
    let script =
        r#""$0" mpiexec -n 1 bash -c 'timeout --foreground 60 yes & sleep 1' | (sleep 2; wc -c)"#;
    let start = Instant::now();
    assert_ne!(succeeds(&mut shell(script)).trim(), "0");
    assert!(start.elapsed() < Duration::from_secs(45), "the launcher waited for the helper");
}
