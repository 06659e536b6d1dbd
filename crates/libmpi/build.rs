//! Generates the entry points and constants.

fn main() -> std::io::Result<()> {
    weft_api::build_library(weft_api::Abi::Mpich)
}
