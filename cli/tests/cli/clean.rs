use crate::planted;
use crate::support::{Ran, Scratch, compile};
use shaderdump::{shader, text};
use shaderdump_format::files;
use shaderdump_store::{Job, Warnings, paths};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// Gives the folder of the run.
fn dump(scratch: &Scratch, arguments: &[&str]) -> PathBuf {
    let flags = "time_stats_sum,time_stats_per_shader";
    let mut command = scratch.command(&["run", "--dir", "base", "-d", "all", "-f", flags, "--"]);
    Ran::of(command.arg(planted::program()).args(["--count", "1"]).args(arguments));
    paths::runs_in(&scratch.path("base"), &mut Warnings::default()).unwrap().pop().unwrap().folder
}

fn names(scratch: &Scratch, folder: &str) -> Vec<String> {
    files::names(&scratch.path(folder)).unwrap()
}

fn make_old(path: &std::path::Path, days: u64) {
    let file = std::fs::File::options().write(true).open(path).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
}

fn shader_folder(run: &std::path::Path) -> PathBuf {
    let found = Job::open(Some(run), &|_, _| (), &mut Warnings::default()).unwrap();
    run.join(found.shaders[0].folder().unwrap())
}

#[test]
fn removes_only_what_the_library_wrote() {
    let scratch = Scratch::new();
    let (plain, noted) = (dump(&scratch, &[]), dump(&scratch, &[]));
    std::fs::write(shader_folder(&plain).join(".shaderdump-tmpAb12"), "cut").unwrap();
    let note = shader_folder(&noted).join("0099-note.txt");
    std::fs::write(&note, "mine").unwrap();
    scratch.write("base/ShaderOverride/a/0000-input.src", "mine");
    scratch.write("base/FunctionDebug.txt", "mine");

    scratch.shaderdump(&["clean", "base"]).expect(2, &["--older-than"]);
    scratch.shaderdump(&["clean", "base", "--all", "-n"]).expect(0, &["Would remove 4 items"]);
    assert!(plain.join("run.json").exists());
    scratch
        .shaderdump(&["clean", "base", "--all"])
        .expect(0, &["Removed 4 items", "Other files remain"]);
    assert!(!plain.exists());
    assert_eq!(files::names(note.parent().unwrap()).unwrap(), ["0099-note.txt"]);
    assert_eq!(files::names(&noted).unwrap().len(), 1);
    assert_eq!(
        scratch.read("base/ShaderOverride/a/0000-input.src")
            + &scratch.read("base/FunctionDebug.txt"),
        "minemine"
    );
}

#[test]
fn age_and_size_take_the_oldest() {
    let scratch = Scratch::new();
    let runs = [(); 3].map(|()| dump(&scratch, &[]));
    for (run, days) in runs.iter().zip([9, 5]) {
        let entries = [run.clone(), shader_folder(run)]
            .into_iter()
            .flat_map(|folder| folder.read_dir().unwrap());
        for path in entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
            make_old(&path, days);
        }
    }
    let report = scratch.shaderdump(&["clean", "base", "--older-than", "7d", "--json"]).json();
    assert_eq!(runs.each_ref().map(|run| run.exists()), [false, true, true]);
    let just_too_small = (report["kept_bytes"].as_u64().unwrap() - 1).to_string();
    scratch.shaderdump(&["clean", "base", "--max-size", &just_too_small]).expect(0, &[]);
    assert_eq!(runs.each_ref().map(|run| run.exists()), [false, false, true]);
}

#[test]
fn failures_go_only_when_their_folder_is_named() {
    let scratch = Scratch::new();
    dump(&scratch, &["crash", "--shader", "0"]);
    let failures = format!("FAIL_DUMP_PATH={}", scratch.path("base/failures").display());
    compile(&scratch.registry("other", &[&failures]), "bad", "!", &[]);
    for base in ["base", "base/failures"] {
        Ran::of(scratch.command(&["clean", "--all"]).env("SHADERDUMP_DIR", base)).expect(0, &[]);
    }
    assert_eq!(names(&scratch, "base"), ["failures"]);
    assert_eq!(names(&scratch, "base/failures").len(), 3);
    scratch
        .shaderdump(&["clean", "base/failures", "--all"])
        .expect(0, &["crash", "Removed 2 items"]);
    assert_eq!(names(&scratch, "base/failures"), [""; 0]);
}

