//! Completion in real shells. Bash and zsh are typed at through a terminal.

use std::path::Path;

use super::*;

/// What is typed before the tab key, and the line after it.
const LINES: [(&str, &str); 19] = [
    ("weft ben", "weft bench"),
    ("weft help compl", "weft help completions"),
    ("weft completions z", "weft completions zsh"),
    ("weft bench --js", "weft bench --json"),
    ("weft bench -m dev", "weft bench -m device"),
    ("weft bench --memory=host,poo", "weft bench --memory=host,pool"),
    ("weft bench -m host:man", "weft bench -m host:managed"),
    ("weft bench --plot pic", "weft bench --plot picture.svg"),
    ("weft doc", "weft doctor"),
    ("weft doctor --ti", "weft doctor --timeout"),
    ("weft doctor -n 2 -- zzsol", "weft doctor -n 2 -- zzsolver"),
    ("weft info WEFT_REP", "weft info WEFT_REPORT"),
    ("weft run --oversub", "weft run --oversubscribe"),
    ("mpiexec --bind-to hw", "mpiexec --bind-to hwthread"),
    ("mpiexec -x WEFT_CHE", "mpiexec -x WEFT_CHECK"),
    ("mpiexec -wdir pl", "mpiexec -wdir place/"),
    ("mpiexec -n 2 zzsol", "mpiexec -n 2 zzsolver"),
    ("mpirun -n 2 zzsolver pic", "mpirun -n 2 zzsolver picture.svg"),
    ("bin/weft ben", "bin/weft bench"),
];

/// `program`, in a home with Weft on its `PATH` and some files to find.
fn at_home(home: &Path, program: &str) -> Command {
    let furnish = r#"mkdir bin place; touch picture.svg plain; ln -s /bin/true bin/zzsolver
                     for name in weft mpiexec mpirun; do ln -s "$0" bin/$name; done"#;
    succeeds(shell(furnish).current_dir(home));
    let path = format!("{}/bin:{}", home.display(), std::env::var("PATH").unwrap());
    let mut command = Command::new("timeout");
    command.args(["120", program]).current_dir(home).env_clear().stdin(Stdio::null());
    command.env("PATH", path).env("HOME", home).env("TERM", "dumb");
    command
}

/// After each tab, Ctrl-A goes to the start of the line, where a command is put that records it.
fn completes_at_a_terminal(shell: &str, start_up: &str) {
    let home = tempfile::tempdir().unwrap();
    let keys: String = LINES.map(|(typed, _)| format!("{typed}\t\x01>>lines echo \n")).concat();
    let file = home.path().join("keys");
    fs::write(&file, format!("{start_up}\n{keys}exit\n")).unwrap();
    let mut terminal = at_home(home.path(), "script");
    let screen =
        succeeds(terminal.args(["-qec", shell, "/dev/null"]).stdin(File::open(file).unwrap()));
    let lines = fs::read_to_string(home.path().join("lines")).unwrap_or_default();
    // Zsh takes its slash back when the next key is no name.
    let [found, wanted] = [Vec::from_iter(lines.lines()), LINES.map(|line| line.1).into()]
        .map(|lines| Vec::from_iter(lines.iter().map(|line| line.trim_end_matches('/'))));
    assert_eq!(found, wanted, "{screen}");
}

#[test]
fn bash_completes() {
    completes_at_a_terminal("bash --norc -i", "source <(weft completions bash)");
}

#[test]
fn zsh_completes() {
    let start_up = "bindkey -e; autoload compinit; compinit -u -D; source <(weft completions zsh)";
    completes_at_a_terminal("zsh -f -i", start_up);
}

#[test]
fn zsh_completes_from_its_function_path() {
    let start_up = "weft completions zsh >place/_weft; fpath=($PWD/place $fpath); \
                    bindkey -e; autoload compinit; compinit -u -D";
    completes_at_a_terminal("zsh -f -i", start_up);
}

#[test]
fn fish_completes() {
    let home = tempfile::tempdir().unwrap();
    let script = "weft completions fish | source
                  for line in $argv; complete --do-complete=$line | cut -f1 | paste -sd' '; end";
    let mut fish = at_home(home.path(), "fish");
    let offers = succeeds(fish.args(["--no-config", "-c", script]).args(LINES.map(|line| line.0)));
    let wanted = LINES.map(|(_, line)| line.rsplit(' ').next().unwrap());
    assert_eq!(Vec::from_iter(offers.lines()), wanted);
}

#[test]
fn a_word_comes_with_its_meaning() {
    assert_eq!(succeeds(&mut weft("--complete weft bench -m dev")), "words\ndevice\tcudaMalloc\n");
    assert_eq!(succeeds(&mut weft("--complete weft bench --sizes 6")), "words\n");
}

#[test]
fn an_option_gets_its_sort_of_value() {
    for (option, offer) in [
        ("-path", "folders\n"),
        ("-hostfile", "files\n"),
        ("--app", "files\n"),
        ("-hosts", "words\n"),
        ("-env NAME", "words\n"),
        ("-prepend-pattern", "words\n"),
        ("--stdin", "words\nnone\t\n"),
    ] {
        let mut command = weft(&format!("--complete mpiexec {option} n"));
        assert_eq!(succeeds(&mut command), offer, "{option}");
    }
}

#[test]
fn an_unknown_shell_is_refused() {
    assert_eq!(fails(&mut weft("completions csh"), 2, "bash, zsh, fish"), "");
}
