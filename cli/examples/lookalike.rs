//! A test compiler with two bugs that look alike, for `replay` and `reduce` to tell apart.
//!
//! The first argument says how both bugs show. An input with the word `boom` meets the first. An input
//! without the word `main` meets the second, so a careless reducer ends there.

use clap::{Parser, ValueEnum};
use shaderdump::{Printer, Shader, attach, check, opt_pass, pass, shader, text};
use std::hint::black_box;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Barrier;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Fault {
    /// Two asserts with one text, on two lines
    Assert,
    /// Two segfaults in one function
    Segv,
    /// Two panics with one text, on two lines
    Panic,
    /// Two errors that differ in their code
    Code,
    /// One error, after two passes
    After,
    /// Only the first bug, as a hang
    Hang,
    /// Only the first bug, as a segfault that needs several files at once
    Race,
    /// Only the first bug, as an error once the optional passes are over
    Late,
    /// Only the first bug, as an abort before its compile begins, while the others are open
    Loader,
    /// The same, as an `exit` with 0
    Quit,
    /// The same, as an `_exit` with 0
    Vanish,
}

#[derive(Parser)]
#[command(args_override_self = true)]
struct Args {
    fault: Fault,
    /// These are compiled at once, on a thread each
    files: Vec<PathBuf>,
    /// The first bug needs a level above 0
    #[arg(short = 'O', default_value_t = 1)]
    level: u32,
    /// The first bug is gone if the variable `FIXED` is set
    #[arg(skip = std::env::var_os("FIXED").is_some())]
    fixed: bool,
    /// The first bug strikes only in every this many runs, which the file `count` counts
    #[arg(long, default_value_t = 1)]
    every: u64,
    /// The name of the optional pass
    #[arg(long, default_value = "dce")]
    pass: String,
    /// How often that pass runs
    #[arg(long, default_value_t = 1)]
    runs: u32,
    /// The run that `late` needs
    #[arg(long)]
    needs: Option<u32>,
    /// Run the optional passes on a part too
    #[arg(long)]
    part: bool,
    /// Let the library learn the message and the line of a panic
    #[arg(long)]
    hook: bool,
}

#[allow(unsafe_code)]
unsafe extern "C" {
    safe fn _exit(code: std::ffi::c_int) -> !;
}

#[allow(unsafe_code)]
fn lower(fault: Fault, is_first: bool, is_second: bool) -> Result<(), String> {
    let fail_assert = |line: u32| {
        eprintln!("lookalike: lower.c:{line}: lower: Assertion `ok' failed.");
        std::process::abort()
    };
    let nowhere = black_box(std::ptr::without_provenance_mut::<u16>(8));
    match fault {
        Fault::Assert if is_second => fail_assert(10),
        Fault::Assert if is_first => fail_assert(20),
        // SAFETY: it is not safe. The crash is the point.
        Fault::Segv if is_second => unsafe { nowhere.cast::<u8>().write_volatile(0) },
        // SAFETY: as above.
        Fault::Segv | Fault::Race if is_first => unsafe { nowhere.write_volatile(0) },
        Fault::Panic if is_second => panic!("no type"),
        Fault::Panic if is_first => panic!("no type"),
        Fault::Code if is_second => return Err("error code -2".into()),
        Fault::Code if is_first => return Err("error code -13".into()),
        Fault::Hang if is_first => loop {
            std::thread::park();
        },
        _ => {}
    }
    Ok(())
}

impl Args {
    fn is_its_turn(&self) -> bool {
        let count = || {
            let mut file = std::fs::File::options().create(true).append(true).open("count")?;
            file.write_all(b".").and_then(|()| file.stream_position())
        };
        self.every == 1 || count().expect("a counter") % self.every == 0
    }

    /// Returns whether the run that `late` needs has run.
    fn optimise(&self, sh: &Shader) -> bool {
        let (passes, mut has_run) = (sh.passes(Printer::display("ir")), self.needs.is_none());
        let mut module = String::new();
        for run in 1..=self.runs {
            opt_pass!(passes, &self.pass, ir = &mut module, {
                has_run |= self.needs == Some(run);
                !ir.is_empty()
            });
        }
        has_run
    }

    /// Every thread waits at `all_open` in `lower`, so a crash there finds all compiles open.
    fn compile(&self, path: &Path, all_open: &Barrier) {
        let own = std::fs::read_to_string(path).expect("a file");
        if matches!(self.fault, Fault::Loader | Fault::Quit | Fault::Vanish)
            && !self.fixed
            && own.contains("boom")
        {
            all_open.wait();
            match self.fault {
                Fault::Quit => std::process::exit(0),
                Fault::Vanish => _exit(0),
                _ => std::process::abort(),
            }
        }
        let sh = shader!(&path.to_string_lossy(), text("src", &own));
        let mut source = sh.override_text("input", "src").unwrap_or(own);
        if let Ok(target) = std::env::var("TARGET") {
            attach!(sh, "target", text("txt", &target));
        }
        let is_armed = !self.fixed && self.level > 0 && self.is_its_turn();
        let has_company = self.fault != Fault::Race || self.files.len() > 1;
        let is_first = is_armed && has_company && source.contains("boom");
        let is_second = !source.contains("main") && self.files.len() == 1;

        let lowered = check!(sh, "lower", {
            all_open.wait();
            let lowered = lower(self.fault, is_first, is_second);
            all_open.wait();
            lowered
        });
        if lowered.is_err() {
            return;
        }
        let passes = sh.passes(Printer::display("ir"));
        for (name, is_invalid) in [("inline", is_second), ("fold", is_first)] {
            pass!(passes, name, ir = &mut source, ir.push('\n'));
            if self.fault == Fault::After && is_invalid {
                return sh.fail("invalid IR");
            }
        }
        let mut has_run = self.optimise(&sh);
        if self.part {
            let part = sh.part("f");
            has_run = self.optimise(&part);
            part.finish();
        }
        if self.fault == Fault::Late && is_first && has_run {
            return sh.fail("bad code");
        }
        sh.finish();
    }
}

fn main() {
    let args = Args::parse();
    if args.hook {
        shaderdump::install_panic_hook();
    }
    let all_open = Barrier::new(args.files.len());
    std::thread::scope(|threads| {
        for path in &args.files {
            threads.spawn(|| args.compile(path, &all_open));
        }
    });
}
