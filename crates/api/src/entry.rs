//! Writes the Rust source of the exported functions.
//!
//! An entry point checks its output pointers, converts its inputs, makes its row's call and stores the
//! results. Each of those steps is one call into `weft-capi`, which is where the logic lives.

use crate::kind::{Direction, Parameter, rust_type};
use crate::table::{Form, Function, functions};
use crate::{Abi, Standing};

/// The parameter's C values, each with its name for error messages.
fn arguments(parameter: &Parameter) -> String {
    let slots = parameter.slots.iter().map(|slot| format!("Arg::new({0}, \"{0}\")", slot.name));
    slots.collect::<Vec<_>>().join(", ")
}

/// The `Space` of a parameter that is the handle of a lasting object.
fn space(parameter: &Parameter) -> Option<&'static str> {
    Some(match parameter.kind.as_str() {
        "comm" | "anycomm" => "Comm",
        "file" | "anyfile" => "File",
        "group" => "Group",
        "session" => "Session",
        "stream" => "Stream",
        "type" => "Datatype",
        "win" | "anywin" => "Window",
        _ => return None,
    })
}

/// An expression for the object whose error handler hears of a failure.
fn blame(function: &Function) -> String {
    if function.flags.contains('f') {
        return "Blame::File(Abi::null(Space::File))".to_owned();
    }
    let blame = |parameter: &Parameter| {
        let variant = space(parameter)
            .filter(|space| ["Comm", "File", "Session", "Window"].contains(space))?;
        match parameter.direction {
            Direction::In => Some(format!("Blame::{variant}({} as isize)", parameter.name())),
            Direction::Free => Some(format!("Blame::{variant}(peek({}))", parameter.name())),
            _ => None,
        }
    };
    // A constructor that has no object to start from is given a handler.
    let given = || {
        let mut parameters = function.parameters.iter();
        let handler =
            parameters.find(|p| p.kind == "errhandler" && p.direction == Direction::In)?;
        Some(format!(
            "Blame::Given({} as isize, Space::{})",
            handler.name(),
            parameters.find_map(space)?
        ))
    };
    let blame = function.parameters.iter().find_map(blame).or_else(given);
    blame.unwrap_or_else(|| "Blame::Nothing".to_owned())
}

/// Statements that check or convert one parameter before the call.
fn prologue(parameter: &Parameter) -> String {
    let (name, reader, arguments) = (parameter.name(), &parameter.reader, arguments(parameter));
    let place = format!("let {name}_place = Place::new({arguments})?;");
    match (parameter.direction, &parameter.length) {
        (Direction::Out, _) if parameter.writer.is_none() => {
            format!("let {name}_place = abi.{reader}({arguments})?;")
        }
        (Direction::Out, Some(length)) if parameter.kind == "weight" => {
            format!("let {name}_place = abi.weights_place({arguments}, {length});")
        }
        (Direction::Out, Some(length)) => {
            format!("let {name}_place = Places::new({arguments}, {length});")
        }
        (Direction::Out, None) if parameter.optional => {
            format!("let {name}_place = Place::optional({arguments});")
        }
        (Direction::Out, None) if parameter.kind == "request" => {
            format!("{place} let {name}_slot = abi.request_slot()?;")
        }
        // A constructor that fails leaves a null handle.
        (Direction::Out, None) => match space(parameter) {
            Some(space) => {
                format!("{place} {name}_place.set(Int::narrow(Abi::null(Space::{space})));")
            }
            None => place,
        },
        (Direction::Found, _) => place,
        // Reading these makes a reference, which would put off the destructor of their state.
        (Direction::Free, None) if ["op", "errhandler"].contains(&parameter.kind.as_str()) => place,
        (Direction::InOut | Direction::Free, None) => {
            format!("{place} let {name} = abi.{reader}({name}_place.get())?;")
        }
        (direction, Some(length)) => {
            let read =
                format!("let {name} = array({arguments}, {length}, |item| abi.{reader}(item))?;");
            let places = format!("let {name}_place = Places::new({arguments}, {length}); ");
            if direction == Direction::InOut { places + &read } else { read }
        }
        (_, None) if parameter.optional => format!(
            "let {name} = if abi.is_in_place({name}) {{ None }} else {{ Some(abi.{reader}({arguments})?) }};"
        ),
        (_, None) => format!("let {name} = abi.{reader}({arguments})?;"),
    }
}

