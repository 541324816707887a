//! Call sites with nothing switched on, counted by callgrind.

use crate::verdict;
use shaderdump::style::ByDebug;
use shaderdump::{
    DumpType, Passes, Printer, Registry, Shader, check, count, dump, message, opt_pass, pass,
    shader, spirv,
};
use std::hint::black_box;
use std::process::Command;

static DUMPS: Registry = Registry::new("IDLE").without_environment();

/// What a site may use. It comes from outside each function, as in a real compiler.
struct Given {
    sh: Shader,
    passes: Passes<ByDebug>,
    words: Vec<u32>,
}

#[inline(never)]
fn work(ir: &mut u32) -> bool {
    *black_box(ir) == 1
}

#[inline(never)]
fn parse(ir: &mut u32) -> Result<bool, std::fmt::Error> {
    black_box(Ok(work(ir)))
}

type Site = fn(&Given, &mut u32);

/// Each function holds eight sites, which share its prologue as in real code. `black_box` keeps the
/// optimiser from serving them all with one test.
macro_rules! sites {
    (|$given:ident, $ir:ident| $($name:literal $calls:literal $baseline:literal => $site:expr,)*) => {
        const SITES: &[(&str, u32, &str, Site)] = &[$(($name, $calls, $baseline, |$given, $ir| {
            macro_rules! once {
                () => {{
                    #[allow(unused_variables)]
                    let $given = black_box($given);
                    _ = $site;
                }};
            }
            once!(); once!(); once!(); once!(); once!(); once!(); once!(); once!();
        })),*];
    };
}

const SITES_PER_FUNCTION: u32 = 8;

sites! { |given, ir|
    "work" 0 "" => work(ir),
    "parse" 0 "" => parse(ir),
    "shader! and finish" 2 "work" => { let sh = shader!(in DUMPS, "name", spirv(&given.words)); work(ir); sh.finish() },
    "check!" 1 "parse" => check!(given.sh, "parse", parse(ir)),
    "check! with an IR" 1 "parse" => check!(given.passes, "emit", words = &given.words[0], parse(ir)),
    "part and finish" 2 "work" => { let part = given.sh.part("main"); work(ir); part.finish() },
    "enter" 1 "work" => { let _entered = given.sh.enter(); work(ir) },
    "pass!" 1 "work" => pass!(given.passes, "lower", ir = &mut *ir, work(ir)),
    "opt_pass!" 1 "work" => opt_pass!(given.passes, "dce", ir = &mut *ir, work(ir)),
    "dump!" 1 "work" => { work(ir); dump!(given.sh, DumpType::ISA_BC, "code", spirv(&given.words)) },
    "message!" 1 "work" => { work(ir); message!(given.sh, "now {ir}") },
    "count!" 1 "work" => { work(ir); count!(given.sh, "removed", *ir) },
    "(a disabled tracing span)" 1 "work" => { let _span = tracing::debug_span!("lower").entered(); work(ir) },
    "(a disabled log::debug!)" 1 "work" => { work(ir); log::debug!("now {ir}") },
}

pub fn run_site(name: &str, count: u32) {
    let (.., site) = SITES.iter().find(|site| site.0 == name).expect("a site");
    let sh = shader!(in DUMPS, "name", spirv(&[]));
    let given = Given { passes: sh.passes(Printer::debug("ir")), sh, words: vec![1] };
    (0..count).for_each(|_| black_box(site)(black_box(&given), &mut 0));
}

/// Instructions, atomic operations (which any lock needs), system calls and allocations.
fn events(site: &str, count: u32) -> [f64; 4] {
    let out = tempfile::NamedTempFile::new().expect("a temp file");
    let mut callgrind = Command::new("valgrind");
    callgrind.args([
        "-q",
        "--tool=callgrind",
        "--collect-bus=yes",
        "--collect-systime=yes",
        "--compress-strings=no",
    ]);
    callgrind
        .arg(format!("--callgrind-out-file={}", out.path().display()))
        .arg(std::env::current_exe().expect("this program"));
    assert!(
        callgrind
            .args(["--site", site, &count.to_string()])
            .status()
            .expect("valgrind is on PATH")
            .success()
    );
    let text = std::fs::read_to_string(out.path()).expect("callgrind's output");
    let fields = |start: &str| {
        text.lines()
            .find_map(|line| line.strip_prefix(start))
            .expect("a summary")
            .split_whitespace()
    };
    let total = |event| {
        fields("events:")
            .zip(fields("totals:"))
            .find(|(name, _)| *name == event)
            .map_or(0.0, |(_, n)| n.parse().expect("a count"))
    };
    let calls_to_malloc = text
        .split("\ncfn=malloc\ncalls=")
        .skip(1)
        .filter_map(|rest| rest.split(' ').next()?.parse::<f64>().ok());
    let counts = [total("Ir"), total("Ge"), total("sysCount"), calls_to_malloc.sum()];
    assert!(
        counts.iter().all(|count| *count > 0.0),
        "start-up alone does each of these, so one is not being counted: {counts:?}"
    );
    counts
}

/// For one site and its work. Two loop lengths cancel the start-up.
fn per_site(site: &str) -> [f64; 4] {
    let (short, long) = (events(site, 10_000), events(site, 20_000));
    [0, 1, 2, 3].map(|at| (long[at] - short[at]) / f64::from(10_000 * SITES_PER_FUNCTION))
}

pub fn report() {
    let baselines = ["work", "parse"].map(|name| (name, per_site(name)[0]));
    let mut others = 0.0;
    for &(name, calls, baseline, _) in SITES.iter().filter(|site| site.1 > 0) {
        let [instructions, atomics, system_calls, allocations] = per_site(name);
        let (_, work) = baselines.iter().find(|(name, _)| *name == baseline).expect("a baseline");
        let each = (instructions - work) / f64::from(calls);
        if name.starts_with('(') {
            println!("{:58} {:>30}", format!("idle: {name}"), format!("{each:.1} instructions"));
        } else {
            others += atomics + system_calls + allocations;
            verdict(
                &format!("idle: {name}"),
                format!("{each:.1} instructions"),
                "at most 8 a call site",
                each <= 8.0,
            );
        }
    }
    verdict(
        "idle: allocations, locks and system calls",
        format!("{others}"),
        "none after start-up",
        others == 0.0,
    );
}
