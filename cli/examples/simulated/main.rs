//! A compiler that does what a [`Plan`] says, through the real library, so that tests know the truth.
//!
//! | Arguments | Does |
//! |---|---|
//! | none | plays the whole plan |
//! | `FILE` | compiles only the shader that the file's first word names |
//! | `--check FILE` | exits with 1 if the IR in the file is invalid |

mod plan;

use plan::{Compile, EMIT, Fault, PARSE, Plan, Process, Report, Sequence, Threads};
use shaderdump::{DumpType, Printer, Shader, check, dump, metric, opt_pass, shader, text};
use shaderdump_format::job::Ending;
use std::cell::Cell;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

/// Tells a child of the driver which process it is.
const PROCESS_VARIABLE: &str = "SIMULATED_PROCESS";

fn plan_path() -> PathBuf {
    std::env::var_os(plan::PLAN_VARIABLE).expect("a plan").into()
}

fn hang() -> ! {
    loop {
        std::thread::park();
    }
}

#[allow(unsafe_code)]
fn strike(place: u32, fault: Fault) -> Result<(), String> {
    match fault {
        Fault::Error => return Err(plan::error(place)),
        Fault::ErrorAfter => {}
        Fault::Panic => panic!("{}", plan::error(place)),
        Fault::Assert => {
            eprintln!("simulated: {}", plan::assertion(place));
            std::process::abort();
        }
        // SAFETY: it is not safe. The crash is the point.
        Fault::Segfault => unsafe { std::ptr::without_provenance_mut::<u8>(8).write_volatile(0) },
        Fault::Hang => {
            std::fs::write(plan_path().with_file_name(plan::HANG_MARKER), "").expect("a marker");
            hang();
        }
    }
    Ok(())
}

impl Compile {
    fn reach(&self, place: u32) -> Result<(), String> {
        self.fault.filter(|(at, _)| *at == place).map_or(Ok(()), |(_, fault)| strike(place, fault))
    }

    fn begin(&self) -> Shader {
        match &self.variant {
            Some(variant) => shader!(&self.name, text("src", &self.source), variant = variant),
            None => shader!(&self.name, text("src", &self.source)),
        }
    }

    /// Runs the passes of `sequence`, and returns the IR that they leave.
    fn optimize(&self, shader: &Shader, sequence: &Sequence) -> Result<String, String> {
        let part = sequence.part.as_ref().map(|name| shader.part(name));
        let sh = part.as_ref().unwrap_or(shader);
        let mut module = format!("{}\n", sequence.part.as_ref().unwrap_or(&self.source));
        let passes = sh.passes(Printer::display("ir"));
        passes.dump(DumpType::TRANSLATED_IR_TEXT, "parsed", &module);
        let mut run_passes = || {
            for pass in &sequence.passes {
                module.extend(pass.edit.iter().map(|line| format!("{line}\n")));
                let has_run = Cell::new(false);
                let run = |ir: &mut String| {
                    has_run.set(true);
                    self.reach(pass.place)?;
                    let before = ir.len();
                    pass.effect.apply(ir);
                    Ok::<_, String>(match pass.report {
                        Report::Truth | Report::Nothing => ir.len() != before,
                        Report::Unchanged => false,
                        Report::Changed => true,
                    })
                };
                if pass.report == Report::Nothing {
                    opt_pass!(passes, &pass.name, ir = &mut module, run(ir).map(drop))?;
                } else {
                    opt_pass!(passes, &pass.name, ir = &mut module, run(ir))?;
                }
                if has_run.get() && self.fault == Some((pass.place, Fault::ErrorAfter)) {
                    sh.fail(plan::error(pass.place));
                    return Err(plan::error(pass.place));
                }
            }
            Ok(())
        };
        let stage = sequence.is_staged.then(|| sh.stage("optimize"));
        run_passes()?;
        if let Some(stage) = stage {
            stage.end();
        }
        part.inspect(Shader::finish);
        Ok(module)
    }

