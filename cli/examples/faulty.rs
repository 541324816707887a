//! A test compiler of text files, whose faults are set off by words in its input.
//!
//! | Word | Does |
//! |---|---|
//! | `unknown`, `garbage` | fails `parse`, each with its own error |
//! | `wide` | fails `parse` under the option `lanes` above 4, and `risky` under the flag `hasty` |
//! | `segv`, `abort`, `hang` | does that in the required pass `lower` |
//! | `late` | aborts in `dce` |
//! | `call` and `poison` | `inline` turns `call` into `body`, which makes the second `fold` fail |
//! | `dangling` | makes the required pass `lower` leave invalid IR |
//! | `lucky` | fails `parse` on every second run that shares a `--counter` |
//! | `stray` | reports an error to the current shader, which is the wrong one under `--helper` |
//! | `stale` | fails `parse` if an earlier input of the process had the word `cached` |
//! | `slow` | takes a second in `lower` |
//! | `teardown` | compiles, and then aborts the process |
//!
//! An input that is only `#include "NAME"` or `import "NAME";` stands for the file NAME beside it, or else in a folder of `-I`.
//!
//! The words in the variable `FIXED`, as in `FIXED=segv,hang`, do nothing.

use clap::Parser;
use shaderdump::{DebugFlag, DebugFlags, OptionInfo, OptionValues, Options};
use shaderdump::{DumpType, Printer, Registry, Shader, check, opt_pass, pass, shader, text};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static DUMPS: Registry = Registry::new("FAULTY").with_flags::<Flags>().with_options::<Knobs>();
static HAS_CACHED: AtomicBool = AtomicBool::new(false);

const HASTY: DebugFlag = DebugFlag::new("hasty", "Take risks.").changing_code();

struct Flags;

impl DebugFlags for Flags {
    const ALL: &'static [DebugFlag] = &[HASTY];
}

#[derive(Default)]
struct Knobs {
    lanes: u32,
    tool: Option<PathBuf>,
}

impl Options for Knobs {
    const ALL: &'static [OptionInfo] = &[
        OptionInfo::new::<u32>("lanes", "How wide to compile.", || "0".into()),
        OptionInfo::new::<PathBuf>("tool", "A program to run for each shader.", Default::default),
    ];

    fn update(&mut self, values: &OptionValues) {
        (self.lanes, self.tool) = (values.get("lanes").unwrap_or(0), values.get("tool"));
    }
}

#[derive(Parser)]
struct Args {
    files: Vec<PathBuf>,
    /// Compile each file once as each of these
    #[arg(long)]
    variant: Vec<String>,
    /// A folder of headers
    #[arg(short = 'I', long)]
    include: Vec<PathBuf>,
    /// A file whose words count as those of each input
    #[arg(long)]
    prefix: Option<PathBuf>,
    /// Take overrides of the input
    #[arg(long)]
    overrides: bool,
    /// Add a line to each file before the shader begins
    #[arg(long)]
    prelude: bool,
    /// Begin a second shader on the same thread, just after `parse`
    #[arg(long)]
    helper: bool,
    /// What to do at once after an error in `parse`
    #[arg(long, value_parser = ["exit", "abort"])]
    then: Option<String>,
    /// A file that gets a byte for each run
    #[arg(long)]
    counter: Option<PathBuf>,
}

impl Args {
    fn strikes(&self, source: &str, word: &str) -> bool {
        let mut words = source.split(|c: char| !c.is_alphanumeric());
        let fixed = std::env::var("FIXED").unwrap_or_default();
        words.any(|found| found == word) && fixed.split(',').all(|fixed| fixed != word)
    }

    fn is_second_run(&self) -> bool {
        let count = |path| {
            let mut file = std::fs::File::options().create(true).append(true).open(path)?;
            file.write_all(b".").and_then(|()| file.stream_position())
        };
        self.counter.as_ref().is_some_and(|path| count(path).expect("a counter") % 2 == 0)
    }

    fn parse_source(&self, sh: &Shader, path: &Path, source: &str) -> Result<String, String> {
        if source == "absent" {
            return Err("cannot find the included file".into());
        }
        let knobs: Knobs = sh.options();
        knobs.tool.inspect(|tool| _ = Command::new(tool).status());
        let faults = [
            ("unknown", true),
            ("garbage", true),
            ("wide", knobs.lanes > 4),
            ("risky", sh.flag(HASTY)),
            ("lucky", self.is_second_run()),
            ("stale", HAS_CACHED.fetch_or(source.contains("cached"), Relaxed)),
        ];
        let Some((word, _)) =
            faults.iter().find(|(word, is_on)| *is_on && self.strikes(source, word))
        else {
            return Ok(source.to_owned());
        };
        let line = source.lines().position(|line| line.contains(word)).unwrap_or(0) + 1;
        Err(format!("{}:{line}: the word `{word}`", path.display()))
    }

