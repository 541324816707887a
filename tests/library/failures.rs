//! Failing shaders that the process survives.

use crate::support::*;
use serde_json::json;
use shaderdump::{
    Printer, Registry, Shader, attach, check, fail, pass, shader, shader_compile, spirv, text,
};
use std::sync::{Arc, Barrier, Mutex};
use std::{error::Error, fmt, fs, num::ParseIntError, panic};

#[derive(Debug)]
struct Lowering(ParseIntError);

impl fmt::Display for Lowering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cannot lower")
    }
}

impl Error for Lowering {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

fn lower() -> Result<(), Lowering> {
    "x".parse::<u8>().map(drop).map_err(Lowering)
}

const CHAIN: [&str; 2] = ["cannot lower", "invalid digit found in string"];

#[test]
fn an_error_saves_the_input_the_stage_and_the_ir() {
    let rig = Rig::capturing(&[]);
    let (sh, mut value) = (shader!(in *rig, "a", text("src", SOURCE), variant = "simd8"), 1);
    attach!(sh, "options", text("txt", "-O2"));
    attach!(sh, "Options", text("TXT", "-g"));
    let passes = sh.passes(Printer::display("ir"));
    pass!(passes, "grow", ir = &mut value, *ir += 1);
    let (result, line) = (pass!(passes, "lower", ir = &mut value, lower()), line!());
    assert!(result.is_err());
    sh.fail("a later failure");
    sh.finish();

    let (folder, record) = rig.failure();
    assert_eq!(sh.failure_folder().as_ref(), Some(&folder));
    assert_eq!(file_name(&folder), format!("fail-a-{}", record["hash"].as_str().unwrap()));
    // The second attachment is numbered, as some systems ignore letter case.
    let files =
        ["attachment-options.txt", "attachment-Options@2.TXT", "input.src", "ir-at-failure.ir"];
    assert_eq!(files.map(|file| read(folder.join(file))), ["-O2", "-g", SOURCE, "2"]);
    assert_eq!(record["errors"], json!(CHAIN));
    let passes = record["passes"].as_array().unwrap();
    assert_eq!(fields(passes, &["name", "run", "outcome"]), ["grow 1 done"]);
    let keys = ["format", "kind", "stage", "run", "variant"];
    assert_eq!(fields(&[record], &keys), ["1 error lower 1 simd8"]);
    let place = format!("{}:{line}", file!());
    for part in ["lower (pass, run 1)", "caused by: invalid digit", &place, "grow:1", "TOY_DUMP="] {
        assert_has(&read(folder.join("error.txt")), part);
    }
}

#[test]
fn the_whole_chain_of_any_kind_of_error_is_saved() {
    fn boxed() -> Result<(), Box<dyn Error + Send + Sync>> {
        Ok(lower()?)
    }
    fn any() -> anyhow::Result<()> {
        Ok(lower()?)
    }
    let ways: [fn(&Shader); 7] = [
        |sh| assert!(check!(sh, "s", lower()).is_err()),
        |sh| assert!(check!(sh, "s", boxed()).is_err()),
        |sh| assert!(check!(sh, "s", any()).is_err()),
        |sh| assert!(pass!(sh.passes(Printer::debug("ir")), "s", ir = lent(()), any()).is_err()),
        |sh| fail!(sh, lower().unwrap_err()),
        |sh| fail!(sh, &any().unwrap_err()),
        |sh| fail!(sh, Box::<dyn Error>::from(lower().unwrap_err())),
    ];
    for (number, way) in ways.iter().enumerate() {
        let rig = Rig::capturing(&[]);
        way(&begin(&rig, "a"));
        assert_eq!(rig.failure().1["errors"], json!(CHAIN), "way {number}");
    }
}

#[test]
fn a_question_mark_in_a_pass_names_it() {
    fn bare(registry: &Registry) -> Result<(), Lowering> {
        let sh = begin(registry, "a");
        pass!(sh.passes(Printer::display("ir")), "lower", ir = lent(1), {
            *ir = 2;
            lower()?
        });
        sh.finish();
        Ok(())
    }
    #[shader_compile(in *registry, "a", text("src", SOURCE), handle = sh)]
    fn attributed(registry: &Registry) -> Result<(), Lowering> {
        pass!(sh.passes(Printer::display("ir")), "lower", ir = lent(1), {
            *ir = 2;
            lower()?
        });
        Ok(())
    }
    let ways: [fn(&Registry) -> _; 2] = [bare, attributed];
    for (way, (kind, error)) in ways.iter().zip([("left_early", "left early"), ("error", CHAIN[1])])
    {
        let rig = Rig::capturing(&[]);
        assert!(way(&rig).is_err());
        let (folder, record) = rig.failure();
        assert_eq!(fields(&[record], &["kind", "stage"]), [format!("{kind} lower")]);
        assert_has(&read(folder.join("error.txt")), error);
        assert_eq!(["input.src", "ir-at-failure.ir"].map(|f| read(folder.join(f))), [SOURCE, "2"]);
    }
}

#[test]
fn success_leaves_nothing() {
    #[shader_compile(in *registry, "b", text("src", source))]
    fn number(registry: &Registry, source: &str) -> Result<u8, ParseIntError> {
        source.parse()
    }
    let rig = Rig::capturing(&["FLAGS=fail_history"]);
    compile_well(&rig, "a");
    assert_eq!(number(&rig, "7"), Ok(7));
    let sh = begin(&rig, "c");
    attach!(sh, "options", text("txt", "-O2"));
    sh.passes(Printer::debug("ir")).begin("attempt", &()).abandon();
    drop(sh.clone());
    assert_eq!(entries(rig.path("fails")).len(), 3);
    sh.finish();
    sh.finish();
    drop(sh);
    assert_eq!(names(rig.path("fails")), [""; 0]);
}

#[test]
fn a_panic_is_saved_and_goes_on_even_if_the_printer_panics_too() {
    let sandbox = Sandbox::new(|role| {
        if role == "hook" {
            shaderdump::install_panic_hook();
        }
        let outcome = panic::catch_unwind(|| {
            let sh = begin(shaderdump::registry(), "a");
            let passes = sh.passes(Printer::text("ir", |_: &u8| -> String { panic!("no ink") }));
            pass!(passes, "lower", ir = lent(1_u8), assert!(*ir == 0, "out of registers"));
        });
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"out of registers"));
    });
    for (role, error) in [("hook", "panicked: out of registers"), ("plain", "install_panic_hook")] {
        sandbox.run(role, &[&format!("FAIL_DUMP_PATH={role}")]);
        let folder = only(entries(sandbox.path("work").join(role)));
        assert_eq!(
            fields(&[json(folder.join("failure.json"))], &["kind", "stage"]),
            ["panic lower"]
        );
        assert_has(&read(folder.join("error.txt")), error);
        assert_has(&read(folder.join("error.txt")), file!());
        assert_has(&read(folder.join("ir-at-failure.ir.note.txt")), "no ink");
        assert_eq!(read(folder.join("input.src")), SOURCE);
    }
}

