//! A host that forks, and goes on compiling on both sides.
#![allow(unsafe_code)]

use crate::support::*;
use shaderdump::internal::machine::is_held;
use shaderdump::{DumpType, Printer, Registry, Sink, attach, pass, registry, text};
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// One size for the threads on both sides, so that libc hands the parent's stacks out again.
const STACK: usize = 2 << 20;

/// Runs `child` in a fork, and waits for it. An alarm turns a deadlock into a failure.
fn in_a_fork(child: impl FnOnce()) -> Result<i32, String> {
    // SAFETY: the child uses the allocator and threads, which libc keeps usable, and never returns.
    unsafe {
        let (pid, mut status) = (libc::fork(), 0);
        if pid == 0 {
            libc::alarm(60);
            libc::_exit(catch_unwind(AssertUnwindSafe(child)).is_err().into());
        }
        assert!(pid > 0 && libc::waitpid(pid, &mut status, 0) == pid);
        if status == 0 { Ok(pid) } else { Err(format!("the child ended with status {status}")) }
    }
}

fn run_of(pid: impl std::fmt::Display) -> std::path::PathBuf {
    only(folders("dumps").into_iter().filter(|run| file_name(run).ends_with(&format!("_{pid}"))))
}

#[test]
fn a_child_gets_its_own_folder_and_leaves_its_parents_compiles_alone() {
    let sandbox = Sandbox::new(|_| {
        registry().set_corpus("set before the fork");
        let mut open = ["finished", "failed", "dropped"].map(|name| Some(begin(registry(), name)));
        let parent = run_of(std::process::id());
        let files = || {
            let dumps = folders(&parent).into_iter().flat_map(entries);
            let all = entries("fails").into_iter().chain(dumps).chain([parent.join("index.jsonl")]);
            Vec::from_iter(all.map(|path| (read(&path), path)))
        };
        let before = files();
        assert_eq!(before.len(), 10);

        let child = in_a_fork(|| {
            let [finished, failed, dropped] = open.each_mut().map(|sh| sh.take().unwrap());
            assert_eq!(
                pass!(finished.passes(Printer::display("ir")), "p", ir = lent(1), *ir),
                1_u32
            );
            finished.dump(DumpType::ISA_TEXT, "code", text("asm", "child"));
            attach!(finished, "options", text("txt", "child"));
            finished.finish();
            failed.fail("child");
            drop(dropped);
            compile_well(registry(), "own");
        });
        let child = run_of(child.unwrap());
        assert_eq!(names(child.join(stem("own"))), ALL_DUMPS);
        let shaders = index(&child, "shader");
        let with_corpus =
            ["finished", "failed", "own"].map(|name| format!("{name} set before the fork"));
        assert_eq!(fields(&shaders, &["name", "corpus"]), with_corpus);
        assert_eq!(names(child.join(stem("finished"))), ["0001-p.ir", "0002-code.asm"]);
        let failure = only(folders("fails"));
        assert_eq!(json(failure.join("failure.json"))["errors"][0], "child");
        std::fs::remove_dir_all(failure).unwrap();
        assert_eq!(files(), before);
        let stages = entries("fails").into_iter().filter(|f| file_name(f).ends_with(".stage"));
        assert_eq!(stages.filter(|stage| is_held(&File::open(stage).unwrap())).count(), 3);

        open.iter().flatten().for_each(|sh| sh.finish());
        assert_eq!(fields(&index(&parent, "end"), &["outcome"]), ["done"; 3]);
        assert_eq!(names("fails"), [""; 0]);
    });
    sandbox.run("", &["SHADERDUMP_DUMP=all", "SHADERDUMP_DIR=dumps", "FAIL_DUMP_PATH=fails"]);
}

/// Forks many times while threads are at `work`. Each child does the same, on threads of its own.
fn fork_amid(work: impl Fn() + Sync, check: impl Fn()) {
    let is_over = AtomicBool::new(false);
    let outcome = std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    work();
                }
            });
        }
        let outcome = (0..40).try_for_each(|_| {
            let child = || {
                threads_of_a_fork(8, &work);
                check();
            };
            in_a_fork(child).map(drop)
        });
        is_over.store(true, Relaxed);
        outcome
    });
    outcome.unwrap();
}

/// Bare threads: std takes a lock to start one, which a thread of the parent may have held.
fn threads_of_a_fork<F: Fn() + Sync>(count: usize, work: &F) {
    extern "C" fn start<F: Fn()>(work: *mut libc::c_void) -> *mut libc::c_void {
        // SAFETY: it is the `&F` below, which outlives the thread.
        (0..3).for_each(|_| unsafe { (*work.cast::<F>())() });
        std::ptr::null_mut()
    }
    let work = std::ptr::from_ref(work).cast_mut().cast();
    // SAFETY: libc fills in the attributes and each thread, which is joined once.
    unsafe {
        let (mut threads, mut attributes) = (vec![0; count], std::mem::zeroed());
        libc::pthread_attr_init(&mut attributes);
        libc::pthread_attr_setstacksize(&mut attributes, STACK);
        for thread in &mut threads {
            assert_eq!(libc::pthread_create(thread, &attributes, start::<F>, work), 0);
        }
        for thread in threads {
            assert_eq!(libc::pthread_join(thread, std::ptr::null_mut()), 0);
        }
    }
}

