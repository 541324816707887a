//! The terminal's views, comparing, disassembly and crash folders.

use super::*;
use crate::support::Ran;
use serde_json::json;
use shaderdump_format::crash::CrashRecord;

#[test]
fn the_groups_lead_with_the_faulted() {
    let ran = holding(TEXT).shaderdump(&["waves", "a"]).expect(0, &[]);
    assert_eq!(
        ran.stdout,
        "3 waves at 2 PCs, 2 halted, 1 trapped or faulted in a

WAVES  STATE             PC              SHADER                INSTRUCTION         SUCH AS
    1  memory violation  0x80000000100c  3@0x800000001000+0xc  s_branch 65534      se0.sa1.wgp2.simd0.wave2
    2  1 halted          0x800000001008  3@0x800000001000+0x8  s_waitcnt vmcnt(0)  se0.sa1.wgp2.simd0.wave0
"
    );
}

#[test]
fn one_wave_shows_its_listing_and_registers_in_each_view() {
    let scratch = holding(TEXT);
    for (view, lanes) in [
        ("hex", "3fc00000 ffffffff"),
        ("int", " -1 2 (3)"),
        ("uint", "4294967295"),
        ("float", "1.5 NaN"),
    ] {
        let ran = scratch.shaderdump(&["waves", "a", "--wave", HALTED, "--as", view]).expect(
            0,
            &[
                "3 of 32 active",
                "HALT VALID",
                "=> 0x0008  bf8c3f70  s_waitcnt vmcnt(0)",
                "00001234",
            ],
        );
        let words = ran.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(words.contains(lanes), "{words}");
    }
    scratch.shaderdump(&["waves", "a", "--wave", RUNNING]).expect(0, &["only from a halted wave"]);
    scratch
        .shaderdump(&["waves", "a", "--wave", "se9.sa0.cu0.simd0.wave0"])
        .expect(2, &["no capture has"]);
    holding(COLUMNS)
        .shaderdump(&["waves", "a", "--wave", "se1.sa0.wgp10.simd1.wave12"])
        .expect(0, &["no shader for this wave", "0xbf8a0000", "--gpu"]);
}

#[test]
fn a_captures_text_cannot_steer_the_terminal() {
    let scratch = holding(JSON.replace("HALT", r"\u001b]0;x\u0007"));
    let mut command = scratch.command(&["waves", "a", "--wave", HALTED]);
    let ran = Ran::of(command.env("CLICOLOR_FORCE", "1")).expect(0, &[r"\u{1b}]0;X", "\u{1b}[1m"]);
    assert!(!ran.stdout.contains("\u{1b}]"));
}

#[test]
fn captures_are_compared_by_id() {
    let scratch = two_captures();
    scratch
        .shaderdump(&["waves", "a", "b"])
        .expect(0, &["Since a: 1 stuck, 1 moved, 1 new, 1 gone"]);
    let all = json(&scratch, &["a", "b"]);
    assert_eq!(column(&all["waves"], "change"), json!(["stuck", "moved", "new"]));
    assert_eq!(all["waves"][1]["history"], json!(["0x80000000100c", "0x800000001010"]));
    assert_eq!(column(&all["gone"], "id"), json!([RUNNING]));
    scratch
        .shaderdump(&["waves", "a", "b", "b", "--wave", RUNNING])
        .expect(0, &["has gone", "seen, in a"]);
}

