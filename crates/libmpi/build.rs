//! Generates the entry points and constants, and tells the linker how the library is named and bound.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let source = weft_api::entry_points() + &weft_api::placeholders();
    fs::write(folder.join("entry_points.rs"), source)?;
    fs::write(folder.join("constants.rs"), weft_api::mpich_source())?;

    // Clients unload the library after probing it, which must not take its threads' code away. Only
    // functions bind locally: a program may own the copy of an exported variable.
    for option in ["-soname,libmpi.so.12", "-z,nodelete", "-Bsymbolic-functions"] {
        println!("cargo::rustc-cdylib-link-arg=-Wl,{option}");
    }
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
