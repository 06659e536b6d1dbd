//! The constants of an ABI, and their Rust source.

use crate::Abi;

/// A named value.
#[derive(Clone, Copy, Debug)]
pub struct Constant {
    /// Its name in C.
    pub name: &'static str,
    /// Its value as C spells it. One in hexadecimal is the bits of an `int`.
    pub literal: &'static str,
}

/// The Rust enum whose variants a section's constants stand for.
#[derive(Clone, Copy, Debug)]
pub struct Family {
    /// The enum's name.
    pub name: &'static str,
    /// What the constants' names have before the variants' names.
    pub prefix: &'static str,
}

/// Constants of one C type.
#[derive(Clone, Debug)]
pub struct Section {
    /// That type.
    pub ctype: &'static str,
    /// Their enum, if they have one.
    pub family: Option<Family>,
    /// The constants.
    pub constants: Vec<Constant>,
}

impl Constant {
    pub(crate) fn value(&self) -> isize {
        let value = match self.literal.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).map(|bits| bits as i32),
            None => self.literal.parse(),
        };
        value.unwrap_or_else(|_| panic!("{} is not an int", self.name)) as isize
    }

    fn variant(&self, family: Family) -> String {
        let (_, rest) = self.name.split_once('_').expect("a name starts with MPI_, MPIX_ or MPIR_");
        let name = format!("MPI_{rest}").replace("MPI_2", "MPI_TWO_");
        let words = name[family.prefix.len()..].split('_');
        words.map(|word| word[..1].to_owned() + &word[1..].to_lowercase()).collect()
    }
}

/// The constants of an ABI.
pub fn constants(abi: Abi) -> Vec<Section> {
    let text = match abi {
        Abi::Mpich => include_str!("../table/mpich.constants"),
        Abi::Standard => include_str!("../table/standard.constants"),
    };
    let mut sections: Vec<Section> = Vec::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        if let Some(heading) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
            let (ctype, family) = heading.split_once(": ").unwrap_or((heading, ""));
            let family = family.split_once(' ').map(|(name, prefix)| Family { name, prefix });
            sections.push(Section { ctype, family, constants: Vec::new() });
            continue;
        }
        for word in line.split_whitespace() {
            let (name, literal) = word.split_once('=').expect("a constant is NAME=VALUE");
            sections
                .last_mut()
                .expect("a heading comes first")
                .constants
                .push(Constant { name, literal });
        }
    }
    sections
}

fn codes(abi: Abi, family: Family, constants: &[Constant]) -> String {
    let name = family.name;
    let (mut decode, mut encode) = (String::new(), String::new());
    for constant in constants {
        decode +=
            &format!("            {} => {name}::{},\n", constant.name, constant.variant(family));
        encode +=
            &format!("            {name}::{} => {},\n", constant.variant(family), constant.name);
    }
    // A value that MPICH alone has a number for, such as `MPI_LB`, can never have been decoded.
    if abi == Abi::Standard {
        encode += "            _ => unreachable!(\"the standard ABI has no {value:?}\"),\n";
    }
    format!(
        "impl Codes<{name}> for Abi {{
    #[inline(always)]
    fn decode(code: isize) -> Option<{name}> {{
        Some(match code {{\n{decode}            _ => return None,\n        }})
    }}
    fn encode(value: {name}) -> isize {{
        match value {{\n{encode}        }}
    }}\n}}\n"
    )
}

/// Rust source with one `const` for each of an ABI's constants.
pub(crate) fn values_source(abi: Abi) -> String {
    let define = |it: Constant| format!("pub(crate) const {}: isize = {};\n", it.name, it.value());
    constants(abi).into_iter().flat_map(|section| section.constants).map(define).collect()
}

/// Rust source for an ABI's constants: their values, and an `impl Codes` for each family.
pub(crate) fn constants_source(abi: Abi) -> String {
    let mut source = values_source(abi);
    for section in constants(abi) {
        source.extend(section.family.map(|family| codes(abi, family, &section.constants)));
    }
    source
}
