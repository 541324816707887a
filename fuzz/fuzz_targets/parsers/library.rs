//! What the library reads inside a host.

use crate::{SCRATCH, scratch_file};
use shaderdump::{MemorySink, OptionValue, Options, Registry, shader, text};
use shaderdump_format::filter::{Glob, PassPattern, ShaderPattern, split_list};
use shaderdump_format::hash::Hash;
use shaderdump_format::names;
use std::hint::black_box;

#[derive(Clone, Copy, Default, OptionValue)]
enum Mode {
    #[default]
    Fast,
    Exact,
}

#[derive(Options)]
struct Knobs {
    #[shaderdump(default = 8, changes_code)]
    unroll: u32,
    #[shaderdump(changes_code)]
    bias: i8,
    #[shaderdump(changes_code)]
    scale: u64,
    inline: bool,
    name: String,
    mode: Mode,
}

fn registry() -> Registry {
    let registry = Registry::new("FUZZ").without_environment().with_options::<Knobs>();
    registry.set_sink(MemorySink::default());
    registry
}

/// Reads the settings back, for the process and for one shader.
fn exercise(registry: &Registry) {
    black_box((registry.cache_key(), registry.corpus(), registry.output_name()));
    // Calls beat all else, so no path of the fuzzer's making is ever opened.
    registry.set_base_folder(&*SCRATCH);
    for name in ["FAIL_DUMP_PATH", "OVERRIDE_PATH", "FUNCTION_LIST", "SKIP", "PASS_LIMIT"] {
        registry.set(name, "off").unwrap();
    }
    for name in ["DUMP", "FLAGS"] {
        registry.set(name, "-all").unwrap();
    }
    registry.on_failure(|_| {});
    let sh = shader!(in registry, "blur", text("wgsl", ""));
    let Knobs { unroll, bias, scale, inline, name, mode } = sh.options();
    black_box((unroll, bias, scale, inline, name, mode, sh.cache_key()));
    assert_eq!(sh.folder(), None);
    sh.finish();
}

/// Lines of `NAME=value`.
pub fn values(bytes: &[u8]) {
    let registry = registry();
    for line in String::from_utf8_lossy(bytes).lines().take(16) {
        let (name, value) = line.split_once('=').unwrap_or(("DUMP", line));
        // It would open a file at once, and has a target of its own.
        if !name.to_lowercase().contains("config") {
            black_box(registry.set(name, value).map_err(|error| error.to_string())).ok();
        }
    }
    exercise(&registry);
}

pub fn config(bytes: &[u8]) {
    let registry = registry();
    registry.set("CONFIG", scratch_file("settings.txt", bytes)).unwrap();
    exercise(&registry);
}

/// A list, and on the next line a name.
pub fn filters(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (list, name) = text.split_once('\n').unwrap_or((&text, "blur"));
    let hash = Hash(0x44d2_f045_1e48_79ac);
    for item in split_list(list) {
        assert!(Glob::new(item).matches(item), "{item:?} does not match itself");
        black_box(ShaderPattern::new(item).matches(name, hash));
        black_box(PassPattern::parse(item).map(|pattern| pattern.matches(name, 2, None))).ok();
    }

    // Bisection relies on being able to name any shader and any run of any pass.
    let stem = names::shader_stem(name, hash);
    assert_eq!(split_list(&stem), [&stem]);
    assert!(ShaderPattern::new(&stem).matches(name, hash), "{stem:?} misses {name:?}");
    let spelled = PassPattern::spell(name, 2, None);
    assert_eq!(split_list(&format!("{spelled},{spelled}")), [&spelled, &spelled]);
    let pattern = PassPattern::parse(&spelled).unwrap();
    assert!(
        pattern.matches(name, 2, None) && !pattern.matches(name, 1, None),
        "{spelled:?} misses {name:?}"
    );
}
