//! `list`, `log`, `show` and `grep`.

use crate::support::{Scratch, compile};
use shaderdump::{bytes, shader, text};

const PIPELINE: &[(&str, &str, &str)] = &[
    ("lower", "div", "rcp\nmul"),
    ("dce", "nop\n", ""),
    ("fold", "mul", "shl"),
    ("dce", "rcp\n", ""),
];

fn sample() -> Scratch {
    let scratch = Scratch::new();
    let registry =
        scratch.registry("run", &[&format!("FAIL_DUMP_PATH={}", scratch.path("failed").display())]);
    compile(&registry, "blur", "load\ndiv\nstore\n", PIPELINE);
    compile(&registry, "tonemap", "load\nnop\nstore\n", PIPELINE);
    compile(&registry, "typo", "load\nst!re\nret\n", PIPELINE);
    compile(&registry, "typo2", "!", PIPELINE);
    scratch
}

#[test]
fn list_puts_failures_first() {
    let scratch = sample();
    let listed = scratch
        .shaderdump(&["list", "run"])
        .expect(0, &["parse: unexpected `!`", "4 shaders, 2 failed"]);
    assert!(listed.stdout.find("typo2") < listed.stdout.find("blur"));
    let json = scratch.shaderdump(&["list", "run", "--failed", "--json"]).json();
    assert_eq!(json["shaders"].as_array().unwrap().len(), 2);
    assert_eq!(
        (&json["shaders"][0]["name"], &json["shaders"][0]["failure"]["offset"]),
        (&"typo".into(), &7.into())
    );
}

#[test]
fn a_base_folder_and_no_folder_mean_the_newest_run() {
    let scratch = Scratch::new();
    for name in ["older", "newer"] {
        let registry = scratch.registry("unused", &[]);
        registry.set_output_folder("");
        registry.set_base_folder(scratch.path(".cache/shaderdump"));
        compile(&registry, name, "ret\n", &[]);
    }
    for arguments in [&["list"][..], &["list", ".cache/shaderdump"]] {
        assert!(
            !scratch
                .shaderdump(arguments)
                .expect(0, &["newer", "newest of 2 jobs"])
                .stdout
                .contains("older")
        );
    }
    let runs = scratch.shaderdump(&["list", "--runs", "--json"]).json();
    scratch.shaderdump(&["list", runs["runs"][0]["path"].as_str().unwrap()]).expect(0, &["older"]);
    Scratch::new().shaderdump(&["list"]).expect(2, &["there is no run in", "shaderdump run"]);
}

#[test]
fn a_failure_folder_is_grouped_and_tells_crashed_from_running() {
    let scratch = sample();
    let registry = scratch
        .registry("second", &[&format!("FAIL_DUMP_PATH={}", scratch.path("failed").display())]);
    let sh = shader!(in registry, "slow", text("src", "loop\n"));
    let stage = sh.stage("schedule");
    scratch
        .shaderdump(&["list", "failed"])
        .expect(0, &["2 in parse: unexpected `!`", "0 crashed", "1 still running in schedule"]);
    scratch.shaderdump(&["list", "second"]).expect(0, &["still running", "1 running"]);
    scratch.copy_as_crash("failed", "copied");
    scratch
        .shaderdump(&["list", "copied"])
        .expect(0, &["1 crashed in schedule", "slow (pid", "0 still running"]);
    scratch
        .shaderdump(&["show", "slow", "-r", "copied"])
        .expect(0, &["loop\n", "never left schedule"]);
    stage.end();
    sh.finish();
}

#[test]
fn log_shows_each_pass_with_its_diff() {
    let scratch = sample();
    scratch
        .shaderdump(&["log", "blur", "-r", "run"])
        .expect(0, &["--- parsed\n+++ lower:1\n", "-div\n+rcp\n+mul\n", "--- fold:1\n+++ dce:2\n"]);
    let json = scratch.shaderdump(&["log", "bl*", "-r", "run", "--json"]).json();
    let passes = json["steps"].as_array().unwrap().iter().filter(|step| step["kind"] == "pass");
    let outcomes: Vec<_> = passes
        .map(|pass| format!("{} {}", pass["title"], pass["outcome"]).replace('"', ""))
        .collect();
    assert_eq!(outcomes, ["lower:1 changed", "dce:1 unchanged", "fold:1 changed", "dce:2 changed"]);
    scratch.shaderdump(&["log", "blru", "-r", "run"]).expect(2, &["did you mean `blur`?"]);
    scratch.shaderdump(&["log", "t*", "-r", "run"]).expect(2, &["matches 3 shaders"]);
}