    #[allow(unsafe_code)]
    fn lower(&self, ir: &mut String) {
        if self.strikes(ir, "segv") {
            // SAFETY: it is not safe. The crash is the point.
            unsafe { std::ptr::without_provenance_mut::<u8>(8).write_volatile(0) };
        }
        if self.strikes(ir, "abort") {
            std::process::abort();
        }
        if self.strikes(ir, "slow") {
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        while self.strikes(ir, "hang") {
            std::thread::park();
        }
        ir.push_str(if self.strikes(ir, "dangling") { "\nuse undef\n" } else { "\nret\n" });
    }

    fn compile(&self, path: &Path, source: &str, variant: Option<&String>) -> Result<(), String> {
        let name = path.to_string_lossy();
        let sh = match variant {
            Some(variant) => shader!(in DUMPS, &name, text("src", source), variant = variant),
            None => shader!(in DUMPS, &name, text("src", source)),
        };
        let header =
            source.strip_prefix("#include ").or(source.strip_prefix("import ")).map(|name| {
                let mut folders =
                    path.parent().into_iter().chain(self.include.iter().map(|it| &**it));
                let read = |folder: &Path| {
                    std::fs::read_to_string(folder.join(name.trim_matches(['"', ';']))).ok()
                };
                folders.find_map(read).unwrap_or("absent".into())
            });
        let prefix =
            self.prefix.as_ref().and_then(|it| Some(std::fs::read_to_string(it).ok()? + "\n"));
        let source = &(prefix.unwrap_or_default() + header.as_deref().unwrap_or(source));
        let edited = self.overrides.then(|| sh.override_text("input", "src")).flatten();
        let parsed =
            check!(sh, "parse", self.parse_source(&sh, path, edited.as_deref().unwrap_or(source)));
        match self.then.as_deref() {
            Some("exit") if parsed.is_err() => std::process::exit(1),
            Some(_) if parsed.is_err() => std::process::abort(),
            _ => {}
        }
        let parsed = parsed?;
        let helper = self.helper.then(|| shader!(in DUMPS, "helper", text("src", "fine")));
        if self.strikes(&parsed, "stray") {
            Shader::current().fail("the word `stray`");
        }
        helper.inspect(Shader::finish);
        let mut module = sh.override_text("parsed", "ir").unwrap_or(parsed);
        let verify =
            |ir: &String| if ir.contains("undef") { Err("`undef` is used") } else { Ok(()) };
        let passes = sh.passes(Printer::display("ir").verified_by(verify));
        passes.dump(DumpType::TRANSLATED_IR_TEXT, "parsed", &module);
        opt_pass!(passes, "trim", ir = &mut module, *ir = ir.trim().to_owned());
        pass!(passes, "lower", ir = &mut module, self.lower(ir));
        for round in 1..=3 {
            opt_pass!(passes, "inline", ir = &mut module, *ir = ir.replace("call", "body"));
            opt_pass!(passes, "fold", ir = &mut module, {
                let is_hit = round == 2 && ir.contains("body") && self.strikes(ir, "poison");
                if is_hit { Err(format!("cannot fold %{}", ir.len())) } else { Ok(false) }
            })?;
            opt_pass!(passes, "dce", ir = &mut module, {
                if self.strikes(ir, "late") {
                    std::process::abort();
                }
                ir.push_str("nop\n");
            });
        }
        sh.finish();
        if self.strikes(&module, "teardown") {
            std::process::abort();
        }
        Ok(())
    }
}

/// The sorted files of a folder, or else `path` itself.
fn files_in(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else { return vec![path.to_owned()] };
    let mut files = Vec::from_iter(entries.map(|entry| entry.expect("an entry").path()));
    files.sort();
    files
}

fn main() -> ExitCode {
    let (args, mut code) = (Args::parse(), ExitCode::SUCCESS);
    for path in &args.files.iter().flat_map(|it| files_in(it)).collect::<Vec<_>>() {
        let bytes = std::fs::read(path).expect("a file");
        let prelude = if args.prelude { "prelude\n" } else { "" };
        let source = format!("{prelude}{}", String::from_utf8_lossy(&bytes));
        for variant in args.variant.iter().map(Some).chain(args.variant.is_empty().then_some(None))
        {
            if let Err(error) = args.compile(path, &source, variant) {
                eprintln!("error: {error}");
                code = ExitCode::FAILURE;
            }
        }
    }
    code
}
