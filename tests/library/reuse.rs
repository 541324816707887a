//! The flag `fail_reuse_files`.

use crate::support::*;
use shaderdump::{Printer, attach, pass, registry, shader, text};
use shaderdump_format::stage_file::StageFile;
use std::path::Path;

/// The input and the stage of each compile that a crash would leave now.
fn in_flight(folder: impl AsRef<Path>) -> Vec<(String, String)> {
    let stages = entries(&folder).into_iter().filter(|file| file_name(file).ends_with(".stage"));
    let open = |file| match StageFile::parse(&read(file)) {
        StageFile::Compiling(progress) => {
            let record: serde_json::Value = serde_json::from_str(progress.record).unwrap();
            let input = read(folder.as_ref().join(record["input"].as_str().unwrap()));
            Some((input, progress.stage.to_owned()))
        }
        StageFile::Idle | StageFile::Unwritten => None,
    };
    stages.filter_map(open).collect()
}

#[test]
fn one_pair_of_files_serves_inputs_of_any_length_and_is_idle_between_them() {
    let rig = Rig::capturing(&["FLAGS=fail_reuse_files"]);
    let (guard, long_name) = (rig.begin_run(), "n".repeat(9000));
    let mut files = Vec::new();
    for (name, source) in
        [("a", "middle"), (&long_name, &"long".repeat(5000)), ("b", "x"), ("c", "")]
    {
        let sh = shader!(in *rig, name, text("src", source));
        attach!(sh, "options", text("txt", name));
        for pass in [&long_name[..300], "dce"] {
            let seen;
            pass!(
                sh.passes(Printer::debug("ir")),
                pass,
                ir = lent(()),
                seen = in_flight(rig.path("fails"))
            );
            assert_eq!(seen, [(source.to_owned(), format!("{pass}:1"))]);
        }
        sh.finish();
        assert_eq!(in_flight(rig.path("fails")), []);
        files.push(names(rig.path("fails")));
    }
    assert!(files.iter().all(|each| each.len() == 2 && *each == files[0]), "{files:?}");
    drop(guard);
    assert_eq!(names(rig.path("fails")), [""; 0]);
}

#[test]
fn a_step_whose_end_is_not_written_says_so_and_an_enclosing_pass_is_named_again() {
    let rig = Rig::capturing(&["FLAGS=fail_reuse_files"]);
    let passes = begin(&rig, "a").passes(Printer::debug("ir"));
    let step = || {
        let file = entries(rig.path("fails")).pop().unwrap();
        read(file).lines().skip(1).map(str::trim_end).collect::<Vec<_>>().join(", ")
    };
    pass!(passes, "outer", ir = lent(()), {
        pass!(passes, "inner", ir = lent(()), ());
        assert_eq!(step(), "outer:1, or just after it");
    });
    pass!(passes, "dce", ir = lent(()), ());
    assert_eq!(step(), "dce:1, or just after it");
}

#[test]
fn compiles_at_once_and_other_extensions_get_files_of_their_own() {
    let rig = Rig::capturing(&["FLAGS=fail_reuse_files"]);
    compile_well(&rig, "warm");
    let inputs = [("wgsl", "one"), ("src", "three"), ("src", "two")];
    let open = inputs.map(|(extension, source)| shader!(in *rig, "a", text(extension, source)));
    let mut found =
        Vec::from_iter(in_flight(rig.path("fails")).into_iter().map(|(input, _)| input));
    found.sort();
    assert_eq!(found, ["one", "three", "two"]);
    assert_eq!(names(rig.path("fails")).iter().filter(|name| name.ends_with(".wgsl")).count(), 1);
    open.iter().for_each(|sh| sh.fail("no"));
    assert_eq!((in_flight(rig.path("fails")).len(), folders(rig.path("fails")).len()), (0, 3));
}

#[test]
#[cfg(unix)]
fn idle_files_that_were_deleted_are_made_again() {
    let rig = Rig::capturing(&["FLAGS=fail_reuse_files"]);
    compile_well(&rig, "a");
    std::fs::remove_dir_all(rig.path("fails")).unwrap();
    let _sh = begin(&rig, "b");
    assert_eq!(in_flight(rig.path("fails")), [(SOURCE.to_owned(), String::new())]);
}

#[test]
fn a_kill_at_any_moment_leaves_a_whole_input_or_idle_files() {
    let source = |n: usize| format!("{};", n % 7).repeat(1 + n % 7 * 3000);
    let sandbox = Sandbox::new(|_| {
        for n in 0.. {
            let sh = shader!(&"name".repeat(n % 3 * 700), text("src", &source(n)));
            pass!(sh.passes(Printer::debug("ir")), &format!("pass{}", n % 7), ir = lent(()), ());
            sh.finish();
            if n == 1 {
                println!("ready");
            }
        }
    });
    for round in 0..20 {
        let path = format!("FAIL_DUMP_PATH={round}");
        let mut child =
            sandbox.command("", &[&path, "SHADERDUMP_FLAGS=fail_reuse_files"]).spawn().unwrap();
        wait_until_ready(&mut child);
        std::thread::sleep(std::time::Duration::from_micros(round * 130));
        child.kill().unwrap();
        child.wait().unwrap();
        for (input, stage) in in_flight(sandbox.path("work").join(round.to_string())) {
            let n = input[..1].parse().unwrap();
            assert!(
                input == source(n) && ["", &format!("pass{n}:1")].contains(&stage.as_str()),
                "{stage}"
            );
        }
    }
}

#[test]
fn a_host_that_just_exits_leaves_nothing_that_looks_like_a_crash() {
    let sandbox = Sandbox::new(|_| compile_well(registry(), "a"));
    sandbox.run("", &["FAIL_DUMP_PATH=fails", "SHADERDUMP_FLAGS=fail_reuse_files"]);
    assert_eq!(
        (entries(sandbox.path("work/fails")).len(), in_flight(sandbox.path("work/fails")).len()),
        (2, 0)
    );
}
