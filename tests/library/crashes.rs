//! What is on disk after the process dies with no chance to clean up.
#![allow(unsafe_code)]

use crate::support::*;
use shaderdump::internal::machine::is_held;
use shaderdump::{DumpType, Printer, attach, bytes, pass, registry, shader, spirv, text};
use shaderdump_format::names::TEMP_PREFIX;
use std::fs::{self, File};
use std::hint::black_box;
use std::path::PathBuf;

fn overflow(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box([overflow(depth + 1); 64])[1] }
}

fn die(how: &str) {
    #[cfg(unix)]
    // SAFETY: the limit is valid to read. It keeps core files off the machine.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
    match how {
        "abort" => std::process::abort(),
        "exit" => std::process::exit(1),
        "overflow" => _ = overflow(0),
        // SAFETY: none; this child is here to fault.
        "segfault" => unsafe { black_box(std::ptr::dangling_mut::<u64>()).write_volatile(1) },
        _ => {
            println!("ready");
            loop {
                std::thread::park();
            }
        }
    }
}

fn die_in_a_pass(how: &str) {
    compile_well(registry(), "earlier");
    let sh = shader!("a", spirv(&MODULE));
    attach!(sh, "options", text("txt", "-O2"));
    let passes = sh.passes(Printer::debug("ir"));
    pass!(passes, "a pass with a long name", ir = lent(()), true);
    pass!(passes, "lower", ir = lent(()), die(how));
}

/// Checks what [`die_in_a_pass`] left, and gives its `.stage` file.
fn check_remains(folder: PathBuf) -> File {
    let [options, input, stage] = &entries(&folder)[..] else { panic!("{:?}", names(&folder)) };
    assert_eq!(read(options), "-O2");
    assert_eq!(fs::read(input).unwrap(), word_bytes(&MODULE));
    assert!(file_name(input).starts_with("running-a-") && file_name(input).ends_with(".spv"));
    let text = read(stage);
    let lines: Vec<_> = text.lines().map(str::trim_end).collect();
    assert_eq!(lines[1..4], ["lower:1", "", ""]);
    assert!(lines[4].starts_with(file!()), "{text}");
    assert_has(lines[0], &file_name(input));
    File::open(stage).unwrap()
}

#[test]
fn a_crash_leaves_the_input_and_the_name_of_the_pass() {
    let sandbox = Sandbox::new(die_in_a_pass);
    for how in ["abort", "exit", "overflow", "segfault"] {
        // Wine ends only the thread whose stack overflows, and the child would wait for it.
        if how == "overflow" && cfg!(windows) && std::env::var_os("WINECONFIGDIR").is_some() {
            continue;
        }
        let output = sandbox.command(how, &[&format!("FAIL_DUMP_PATH={how}")]).output().unwrap();
        assert!(!output.status.success());
        assert!(!is_held(&check_remains(sandbox.path("work").join(how))), "{how}");
    }
}

#[test]
fn a_hang_holds_its_lock_until_it_is_killed() {
    let sandbox = Sandbox::new(die_in_a_pass);
    let mut child = sandbox.command("hang", &["FAIL_DUMP_PATH=fails"]).spawn().unwrap();
    wait_until_ready(&mut child);
    let stage = entries(sandbox.path("work/fails")).pop().and_then(|path| File::open(path).ok());
    let was_held = stage.is_some_and(|stage| is_held(&stage));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(was_held && !is_held(&check_remains(sandbox.path("work/fails"))));
}

#[test]
fn the_error_is_saved_before_a_printer_can_crash() {
    let sandbox = Sandbox::new(|how| {
        let printer = Printer::text("ir", |_: &()| {
            die(how);
            String::new()
        });
        _ = pass!(
            begin(registry(), "a").passes(printer),
            "lower",
            ir = lent(()),
            Err::<(), _>("no")
        );
    });
    sandbox.command("abort", &["FAIL_DUMP_PATH=fails"]).output().unwrap();
    let folder = only(folders(sandbox.path("work/fails")));
    assert_eq!(names(&folder), ["error.txt", "failure.json", "input.src"]);
}

#[test]
fn a_crash_after_an_error_leaves_both_and_an_exit_only_the_error() {
    let sandbox = Sandbox::new(|role| {
        let (place, how) = role.split_once(' ').unwrap();
        let sh = begin(registry(), "a");
        let parse = sh.stage("parse");
        sh.fail("no");
        if place != "inside" {
            parse.end();
            sh.stage("clean-up").end();
        }
        let _open = (place == "fallback").then(|| sh.stage("fallback"));
        die(how);
    });
    for flags in ["off", "fail_reuse_files"] {
        for (role, crashed_in) in [
            ("inside segfault", Some("parse")),
            ("inside abort", Some("parse")),
            ("later segfault", Some("")),
            ("inside exit", None),
            ("later exit", None),
            ("fallback exit", Some("fallback")),
        ] {
            // The Windows tests run under wine, which never calls the exit handler of an executable.
            if cfg!(windows) && crashed_in.is_none() {
                continue;
            }
            let folder = format!("{role} {flags}");
            let variables =
                [format!("FAIL_DUMP_PATH={folder}"), format!("SHADERDUMP_FLAGS={flags}")];
            sandbox.command(role, &[&variables[0], &variables[1]]).output().unwrap();
            let folder = sandbox.path("work").join(folder);
            let failure = only(folders(&folder));
            assert_eq!(json(failure.join("failure.json"))["errors"][0], "no");
            let crashes = in_flight(&folder);
            let expected = crashed_in.map(|stage| (SOURCE.to_owned(), stage.to_owned()));
            assert_eq!(crashes, Vec::from_iter(expected), "{role} {flags}");
            let names_failure =
                |file: &PathBuf| file.is_file() && read(file).contains(&file_name(&failure));
            assert_eq!(entries(&folder).iter().any(names_failure), crashed_in.is_some());
        }
    }
}

#[test]
fn a_kill_amid_dumps_leaves_no_cut_file() {
    const SIZE: usize = 1 << 20;
    let sandbox = Sandbox::new(|_| {
        let (sh, content) = (begin(registry(), "a"), vec![7; SIZE]);
        for number in 0..100 {
            sh.dump(DumpType::ISA_BC, "code", bytes("bin", &content));
            if number == 1 {
                println!("ready");
            }
        }
        die("hang");
    });
    for round in 0..5 {
        let folder = format!("SHADERDUMP_DIR={}", round + 10);
        let mut child = sandbox.command("", &["SHADERDUMP_DUMP=isa_bc", &folder]).spawn().unwrap();
        wait_until_ready(&mut child);
        // Moves the kill to another point of a dump.
        std::thread::sleep(std::time::Duration::from_micros(round * 700));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    for run in folders(sandbox.path("work")).into_iter().flat_map(folders) {
        let mut files = entries(run.join(stem("a")));
        files.retain(|file| !file_name(file).starts_with(TEMP_PREFIX));
        assert!(files.iter().all(|file| file.metadata().unwrap().len() == SIZE as u64));
        assert!((2..=files.len()).contains(&index(&run, "dump").len()));
        assert_eq!(json(run.join("run.json"))["format"], 1);
    }
}