#[test]
fn a_single_step_updates_one_wave() {
    let scratch = holding(TEXT);
    let place = r#""se": 0, "sa": 1, "wgp": 2, "simd_id": 0, "wave_id": 0"#;
    let request = format!(r#""request": {{"command": "singlestep", {place}}}"#);
    let wave = format!(r#"{place}, "PC": 140737488359440, "hw_id": {{"vm_id": 3}}"#);
    scratch.write("step", format!(r#"{{{request}, "answer": {{"wave": {{{wave}}}}}}}"#));
    scratch.write("end", format!(r#"{{{request}, "answer": {{}}}}"#));
    let waves = &json(&scratch, &["a", "step"])["waves"];
    assert_eq!(column(waves, "change"), json!(["moved", "unknown", "unknown"]));
    assert_eq!(waves[0]["instruction"], "s_endpgm");
    assert_eq!(column(&json(&scratch, &["a", "end"])["gone"], "id"), json!([HALTED]));
}

#[test]
fn a_single_step_says_cu_on_any_chip_and_has_the_trap_registers() {
    let scratch = holding(JSON);
    let place = r#""se": 0, "sh": 1, "cu": 2, "simd_id": 0, "wave_id": 0"#;
    let step = |rest: &str| {
        format!(r#"{{"wave": {{{place}, "PC": 140737488359440, "extra_sgpr": [7, 8]{rest}}}}}"#)
    };
    scratch.write("bare", step(""));
    scratch.write("step", step(r#", "registers": {"ixSQ_WAVE_HW_ID2": {"raw": 50331648}}"#));
    for name in ["bare", "step"] {
        let waves = &json(&scratch, &["a", name])["waves"];
        assert_eq!(column(waves, "change"), json!(["moved", "unknown", "unknown"]));
    }
    assert_eq!(json(&scratch, &["step", "--wave", HALTED])["waves"][0]["ttmps"], json!([7, 8]));
    scratch.write("end", format!(r#"{{"request": {{"command": "singlestep", {place}}}}}"#));
    assert_eq!(column(&json(&scratch, &["a", "end"])["gone"], "id"), json!([HALTED]));
}

#[test]
fn a_wave_that_a_cut_or_failed_capture_lacks_is_neither_gone_nor_new() {
    let scratch = holding(TEXT);
    scratch.write("cut", &TEXT[..TEXT.find(FAULTED).unwrap()]);
    scratch.write("cut.json", &JSON[..JSON.rfind(r#"{"se""#).unwrap()]);
    scratch.write("failed", "UMR GFX waves:\n");
    for (name, changes) in [
        ("cut", json!({ "stuck": 2, "unknown": 1 })),
        ("cut.json", json!({ "stuck": 2, "unknown": 1 })),
        ("failed", json!({ "unknown": 3 })),
    ] {
        assert_eq!(json(&scratch, &["a", name])["changes"], changes, "{name}");
        assert_eq!(json(&scratch, &[name, "a"])["changes"], changes, "{name}");
    }
}

/// The text of a umr that was built without LLVM.
fn undisassembled() -> String {
    let lines = TEXT.lines().map(|line| match line.split_once("\t\t") {
        Some((word, _)) if word.contains("pgm[") => format!("{word}\t<...>\n"),
        _ => format!("{line}\n"),
    });
    lines.collect()
}

#[test]
fn without_a_disassembler_there_are_raw_words_and_a_hint() {
    holding(undisassembled()).shaderdump(&["waves", "a"]).expect(0, &["0xbf8c3f70", "--gpu"]);
    let scratch = holding(JSON);
    scratch.shaderdump(&["waves", "a"]).expect(0, &["0xbf8c3f70", "--gpu"]);
    Ran::of(scratch.command(&["waves", "a", "--gpu", "gfx1030"]).env("PATH", scratch.path("")))
        .expect(0, &["0xbf8c3f70", "no llvm-mc on the PATH"]);
}

#[test]
#[ignore = "needs llvm-mc"]
fn llvm_keeps_addresses_past_invalid_words_and_small_literals() {
    let mut reply: Value = serde_json::from_str(JSON).unwrap();
    let (mov, nop, invalid) = (0xbe80_03ff_u32, 0xbf80_0001_u32, u32::MAX);
    // The PCs are at the third and fourth words, and the second would swallow the third.
    reply["answer"]["shaders"]["800000001000"]["opcodes"] =
        json!([nop, mov, nop, invalid, mov, 0, mov, 1, 0xbf81_0000_u32, mov]);
    let scratch = holding(reply.to_string());
    let all = json(&scratch, &["a", "--gpu", "gfx1030", "--wave", HALTED]);
    assert_eq!(
        column(&all["shaders"][0]["listing"], "text"),
        json!([
            "s_nop 1",
            null,
            "s_nop 1",
            null,
            "s_mov_b32 s0, 0",
            "",
            "s_mov_b32 s0, 1",
            "",
            "s_endpgm",
            null
        ])
    );
    scratch
        .shaderdump(&["waves", "a", "--gpu", "gfx700"])
        .expect(0, &["cannot disassemble for gfx700"]);
    scratch
        .shaderdump(&["waves", "a", "--gpu", "navi"])
        .expect(0, &["does not know the chip navi"]);
    holding(undisassembled())
        .shaderdump(&["waves", "a", "--gpu", "gfx1030"])
        .expect(0, &["s_waitcnt vmcnt(0)"]);
    holding(COLUMNS).shaderdump(&["waves", "a", "--gpu", "gfx1030"]).expect(0, &["s_barrier"]);
}

/// `crash-1` holds RADV's report, with waves in one of its chunks.
pub fn crash_folder() -> Scratch {
    let scratch = Scratch::new();
    let record = CrashRecord { format: 1, application: "game".into(), ..CrashRecord::default() };
    scratch.write("crash-1/crash.json", serde_json::to_string(&record).unwrap());
    scratch.write("crash-1/dump.bin", [0xff, 0, b'{', b'\n', 0x1b]);
    scratch.write("crash-1/decoded.json", r#"{"other": [1]}"#);
    assert_eq!(scratch.shaderdump(&["crash", "crash-1", "--json"]).json()["waves"], Value::Null);
    let ring = "pgm[1@0x100 + 0x0] = 0xbf810000 s_endpgm";
    let report = format!(
        "========== RING ==========\n{ring}\n========== WAVES ==========\nUMR GFX waves:\n{TEXT}\
         ========== MORE ==========\n{ring}\nFailing VM page: 0xdead000\n"
    );
    scratch.write("crash-1/device-fault.txt", report);
    scratch
}

#[test]
fn a_crash_folder_shows_its_capture() {
    let scratch = crash_folder();
    for command in ["waves", "crash"] {
        let ran = scratch.shaderdump(&[command, "crash-1"]);
        assert_eq!(ran.expect(0, &["3 waves at 2 PCs", "s_branch", "page 0xdead000"]).stderr, "");
    }
    let crash = scratch.shaderdump(&["crash", "crash-1", "--json"]).json();
    assert_eq!(column(&crash["waves"]["groups"], "count"), json!([1, 2]));
}
