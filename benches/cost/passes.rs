//! A host with many short passes, as Mesa is: 120 passes in about 3 ms, of which 87% change nothing.

use crate::timing::{Mode, race};
use crate::verdict;
use shaderdump::{Printer, opt_pass, shader, text};
use std::fmt::Write;
use std::hint::black_box;

const PASSES: usize = 120;
const NAMES: usize = 40;
const INSTRUCTIONS: usize = 3000;
/// How often a pass visits each instruction. This sets the compile's time.
const VISITS: usize = 2;

/// One cache line. The instructions are linked in a shuffled order, so that each pass evicts the
/// library's data from the first-level cache, as a real pass does.
#[repr(align(64))]
struct Instruction {
    next: usize,
    value: u64,
}

struct Shader {
    name: String,
    source: String,
    order: Vec<usize>,
}

fn visit(ir: &mut [Instruction], changes: bool) -> bool {
    let (mut at, mut sum) = (0, 0_u64);
    for _ in 0..VISITS * ir.len() {
        sum = sum.rotate_left(5) ^ ir[at].value;
        at = ir[at].next;
    }
    black_box(sum);
    ir[0].value += u64::from(changes);
    changes
}

fn print(ir: &[Instruction]) -> String {
    let mut text = String::new();
    for (id, Instruction { next, value }) in ir.iter().enumerate() {
        _ = writeln!(text, "%{id} = op %{next}, {value:#x}");
    }
    text
}

fn compile(mode: &Mode, names: &[String], shader: &Shader) {
    let sh = shader!(in mode.registry, &shader.name, text("glsl", &shader.source));
    let instruction = |&next: &usize| Instruction { next, value: next as u64 };
    let mut ir = Vec::from_iter(shader.order.iter().map(instruction));
    let passes = sh.passes(Printer::text("nir", print));
    for pass in 0..PASSES {
        opt_pass!(passes, &names[pass % NAMES], ir = &mut ir[..], visit(ir, pass % 15 < 2));
    }
    sh.finish();
}

pub fn report() {
    let names = Vec::from_iter((0..NAMES).map(|n| format!("nir_opt_number_{n}")));
    let shaders = Vec::from_iter((0..12).map(|n| {
        // Sattolo's shuffle gives one cycle through all instructions.
        let (mut order, mut random) =
            (Vec::from_iter(0..INSTRUCTIONS), fastrand::Rng::with_seed(n));
        for at in (1..INSTRUCTIONS).rev() {
            order.swap(at, random.usize(..at));
        }
        let source = format!("// {n}\n").repeat(random.usize(400..4000));
        Shader { name: format!("shader{n}"), source, order }
    }));
    let path = ("FAIL_DUMP_PATH", "{}");
    let modes = [&[][..], &[path], &[path, ("FLAGS", "fail_reuse_files")]].map(Mode::new);
    let ways = modes.each_ref().map(|mode| |shader: &Shader| compile(mode, &names, shader));
    let [plain, capture, reuse] = race(&shaders, [&ways[0], &ways[1], &ways[2]]);
    let each = |seconds: f64| seconds * 1e3 / shaders.len() as f64;
    let figure =
        |time: f64| format!("{:.3}x ({:.2} to {:.2} ms)", time / plain, each(plain), each(time));
    println!("{:58} {:>30}", "120 passes, FAIL_DUMP_PATH set", figure(capture));
    verdict("and fail_reuse_files", figure(reuse), "at most 1.06x", reuse / plain <= 1.06);

    let dumping = |dump, flags| {
        Mode::new(&[("DIR", "{}"), ("MAX_BYTES", "off"), ("DUMP", dump), ("FLAGS", flags)])
    };
    let modes = [
        dumping("pass_ir", "trust_progress"),
        dumping("pass_ir", "off"),
        dumping("off", "pass_digests,trust_progress"),
    ];
    let ways = modes.each_ref().map(|mode| |shader: &Shader| compile(mode, &names, shader));
    let [trusted, exact, digests] = race(&shaders[..1], [&ways[0], &ways[1], &ways[2]]);
    let figure = |time: f64| {
        format!("{:.2}x ({:.1} to {:.1} ms)", time / trusted, trusted * 1e3, time * 1e3)
    };
    println!("{:58} {:>30}", "120 passes dumped exactly, against trust_progress", figure(exact));
    verdict(
        "pass_digests, both under trust_progress",
        figure(digests),
        "at most 1x the dumps",
        digests <= trusted,
    );
}
