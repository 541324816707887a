use crate::planted;
use crate::support::{Ran, Scratch, compile};
use shaderdump::{shader, text};
use shaderdump_cli::store::{Collection, Warnings, files, place};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// Gives the folder of the run.
fn dump(scratch: &Scratch, arguments: &[&str]) -> PathBuf {
    let flags = "time_stats_sum,time_stats_per_shader";
    let mut command = scratch.command(&["run", "--dir", "base", "-d", "all", "-f", flags, "--"]);
    Ran::of(command.arg(planted::program()).args(["--count", "1"]).args(arguments));
    place::runs_in(&scratch.path("base"), &mut Warnings::default()).unwrap().pop().unwrap().folder
}

fn names(scratch: &Scratch, folder: &str) -> Vec<String> {
    files::names(&scratch.path(folder)).unwrap()
}

fn shader_folder(run: &std::path::Path) -> PathBuf {
    let found = Collection::open(Some(run), &|_, _| (), &mut Warnings::default()).unwrap();
    run.join(found.shaders()[0].folder().unwrap())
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
    scratch.shaderdump(&["clean", "base", "--all", "-n"]).expect(0, &["Would remove 2 items"]);
    assert!(plain.join("run.json").exists());
    scratch
        .shaderdump(&["clean", "base", "--all"])
        .expect(0, &["Removed 2 items", "Other files remain"]);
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
            let file = std::fs::File::options().write(true).open(path).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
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
    scratch.shaderdump(&["clean", "base", "--all"]).expect(0, &["Removed 1 item "]);
    assert_eq!([names(&scratch, "shader"), names(&scratch, "run")], before);
}
