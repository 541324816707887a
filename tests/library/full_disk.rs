//! A file system that is really full: a small tmpfs, in a mount namespace that ends with the child.
#![allow(unsafe_code)]

use crate::support::*;
use shaderdump::{Printer, pass, shader, text};
use shaderdump_format::names::TEMP_PREFIX;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::ptr::null;

const PAGE: usize = 4096;
const ON_THE_DISK: [&str; 3] = ["DUMP=all", "DIR=disk/dumps", "FAIL_DUMP_PATH=disk/fails"];

/// Runs `test` in a child, where the folder `disk` holds 1 MiB.
fn with_small_disk(test: impl FnOnce()) {
    let sandbox = Sandbox::new(|_| {
        fs::create_dir("disk").unwrap();
        let check = |status| assert_eq!(status, 0, "{}", io::Error::last_os_error());
        let (tmpfs, size) = (c"tmpfs".as_ptr(), c"size=1m".as_ptr());
        // SAFETY: each string ends in NUL. The second call keeps the mount in the new namespace.
        unsafe {
            check(libc::unshare(libc::CLONE_NEWNS));
            let private = libc::MS_REC | libc::MS_PRIVATE;
            check(libc::mount(null(), c"/".as_ptr(), null(), private, null()));
            check(libc::mount(tmpfs, c"disk".as_ptr(), tmpfs, 0, size.cast()));
        }
        test();
    });
    sandbox.run("", &[]);
}

fn fill_but(free_pages: usize) {
    let mut ballast = File::create("disk/ballast").unwrap();
    assert_eq!(ballast.write_all(&vec![1; 2 << 20]).unwrap_err().kind(), ErrorKind::StorageFull);
    ballast.set_len(ballast.metadata().unwrap().len() - (free_pages * PAGE) as u64).unwrap();
}

/// Every file and folder under `folder`, none of which may be temporary.
fn tree(folder: impl AsRef<Path>) -> Vec<std::path::PathBuf> {
    let below = |path: std::path::PathBuf| {
        assert!(!file_name(&path).starts_with(TEMP_PREFIX), "{path:?}");
        tree(&path).into_iter().chain([path])
    };
    entries(folder).into_iter().flat_map(below).collect()
}

fn fallback_failures() -> std::path::PathBuf {
    shaderdump::internal::machine::temp_fallback().join("failures")
}

#[test]
#[ignore = "needs root"]
fn a_disk_that_fills_cuts_no_dump_or_index_line_and_recovers() {
    with_small_disk(|| {
        let rig = Rig::new(&[ON_THE_DISK[0], ON_THE_DISK[1], "FLAGS=time_stats_per_pass"]);
        compile_well(&rig, "before");
        fill_but(0);
        (0..50).for_each(|n| compile_well(&rig, &format!("during{n}")));
        let run = only(folders("disk/dumps"));
        let recorded = index(&run, "shader").len();
        assert!(recorded < 51, "the index never met the full disk");
        csv_rows(run.join("time-stats.csv"));
        let is_lost = |path: &&std::path::PathBuf| file_name(path).starts_with("during");
        assert!(tree(&run).iter().filter(is_lost).all(|folder| entries(folder).is_empty()));

        fs::remove_file("disk/ballast").unwrap();
        compile_well(&rig, "after");
        assert_eq!(names(run.join(stem("after"))), ALL_DUMPS);
        assert_eq!(index(&run, "shader").pop().unwrap()["name"], "after");
        for line in [index(&run, "dump"), index(&run, "pass")].concat() {
            assert!(line["file"].as_str().is_none_or(|file| run.join(file).is_file()), "{line}");
        }
        assert_notices(&rig.sink.notices(), &["dumping to", "No space left on device"]);
    });
}

#[test]
#[ignore = "needs root"]
fn wherever_the_room_ends_files_are_whole_and_the_failure_is_saved() {
    with_small_disk(|| {
        let mut saved_on_the_disk = Vec::new();
        for free_pages in 0..40 {
            fill_but(free_pages);
            let (rig, source) = (Rig::new(&ON_THE_DISK), "bad".repeat(PAGE));
            assert_eq!(compile(&rig, "a", &source), Err(format!("cannot parse {source}")));
            let fallback = fallback_failures().parent().unwrap().to_owned();
            for path in [tree("disk"), tree(&fallback)].concat() {
                match path.extension().and_then(|extension| extension.to_str()) {
                    Some("src") => assert!(read(&path) == source, "{path:?} is cut"),
                    Some("json") => assert_eq!(json(&path)["format"], 1),
                    Some("jsonl") => assert_eq!(index(path.parent().unwrap(), "run").len(), 1),
                    _ => {}
                }
            }
            let failure = only([entries("disk/fails"), entries(fallback_failures())].concat());
            assert_eq!(names(&failure), ["error.txt", "failure.json", "input.src"]);
            saved_on_the_disk.push(failure.starts_with("disk"));
            if !failure.starts_with("disk") {
                assert_has(&rig.said("set FAIL_DUMP_PATH"), "No space left on device");
            }
            for folder in [Path::new("disk/dumps"), Path::new("disk/fails"), &fallback] {
                _ = fs::remove_dir_all(folder);
            }
        }
        assert!(!saved_on_the_disk[0] && saved_on_the_disk[39], "{saved_on_the_disk:?}");
    });
}

#[test]
#[ignore = "needs root"]
fn with_the_temp_folder_full_too_an_input_that_is_on_disk_stays() {
    with_small_disk(|| {
        let rig = Rig::new(&ON_THE_DISK);
        // SAFETY: no other thread of this child reads the environment.
        unsafe { std::env::set_var("TMPDIR", std::path::absolute("disk").unwrap()) };
        let early = shader!(in *rig, "early", text("src", "precious"));
        fill_but(0);
        early.fail("no");
        early.finish();
        for _ in 0..3 {
            compile_well(&rig, "a");
            compile_badly(&rig, "b");
        }
        assert_has(&rig.said("failing shaders are not saved"), "No space left on device");
        let [input, _stage] = &tree("disk/fails")[..] else { panic!("{:?}", names("disk/fails")) };
        assert_eq!(read(input), "precious");
    });
}

#[test]
#[ignore = "needs root"]
fn a_disk_that_fills_under_a_mapped_file_harms_no_host_and_loses_no_input() {
    with_small_disk(|| {
        let rig = Rig::new(&[ON_THE_DISK[2], "FLAGS=fail_reuse_files"]);
        let everywhere = || [in_flight("disk/fails"), in_flight(fallback_failures())].concat();
        let long_name = "p".repeat(3 * PAGE);
        for free_pages in (0..12).chain([0]) {
            // The disk fills before a compile, and again in the middle of one.
            fill_but(free_pages);
            let source = "s".repeat(1 + free_pages * PAGE / 2);
            let sh = shader!(in *rig, &"n".repeat(free_pages * 500), text("src", &source));
            fill_but(0);
            for name in ["short", &long_name, "last"] {
                pass!(sh.passes(Printer::debug("ir")), name, ir = lent(()), {
                    let (input, stage) = only(everywhere());
                    assert!(
                        input == source
                            && format!("{name}:1").starts_with(&stage)
                            && stage.len() > 4
                    );
                });
            }
            sh.finish();
            assert_eq!(everywhere(), []);
        }
        let maps = read("/proc/self/maps");
        assert!(maps.lines().any(|line| line.contains("disk/fails/running-reused")), "{maps}");
    });
}
