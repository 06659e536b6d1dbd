//! `mpicc` and `mpicxx`.

use std::path::Path;

use super::*;

/// Puts the binary in a tree under `prefix`. A child copies it, so that no other test's child
/// can inherit it open for writing.
pub(super) fn install(prefix: &Path) {
    let script = r#"mkdir -p "$1"/{bin,include,lib}; touch "$1/lib/libweft-redirect.so"; cd "$1/bin"; cp "$0" .; for name in mpicc mpicxx mpicc_abi mpifort mpif77; do ln -s weft $name; done"#;
    succeeds(shell(script).arg(prefix));
}

pub(super) fn wrapper(prefix: &Path, line: &str) -> Command {
    let (name, arguments) = line.split_once(' ').unwrap();
    let mut command = Command::new(prefix.join("bin").join(name));
    command.args(arguments.split(' ')).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command
}

#[test]
fn answers_build_systems() {
    let folder = tempfile::tempdir().unwrap();
    let prefix = &folder.path().canonicalize().unwrap();
    install(prefix);
    let link = "-L@/lib -Wl,-rpath,@/lib -Wl,--enable-new-dtags";
    for (line, expected) in [
        ("mpicc -show", format!("cc -I@/include {link} -lmpi")),
        ("mpicxx a.cc -show -DA=$b", format!(r#"c++ -I@/include {link} a.cc "-DA=\$b" -lmpi"#)),
        ("mpicc_abi -show", format!("cc -I@/include/mpi_abi {link} -lmpi_abi")),
        ("mpicc -show -c a.c", "cc -I@/include -c a.c".into()),
        ("mpicc -show a.o -Xlinker -E", format!("cc -I@/include {link} a.o -Xlinker -E -lmpi")),
        ("mpicc -compile_info", "cc -I@/include".into()),
        ("mpicc -showme:compile", "-I@/include".into()),
        ("mpicc --showme:link", format!("{link} -lmpi")),
        ("mpicc -showme:libdirs", "@/lib".into()),
        ("mpicc --showme:version", concat!("Weft ", env!("CARGO_PKG_VERSION")).into()),
        ("mpicc -cc=echo -v", "-I@/include -v".into()),
    ] {
        let answer = succeeds(&mut wrapper(prefix, line));
        assert_eq!(answer.trim_end(), expected.replace('@', prefix.to_str().unwrap()));
    }
    for line in ["mpicc -showme:nonsense", "mpicc --cray-print-opts=cflags"] {
        assert_eq!(fails(&mut wrapper(prefix, line), 2, "unknown query"), "");
    }

    let mut command = wrapper(prefix, "mpicxx -showme:command");
    assert_eq!(succeeds(command.env("CXX", "mpicxx").env("MPICH_CXX", "g++")), "g++\n");
    assert_eq!(succeeds(command.env("WEFT_CXX", "ccache  clang++")), "ccache clang++\n");
    fails(wrapper(prefix, "mpicc a.c").env("WEFT_CC", "no-such-cc"), 127, "set WEFT_CC");
}

#[test]
fn a_moved_tree_builds_programs_that_find_its_library() {
    let folder = tempfile::tempdir().unwrap();
    let (old, new) = (folder.path().join("old"), folder.path().join("new, with spaces"));
    install(&old);
    let library = "echo 'int answer(void);' > include/mpi.h
                   echo 'int answer(void) { return 42; }' | cc -shared -fPIC -x c - -o lib/libmpi.so";
    succeeds(shell(library).current_dir(&old));
    fs::rename(&old, &new).unwrap();
    fs::write(folder.path().join("a.c"), "#include <mpi.h>\nint main(void) { return answer(); }")
        .unwrap();

    succeeds(wrapper(&new, "mpicc -Werror a.c -o direct").current_dir(&folder));
    let shown = succeeds(&mut wrapper(&new, "mpicc -show -Werror a.c -o shown"));
    succeeds(shell(&shown).current_dir(&folder));
    for program in ["direct", "shown"] {
        fails(Command::new(folder.path().join(program)).env_clear(), 42, "");
    }
}
