//! Whatever a rank or a launcher says, the other side answers or refuses.

use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use crate::{Client, Protocol, Server, mapping};

#[test]
fn requests() {
    const INIT: &str = "cmd=init pmi_version=1\n";
    const WORDS: &str = "\n|\n| |=|%|%4|a|\r|cmd=init pmi_version=|cmd=put key=a value=|cmd=get key=a\n|\
        cmd=barrier_in\n|cmd=finalize\n|cmd=abort exitcode=|cmd=get_maxes\n|mcmd=spawn\n|endcmd\n|\
        escaped=1\n|nprocs=|execname=a\n|argcnt=|arg1=|info_num=|info_key_0=wdir\n|info_val_0=|\
        preput_num=|preput_key_0=|preput_val_0=|totspawns=|spawnssofar=";
    let words = Vec::from_iter(WORDS.split('|'));
    bolero::check!().for_each(|bytes| {
        let mut server = Server::new("job".into(), [0, 0]);
        let text = format!("{INIT}\r{INIT}\r{}", weft_fuzz::text(bytes, &words));
        // The ranks take turns at each carriage return.
        for (turn, piece) in text.split('\r').enumerate() {
            let Ok(replies) = server.handle_input(turn % 2, piece.as_bytes()) else { return };
            for reply in replies {
                assert!(reply.rank < 2 && reply.line.starts_with("cmd="));
                assert_eq!(reply.line.find('\n'), Some(reply.line.len() - 1));
            }
            assert!(server.poll_spawn().is_none_or(|(_, spawn)| !spawn.programs.is_empty()));
        }
    });
}

#[test]
fn replies() {
    const WORDS: &str = "\n|\n| |=|%|a| rc=|cmd=maxes keylen_max=| vallen_max=|cmd=my_kvsname kvsname=|\
        weft_|cmd=appnum appnum=|cmd=universe_size size=|cmd=get_result value=|cmd=put_result| msg=|\
        cmd=maxes\ncmd=my_kvsname kvsname=a\n|cmd=barrier_out\n|(vector,(0,1,1))";
    let words = Vec::from_iter(WORDS.split('|'));
    bolero::check!().for_each(|bytes| {
        let (mut launcher, socket) = UnixStream::pair().unwrap();
        write!(launcher, "cmd=response_to_init\n{}", weft_fuzz::text(bytes, &words)).unwrap();
        launcher.shutdown(Shutdown::Write).unwrap();
        let Ok(mut client) = Client::connect(socket, 1, 2) else { return };
        assert!(client.seat().ok().is_none_or(|seat| (seat.rank, seat.size) == (1, 2)));
        let _ = (client.put("key", "a value"), client.barrier());
        assert!(client.get("key").ok().is_none_or(|value| value.len() < 1 << 17));
    });
}

#[test]
fn mappings() {
    bolero::check!().for_each(|bytes| {
        let text = weft_fuzz::text(bytes, &["(", ")", ",", ",", "[", "]x", "]x1", "(0,2,2)"]);
        let nodes =
            [0, 5, usize::MAX].map(|rank| mapping::node_of(&format!("(vector,{text})"), rank));
        assert!(nodes[0].is_some() || nodes == [None; 3]);
    });
}
