//! Dumping passes, beside `spirv-opt --print-all` and a hand-written `fs::write`.

use crate::compiler::{self, Source, passes};
use crate::timing::{Mode, Shader, race};
use crate::{vello, verdict};
use rspirv::binary::Assemble;
use rspirv::dr::Module;
use shaderdump::{Printer, pass, shader, spirv, text};
use std::cell::Cell;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

type Pass = fn(&mut Module) -> usize;

/// The SPIR-V passes in the order, and with the rounds, of the example compiler.
pub fn pipeline(mut run: impl FnMut(&str, Pass) -> usize) {
    run("inline-hints", |module| passes::inline_hints(module, |_| None));
    run("strip-debug", passes::strip_debug);
    run("merge-duplicates", passes::merge_duplicates);
    run("cse", passes::reuse_values);
    for _ in 0..8 {
        if run("dce", passes::remove_dead_values) + run("dead-globals", passes::remove_dead_globals)
            == 0
        {
            break;
        }
    }
    run("renumber", passes::renumber);
}

/// Without the last setting, the IR is also hashed before and after each pass.
const DUMPING: &[(&str, &str)] =
    &[("DIR", "{}"), ("DUMP", "pass_ir_bc"), ("MAX_BYTES", "off"), ("FLAGS", "trust_progress")];

fn translated((_, wgsl): &Shader) -> Module {
    let words = compiler::translate(&Default::default(), Source::Wgsl(wgsl))
        .expect("Vello's shaders compile");
    rspirv::dr::load_words(words).expect("naga writes SPIR-V")
}

pub fn report() {
    let shaders = vello::shaders();
    beside_spirv_opt(&shaders);
    beside_fs_write(&shaders);
}

fn beside_fs_write(shaders: &[Shader]) {
    let (mode, exact, compiles) = (Mode::new(DUMPING), Mode::new(&DUMPING[..3]), Cell::new(0));
    let ours = |mode: &Mode, shader: &Shader, always_changes: bool| {
        let sh = shader!(in mode.registry, shader.0, text("wgsl", &shader.1));
        let (mut module, passes) =
            (translated(shader), sh.passes(Printer::spirv(Module::assemble)));
        pipeline(|name, run| {
            let changes;
            pass!(passes, name, ir = &mut module, {
                changes = run(ir);
                changes > 0 || always_changes
            });
            changes
        });
        sh.finish();
    };
    let by_hand = |shader: &Shader| {
        let folder = mode.folder.path().join(format!(
            "{}-{}",
            shader.0,
            compiles.replace(compiles.get() + 1)
        ));
        fs::create_dir(&folder).expect("a folder");
        let (mut module, mut number) = (translated(shader), 0);
        pipeline(|name, run| {
            let changes = run(&mut module);
            number += 1;
            let path = folder.join(format!("{number:04}-{name}.spv"));
            fs::write(path, compiler::to_bytes(&module.assemble())).expect("a file");
            changes
        });
    };
    let [by_hand, usual, worst, exact] = race(
        shaders,
        [&by_hand, &|it| ours(&mode, it, false), &|it| ours(&mode, it, true), &|it| {
            ours(&exact, it, false)
        }],
    );
    println!("{:58} {:>30}", "every pass dumped, exactly", format!("{:.2}x", exact / by_hand));
    verdict(
        "every pass dumped, under trust_progress",
        format!("{:.2}x", usual / by_hand),
        "under 1x fs::write after each pass",
        usual < by_hand,
    );
    verdict(
        "and every pass changes the IR",
        format!("{:.2}x", worst / by_hand),
        "at most 1.15x",
        worst / by_hand <= 1.15,
    );
}

/// The fastest of three runs, and how many dumps it printed.
fn spirv_opt(folder: &Path, options: &[&str]) -> (f64, usize) {
    let once = |_| {
        let (log, start) = (File::create(folder.join("log")).expect("a file"), Instant::now());
        let status = Command::new("spirv-opt")
            .args(options)
            .args(["in.spv", "-o", "out.spv"])
            .current_dir(folder)
            .stderr(log)
            .status();
        assert!(status.expect("spirv-opt is on PATH").success());
        start.elapsed().as_secs_f64()
    };
    let seconds = (0..3).map(once).fold(f64::INFINITY, f64::min);
    (seconds, fs::read_to_string(folder.join("log")).expect("the log").matches("; IR ").count())
}

fn beside_spirv_opt(shaders: &[Shader]) {
    const DUMPS: usize = 8;
    let (idle, dumping) = (Mode::new(&[]), Mode::new(DUMPING));
    let modules: Vec<Module> = shaders.iter().map(translated).collect();
    let run = |mode: &Mode, module: &Module| {
        let sh = shader!(in mode.registry, "module", spirv(&[]));
        let passes = sh.passes(Printer::spirv(|module: &&Module| module.assemble()));
        (0..DUMPS).for_each(|_| _ = pass!(passes, "pass", _ir = &mut &*module, true));
        sh.finish();
    };
    let [without, with] =
        race(&modules, [&|module| run(&idle, module), &|module| run(&dumping, module)]);
    let ours = (with - without) / DUMPS as f64;

    // A pass that finds nothing to do, so that each dump is of the very same module.
    let (folder, passes) = (idle.folder.path(), ["--freeze-spec-const"; DUMPS]);
    let theirs = modules.iter().map(|module| {
        fs::write(folder.join("in.spv"), compiler::to_bytes(&module.assemble())).expect("a file");
        let ((quiet, _), (printing, dumps)) = (
            spirv_opt(folder, &passes),
            spirv_opt(folder, &[&passes[..], &["--print-all"]].concat()),
        );
        assert!(dumps >= DUMPS);
        (printing - quiet) / dumps as f64
    });
    let (theirs, each): (f64, f64) = (theirs.sum(), 1e3 / modules.len() as f64);
    let figure =
        format!("{:.1}x ({:.2} against {:.2} ms)", theirs / ours, ours * each, theirs * each);
    verdict(
        "one SPIR-V pass dump",
        figure,
        "at least 10x cheaper than spirv-opt --print-all",
        theirs / ours >= 10.0,
    );
}
