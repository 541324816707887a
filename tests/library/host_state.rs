//! What a host shares with the library, and must find as it left it.
#![allow(unsafe_code)]

use crate::support::*;
use shaderdump::{Printer, check, pass, registry};

const EVERYTHING: [&str; 3] = [
    "SHADERDUMP_DUMP=all",
    "SHADERDUMP_FLAGS=all,-dump_to_outs,-dump_to_outputdebugstring",
    "FAIL_DUMP_PATH=fails",
];

#[test]
fn a_seeded_generator_gives_the_same_numbers() {
    let sandbox = Sandbox::new(|_| {
        let numbers = |between: fn()| {
            fastrand::seed(7);
            between();
            [(); 4].map(|()| fastrand::u64(..))
        };
        let compile = || {
            compile_well(registry(), "a");
            (0..2).for_each(|_| compile_badly(registry(), "b"));
        };
        assert_eq!(numbers(compile), numbers(|| ()));
    });
    sandbox.run("", &[&EVERYTHING[..], &["SHADERDUMP_DIR=dumps"]].concat());
    // The temp fallback takes a random name when its usual one is taken.
    write(sandbox.path("work/file"), "");
    write(
        sandbox
            .path("temp")
            .join(shaderdump::internal::machine::temp_fallback().file_name().unwrap()),
        "",
    );
    let notices = sandbox.run("", &["FAIL_DUMP_PATH=file/fails"]);
    assert_notices(&notices, &["because"]);
}

#[test]
fn the_last_system_error_stays_the_hosts() {
    let sandbox = Sandbox::new(|_| {
        // No call of ours ends in this error.
        let own = std::fs::create_dir("x".repeat(300)).unwrap_err().raw_os_error();
        let calls: [(&str, &dyn Fn()); 8] = [
            ("first use", &|| _ = registry().corpus()),
            ("success", &|| compile_well(registry(), "a")),
            ("failure", &|| compile_badly(registry(), "b")),
            ("recurrence", &|| compile_badly(registry(), "b")),
            ("left early", &|| drop(begin(registry(), "c"))),
            ("settings file", &|| _ = registry().set("CONFIG", "missing")),
            ("output folder", &|| {
                registry().set_output_folder("dumps");
                registry().output_folder();
            }),
            ("end of the run", &|| drop(registry().begin_run())),
        ];
        for (what, call) in calls {
            _ = std::fs::create_dir("x".repeat(300));
            call();
            assert_eq!(std::io::Error::last_os_error().raw_os_error(), own, "after {what}");
        }
        let sh = begin(registry(), "d");
        _ = check!(sh, "read", std::fs::create_dir("x".repeat(300)));
        assert_eq!(std::io::Error::last_os_error().raw_os_error(), own);
    });
    sandbox.run("", &[&EVERYTHING[..], &["SHADERDUMP_DIR=dumps"]].concat());
}

#[test]
fn a_thread_with_a_small_stack_can_fail_a_shader_again_and_again() {
    let sandbox = Sandbox::new(|_| {
        let work = || {
            compile_well(registry(), "a");
            for _ in 0..2 {
                let sh = begin(registry(), "b");
                let passes = sh.passes(Printer::display("ir"));
                _ = pass!(passes, "lower", ir = lent(1), Err::<(), _>("no"));
                _ = check!(sh, "fallback", Err::<(), _>("nor this"));
            }
        };
        std::thread::Builder::new().stack_size(32 << 10).spawn(work).unwrap().join().unwrap();
    });
    write(sandbox.path("work/settings"), "[shader b]\nSKIP=dce");
    let more = ["SHADERDUMP_DIR=dumps", "SHADERDUMP_CONFIG=settings"];
    sandbox.run("", &[&EVERYTHING[..], &more].concat());
    assert!(
        json(only(entries(sandbox.path("work/fails"))).join("failure.json"))["last_time"]
            .is_string()
    );
}