#[test]
fn broken_spirv_is_saved_byte_for_byte_and_offsets_are_explained() {
    for (words, offset, there) in [
        (&MODULE[..], 20, "OpCapability"),
        (&MODULE, 39, "OpMemoryModel"),
        (&MODULE, usize::MAX, "past the last word"),
        (&[0xDEAD_BEEF, 0x0A, 0x0D0A], 0, "the header"),
        (&[], 0, "past the last word"),
        (&[0; 8], 28, "after an instruction of no words at byte 20"),
    ] {
        let rig = Rig::capturing(&[]);
        let sh = shader!(in *rig, "a", spirv(words));
        assert_eq!(check!(sh, "parse", Err::<(), _>("no"), offset = |_| Some(offset)), Err("no"));
        let (folder, record) = rig.failure();
        assert_eq!(fs::read(folder.join("input.spv")).unwrap(), word_bytes(words));
        assert_eq!((&record["offset"], &record["errors"]), (&json!(offset), &json!(["no"])));
        assert_has(&read(folder.join("error.txt")), &format!("({offset:#x}): {there}"));
    }
    let rig = Rig::capturing(&[]);
    shader!(in *rig, "a", text("src", "one\né two")).fail_at(7, "no");
    assert_eq!(rig.failure().1["at_offset"], "line 2, column 3");
}