/// A statement that stores one result.
fn epilogue(parameter: &Parameter) -> String {
    let name = parameter.name();
    match (&parameter.writer, &parameter.length) {
        (None, _) => format!("{name}_place.store({name})?;"),
        (Some(writer), None) if parameter.optional => {
            format!("if let Some(place) = {name}_place {{ place.set(abi.{writer}({name})?); }}")
        }
        (Some(writer), None) if parameter.kind == "request" => {
            format!("{name}_place.set(abi.{writer}({name}_slot, {name}));")
        }
        (Some(writer), None) => format!("{name}_place.set(abi.{writer}({name})?);"),
        (Some(writer), Some(_)) => {
            format!("{name}_place.fill({name}, |item| abi.{writer}(item))?;")
        }
    }
}

fn body(function: &Function) -> Vec<String> {
    let mut lines = Vec::new();
    if !function.flags.contains('a') {
        let module = if function.flags.contains('t') { "tool" } else { "environment" };
        lines.push(format!("{module}::require_running()?;"));
    }
    // Arrays come after the values that give their lengths. A matched message comes last, since
    // reading it uses it up.
    let mut ordered: Vec<&Parameter> = function.parameters.iter().collect();
    ordered.sort_by_key(|p| (p.kind == "matched", p.length.is_some(), p.reader != "comm"));
    lines.extend(ordered.into_iter().map(prologue));

    let directed = |wanted: &'static [Direction]| {
        function.parameters.iter().filter(move |parameter| wanted.contains(&parameter.direction))
    };
    let outputs: Vec<&Parameter> = directed(&[Direction::Out, Direction::InOut]).collect();
    let names = outputs.iter().map(|output| output.name()).collect::<Vec<_>>().join(", ");
    let pattern = if outputs.len() == 1 { names } else { format!("({names})") };
    let call = match function.form {
        Form::Only => function.call.clone(),
        Form::Blocking if function.flags.contains('n') => function.call.replacen('(', "_now(", 1),
        Form::Blocking if outputs.is_empty() => format!("{}.complete()?", function.call),
        Form::Blocking => format!("{}.run()?", function.call),
        Form::Nonblocking => format!("{}.start()?", function.call),
        Form::Persistent => format!("{}.persist()", function.call),
    };
    if let Some(flag) = directed(&[Direction::Found]).next() {
        lines.push(format!("let found = {call};"));
        lines.push(format!("{}_place.set(found.is_some().into());", flag.name()));
        lines.push(format!("let Some({pattern}) = found else {{ return Ok(()) }};"));
    } else if !call.is_empty() {
        lines.push(format!("let {pattern} = {call};"));
    }
    lines.extend(outputs.into_iter().map(epilogue));
    let release = |p: &Parameter| format!("abi.free_{}({}_place)?;", p.reader, p.name());
    lines.extend(directed(&[Direction::Free]).map(release));
    lines
}

fn entry_point(function: &Function) -> String {
    let name = &function.name;
    let typed = function.slots().map(|slot| format!("{}: {}", slot.name, rust_type(&slot.ctype)));
    let signature = format!(
        "({}) -> {}",
        typed.collect::<Vec<_>>().join(", "),
        rust_type(function.result_type())
    );
    let passed = function.slots().map(|slot| slot.name.as_str()).collect::<Vec<_>>().join(", ");
    let (width, count) = if function.large { ("Large", "i64") } else { ("Int", "c_int") };
    let work = match function.returns {
        Some(_) => function.call.clone(),
        None => {
            let edge = match function.flags.contains('t') {
                true => "enter_tool(".to_owned(),
                false => format!("enter(NAME, {}, ", blame(function)),
            };
            let body = body(function).join("\n        ");
            format!("abi.{edge}move || {{\n        {body}\n        Ok(())\n    }})")
        }
    };
    // A tool replaces the plain name, so the work is done under the twin's.
    let twin = if function.standing() == Standing::Private { "" } else { "P" };
    // A private function for attributes does the work of Fortran's routine of the usual name.
    let shown = if name.ends_with("_attr") { name.replace("MPII_", "MPI_") } else { name.clone() };
    let mut source = format!(
        r#"#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C-unwind" fn {twin}{name}{signature} {{
    const NAME: &str = "{shown}";
    const WIDTH: Width = Width::{width};
    type Count = {count};
    let abi = Binding::<Abi>::NEW;
    {work}
}}
"#
    );
    if !twin.is_empty() {
        source += &format!(
            r#"#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn {name}{signature} {{
    P{name}({passed})
}}
"#
        );
    }
    source
}

/// Rust source for every function that an ABI's library exports.
pub(crate) fn entry_points(abi: Abi) -> String {
    functions(abi).iter().map(entry_point).collect()
}
