//! The Rust half of a driver whose other half is `half_rust.c`.

use shaderdump::{Printer, Registry, Shader, pass, shader, text};

static DUMPS: Registry = Registry::new("HALF");

shaderdump::export_full_c_api!(in DUMPS, prefix = "half");

#[unsafe(no_mangle)]
extern "C" fn rust_pass(value: &mut i32) {
    let passes = Shader::current().passes(Printer::display("ir"));
    _ = pass!(passes, "in-rust", ir = value, {
        *ir *= 10;
        if *ir > 1000 { Err("too large") } else { Ok(()) }
    });
}

#[unsafe(no_mangle)]
extern "C" fn rust_compile(c_pass: extern "C" fn(&mut i32)) {
    let (sh, mut value) = (shader!(in DUMPS, "from-rust", text("txt", "5")), 5);
    c_pass(&mut value);
    sh.finish();
}
