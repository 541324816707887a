//! Settings from variables: whose they are, which is stronger, and how they are read.

use crate::support::*;
use shaderdump::{DebugFlag, DumpLoc, DumpType, Registry, registry};

static TOY: Registry = toy_registry();

#[test]
fn nothing_switched_on_does_nothing() {
    let sandbox = Sandbox::new(|_| {
        let _run = registry().begin_run();
        for _ in 0..10_000 {
            compile_well(registry(), "a");
            compile_badly(&TOY, "b");
        }
        let unreached = || -> &str { panic!("an argument was evaluated") };
        let sh = shaderdump::shader!(unreached(), shaderdump::text("src", unreached()));
        assert_eq!(shaderdump::check!(sh, unreached(), "1".parse()), Ok(1));
    });
    for value in [None, Some(""), Some(" "), Some("false"), Some("OFF"), Some("0"), Some("'no'")] {
        let mut command = sandbox.command("", &[]);
        let keys = "DUMP FLAGS FAIL_DUMP_PATH DIR SHADERS SKIP CONFIG OVERRIDE_PATH FUNCTION_LIST";
        if let Some(value) = value {
            command.envs(keys.split(' ').map(|key| (format!("SHADERDUMP_{key}"), value)));
        }
        let output = command.output().unwrap();
        assert_notices(&Sandbox::notices(&output), &[]);
        assert_eq!(output.stderr, b"");
        assert_eq!(["home", "temp", "work"].map(|f| entries(sandbox.path(f)).len()), [0; 3]);
    }
}

#[test]
fn each_layer_is_stronger_than_the_one_before() {
    let sandbox = Sandbox::new(|expected| {
        assert_eq!(TOY.options::<Tuning>().unroll.to_string(), expected);
        TOY.set_option("unroll", "4").unwrap();
        assert_eq!(begin(&TOY, "a").options::<Tuning>().unroll, 4);
    });
    write(sandbox.path("work/settings"), "OPT_UNROLL=1");
    let layers = ["SHADERDUMP_CONFIG=settings", "SHADERDUMP_OPT_UNROLL=2", "TOY_OPT_UNROLL=3"];
    for (count, expected) in ["8", "1", "2", "3"].into_iter().enumerate() {
        assert_notices(&sandbox.run(expected, &layers[..count]), &[]);
    }
}

#[test]
fn a_prefixed_failure_path_is_stronger_than_the_plain_one() {
    let sandbox = Sandbox::new(|_| compile_badly(&TOY, "a"));
    let paths = ["FAIL_DUMP_PATH=1", "SHADERDUMP_FAIL_DUMP_PATH=2", "TOY_FAIL_DUMP_PATH=3"];
    for count in 1..=3 {
        assert_notices(&sandbox.run("", &paths[..count]), &["failing shaders go to"]);
        assert_eq!(names(sandbox.path("work")), ["1", "2", "3"][..count]);
    }
}

#[test]
fn registries_in_one_process_heed_their_own_prefixes() {
    let sandbox = Sandbox::new(|_| {
        let loner = Registry::new("LONER").own_prefix_only();
        let deaf = toy_registry().without_environment();
        let all = [registry(), &TOY, &loner, &deaf];
        assert_eq!(all.map(|one| one.corpus()), ["shared", "toy", "", ""]);
        assert_eq!(all.map(|one| one.flag(DebugFlag::DUMPS)), [true, true, false, false]);
        assert_eq!(all.map(|one| one.output_name()), ["", "", "loner", ""]);
        all.iter().zip(["a", "b", "c", "d"]).for_each(|(one, name)| compile_badly(one, name));
    });
    let own = ["TOY_CORPUS=toy", "LONER_OUTPUT_NAME=loner", "FAIL_DUMP_PATH=fails"];
    let shared = ["SHADERDUMP_CORPUS=shared", "SHADERDUMP_FLAGS=dumps", "SHADERDUMP_DIR=dumps"];
    sandbox.run("", &[own, shared].concat());
    let failed = names(sandbox.path("work/fails"));
    assert_eq!(Vec::from_iter(failed.iter().map(|name| &name[..6])), ["fail-a", "fail-b"]);
    let runs = folders(sandbox.path("work/dumps"));
    let records: Vec<_> = runs.iter().map(|run| json(run.join("run.json"))).collect();
    assert_eq!(fields(&records, &["prefix"]), ["SHADERDUMP", "TOY"]);
}