#[test]
fn show_prints_one_dump() {
    let scratch = sample();
    let show = |arguments: &[&str]| {
        scratch.shaderdump(&[&["show", "-r", "run"], arguments].concat()).expect(0, &[]).stdout
    };
    assert_eq!(show(&["blur"]), "LOAD\nSHL\nSTORE\n");
    assert_eq!(show(&["blur", "dce:1"]), "load\nrcp\nmul\nstore\n");
    assert_eq!(show(&["blur", "dce", "--raw"]), "load\nshl\nstore\n");
    assert_eq!(
        show(&["typo"]),
        "   load\n>> st!re\n   ret\n\nfailed in parse: unexpected `!` (byte 7, line 2)\n"
    );
    assert_eq!(scratch.shaderdump(&["show", "typo", "-r", "failed"]).stdout, show(&["typo"]));
    let folder =
        scratch.shaderdump(&["list", "run", "--json"]).json()["shaders"][2]["folder"].clone();
    assert_eq!(
        scratch.shaderdump(&["show", &format!("run/{}/", folder.as_str().unwrap())]).stdout,
        show(&["blur"])
    );
    scratch
        .shaderdump(&["show", "blur", "dce:3", "-r", "run"])
        .expect(2, &["no pass or dump `dce:3`"]);
}

pub fn real_spirv() -> Vec<u8> {
    let source = "@fragment fn main(@location(0) x: f32) -> @location(0) f32 { return sqrt(x) * 2.5 + f32(i32(x) * -3); }";
    let module = naga::front::wgsl::parse_str(source).unwrap();
    let info = naga::valid::Validator::new(Default::default(), Default::default())
        .validate(&module)
        .unwrap();
    let words = naga::back::spv::write_vec(&module, &info, &Default::default(), None).unwrap();
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[test]
fn spirv_is_disassembled_as_far_as_it_goes() {
    let (scratch, module) = (Scratch::new(), real_spirv());
    scratch.write("whole.spv", &module);
    let whole = scratch
        .shaderdump(&["show", "whole.spv"])
        .expect(0, &[" Sqrt %", " 2.5\n", " -3\n", "OpFunctionEnd\n"])
        .stdout;
    scratch.write(
        "swapped.spv",
        module.chunks(4).flat_map(|word| word.iter().rev().copied()).collect::<Vec<_>>(),
    );
    let swapped = scratch.shaderdump(&["show", "swapped.spv"]).stdout;
    assert_eq!(swapped, whole.replacen('\n', " (big-endian)\n", 1));

    let broken: [(&[u8], &str); 5] = [
        (&module[..module.len() - 12], "OpStore needs 3 words, and the module ends after 2"),
        (&[&module[..], &[7]].concat(), "the last word is not whole"),
        (
            &[&module[..28], &[0xFF, 0xFF, 0, 0]].concat(),
            "broken at byte 28 (0x1c): unknown opcode 65535",
        ),
        (&[10, 0, 0, 0], "the magic number is 0x0000000a"),
        (&[], "no words"),
    ];
    for (bytes, why) in broken {
        scratch.write("broken.spv", bytes);
        let shown =
            scratch.shaderdump(&["show", "broken.spv"]).expect(0, &[why, ">> ; broken at byte"]);
        assert_eq!(shown.stdout.contains("OpCapability Shader"), bytes.len() > 28);
    }

    let sh = shader!(in scratch.registry("run", &[]), "bad", bytes("spv", &module));
    sh.fail_at(24, "no such capability");
    drop(sh);
    let shown = scratch.shaderdump(&["show", "bad", "-r", "run", "--offsets"]).expect(0, &[]);
    assert!(
        shown
            .stdout
            .lines()
            .any(|line| line.starts_with(">> 0x00000014") && line.ends_with("OpCapability Shader")),
        "{shown:?}"
    );
}

#[test]
fn grep_names_the_pass() {
    let scratch = sample();
    let found = scratch
        .shaderdump(&["grep", "^rcp$", "-r", "run"])
        .expect(0, &["appears in lower:1: rcp\n", "disappears in dce:2: rcp\n"]);
    assert_eq!(found.stdout.lines().count(), 2);
    let json =
        scratch.shaderdump(&["grep", "-i", "NOP", "-r", "run", "-s", "tonemap", "--json"]).json();
    let events: Vec<_> = json["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|e| format!("{} {}", e["change"], e["pass"]).replace('"', ""))
        .collect();
    assert_eq!(events, ["present input", "present parsed", "disappears dce:1"]);
    scratch.shaderdump(&["grep", "-F", "(", "-r", "run"]).expect(1, &[]);
    scratch.shaderdump(&["grep", "(", "-r", "run"]).expect(2, &["-F takes it as plain text"]);
}
