//! A `no_std` crate, as naga is, can use every macro: none may name `std` or its prelude.
#![cfg(feature = "macros")]
#![no_std]

use shaderdump::{
    DebugFlags, DumpTypes, MemorySink, OptionValue, Options, Printer, Registry, attach, check,
    count, dump, fail, message, metric, opt_pass, pass, shader_compile, text, warning,
};

#[derive(Clone, Copy, DebugFlags)]
enum Flag {
    Quiet,
}

#[derive(Clone, Copy, DumpTypes)]
enum Dump {
    GraphText,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, OptionValue)]
enum Mode {
    #[default]
    Fast,
    Exact,
}

#[derive(Options)]
struct Knobs {
    mode: Mode,
}

static DUMPS: Registry = Registry::new("BARE")
    .without_environment()
    .with_flags::<Flag>()
    .with_dump_types::<Dump>()
    .with_options::<Knobs>();

#[shader_compile(in DUMPS, "double", text("txt", source), handle = sh)]
fn double(source: &str) -> Result<u32, core::num::ParseIntError> {
    attach!(sh, "source", text("txt", source));
    let mut value = check!(sh, "parse", source.parse::<u32>())?;
    let passes = sh.passes(Printer::display("ir"));
    pass!(passes, "double", ir = &mut value, *ir *= 2);
    opt_pass!(passes, "nothing", ir = &mut value, false);
    if value == 0 && !sh.flag(Flag::Quiet) {
        fail!(sh, "zero");
    }
    dump!(sh, Dump::GraphText, "graph", text("txt", source));
    count!(sh, "doubled");
    metric!(sh, "value", value);
    message!(sh, "it is {value}");
    warning!(sh, "it is {:?}", sh.options::<Knobs>().mode);
    Ok(value)
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "a release build dumps nothing")]
fn every_macro_works_without_the_name_std() {
    let sink = MemorySink::default();
    DUMPS.set_sink(sink.clone());
    DUMPS.set("DUMP", "dbg_msg_text:ods").unwrap();
    DUMPS.set("OPT_MODE", "exact").unwrap();
    assert_eq!(double("21"), Ok(42));
    let said = sink.dumps().concat();
    assert!(said.contains("it is 42") && said.contains("it is Exact"), "{said}");
}
