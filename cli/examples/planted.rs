//! A test compiler with a fault planted where the arguments say.
//!
//! A shader is a list of terms, and its result is their sum, which every pass must keep. The
//! compiler checks each result, and exits 1 if one is wrong.
//!
//! ```text
//! cargo build -p shaderdump-cli --bins --examples
//! target/debug/shaderdump bisect -- target/debug/examples/planted wrong --shader 137 --pass fold:3
//! ```

use clap::{Parser, ValueEnum};
use shaderdump::{DumpType, Printer, Registry, Shader, dump, opt_pass, pass, shader, text};
use std::fmt;
use std::process::ExitCode;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static SHARED: Registry = Registry::new("PLANTED");
static OWN_PREFIX_ONLY: Registry = Registry::new("PLANTED").own_prefix_only();

type Transform = fn(&mut Vec<i64>);

const ROUNDS: u32 = 5;
const PIPELINE: [(&str, Transform); 4] = [
    ("split", |terms| {
        let half = terms[0] / 2;
        terms[0] -= half;
        terms.push(half);
    }),
    ("sort", |terms| terms.sort_unstable()),
    ("fold", |terms| {
        if terms.len() > 2 {
            terms[0] += terms.remove(1);
        }
    }),
    ("dce", |terms| terms.retain(|term| *term != 0)),
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Plant {
    /// No fault
    None,
    /// The pass changes the result
    Wrong,
    /// The pass reports an error, and changes the result
    Error,
    /// The pass aborts the process
    Crash,
    /// The pass never returns
    Hang,
    /// The required pass `lower` changes the result
    Required,
}

/// What tells a second compile of one input from the first.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Twin {
    Name,
    Nothing,
}

#[derive(Parser)]
struct Args {
    #[arg(default_value = "none")]
    plant: Plant,
    /// The numbers of the shaders with the fault
    #[arg(long, default_value = "137", value_delimiter = ',')]
    shader: Vec<usize>,
    /// The runs with the fault: split, sort, fold or dce, and 1 to 5
    #[arg(long, default_value = "fold:3", value_delimiter = ',')]
    pass: Vec<String>,
    /// Compile each input once more, with the passes in reverse order and with no fault
    #[arg(long)]
    twin: Option<Twin>,
    /// Two runs, such as split:2,dce:2: abort if the first has run and the second has not
    #[arg(long, value_delimiter = ',')]
    pair: Vec<String>,
    /// Optimise this many functions of each shader on threads, as parts f0, f1 and so on
    #[arg(long, default_value_t = 0)]
    parts: usize,
    /// The part with the fault, which is otherwise in the shader's own passes
    #[arg(long)]
    part: Option<usize>,
    /// Run the functions' passes on the shader itself, so that they race
    #[arg(long)]
    race: bool,
    /// How many shaders to compile
    #[arg(long, default_value_t = 200)]
    count: usize,
    /// The number of the first
    #[arg(long, default_value_t = 0)]
    first: usize,
    #[arg(long, default_value_t = 4)]
    threads: usize,
    /// Heed PLANTED_* alone
    #[arg(long)]
    own_prefix_only: bool,
}

struct Module(Vec<i64>);

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|term| writeln!(f, "add {term}"))
    }
}

impl Plant {
    fn strike(self, sh: &Shader, module: &mut Module) {
        match self {
            Self::None => {}
            Self::Wrong | Self::Required => module.0.push(1_000_000),
            Self::Error => {
                sh.fail("planted error");
                Self::Wrong.strike(sh, module);
            }
            Self::Crash => std::process::abort(),
            Self::Hang => loop {
                std::thread::park();
            },
        }
    }
}

/// Runs the passes, and gives the titles of those that ran.
fn optimise(
    args: &Args,
    sh: &Shader,
    module: &mut Module,
    job: Job,
    together: &Barrier,
) -> Vec<String> {
    let passes = sh.passes(Printer::display("ir"));
    pass!(passes, "lower", ir = &mut *module, {
        ir.0.reverse();
        together.wait();
        if job.is_planted && args.plant == Plant::Required {
            args.plant.strike(sh, ir);
        }
    });
    let (mut pipeline, mut ran) = (PIPELINE, Vec::new());
    if job.twin.is_some() {
        pipeline.reverse();
    }
    for round in 1..=ROUNDS {
        for (name, transform) in pipeline {
            opt_pass!(passes, name, ir = &mut *module, {
                let (title, before) = (format!("{name}:{round}"), ir.0.clone());
                transform(&mut ir.0);
                if job.is_planted && args.plant != Plant::Required && args.pass.contains(&title) {
                    args.plant.strike(sh, ir);
                }
                ran.push(title);
                ir.0 != before
            });
        }
    }
    ran
}

/// Optimises copies of the module at the same time, and gives how far off their sums are.
fn optimise_functions(args: &Args, sh: &Shader, module: &Module, job: Job) -> i64 {
    let together = Barrier::new(args.parts);
    let function = |number: usize| {
        let part = (!args.race).then(|| sh.part(&format!("f{number}")));
        let job = Job { is_planted: job.is_planted && args.part == Some(number), ..job };
        let mut copy = Module(module.0.clone());
        optimise(args, part.as_ref().unwrap_or(sh), &mut copy, job, &together);
        part.iter().for_each(Shader::finish);
        copy.0.iter().sum::<i64>() - module.0.iter().sum::<i64>()
    };
    std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..args.parts).map(|at| scope.spawn(move || function(at))));
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}

/// One compile.
#[derive(Clone, Copy)]
struct Job {
    number: usize,
    is_planted: bool,
    twin: Option<Twin>,
}

/// Gives whether the result is right.
fn compile(args: &Args, job: Job) -> bool {
    let registry = if args.own_prefix_only { &OWN_PREFIX_ONLY } else { &SHARED };
    let mut module = Module((0..6).map(|term| term * (job.number as i64 + 1)).collect());
    let stem = if job.twin == Some(Twin::Name) { "twin" } else { "shader" };
    let (name, expected) = (format!("{stem}{:03}", job.number), module.0.iter().sum::<i64>());

    let sh = shader!(in registry, &name, text("src", &module.to_string()));
    let drift = optimise_functions(args, &sh, &module, job);
    let own = Job { is_planted: job.is_planted && args.part.is_none(), ..job };
    let ran = optimise(args, &sh, &mut module, own, &Barrier::new(1));
    if matches!(&args.pair[..], [first, second] if ran.contains(first) && !ran.contains(second)) {
        std::process::abort();
    }
    let result = drift + module.0.iter().sum::<i64>();
    dump!(sh, DumpType::ISA_TEXT, "code", text("asm", &format!("ret {result}\n")));
    sh.finish();
    if result != expected {
        eprintln!("{name} gives {result}, not {expected}");
    }
    result == expected
}

/// Gives whether every result of this input is right.
fn compile_all(args: &Args, number: usize) -> bool {
    let first = Job { number, is_planted: args.shader.contains(&number), twin: None };
    let twin = Job { is_planted: false, twin: args.twin, ..first };
    compile(args, first) & (args.twin.is_none() || compile(args, twin))
}

fn main() -> ExitCode {
    let args = Args::parse();
    let (next, wrong) = (AtomicUsize::new(args.first), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        for _ in 0..args.threads {
            scope.spawn(|| {
                let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
                let numbers = numbers.take_while(|number| *number < args.first + args.count);
                wrong.fetch_add(
                    numbers.filter(|number| !compile_all(&args, *number)).count(),
                    Relaxed,
                );
            });
        }
    });
    ExitCode::from(u8::from(wrong.into_inner() > 0))
}