#[test]
fn a_fork_amid_dumping_threads_does_not_deadlock() {
    let sandbox = Sandbox::new(|_| {
        let work = || {
            compile_well(registry(), "a");
            compile_badly(registry(), "b");
        };
        fork_amid(work, || assert_eq!(index(run_of(std::process::id()), "end").len(), 48));
    });
    let settings = [
        "SHADERDUMP_DUMP=isa_text:file+ods",
        "SHADERDUMP_FLAGS=time_stats_per_pass",
        "SHADERDUMP_DIR=dumps",
        "FAIL_DUMP_PATH=fails",
    ];
    sandbox.run("", &settings);
}

/// As in a host that uses parking_lot itself, which queues all waiters in one table.
#[test]
fn threads_that_were_waiting_at_the_fork_do_not_hang_the_childs() {
    let sandbox = Sandbox::new(|_| {
        let body = "x".repeat(1 << 12);
        let work = || begin(registry(), "a").dump(DumpType::ISA_TEXT, "code", text("asm", &body));
        work();
        let (locks, waiting) = ([const { parking_lot::Mutex::new(()) }; 256], AtomicUsize::new(0));
        let outcome = std::thread::scope(|scope| {
            let _held = locks.each_ref().map(|lock| lock.lock());
            for lock in &locks {
                let wait = || {
                    waiting.fetch_add(1, Relaxed);
                    drop(lock.lock());
                };
                std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, wait).unwrap();
            }
            while waiting.load(Relaxed) < locks.len() {
                std::thread::yield_now();
            }
            in_a_fork(|| threads_of_a_fork(locks.len(), &work))
        });
        outcome.unwrap();
    });
    let output = sandbox.command("", &["SHADERDUMP_DUMP=isa_text:ods"]).output().unwrap();
    Sandbox::notices(&output);
    let blocks = String::from_utf8_lossy(&output.stderr).matches("=== a ").count();
    assert_eq!(blocks, 1 + 256 * 3);
}

#[test]
fn a_fork_amid_dumping_threads_keeps_the_sink_and_the_settings() {
    static TOY: Registry = toy_registry();
    static HEARD: AtomicUsize = AtomicUsize::new(0);
    struct Counting;
    impl Sink for Counting {
        fn notice(&self, _: &str) {}
        fn dump(&self, block: &str) {
            HEARD.fetch_add(block.contains("from the child").into(), Relaxed);
        }
    }
    let say = |what| {
        let sh = begin(&TOY, "a");
        (0..100).for_each(|_| sh.dump(DumpType::ISA_TEXT, "code", text("asm", what)));
        sh.finish();
    };
    let sandbox = Sandbox::new(|_| {
        TOY.set_sink(Counting);
        TOY.set("DUMP", "isa_text:ods").unwrap();
        let check = || {
            say("from the child");
            assert_eq!(HEARD.load(Relaxed), 100);
        };
        fork_amid(|| say(""), check);
    });
    sandbox.run("", &[]);
}

#[test]
fn a_shader_of_the_parent_is_steered_and_saved_in_a_child() {
    let sandbox = Sandbox::new(|role| {
        let sh = begin(registry(), "a");
        attach!(sh, "options", text("txt", "-O2"));
        let passes = sh.passes(Printer::display("ir"));
        let dce = || shaderdump::opt_pass!(passes, "dce", ir = lent(1), true);
        assert!(dce());
        let child = in_a_fork(|| {
            assert_eq!([dce(), dce()], [false, true]);
            match role {
                "error" => _ = pass!(passes, "lower", ir = lent(7), Err::<(), _>("no")),
                "crash" => pass!(
                    passes,
                    "lower",
                    ir = lent(7),
                    if *ir == 7 {
                        // SAFETY: it ends this child at once, as a crash would.
                        unsafe { libc::_exit(0) }
                    }
                ),
                _ => {}
            }
        });
        child.unwrap();
        sh.finish();
    });
    for role in ["error", "crash", "success"] {
        sandbox.run(role, &[&format!("FAIL_DUMP_PATH={role}"), "SHADERDUMP_SKIP=dce:2"]);
    }
    let folder = only(entries(sandbox.path("work/error")));
    let files = ["input.src", "attachment-options.txt", "ir-at-failure.ir"];
    assert_eq!(files.map(|file| read(folder.join(file))), [SOURCE, "-O2", "7"]);
    assert_has(&read(folder.join("error.txt")), "dce:2 skipped");
    let left = Vec::from_iter(entries(sandbox.path("work/crash")).iter().map(read));
    assert_eq!([&left[0], &left[1], left[2].lines().nth(1).unwrap()], ["-O2", SOURCE, "lower:1"]);
    assert_eq!(names(sandbox.path("work/success")), [""; 0]);
}