#[test]
fn a_bad_variable_is_said_once_and_costs_only_itself() {
    let sandbox = Sandbox::new(|_| {
        for _ in 0..2 {
            compile_well(&TOY, "a");
        }
        assert!(TOY.flag(Flag::Paranoid));
    });
    let variables = ["TOY_DUMPP=all", "TOY_FLAGS=dumsp,paranoid", "TOY_MAX_BYTES=lots"];
    let expected = [
        "TOY_DUMPP: unknown setting `DUMPP`; did you mean `DUMP`?",
        "TOY_FLAGS: unknown flag `dumsp`; did you mean `dumps`?",
        "TOY_MAX_BYTES: expected a size",
    ];
    assert_notices(&sandbox.run("", &variables), &expected);
}

#[test]
fn help_lists_everything_once() {
    let sandbox = Sandbox::new(|_| (0..2).for_each(|_| compile_well(&TOY, "a")));
    let output = sandbox.command("", &["TOY_FLAGS=help"]).output().unwrap();
    assert_notices(&Sandbox::notices(&output), &["settings:"]);
    let help = String::from_utf8(output.stderr).unwrap();
    for part in ["TOY_PASS_LIMIT", "Write a listing.", "cfg_text", "TOY_OPT_UNROLL=u8"] {
        assert_has(&help, part);
    }
}

#[test]
#[cfg(unix)]
fn variables_that_are_not_utf8_do_no_harm() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};
    let sandbox = Sandbox::new(|_| {
        compile_well(&TOY, "a");
        assert!(TOY.flag(Flag::Paranoid));
    });
    let (broken, mut command) =
        (OsStr::from_bytes(b"\xff\xfe"), sandbox.command("", &["TOY_FLAGS=paranoid"]));
    assert_notices(&Sandbox::run_command(command.env("OTHER", broken).env(broken, "x")), &[]);
    let notices = Sandbox::run_command(command.env("TOY_CORPUS", broken));
    assert_notices(&notices, &["TOY_CORPUS: the value is not valid UTF-8"]);
}

#[test]
fn a_program_on_the_deny_list_dumps_nothing() {
    let sandbox = Sandbox::new(|_| {
        compile_well(&TOY, "a");
        compile_badly(&TOY, "b");
        TOY.list_function("main");
        TOY.set_flag(DebugFlag::DUMPS, true);
        assert!(!TOY.flag(DebugFlag::DUMPS) && !TOY.flag(Flag::AssemblerListing));
        assert!(TOY.flag(Flag::NoSchedule));
        assert_eq!(TOY.dump_location(DumpType::ISA_TEXT), DumpLoc::empty());
        assert_eq!(TOY.output_folder(), None);
        assert!(toy_registry().with_deny_list(&["other"]).flag(Flag::AssemblerListing));
    });
    let copy = sandbox.copy_of_this_program("DWM.exe");
    let variables = [
        "TOY_DUMP=all:file+ods",
        "TOY_FLAGS=all,no_schedule",
        "TOY_DIR=dumps",
        "TOY_FUNCTION_LIST=write",
        "FAIL_DUMP_PATH=fails",
    ];
    let mut command = sandbox.program(copy, "", &variables);
    assert_notices(&Sandbox::run_command(command.args(Sandbox::this_test())), &[]);
    assert_eq!(names(sandbox.path("work")), [""; 0]);
}