#[test]
fn the_fallback_folder_goes_only_when_it_is_named() {
    let scratch = Scratch::new();
    scratch.write("file", "");
    let mut compiler = std::process::Command::new(planted::program());
    compiler.args(["--count", "1"]).env("SHADERDUMP_DUMP", "all").env("TMPDIR", scratch.path(""));
    Ran::of(compiler.env("SHADERDUMP_DIR", scratch.path("file/base")));
    let fallback = scratch.entry(".", "shaderdump");
    Ran::of(scratch.command(&["clean", "--all"]).env("SHADERDUMP_DIR", "other"))
        .expect(0, &["Removed 0"]);
    scratch.shaderdump(&["clean", &fallback, "--all"]).expect(0, &["Removed 1 item"]);
}

#[test]
fn spares_a_live_run_and_a_running_compile() {
    let scratch = Scratch::new();
    let registry =
        scratch.registry("live", &[&format!("FAIL_DUMP_PATH={}", scratch.path("live").display())]);
    let sh = shader!(in &registry, "busy", text("src", "x"));
    let before = names(&scratch, "live");
    let report = scratch.shaderdump(&["clean", "live", "--all", "--json"]).json();
    assert_eq!(report["in_use"].as_array().unwrap().len(), 2, "{report}");
    assert_eq!(names(&scratch, "live"), before);
    sh.finish();
}

#[cfg(unix)]
#[test]
fn follows_no_link() {
    let scratch = Scratch::new();
    let (inner, whole) = (shader_folder(&dump(&scratch, &[])), dump(&scratch, &[]));
    for (path, moved) in [(inner, "shader"), (whole, "run")] {
        std::fs::rename(&path, scratch.path(moved)).unwrap();
        std::os::unix::fs::symlink(scratch.path(moved), path).unwrap();
    }
    let before = [names(&scratch, "shader"), names(&scratch, "run")];
    scratch.shaderdump(&["clean", "base", "--all"]).expect(0, &["Removed 3 items"]);
    assert_eq!([names(&scratch, "shader"), names(&scratch, "run")], before);
}

/// Makes the record in `file` say that its process got no lock.
fn without_lock(scratch: &Scratch, file: &str) {
    scratch.edit(file, |text| text.replace("\"locked\":true", "\"locked\":false"));
}

#[cfg(target_os = "linux")]
#[test]
fn without_a_lock_only_a_pid_of_this_container_shows_that_a_process_is_gone() {
    let scratch = Scratch::new();
    let sh = shader!(in scratch.saving("held", "held", &[]), "busy", text("src", "x"));
    scratch.copy_as_crash("held", "nfs");
    sh.finish();
    let stage = scratch.entry("nfs", ".stage");
    without_lock(&scratch, &stage);
    without_lock(&scratch, "nfs/index.jsonl");
    let spared = |options: &[&str]| {
        let json =
            scratch.shaderdump(&[&["clean", "nfs", "--all", "--json"], options].concat()).json();
        Vec::from_iter(json["in_use"].as_array().unwrap().iter().map(|item| item["use"].clone()))
    };
    assert_eq!(spared(&["--assume-ended"]), ["certain"; 2]);

    let replace = |from: &str, to: &str| {
        [&stage, "nfs/run.json"].map(|file| scratch.edit(file, |text| text.replace(from, to)))
    };
    for colon in [":", ": "] {
        // No system gives out a pid this high.
        replace(&format!("\"pid\"{colon}{}", std::process::id()), "\"pid\":2000000000");
    }
    assert_eq!(spared(&["-n"]), [""; 0]);

    replace(
        &shaderdump::internal::machine::current_pid_space().unwrap().namespace.to_string(),
        "0123456789abcdef",
    );
    assert_eq!(spared(&[]), ["possible"; 2]);
    scratch.shaderdump(&["clean", "nfs", "--all"]).expect(0, &["may be in use", "--assume-ended"]);
    assert_eq!(
        scratch.shaderdump(&["list", "nfs", "--json"]).json()["in_flight"][0]["state"],
        "unknown"
    );
    assert_eq!(spared(&["--assume-ended"]), [""; 0]);
    assert_eq!(names(&scratch, "nfs"), [""; 0]);
}

