//! Dumps and notices on stderr, stdout, a logger and a host's sink.

use crate::support::*;
use shaderdump::{DumpType, LogSink, Registry, Sink, registry, text};

#[test]
fn blocks_from_eight_threads_stay_whole() {
    let body = |thread: usize| format!("a line of thread {thread}\n").repeat(1000);
    let sandbox = Sandbox::new(|_| {
        on_threads(8, |thread| {
            let sh = begin(registry(), "a");
            for _ in 0..4 {
                sh.dump(DumpType::ISA_TEXT, "code", text("asm", &body(thread)));
            }
        });
    });
    let output = sandbox.command("", &["SHADERDUMP_DUMP=isa_text:ods"]).output().unwrap();
    assert_notices(&Sandbox::notices(&output), &[]);
    let stderr = String::from_utf8(output.stderr).unwrap();
    let blocks = stderr.split("=== a ").skip(1).map(|block| block.split_once('\n').unwrap().1);
    let mut blocks: Vec<_> = blocks.collect();
    blocks.sort();
    assert!(blocks == Vec::from_iter((0..32).map(|n| body(n / 4))));
    assert_eq!(names(sandbox.path("home")), [""; 0]);
}

#[test]
fn text_dumps_also_go_to_stdout_when_asked() {
    let sandbox = Sandbox::new(|_| compile_well(registry(), "a"));
    let variables = ["SHADERDUMP_DUMP=isa", "SHADERDUMP_FLAGS=dump_to_outs", "SHADERDUMP_DIR=d"];
    let output = sandbox.command("", &variables).output().unwrap();
    assert_notices(&Sandbox::notices(&output), &["dumping to"]);
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert_eq!(stdout.split_once(" ===\n").unwrap().1, "2 RET\n");
    let folder = only(folders(sandbox.path("work/d"))).join(stem("a"));
    assert_eq!(names(folder), ["0001-code.asm", "0002-code.spv"]);
}

#[test]
fn binary_dumps_never_go_to_ods_and_a_notice_says_so() {
    for (setting, blocks) in [("DUMP=isa:ods", 1), ("DUMP=all:ods", 7)] {
        let rig = Rig::new(&[setting]);
        compile_well(&rig, "a");
        assert_eq!(rig.sink.dumps().len(), blocks);
        assert_notices(&rig.sink.notices(), &["isa_bc is binary, which never goes to ods"]);
    }
}

#[test]
#[cfg(unix)]
#[allow(unsafe_code)]
fn a_closed_or_broken_stderr_does_no_harm() {
    let sandbox = Sandbox::new(|role| {
        let mut pipe = [0; 2];
        // SAFETY: `pipe` has room for two descriptors, and nothing in this child owns stderr.
        unsafe {
            // As in a C host: Rust's runtime ignores this signal.
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            libc::pipe(pipe.as_mut_ptr());
            libc::dup2(pipe[1], 2);
            libc::close(pipe[0]);
            if role == "closed" {
                libc::close(2);
            }
        }
        compile_well(registry(), "a");
    });
    for role in ["closed", "broken"] {
        sandbox.run(role, &["SHADERDUMP_DUMP=all:file+ods", &format!("SHADERDUMP_DIR={role}")]);
        let run = only(folders(sandbox.path("work").join(role)));
        assert_eq!(names(run.join(stem("a"))), ALL_DUMPS);
        // The index could have taken stderr's number, and with it the blocks.
        assert_eq!(index(run, "pass").len(), 5);
    }
}

#[test]
fn the_log_sink_uses_the_logger_or_else_stderr() {
    struct ToStdout;
    impl log::Log for ToStdout {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }
        fn log(&self, record: &log::Record<'_>) {
            println!("{} {} {}", record.level(), record.target(), record.args());
        }
        fn flush(&self) {}
    }
    let sandbox = Sandbox::new(|level| {
        log::set_logger(&ToStdout).unwrap();
        log::set_max_level(level.parse().unwrap());
        registry().set_sink(LogSink);
        compile_well(registry(), "a");
    });
    let variables = ["SHADERDUMP_DUMP=isa_text:ods,bogus"];
    let [logged, dropped] =
        ["info", "off"].map(|level| sandbox.command(level, &variables).output().unwrap());
    assert_notices(&Sandbox::notices(&logged), &[]);
    assert_has(
        &String::from_utf8_lossy(&logged.stdout),
        "WARN shaderdump SHADERDUMP_DUMP: unknown",
    );
    assert_has(&String::from_utf8_lossy(&logged.stdout), "INFO shaderdump === a ");
    assert_notices(&Sandbox::notices(&dropped), &["unknown dump type `bogus`"]);
    assert_has(&String::from_utf8_lossy(&dropped.stderr), CODE);
}

#[test]
fn a_sink_may_call_back_and_panic() {
    static TOY: Registry = toy_registry();
    struct Unruly;
    impl Sink for Unruly {
        fn notice(&self, _: &str) {
            compile_well(&TOY, "inner");
            panic!("the sink is broken");
        }
        fn dump(&self, _: &str) {}
    }
    let sandbox = Sandbox::new(|_| {
        TOY.set_sink(Unruly);
        compile_well(&TOY, "a");
    });
    assert_notices(&sandbox.run("", &["TOY_DUMP=all", "TOY_DIR=d"]), &["dumping to"]);
    let run = only(folders(sandbox.path("work/d")));
    assert_eq!(Vec::from_iter(folders(run).iter().map(names)), [ALL_DUMPS; 2]);
}

#[test]
fn a_flood_of_one_kind_of_notice_does_not_silence_the_others() {
    let rig = Rig::new(&["FLAGS=verify_progress"]);
    let (sh, mut value) = (begin(&rig, "a"), 0);
    let passes = sh.passes(shaderdump::Printer::display("ir"));
    for number in 0..5000 {
        shaderdump::pass!(passes, &format!("liar{number}"), ir = &mut value, {
            *ir += 1;
            false
        });
    }
    rig.said("are left out");
    rig.set("DUMP", "all").unwrap();
    rig.set("MAX_BYTES", "1").unwrap();
    compile_well(&rig, "b");
    rig.said("dumping stopped at the budget");
}
