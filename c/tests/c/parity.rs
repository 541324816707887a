//! One compile, written in C and in Rust, leaves the same files.

use crate::project::Project;
use serde_json::Value;
use shaderdump::{
    DumpType, MemorySink, Printer, Registry, Shader, count, dump, metric, opt_pass, pass, shader,
    spirv, text, warning,
};

const SETTINGS: [(&str, &str); 4] = [
    ("DUMP", "all"),
    ("FLAGS", "optimization_stats,shader_quality_metrics,pass_digests"),
    ("SKIP", "add:2"),
    ("PER_PROCESS", "off"),
];

fn add(ir: &mut i32, amount: i32) -> bool {
    *ir += amount;
    amount != 0
}

/// `whole` in `hosts/host.c`.
fn whole(registry: &Registry) -> String {
    let printer = || Printer::text("toy", |ir: &i32| format!("{ir}\n"));
    let sh = shader!(in registry, "whole", text("txt", "1\n"), variant = "simd16");
    let (passes, mut value) = (sh.passes(printer()), 1);
    sh.stage("parse").end();
    passes.dump(DumpType::TRANSLATED_IR_TEXT, "translated", &value);
    let stage = sh.stage("optimize");
    let progress = opt_pass!(passes, "add", ir = &mut value, add(ir, 10))
        | opt_pass!(passes, "add", ir = &mut value, add(ir, 100))
        | pass!(passes, "idle", ir = &mut value, add(ir, 0));
    opt_pass!(passes, "double", ir = &mut value, *ir *= 2);
    warning!(sh, "spilled 3");
    stage.end();
    passes.begin("try", &value).abandon();
    let part = sh.part("shade");
    let entered = part.enter();
    pass!(Shader::current().passes(printer()), "add", ir = &mut value, *ir += 1000);
    drop(entered);
    part.finish();
    count!(sh, "inlined", 2);
    metric!(sh, "size", value);
    dump!(sh, DumpType::ISA_BC, "code", spirv(&[0x0723_0203, 0x10000, 0, 1, 0]));
    dump!(sh, DumpType::ISA_TEXT, "code", text("asm", "mov\n"));
    sh.finish();
    format!("{value} {}", u8::from(progress))
}

#[test]
fn c_and_rust_write_the_same_dumps_and_the_same_index() {
    let host = Project::hosts().build("cc -std=c99", "host.c");
    let variables = SETTINGS.map(|(name, value)| format!("SHADERDUMP_{name}={value}")).join(" ");
    let registry = Registry::new("RUST").without_environment();
    registry.set_sink(MemorySink::default());
    registry.set_base_folder(host.path("rust"));
    SETTINGS.iter().for_each(|(name, value)| registry.set(name, value).unwrap());
    assert_eq!(host.run(&format!("{variables} SHADERDUMP_DIR=c ./host whole")), "1022 1");
    assert_eq!(whole(&registry), "1022 1");
    drop(registry);

    host.run(&format!("diff -r {} {}", host.find("c", "whole-"), host.find("rust", "whole-")));
    let [in_c, in_rust] = ["c", "rust"].map(|run| {
        let timeless = |line: &str| {
            let mut line: Value = serde_json::from_str(line).unwrap();
            let is_shared =
                |key: &str| !key.ends_with("ns") && !["thread", "location"].contains(&key);
            line.as_object_mut().unwrap().retain(|key, _| is_shared(key));
            line
        };
        Vec::from_iter(host.read(&format!("{run}/index.jsonl")).lines().map(timeless))
    });
    assert!(in_c.len() > 15);
    in_c.iter().zip(&in_rust).for_each(|(in_c, in_rust)| assert_eq!(in_c, in_rust));
    assert_eq!(in_c.len(), in_rust.len());
}