/// A run has ended in `shared`, and someone has deleted its dumps. Gives the folder that they were in.
fn run_without_its_dumps(scratch: &Scratch) -> String {
    compile(&scratch.registry("shared", &[]), "blur", "x", &[]);
    let folder = scratch.entry("shared", "blur-");
    std::fs::remove_dir_all(scratch.path(&folder)).unwrap();
    folder
}

#[test]
fn a_file_that_a_dead_run_names_too_stays_with_the_live_one() {
    let scratch = Scratch::new();
    let folder = run_without_its_dumps(&scratch);
    let live = scratch.registry("shared", &[]);
    compile(&live, "blur", "x", &[]);
    scratch.edit("shared/index.jsonl", |same| same);
    let before = names(&scratch, &folder);
    scratch.shaderdump(&["clean", "shared", "--all"]).expect(0, &["Removed 1 item "]);
    assert_eq!(names(&scratch, &folder), before);
}

#[test]
fn a_file_newer_than_a_dead_index_stays_while_a_neighbour_lives() {
    let scratch = Scratch::new();
    let input = format!("{}/0000-input.src", run_without_its_dumps(&scratch));
    let live = scratch.registry("shared", &[]);
    compile(&live, "other", "y", &[]);
    // The live run has written this dump, and not yet its line.
    scratch.write(&input, "x");
    make_old(&scratch.path("shared/index.jsonl"), 1);
    scratch.shaderdump(&["clean", "shared", "--all"]).expect(0, &["Removed 0 items"]);
    assert_eq!(scratch.read(&input), "x");
}

#[test]
fn runs_of_a_shared_folder_outlive_the_first() {
    let scratch = Scratch::new();
    run_without_its_dumps(&scratch);
    for name in ["blur", "copy"] {
        compile(&scratch.registry("shared", &[]), name, "x", &[]);
    }
    for file in ["shared/run.json", "shared/index.jsonl"] {
        make_old(&scratch.path(file), 9);
    }
    scratch.shaderdump(&["clean", ".", "--older-than", "7d"]).expect(0, &["Removed 1 item "]);
    scratch.shaderdump(&["list", ".", "--runs"]).expect(0, &["run-2.json", "run-3.json", "2 runs"]);
    scratch.shaderdump(&["show", "blur", "-r", "shared/run-2.json"]).expect(0, &["X"]);
}

#[test]
fn each_file_of_a_shared_folder_is_looked_at_for_one_run_only() {
    let scratch = Scratch::new();
    for _ in 0..5 {
        compile(&scratch.registry("shared", &[]), "blur", "x", &[]);
    }
    let bytes = || {
        scratch.shaderdump(&["clean", "shared", "--all", "-n", "--json"]).json()["removed"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["bytes"].as_u64().unwrap())
            .sum::<u64>()
    };
    let before = bytes();
    scratch.write("shared/.shaderdump-tmpA", "1234");
    scratch.write(&format!("{}/.shaderdump-tmpB", scratch.entry("shared", "blur-")), "567");
    assert_eq!(bytes() - before, 7);
    scratch.shaderdump(&["clean", "shared", "--all"]).expect(0, &["Removed 5 items"]);
    assert_eq!(names(&scratch, "shared"), [""; 0]);
}

#[test]
fn a_crash_cannot_name_the_input_of_another_compile() {
    let scratch = Scratch::new();
    let sh = shader!(in scratch.saving("run", "failed", &[]), "busy", text("src", "x"));
    let stage = scratch.entry("failed", ".stage");
    // Its stem is the start of the other's.
    let (start, number) = stage.strip_suffix(".stage").unwrap().rsplit_once('-').unwrap();
    let longer = format!("{start}-{number}0.src");
    scratch.write(&longer, "live");
    scratch.copy_as_crash("failed", "copy");
    scratch.edit(&scratch.entry("copy", ".stage"), |text| {
        text.replace(&format!("-{number}.src"), &format!("-{number}0.src"))
    });
    sh.finish();
    scratch.shaderdump(&["clean", "copy", "--all"]).expect(0, &["Removed 1 item "]);
    assert_eq!(scratch.read(&longer.replace("failed/", "copy/")), "live");
}
