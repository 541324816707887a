//! Where a run goes, and what happens when that place is odd, missing or cannot be written.

use crate::support::*;
use shaderdump::{DumpType, Printer, message, pass, registry, text};
use std::fs;

const BOTH: [&str; 3] = ["SHADERDUMP_DUMP=all", "SHADERDUMP_DIR=dumps", "FAIL_DUMP_PATH=fails"];

fn one_good_one_bad() {
    compile_well(registry(), "a");
    compile_badly(registry(), "b");
}

#[test]
fn a_run_has_its_own_folder_and_a_record() {
    let rig = Rig::new(&["DUMP=all", "MAX_BYTES=64MB"]);
    rig.set_build_id("abc");
    assert!(!rig.path("dumps").exists());
    compile_well(&rig, "a");
    let (run, pid) = (rig.run(), std::process::id());
    let exe = file_name(&std::env::current_exe().unwrap()).replace(".exe", "");
    assert_eq!(file_name(&run), format!("{exe}_{pid}"));
    assert_eq!(names(&run), [&stem("a"), "index.jsonl", "run.json"]);
    assert_notices(&rig.sink.notices(), &[&format!("dumping to {}", run.display())]);
    let record = json(run.join("run.json"));
    assert_eq!(fields(&[record["host"].clone()], &["exe", "pid"]), [format!("{exe} {pid}")]);
    assert_eq!(record["host"]["command_line"], serde_json::json!(Vec::from_iter(std::env::args())));
    assert_eq!(record["version"], serde_json::to_value(rig.version()).unwrap());
    assert_eq!(record["version"]["build_id"], "abc");
    assert_eq!(record["settings"]["DUMP"], "all:file");
    assert_eq!(record["settings"]["MAX_BYTES"], "64000000");
    assert!(chrono::DateTime::parse_from_rfc3339(record["started"].as_str().unwrap()).is_ok());
    assert_eq!(fields(&[record, only(index(&run, "run"))], &["format"]), ["1", "1"]);
}

#[test]
fn a_reused_pid_gets_a_suffix() {
    let (first, second) = (Rig::new(&["DUMP=all"]), Rig::new(&["DUMP=all"]));
    second.set_base_folder(first.path("dumps"));
    let [first, second] = [&first, &second].map(|rig| file_name(&rig.output_folder().unwrap()));
    assert_eq!(second, format!("{first}-2"));
}

#[test]
fn two_runs_share_a_folder_without_overwriting() {
    let sandbox = Sandbox::new(|_| compile_well(registry(), "a"));
    for _ in 0..2 {
        sandbox.run("", &[BOTH[0], BOTH[1], "SHADERDUMP_PER_PROCESS=off"]);
    }
    let (first, second) = (stem("a"), stem("a") + "-2");
    let expected = [&first, &second, "index-2.jsonl", "index.jsonl", "run-2.json", "run.json"];
    assert_eq!(names(sandbox.path("work/dumps")), expected);
    // Nothing in a shader's folder varies between runs.
    let content = |name| entries(sandbox.path("work/dumps").join(name)).into_iter().map(fs::read);
    assert!(content(&first).map(Result::unwrap).eq(content(&second).map(Result::unwrap)));
}

#[test]
fn an_exact_output_folder_is_used_as_it_is() {
    let rig = Rig::new(&["DUMP=all"]);
    rig.set_output_folder(rig.path("exact"));
    compile_well(&rig, "a");
    assert_eq!(rig.output_folder(), Some(rig.path("exact")));
    assert_eq!(names(rig.path("exact")), [&stem("a"), "index.jsonl", "run.json"]);
    assert!(!rig.path("dumps").exists());
}

#[test]
fn any_first_write_creates_a_missing_nested_folder() {
    for (setting, file) in [
        ("DUMP=asm_text", "0000-input.src"),
        ("DUMP=isa_bc", "0001-code.bin"),
        ("DUMP=pass_ir", "0001-lower.ir"),
        ("DUMP=dbg_msg", "0001-messages.txt"),
        ("DUMP=time_stats_csv", "../time-stats.csv"),
    ] {
        let rig = Rig::new(&[setting, "DIR=@/x/y/z", "FAIL_DUMP_PATH=@/u/v/w"]);
        let sh = begin(&rig, "a");
        pass!(sh.passes(Printer::display("ir")), "lower", ir = lent(1), *ir += 1);
        sh.dump(DumpType::ISA_BC, "code", shaderdump::bytes("bin", &[1]));
        message!(sh, "hello");
        sh.fail("no");
        sh.finish();
        let run = only(folders(rig.path("x/y/z")));
        let path = file.strip_prefix("../").map_or(run.join(stem("a")).join(file), |f| run.join(f));
        assert!(path.is_file(), "{setting}");
        assert_eq!(read(only(entries(rig.path("u/v/w"))).join("input.src")), SOURCE);
    }
}

