//! A driver: a shared library with a compiler inside, and the C interface to its settings.

use shaderdump::{DebugFlags, DumpType, Options, Registry, dump, export_c_api, shader, text};

#[derive(Clone, Copy, DebugFlags)]
enum Flag {
    /// Negate the result.
    Negate,
}

#[derive(Options)]
struct Knobs {
    /// Multiplies the result.
    #[shaderdump(default = 1)]
    scale: i32,
}

static DUMPS: Registry = Registry::new("DRIVER").with_flags::<Flag>().with_options::<Knobs>();

export_c_api!(in DUMPS);

#[unsafe(no_mangle)]
extern "C" fn driver_compile(value: i32) -> i32 {
    let sh = shader!(in DUMPS, "kernel", text("txt", &value.to_string()));
    let result = value * sh.options::<Knobs>().scale * if sh.flag(Flag::Negate) { -1 } else { 1 };
    dump!(sh, DumpType::ISA_TEXT, "code", text("asm", &result.to_string()));
    sh.finish();
    result
}
