//! Jobs for other machines. The launchers are scripts, and no real one is on the `PATH`.

use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;

/// Prints its name, its words and its file of hosts, and runs `$RANKS` copies of the program here.
const LAUNCHER: &str = r#"#!/bin/bash
    PATH=/usr/bin:/bin name=${0##*/}
    case "$*" in
        getattr*) echo 'f[0-2]'; exit;;
        resource*) echo 12; exit;;
    esac
    line=$name
    while [[ $2 != mpiexec ]]; do
        case $1 in
            -x) [[ $2 = A ]] && line+=' -x A'; shift;;
            /proc/*) line+=" <$(paste -sd, "$1")>";;
            --ntasks=*) line+=" $1${SLURM_HOSTFILE:+ <$(head -n "${1#*=}" "$SLURM_HOSTFILE" | paste -sd,)>}";;
            *) line+=" $1";;
        esac
        shift
    done
    [[ $RANKS ]] || echo "$line $SLURM_NTASKS_PER_NODE$PMI_FD"
    declare -A variables=([srun]=SLURM_PROCID [mpiexec.hydra]=PMI_RANK [prterun]=PMIX_RANK [flux]=FLUX_TASK_RANK)
    for ((rank = 0; rank < RANKS; rank++)); do
        env "${variables[$name]}=$rank" PMI_JOBID=job "$@" <<<input || exit
    done
    eval "$FINALLY"
"#;

const ALL: &str = "srun mpiexec.hydra prterun flux";
const SLURM: &str = "SLURM_JOB_NODELIST=n[1-2],m SLURM_TASKS_PER_NODE=2(x2),1";

/// A folder that is the whole `PATH`.
struct Site(TempDir);

impl Site {
    fn with(launchers: &str) -> Site {
        let site = Site(tempfile::tempdir().unwrap());
        launchers.split_whitespace().for_each(|name| site.install(name, LAUNCHER));
        site
    }

    /// Through a shell, since a file that this process has open for writing may refuse to run.
    fn install(&self, name: &str, script: &str) {
        let mut write = shell(r#"echo "$2" >"$1"; chmod +x "$1""#);
        succeeds(write.args([name, script]).current_dir(&self.0));
    }

    fn mpiexec(&self, variables: &str, options: &str) -> Command {
        let mut command = weft(&format!("mpiexec {options}"));
        command.envs(variables.split_whitespace().filter_map(|it| it.split_once('=')));
        command.env("PATH", self.0.path()).current_dir(&self.0);
        command
    }

    /// What the launcher is told.
    fn told(&self, variables: &str, options: &str) -> String {
        succeeds(self.mpiexec(variables, options).arg("app")).trim().into()
    }
}

#[test]
fn each_launcher_is_told_in_its_own_words() {
    let (site, variables) = (Site::with(ALL), "A=1 PMI_FD=9");
    for (launcher, expected) in [
        (
            "srun",
            "srun --mpi=pmi2 --ntasks=3 <a,a,b> --distribution=arbitrary --cpu-bind=none \
             --export=ALL --kill-on-bad-exit=1 --input=0 --job-name=app --label",
        ),
        (
            "hydra",
            "mpiexec.hydra -iface lo -f <a:2 user=me,b:1,c:2> -genv B 2 -prepend-pattern [%r]  \
             -n 3",
        ),
        (
            "prterun",
            "prterun --allow-run-as-root --hostfile <me@a,me@a,b,c,c> --map-by seq:OVERSUBSCRIBE \
             --bind-to none --stdin 0 -n 3 --output tag -x A",
        ),
        (
            "flux",
            "flux run --nodes=2 --ntasks=3 --exclusive --job-name=app --requires=host:a,b --label-io",
        ),
    ] {
        let options = "-hosts me@a,b,c -ppn 2 -n 3 -l -genv B 2 -iface lo --allow-run-as-root";
        assert_eq!(site.told(variables, &format!("--hand-over {launcher} {options}")), expected);
    }
}

#[test]
fn the_launcher_is_the_one_that_is_there() {
    for (launchers, variables, options, expected) in [
        (ALL, "", "-hosts a", "mpiexec.hydra"),
        ("srun prterun", "", "-hosts a", "prterun"),
        ("srun flux", "", "-hosts a", "srun"),
        (ALL, "", "-hosts a --prtemca k v", "prterun --prtemca k v"),
        (ALL, SLURM, "-hosts n2", "srun"),
        (ALL, SLURM, "--launcher=slurm", "mpiexec.hydra -launcher slurm"),
        ("prterun", SLURM, "", "prterun"),
        (ALL, &format!("{SLURM} SLURM_MPI_TYPE=pmix_v4"), "", "srun --ntasks=5"),
        (ALL, &format!("{SLURM} FLUX_URI=x"), "", "flux run --nodes=3 --ntasks=12"),
    ] {
        let told = Site::with(launchers).told(variables, options);
        assert!(told.starts_with(&format!("{expected} ")), "{options}: {told}");
    }
}

#[test]
fn ranks_go_where_the_options_and_the_allocation_say() {
    let site = Site::with("srun mpiexec.hydra flux");
    fs::write(site.0.path().join("pbs"), "a\na\nb\nb\n").unwrap();
    fs::write(site.0.path().join("sge"), "a 2 all.q@a UNDEFINED\nb 1 all.q@b 0,0:0,1\n").unwrap();
    let list = "\u{feff}# ours\r\n\r\na:2 # it's new\r\nn[1-2] slots=1\r\nb#old\r\nb\r\n";
    fs::write(site.0.path().join("list"), list).unwrap();
    for (variables, options, expected) in [
        ("", "-f list", "<a:2,n1:1,n2:1,b:2>"),
        ("", "-hosts a,b -n 5", "<a:1,b:1> -n 5"),
        ("", "-hosts a:3,b:3 --map-by node", "<a:1,b:1> -n 6"),
        ("", "-hosts a,b --map-by ppr:3:node", "<a:3,b:3>"),
        ("", "-host b -n 2 one : -host a", "<b:2,a:1>"),
        ("", "-hosts a:2,b:2 one : -n 3", "<a:2,b:2> -n 7"),
        (&format!("{SLURM} SLURM_NTASKS_PER_NODE=2"), "", "<n1,n1,n2,n2,m>"),
        (SLURM, "-ppn 1", "<n1,n2,m>"),
        (SLURM, "-n 6", "--overcommit"),
        (&format!("{SLURM} SLURMD_NODENAME=n1"), "-hosts localhost,m", "<n1,m>"),
        (&format!("{SLURM} SLURM_STEP_NUM_TASKS=5 SLURM_PTY_PORT=1"), "", "--ntasks=5"),
        (&format!("{SLURM} SLURM_PTY_PORT=1 PMI_RANK=0 PMI_SIZE=1"), "", "--ntasks=5"),
        ("SLURM_JOB_NODELIST=n1 SLURM_TASKS_PER_NODE=2", "", "<n1,n1>"),
        ("PBS_NODEFILE=pbs", "", "<a:2,b:2>"),
        ("PE_HOSTFILE=sge", "", "<a:2,b:1>"),
        (
            "FLUX_URI=x",
            "-n 6 --map-by node",
            "--nodes=3 --ntasks=6 --exclusive --job-name=app --taskmap=cyclic",
        ),
    ] {
        let told = site.told(variables, options);
        assert!(told.contains(expected) && !told.ends_with(" 2"), "{options}: {told}");
    }
    let mut lsf = site.mpiexec("", "app");
    assert!(succeeds(lsf.env("LSB_MCPU_HOSTS", "a 1 b 3 ")).contains("<a:1,b:3>"));
}

#[test]
fn a_job_that_fits_here_stays() {
    let site = Site::with(ALL);
    for (variables, options) in [
        ("", "-hosts localhost,127.0.0.1"),
        ("", "-hosts localhost:2,far"),
        (&format!("{SLURM} SLURMD_NODENAME=n1"), ""),
        (&format!("{SLURM} SLURM_STEP_NUM_TASKS=5"), ""),
        (&format!("{SLURM} PMIX_RANK=0"), ""),
        (SLURM, "-host localhost"),
        ("SLURM_JOB_NODELIST=n1 SLURMD_NODENAME=other", ""),
        ("FLUX_URI=x FLUX_TASK_RANK=0", ""),
    ] {
        let mut command = site.mpiexec(variables, &format!("-n 2 {options} /bin/sh -c"));
        assert_eq!(
            succeeds(command.arg("echo $MPI_LOCALNRANKS$PMIX_RANK")),
            "2\n2\n",
            "{variables}"
        );
    }
}

#[test]
fn ranks_are_set_up_as_on_one_machine() {
    let script = "read -r line; echo $PMI_RANK/$PMI_SIZE $MPI_LOCALRANKID/$MPI_LOCALNRANKS $PMI_JOBID \
                  $MPIEXEC_APPNUM $MPIEXEC_UNIVERSE_SIZE $A,$B,$JULIA_MPI_HAS_CUDA $PWD \"[$0]\" $line >&2";
    let (site, variables) = (Site::with(ALL), "RANKS=3 B=b WEFT_GPU=off JULIA_MPI_HAS_CUDA=true");
    for launcher in ["srun", "hydra", "prterun", "flux"] {
        let options =
            "-usize 7 --merge-stderr-to-stdout -genv A 1 -hosts a:2,b -n 1 -wdir / /bin/sh -c";
        let mut command = site.mpiexec(variables, &format!("--hand-over {launcher} {options}"));
        command
            .args([script, ""])
            .args(": -n 2 -envnone -env A 2 -env WEFT_GPU off -wdir /usr /bin/sh -c".split(' '));
        let expected = "0/3 0/2 job 0 7 1,b, / [] input\n\
                        1/3 1/2 job 1 7 2,, /usr [it's 'a']\n\
                        2/3 0/1 job 1 7 2,, /usr [it's 'a']\n";
        assert_eq!(succeeds(command.args([script, "it's 'a'"])), expected, "{launcher}");
    }
    let mut lost = site.mpiexec("RANKS=1", "-hosts a lost");
    fails(&mut lost, 127, ": cannot run `lost`");
    fails(&mut weft("mpiexec --as-rank 0.0.0 00"), 1, "the job was started with 0.0.0");
}

#[test]
fn cores_are_divided_on_each_node() {
    let cores = |command: &mut Command| {
        succeeds(command.args(["/bin/grep", "Cpus_allowed_list", "/proc/self/status"]))
    };
    let here = cores(&mut weft("mpiexec -n 2 --bind-to hwthread")).repeat(2);
    let site = Site::with("mpiexec.hydra");
    let there = cores(&mut site.mpiexec("RANKS=4", "-hosts a,b -ppn 2 --bind-to hwthread"));
    assert_eq!(sorted(&there), sorted(&here));
}

#[test]
fn what_cannot_be_done_is_refused_or_noted() {
    let site = Site::with(ALL);
    fs::write(site.0.path().join("list"), "a slots=1 max_slots=2 port=22").unwrap();
    for (variables, options, status, message) in [
        ("", "-hosts a,b --stdin 1", 2, "rank 0 only"),
        ("", "-hosts [fd00::1]:2", 2, "no IPv6 address"),
        ("", "-hosts a:3,b --hand-over flux", 2, "the same number of ranks"),
        ("", "-hosts a,b -n 3 --nooversubscribe", 2, "`a` would get 2 ranks, but may have only 1"),
        ("", "-f list -n 3", 2, "may have only 2"),
        ("PBS_NODEFILE=lost", "", 2, "the allocation of PBS_NODEFILE: cannot read `lost`"),
        (
            "",
            "-f list --mca k v",
            0,
            "ignoring `--mca k v`, the hosts' `port`: mpiexec.hydra takes",
        ),
        ("", "-hosts a,b,a:2", 0, "takes a host that comes up again for another node"),
        (SLURM, "--tag-output", 0, "lines will start with `RANK: `"),
        ("FLUX_URI=x", "-n 6", 0, "spread the ranks evenly over 2 nodes"),
    ] {
        fails(site.mpiexec(variables, options).arg("app"), status, message);
    }
}

#[test]
fn it_says_what_to_install_and_never_hands_over_to_itself() {
    let site = Site::with("flux");
    let start = |options: &str| site.mpiexec("", &format!("-hosts localhost,far {options} app"));
    symlink(WEFT, site.0.path().join("mpiexec.hydra")).unwrap();
    fails(&mut start(""), 127, "on `far` takes another launcher, and there is none; put MPICH's");
    fails(&mut start("--hand-over srun"), 127, "needs `srun`, which is not on PATH");
    site.install("prterun", &format!("#!/bin/sh\nexec '{WEFT}' mpiexec -hosts far app"));
    fails(&mut start(""), 2, "prterun` leads back to Weft");
}

#[test]
fn the_job_ends_as_the_launcher_does_or_at_its_time_limit() {
    let site = Site::with("srun");
    let start = |limit: &str, finally: &str| {
        let mut command = site.mpiexec(&format!("MPIEXEC_TIMEOUT={limit}"), "-hosts a app");
        command.env("FINALLY", finally);
        command
    };
    fails(&mut start("0", "exit 7"), 7, "");
    fails(&mut start("60", "exit 7"), 7, "");
    fails(&mut start("0.2", "exec sleep 50"), 124, "past its time limit of 0.2 s");
    let trap = "trap 'echo got; exit' USR1; echo ready; for _ in {1..500}; do sleep 0.1; done";
    let running = Running::start(&mut start("60", trap));
    running.expect("ready", 1);
    running.signal(Signal::SIGUSR1);
    running.expect("got", 1);
}