#[test]
fn odd_folder_names_work_and_stay_put_after_chdir() {
    let sandbox = Sandbox::new(|_| {
        assert!(registry().base_folder().unwrap().is_absolute());
        std::env::set_current_dir("../home").unwrap();
        one_good_one_bad();
    });
    #[cfg_attr(not(target_os = "linux"), allow(unused_mut))]
    let mut odd = Vec::from(["1234", "with  spaces", "шейдер 影"].map(std::ffi::OsString::from));
    #[cfg(target_os = "linux")]
    odd.extend([
        std::os::unix::ffi::OsStringExt::from_vec(b"caf\xe9".to_vec()),
        vec!["x".repeat(109); 10].join("/").into(),
    ]);
    for name in odd {
        let mut command = sandbox.command("", &BOTH[..1]);
        command.env("SHADERDUMP_DIR", &name).env("FAIL_DUMP_PATH", &name);
        assert_notices(&Sandbox::run_command(&mut command), &["failing shaders", "dumping to"]);
        let [failure, run] = &folders(sandbox.path("work").join(&name))[..] else { panic!() };
        assert_eq!(read(failure.join("input.src")), "bad");
        assert_eq!(names(run.join(stem("a"))), ALL_DUMPS);
    }
    assert_eq!(names(sandbox.path("home")), [""; 0]);
}

/// Windows takes the cache and the home folder from the system, where a test cannot move them.
#[test]
#[cfg(unix)]
fn an_empty_folder_means_the_cache_and_a_tilde_the_home() {
    let sandbox = Sandbox::new(|_| one_good_one_bad());
    let notices = sandbox.run("", &[BOTH[0], "SHADERDUMP_DIR=", "FAIL_DUMP_PATH=~/fails"]);
    let cache = if cfg!(target_os = "macos") { "home/Library/Caches" } else { "home/cache" };
    let run = only(folders(sandbox.path(cache).join("shaderdump")));
    assert_notices(&notices, &["home/fails", run.to_str().unwrap()]);
    assert_eq!(read(only(entries(sandbox.path("home/fails"))).join("input.src")), "bad");
    assert_eq!(names(sandbox.path("work")), [""; 0]);
}

#[test]
fn a_file_in_the_folders_place_gives_the_temp_fallback() {
    let sandbox = Sandbox::new(|_| (0..3).for_each(|_| one_good_one_bad()));
    write(sandbox.path("work/dumps"), "mine");
    write(sandbox.path("work/fails"), "mine");
    let notices = sandbox.run("", &BOTH);
    assert_notices(&notices, &["set FAIL_DUMP_PATH to a folder", "set DIR to a folder"]);
    let private = only(entries(sandbox.path("temp")));
    let [failures, run] = &folders(&private)[..] else { panic!("{:?}", names(&private)) };
    assert_eq!(read(only(entries(failures)).join("input.src")), "bad");
    assert_eq!(names(run.join(stem("a"))), ALL_DUMPS);
    assert_has(&notices[1], &file_name(run));
    assert_eq!(read(sandbox.path("work/dumps")) + &read(sandbox.path("work/fails")), "minemine");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&private.metadata().unwrap()) & 0o777, 0o700);
}

#[test]
#[cfg(unix)]
fn with_no_usable_home_dumps_go_to_the_temp_fallback_or_nowhere() {
    let sandbox = Sandbox::new(|_| one_good_one_bad());
    write(sandbox.path("file"), "");
    let homeless = [BOTH[0], "HOME=nowhere", "XDG_CACHE_HOME="];
    assert_notices(&sandbox.run("", &homeless), &["because there is no home folder; set DIR"]);
    assert_eq!(
        names(only(folders(only(folders(sandbox.path("temp"))))).join(stem("a"))),
        ALL_DUMPS
    );
    let mut command = sandbox.command("", &homeless);
    let notices = Sandbox::run_command(command.env("TMPDIR", sandbox.path("file")));
    assert_notices(&notices, &["nothing is dumped: there is no home folder"]);
    assert_eq!(names(sandbox.path("work")), [""; 0]);
}