#[test]
#[cfg(unix)]
fn compiles_in_flight_leave_the_host_its_descriptors() {
    let sandbox = Sandbox::new(|_| {
        // SAFETY: the limits are valid to read. The second keeps core files off the machine.
        unsafe {
            libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: 128, rlim_max: 128 });
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        }
        let shaders = Vec::from_iter((0..300).map(|n| begin(registry(), &format!("s{n}"))));
        let _stages = Vec::from_iter(shaders.iter().map(|sh| sh.stage("parse")));
        let files = Vec::from_iter((0..80).map_while(|_| std::fs::File::open(".").ok()));
        eprintln!("opened {}", files.len());
        std::process::abort();
    });
    for (folder, flags) in [("new", ""), ("reused", "fail_reuse_files")] {
        let variables = [format!("FAIL_DUMP_PATH={folder}"), format!("SHADERDUMP_FLAGS={flags}")];
        let output = sandbox.command("", &[&variables[0], &variables[1]]).output().unwrap();
        assert_has(&String::from_utf8_lossy(&output.stderr), "opened 80");
        let files = entries(sandbox.path("work").join(folder));
        let count =
            |is_it: &dyn Fn(&str) -> bool| files.iter().filter(|file| is_it(&read(file))).count();
        assert_eq!(
            (count(&|text| text == SOURCE), count(&|text| text.contains("\nparse\n"))),
            (300, 300)
        );
    }
}

#[test]
#[cfg(unix)]
fn a_host_that_closes_our_descriptors_keeps_its_next_files_to_itself() {
    let sandbox = Sandbox::new(|_| {
        compile_well(registry(), "before");
        let sh = begin(registry(), "across");
        // SAFETY: this child has no other files open, and closing an unused number does nothing.
        (3..64).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
        let own =
            Vec::from_iter((0..20).map(|n| std::fs::File::create(format!("own-{n}")).unwrap()));
        pass!(sh.passes(Printer::display("ir")), "lower", ir = lent(1), true);
        sh.finish();
        compile_well(registry(), "after");
        drop(sh);
        assert!(own.iter().all(|file| file.metadata().is_ok_and(|found| found.len() == 0)));
        assert_eq!(index(only(folders("dumps")), "end").len(), 3);
    });
    sandbox.run("", &[&EVERYTHING[..], &["SHADERDUMP_DIR=dumps"]].concat());
}

#[test]
#[cfg(unix)]
fn a_pipe_in_place_of_one_of_our_files_does_not_block() {
    let sandbox = Sandbox::new(|_| {
        // SAFETY: it only sets a timer, which turns a hang into a failure.
        unsafe { libc::alarm(60) };
        let make_pipe = |path: std::path::PathBuf| {
            std::fs::remove_file(&path).unwrap();
            assert!(std::process::Command::new("mkfifo").arg(path).status().unwrap().success());
        };
        for (name, file, folders_then) in [("a", "failure.json", 2), ("b", "error.txt", 3)] {
            compile_badly(registry(), name);
            make_pipe(folders("fails").pop().unwrap().join(file));
            compile_badly(registry(), name);
            assert_eq!(folders("fails").len(), folders_then);
        }
    });
    sandbox.run("", &["FAIL_DUMP_PATH=fails"]);
}

#[test]
fn a_path_of_300_characters_takes_failures_and_dumps() {
    let deep = format!("@/{0}/{0}/{0}", "d".repeat(100));
    let rig = Rig::new(&[
        &format!("FAIL_DUMP_PATH={deep}/fails"),
        &format!("DIR={deep}/dumps"),
        "DUMP=all",
    ]);
    let deep = rig.path(&deep[2..]);
    compile_well(&rig, "a");
    (0..2).for_each(|_| compile_badly(&rig, "b"));
    assert_eq!(names(only(folders(deep.join("dumps"))).join(stem("a"))), ALL_DUMPS);
    assert!(json(only(entries(deep.join("fails"))).join("failure.json"))["last_time"].is_string());
    assert_notices(&rig.sink.notices(), &["failing shaders go to", "dumping to"]);
}
