//! The command line, and what a rank finds when it starts.

use std::os::unix::fs::symlink;

use nix::sched::{CpuSet, sched_getaffinity};

use super::*;

#[test]
fn programs_get_their_own_ranks_variables_and_folder() {
    let script = "init; pmi get_appnum; echo $PMI_RANK/$PMI_SIZE $MPI_LOCALRANKID/$MPI_LOCALNRANKS \
                  ${reply##*=} $A $B $C $PWD $PMI_PORT; pmi finalize";
    let mut command = job("-genv A 1 -x B=x=y -x C -np 2 -wdir /usr", script);
    command.args(": -env A=2 --wdir=/ bash -c".split(' ')).arg(format!("{PRELUDE}{script}"));
    let output = succeeds(command.env("C", "c").env("PMI_PORT", "stale"));
    let expected = ["0/3 0/3 0 1 x=y c /usr", "1/3 1/3 0 1 x=y c /usr", "2/3 2/3 1 2 x=y c /"];
    assert_eq!(sorted(&output), expected);
}

#[test]
fn options_after_the_program_are_its_own() {
    assert_eq!(succeeds(&mut mpiexec("printf %s, -n 0 --help")), "-n,0,--help,");
}

#[test]
fn mistakes_are_explained_before_anything_starts() {
    for (options, status, message) in [
        ("-n 2", 2, "no program to run"),
        ("echo :", 2, "no program to run"),
        ("-n", 2, "-n needs a number of ranks"),
        ("-n 0 echo", 2, "not `0`"),
        ("-np -3 echo", 2, "not `-3`"),
        ("-n 99999999999 echo", 2, "not `99999999999`"),
        ("--timout 3 echo", 2, "unknown option `--timout`; did you mean `--timeout`?"),
        ("-z echo", 2, "unknown option `-z`; --help lists"),
        ("-hostfile hosts echo", 2, "this machine only"),
        ("--timeout nan echo", 2, "number of seconds"),
        ("--bind socket echo", 2, "`cores` or `none`"),
        ("-genv A", 2, "-genv needs a value for A"),
        ("-x =1 echo", 2, "names no variable"),
        ("echo : no-such-program", 127, "`no-such-program`: it is neither on PATH"),
        ("echo : /etc/passwd", 126, "not an executable file"),
        ("echo : -wdir /etc/passwd echo", 1, "cannot run in `/etc/passwd`"),
    ] {
        assert_eq!(fails(&mut mpiexec(options), status, message), "");
    }
    fails(Command::new(WEFT).arg("mpiexce"), 2, "unknown command `mpiexce`");
}

#[test]
fn the_name_chooses_the_tool_and_programs_are_found_in_either_folder() {
    let folder = tempfile::tempdir().unwrap();
    let mpirun = folder.path().join("mpirun");
    symlink(WEFT, &mpirun).unwrap();
    let nested = |options: &str| succeeds(mpiexec(options).arg("--help").current_dir(&folder));
    for options in ["mpirun", "./mpirun", "-wdir / ./mpirun"] {
        assert!(nested(options).contains("Usage: mpiexec"));
    }
    assert!(
        succeeds(mpiexec("-wdir").arg(folder.path()).args(["./mpirun", "-V"])).starts_with("Weft ")
    );
}

#[test]
fn gpu_support_is_announced_unless_the_user_objects() {
    let folder = tempfile::tempdir().unwrap();
    File::create(folder.path().join("libcuda.so.1")).unwrap();
    for (options, expected) in [
        ("", "1,true\n"),
        ("-genv MPICH_GPU_SUPPORT_ENABLED 0", "0,true\n"),
        ("-genv WEFT_GPU off", ",\n"),
        ("-env WEFT_GPU No", ",\n"),
    ] {
        let mut command = job(options, "echo $MPICH_GPU_SUPPORT_ENABLED,$JULIA_MPI_HAS_CUDA");
        assert_eq!(succeeds(command.env_clear().env("LD_LIBRARY_PATH", folder.path())), expected);
    }
}

#[test]
fn ranks_share_the_allowed_cores() {
    let allowed = sched_getaffinity(Pid::from_raw(0)).unwrap();
    let cores = (0..CpuSet::count()).filter(|&id| allowed.is_set(id).unwrap()).count();
    let counts = |options: &str| -> Vec<usize> {
        let output = succeeds(mpiexec(options).arg("nproc").env_clear());
        output.lines().map(|line| line.parse().unwrap()).collect()
    };
    assert_eq!(counts("-n 1"), [cores]);
    assert_eq!(counts("-n 2").iter().sum::<usize>(), cores.max(2));
    assert_eq!(counts("-n 2 --bind none"), [cores, cores]);
}

#[test]
fn hundreds_of_ranks_start_under_a_low_descriptor_limit() {
    let script = "init; pmi put key=$PMI_RANK value=$((PMI_RANK + 1)); pmi barrier_in
                  pmi get key=$(((PMI_RANK + 1) % 300)); echo ${reply##*=}; pmi finalize";
    let mut command = shell(r#"ulimit -Sn 64; exec "$0" mpiexec --timeout 60 -n 300 bash -c "$1""#);
    let output = succeeds(command.arg(format!("{PRELUDE}{script}")));
    assert_eq!(output.lines().map(|line| line.parse::<u32>().unwrap()).sum::<u32>(), 300 * 301 / 2);
    fails(&mut shell(r#"ulimit -n 64; "$0" mpiexec -n 300 true"#), 1, "`ulimit -Hn`) is 64");
}

#[test]
fn ranks_inherit_one_descriptor_and_no_blocked_signal() {
    let count = |command: &mut Command| succeeds(command).lines().count();
    let alone = count(Command::new("ls").arg("/proc/self/fd"));
    assert_eq!(count(&mut mpiexec("-n 3 ls /proc/self/fd")), 3 * (alone + 1));
    let mask = succeeds(Command::new("grep").args(["SigBlk", "/proc/self/status"]));
    assert_eq!(succeeds(&mut mpiexec("grep SigBlk /proc/self/status")), mask);
}
