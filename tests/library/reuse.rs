//! The flag `fail_reuse_files`.

use crate::support::*;
use shaderdump::{Printer, attach, pass, registry, shader, text};
use shaderdump_format::StepId;
use shaderdump_format::stage_file::UNKNOWN_STEP;
use std::io::Write;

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
fn the_end_of_each_step_is_written() {
    let rig = Rig::capturing(&["FLAGS=fail_reuse_files"]);
    let passes = begin(&rig, "a").passes(Printer::debug("ir"));
    let step = || {
        let file = entries(rig.path("fails")).pop().unwrap();
        read(file).lines().skip(1).take(2).map(str::trim_end).collect::<Vec<_>>().join(", ")
    };
    pass!(passes, "outer", ir = lent(()), {
        pass!(passes, "inner", ir = lent(()), ());
        assert_eq!(step(), "outer:1, after inner:1");
    });
    pass!(passes, "dce", ir = lent(()), ());
    assert_eq!(step(), ", after dce:1");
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
    open.into_iter().for_each(|sh| sh.fail("no"));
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
#[cfg(unix)]
fn an_idle_file_that_was_truncated_is_not_written_through_its_map() {
    let sandbox = Sandbox::new(|_| {
        compile_well(registry(), "a");
        entries("fails").iter().for_each(|file| write(file, ""));
        let _sh = begin(registry(), "b");
        assert_eq!(in_flight("fails"), [(SOURCE.to_owned(), String::new())]);
    });
    sandbox.run("", &["FAIL_DUMP_PATH=fails", "SHADERDUMP_FLAGS=fail_reuse_files"]);
}

/// Kills a host that compiles without pause. The host notes in a file of its own which compile is under
/// way, so a kill within a compile must find exactly that input.
fn kill_at_moments(moments: u64) {
    let source = |n: usize| format!("{};", n % 7).repeat(1 + n * 5 % 7 * 3000);
    let pass_name =
        |n: usize, pass: usize| format!("päss{}", (n % 7).to_string().repeat(1 + pass * 9));
    let sandbox = Sandbox::new(|round| {
        let mut progress = std::fs::File::create(format!("progress{round}")).unwrap();
        for n in 0.. {
            let sh = shader!(&"nämé".repeat(n % 3 * 700), text("src", &source(n)));
            write!(progress, "{}", n % 7).unwrap();
            let passes = sh.passes(Printer::debug("ir"));
            for pass in 0..60 {
                pass!(passes, &pass_name(n, pass % 3), ir = lent(()), ());
            }
            write!(progress, ".").unwrap();
            sh.finish();
            if n == 1 {
                println!("ready");
            }
        }
    });
    let mut within_a_compile = 0;
    for round in 0..moments {
        let (role, path) = (round.to_string(), format!("FAIL_DUMP_PATH=f{round}"));
        let mut child =
            sandbox.command(&role, &[&path, "SHADERDUMP_FLAGS=fail_reuse_files"]).spawn().unwrap();
        wait_until_ready(&mut child);
        std::thread::sleep(std::time::Duration::from_micros(round * 2600 / moments));
        assert!(child.try_wait().unwrap().is_none(), "the host died by itself");
        child.kill().unwrap();
        child.wait().unwrap();
        let found = in_flight(sandbox.path(&format!("work/f{round}")));
        let last = read(sandbox.path(&format!("work/progress{round}"))).pop().unwrap();
        if let Some(n) = last.to_digit(10) {
            assert!(only(&found).0 == source(n as usize), "the input of compile {n} is lost");
            within_a_compile += 1;
        }
        for (input, stage) in found {
            let n = input[..1].parse().unwrap();
            let is_own_pass = |name| (0..3).any(|pass| pass_name(n, pass) == name);
            let is_true =
                ["", UNKNOWN_STEP].contains(&&*stage) || is_own_pass(StepId::parse(&stage).name);
            assert!(input == source(n) && is_true, "{stage}");
        }
    }
    assert!(within_a_compile > 0);
}

#[test]
fn a_kill_at_any_moment_leaves_a_whole_input_or_idle_files() {
    kill_at_moments(if cfg!(windows) { 20 } else { 200 });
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