/// Windows lets nobody delete a folder that holds an open file.
#[test]
#[cfg(unix)]
fn folders_deleted_during_the_run_come_back() {
    for (setting, file) in
        [("DUMP=all", stem("after")), ("FLAGS=time_stats_per_shader", "time-stats.csv".into())]
    {
        let rig = Rig::capturing(&[setting]);
        compile_well(&rig, "before");
        let open = begin(&rig, "open");
        fs::remove_dir_all(rig.path("dumps")).unwrap();
        fs::remove_dir_all(rig.path("fails")).unwrap();
        open.fail("no");
        open.finish();
        compile_well(&rig, "after");
        rig.said("was deleted during the run");
        assert_eq!(read(rig.failure().0.join("input.src")), SOURCE);
        assert!(rig.run().join(file).exists() && rig.run().join("run.json").exists());
        assert_eq!(fields(&index(rig.run(), "shader"), &["name"]), ["after"]);
    }
}

#[test]
fn the_budget_stops_dumps_but_not_failures() {
    let rig = Rig::capturing(&["DUMP=all", "MAX_BYTES=8KiB"]);
    (0..20).for_each(|n| compile_well(&rig, &format!("s{n:02}")));
    compile_badly(&rig, "late");
    assert_has(&rig.said("budget of 8 KiB"), "raise MAX_BYTES");
    let run = rig.run();
    let files = folders(&run).into_iter().flat_map(entries).chain([run.join("index.jsonl")]);
    let written: u64 = files.map(|file| file.metadata().unwrap().len()).sum();
    let cut_line = "{\"kind\":\"cut\"}\n";
    // The first and the last line of the index are not charged.
    let free = read(run.join("index.jsonl")).find('\n').unwrap() + 1 + cut_line.len();
    assert!((7000..=8192 + free as u64).contains(&written), "{written}");
    assert!(read(run.join("index.jsonl")).ends_with(cut_line));
    assert_eq!(names(run.join(stem("s00"))), ALL_DUMPS);
    assert_eq!(rig.failure().1["name"], "late");
}

#[test]
fn a_foreign_tool_gets_the_folder_of_a_dumped_shader() {
    let rig = Rig::new(&["DUMP=isa_text", "SHADERS=a"]);
    let sh = begin(&rig, "a");
    fs::write(sh.folder().unwrap().join("tool.log"), "theirs").unwrap();
    sh.dump(DumpType::ISA_TEXT, "code", text("asm", "ours"));
    assert_eq!(names(rig.run().join(stem("a"))), ["0001-code.asm", "tool.log"]);
    assert_eq!(begin(&rig, "b").folder(), None);
    assert_eq!(begin(&Rig::new(&["DUMP=all:ods"]), "a").folder(), None);

    let rig = Rig::new(&[]);
    rig.set_flag(shaderdump::DebugFlag::new("listing", "").causing_dumps(), true);
    assert_eq!(begin(&rig, "a").folder(), Some(rig.run().join(stem("a"))));
}

#[test]
#[cfg(unix)]
#[allow(unsafe_code)]
fn a_file_size_limit_neither_kills_nor_leaves_a_cut_file() {
    let sandbox = Sandbox::new(|_| {
        let limit = libc::rlimit { rlim_cur: 4096, rlim_max: 4096 };
        // SAFETY: `limit` is valid to read.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) }, 0);
        let large = "X".repeat(5000);
        assert_eq!(compile(registry(), "large", &large), Ok(large));
        (0..10).for_each(|_| one_good_one_bad());
    });
    let notices = sandbox.run("", &BOTH);
    assert_has(only(notices.iter().filter(|n| n.contains("dumps are being lost"))), "ulimit -f");
    let run = only(folders(sandbox.path("work/dumps")));
    let large = only(folders(&run).into_iter().filter(|f| file_name(f).starts_with("large")));
    assert_eq!(fs::read(only(entries(large))).unwrap(), word_bytes(&MODULE));
    assert_eq!(index(&run, "shader")[0]["name"], "large");
    assert_eq!(read(only(entries(sandbox.path("work/fails"))).join("input.src")), "bad");

    // The limit also holds for a stderr that is a file.
    let mut command = sandbox.command("", &["SHADERDUMP_DUMP=all:ods"]);
    Sandbox::run_command(command.stderr(fs::File::create(sandbox.path("log")).unwrap()));
    assert_eq!(sandbox.path("log").metadata().unwrap().len(), 4096);
}
