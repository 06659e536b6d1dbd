//! The server state machine, driven by hand.

use weft_pmi::{Failure, Server};

const INIT: &str = "cmd=init pmi_version=1 pmi_subversion=1";

fn say(server: &mut Server, rank: usize, line: &str) -> Result<Vec<(usize, String)>, Failure> {
    let replies = server.handle_input(rank, format!("{line}\n").as_bytes())?;
    Ok(replies.into_iter().map(|reply| (reply.rank, reply.line)).collect())
}

fn answer(server: &mut Server, rank: usize, line: &str) -> String {
    let [(to, reply)] = say(server, rank, line).unwrap().try_into().unwrap();
    assert_eq!(to, rank);
    reply
}

/// A job of three ranks and two programs, of which the first `active` ranks have said `init`.
fn job(active: usize) -> Server {
    let mut server = Server::new("job".into(), [0, 0, 1]);
    for rank in 0..active {
        assert!(answer(&mut server, rank, INIT).contains("rc=0"));
    }
    server
}

#[test]
fn describes_the_job() {
    let server = &mut job(3);
    assert_eq!(answer(server, 2, "cmd=get_appnum"), "cmd=appnum rc=0 appnum=1\n");
    assert_eq!(answer(server, 0, "cmd=get_universe_size"), "cmd=universe_size rc=0 size=-1\n");
    server.set_universe_size(Some(2));
    assert_eq!(answer(server, 0, "cmd=get_universe_size"), "cmd=universe_size rc=0 size=3\n");
    let mapping = answer(server, 1, "cmd=get kvsname=job key=PMI_process_mapping");
    assert_eq!(mapping, "cmd=get_result rc=0 value=(vector,(0,1,3))\n");
}

#[test]
fn stores_values_within_its_limits() {
    let server = &mut job(2);
    for (len, rc) in [(1024, "rc=-1"), (1023, "rc=0")] {
        let value = "v".repeat(len);
        assert!(answer(server, 0, &format!("cmd=put key=k value={value}")).contains(rc));
        let reply = answer(server, 1, "cmd=get key=k");
        assert!(reply.contains(rc));
        assert_eq!(reply.contains(&value), rc == "rc=0");
    }
}

#[test]
fn each_barrier_opens_with_the_last_rank() {
    let server = &mut job(3);
    for order in [[0, 1, 2], [2, 0, 1]] {
        let released = order.map(|rank| say(server, rank, "cmd=barrier_in").unwrap());
        assert!(released[0].is_empty() && released[1].is_empty());
        assert!(released[2].iter().map(|(rank, _)| *rank).eq(0..3));
    }
}

#[test]
fn input_may_be_cut_anywhere() {
    let input = format!("{INIT}\ncmd=get_my_kvsname\ncmd=finalize\n");
    let whole = job(0).handle_input(0, input.as_bytes()).unwrap();
    assert_eq!(whole.len(), 3);
    for step in 1..input.len() {
        let mut server = job(0);
        let pieces = input.as_bytes().chunks(step);
        let replies: Vec<_> = pieces.flat_map(|p| server.handle_input(0, p).unwrap()).collect();
        assert_eq!(replies, whole);
    }
}

#[test]
fn a_rank_may_exit_only_outside_mpi() {
    let server = &mut job(2);
    assert_eq!(server.handle_exit(2), Ok(()));
    answer(server, 0, "cmd=finalize");
    answer(server, 0, INIT);
    answer(server, 0, "cmd=finalize");
    assert_eq!(server.handle_exit(0), Ok(()));
    assert_eq!(server.handle_exit(1), Err(Failure::Unfinished { rank: 1 }));
}

#[test]
fn a_barrier_that_can_never_open_fails_in_either_order() {
    let deserted = Failure::Deserted { rank: 2, waiter: 1 };
    let server = &mut job(2);
    say(server, 1, "cmd=barrier_in").unwrap();
    assert_eq!(server.handle_exit(2).unwrap_err(), deserted);
    let server = &mut job(2);
    server.handle_exit(2).unwrap();
    assert_eq!(say(server, 1, "cmd=barrier_in").unwrap_err(), deserted);
}

#[test]
fn bad_requests_name_the_rank() {
    let aborted = say(&mut job(3), 1, "cmd=abort exitcode=-7");
    assert_eq!(aborted, Err(Failure::Aborted { rank: 1, code: -7 }));
    assert_eq!(say(&mut job(3), 1, INIT), Err(Failure::Restarted { rank: 1 }));
    assert!(answer(&mut job(0), 0, "cmd=init pmi_version=2 pmi_subversion=0").contains("rc=-1"));
    let endless = "x".repeat(1 << 17);
    for (active, line) in [(0, "cmd=barrier_in"), (1, "cmd=put key=k"), (1, "hi"), (1, &endless)] {
        assert!(matches!(say(&mut job(active), 0, line), Err(Failure::Protocol { rank: 0, .. })));
    }
}