    fn run(&self, threads: Threads) -> Result<(), String> {
        let sh = self.begin();
        check!(sh, "parse", self.reach(PARSE))?;
        let mut code = self.optimize(&sh, &self.sequences[0])?;
        let parts = &self.sequences[1..];
        if threads == Threads::Many && self.fault.is_none() {
            code +=
                &in_parallel(parts, |part| self.optimize(&sh, part).expect("no fault")).concat();
        } else {
            for part in parts {
                code += &self.optimize(&sh, part)?;
            }
        }
        check!(sh, "emit", self.reach(EMIT))?;
        code.extend(self.epilogue.iter().map(|line| format!("{line}\n")));
        metric!(sh, "size", code.lines().count());
        dump!(sh, DumpType::ISA_TEXT, "code", text("asm", &code.to_uppercase()));
        sh.finish();
        Ok(())
    }

    fn succeeds(&self, threads: Threads) -> bool {
        std::panic::catch_unwind(AssertUnwindSafe(|| self.run(threads))).is_ok_and(|it| it.is_ok())
    }
}

fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(items.iter().map(|item| scope.spawn(|| work(item))));
        threads.into_iter().map(|thread| thread.join().expect("no panic")).collect()
    })
}

impl Process {
    /// Returns whether all shaders compiled.
    fn run(&self) -> bool {
        if self.threads == Threads::Many {
            return !in_parallel(&self.compiles, |it| it.succeeds(self.threads)).contains(&false);
        }
        let mut are_good = true;
        for at in 0..=self.compiles.len() {
            if let Some((_, fault)) = self.death.filter(|(after, _)| *after == at) {
                _ = strike(EMIT, fault);
            }
            match self.compiles.get(at).cloned() {
                Some(compile) if at == 0 && self.threads == Threads::Bystander => {
                    let (began, has_begun) = std::sync::mpsc::channel();
                    std::thread::spawn(move || {
                        let sh = compile.begin();
                        let _stage = sh.stage("parse");
                        began.send(()).expect("a receiver");
                        hang();
                    });
                    has_begun.recv().expect("a sender");
                }
                Some(compile) => are_good &= compile.succeeds(self.threads),
                None => {}
            }
        }
        are_good
    }
}

/// Starts each process of `plan`, as a shell script would, and returns the exit code.
fn drive(plan: &Plan) -> u8 {
    let mut code = 0;
    for at in 0..plan.processes.len() {
        let mut child = Command::new(std::env::current_exe().expect("a path"));
        let status = child.env(PROCESS_VARIABLE, at.to_string()).status().expect("a child");
        let ending = Ending::from(status);
        if ending == Ending::Signal(11) {
            eprintln!("Segmentation fault");
        }
        match ending {
            _ if !ending.is_death() => code |= u8::from(!ending.is_good()),
            _ if plan.hides_deaths => {}
            _ => return ending.code() as u8,
        }
    }
    code
}

fn main() -> ExitCode {
    let read = |path: &str| std::fs::read_to_string(path).expect("a file");
    let arguments = Vec::from_iter(std::env::args().skip(1));
    if let [_, file] = &arguments[..] {
        return u8::from(read(file).lines().any(|line| line == plan::INVALID)).into();
    }
    shaderdump::install_panic_hook();
    let plan: Plan = serde_json::from_str(&read(&plan_path().to_string_lossy())).expect("a plan");
    let are_good = match (arguments.first(), std::env::var(PROCESS_VARIABLE)) {
        (Some(file), _) => {
            let source = read(file);
            let all = plan.processes.iter().flat_map(|process| &process.compiles);
            let named = all.filter(|it| source.split(' ').next() == Some(&it.name));
            let compiles = named.map(|it| Compile { source: source.clone(), ..it.clone() });
            Process { compiles: compiles.collect(), threads: Threads::One, death: None }.run()
        }
        (None, Ok(at)) => plan.processes[at.parse::<usize>().expect("a number")].run(),
        (None, Err(_)) if plan.processes.len() == 1 => plan.processes[0].run(),
        (None, Err(_)) => return drive(&plan).into(),
    };
    u8::from(!are_good).into()
}