#[test]
fn the_same_failure_is_saved_once_and_stays() {
    let rig = Rig::capturing(&[]);
    (0..10_000).for_each(|_| begin(&rig, "a").fail("one way"));
    let (first, _) = rig.failure();
    let later = Rig::new(&[]);
    later.set("FAIL_DUMP_PATH", rig.path("fails")).unwrap();
    for error in ["another way", "one way", "another way"] {
        begin(&later, "a").fail(error);
    }
    compile_well(&later, "a");
    let saved = entries(rig.path("fails"));
    let records: Vec<_> = saved.iter().map(|folder| json(folder.join("failure.json"))).collect();
    assert_eq!(fields(&records, &["errors"]), [r#"["one way"]"#, r#"["another way"]"#]);
    assert_eq!(saved[0], first);
}

#[test]
fn a_success_does_not_remove_the_failure_of_its_twin() {
    let (rig, barrier) = (Rig::capturing(&[]), Barrier::new(2));
    on_threads(2, |thread| {
        let sh = begin(&rig, "a");
        barrier.wait();
        if thread == 0 {
            sh.fail("no");
        }
        barrier.wait();
        sh.finish();
    });
    assert_eq!(read(rig.failure().0.join("input.src")), SOURCE);
}

#[test]
fn threads_and_processes_that_share_a_path_lose_no_input() {
    // Both processes meet the first 100 of each thread's failures.
    let source =
        |role: &str, thread, n| format!("bad {thread} {n} {}", if n < 100 { "" } else { role });
    let sandbox = Sandbox::new(|role| {
        on_threads(8, |thread| {
            for n in 0..if role == "long" { 500 } else { 150 } {
                assert!(compile(shaderdump::registry(), "a", &source(role, thread, n)).is_err());
            }
        });
    });
    let start = |role| sandbox.command(role, &["FAIL_DUMP_PATH=fails"]).spawn().unwrap();
    for child in ["long", "short"].map(start) {
        assert_notices(&Sandbox::notices(&child.wait_with_output().unwrap()), &["failing shaders"]);
    }
    let inputs = |thread| {
        let long = (0..500).map(move |n| source("long", thread, n));
        long.chain((100..150).map(move |n| source("short", thread, n)))
    };
    let mut expected: Vec<_> = (0..8).flat_map(inputs).collect();
    let saved = entries(sandbox.path("work/fails"));
    let mut saved: Vec<_> = saved.iter().map(|folder| read(folder.join("input.src"))).collect();
    expected.sort();
    saved.sort();
    assert!(saved == expected, "{} of {}", saved.len(), expected.len());
}

#[test]
fn hooks_hear_of_each_failure_once_even_after_one_panics() {
    for rig in [Rig::capturing(&[]), Rig::new(&[])] {
        let heard = Arc::new(Mutex::new(Vec::new()));
        let log = heard.clone();
        rig.on_failure(|_| panic!("a broken hook"));
        rig.on_failure(move |failure| {
            let input = failure.folder().map(|folder| read(folder.join("input.src")));
            let what = format!("{} {} {:?}", failure.shader(), failure.stage(), failure.errors());
            log.lock().unwrap().push((what, input));
        });
        compile_well(&rig, "a");
        compile_badly(&rig, "b");
        let input = rig.path("fails").exists().then(|| "bad".to_owned());
        assert_eq!(*heard.lock().unwrap(), [(r#"b parse ["cannot parse bad"]"#.into(), input)]);
        rig.said("a failure hook did not finish");
    }
}

#[test]
#[cfg(unix)]
fn the_suggested_command_dumps_that_shader_alone() {
    const CORPUS: &str = "it's $(touch ran) `touch ran`; <script>";
    let sandbox = Sandbox::new(|_| {
        assert_eq!(shaderdump::registry().corpus(), CORPUS);
        compile_well(shaderdump::registry(), "a");
        compile_badly(shaderdump::registry(), "b");
    });
    let corpus = format!("SHADERDUMP_CORPUS={CORPUS}");
    sandbox.run("", &["FAIL_DUMP_PATH=fails", "SHADERDUMP_DIR=my dumps", &corpus]);
    let record = json(only(entries(sandbox.path("work/fails"))).join("failure.json"));
    let mut shell = sandbox.program("sh".into(), "", &[]);
    Sandbox::run_command(shell.args(["-c", record["run_again"].as_str().unwrap()]));
    let dumped = only(folders(only(folders(sandbox.path("work/my dumps")))));
    assert_eq!(read(dumped.join("0000-input.src")), "bad");
    assert_eq!(names(sandbox.path("work")), ["fails", "my dumps"]);
}
