//! Formats, pasted and damaged files, and folders.

use super::*;
use crate::support::Ran;
use serde_json::json;
use shaderdump_cli::waves::{Capture, parse};

fn read(text: impl AsRef<[u8]>) -> Capture {
    parse::read(text.as_ref()).unwrap()
}

fn refusal(text: &str) -> String {
    parse::read(text.as_bytes()).unwrap_err().to_string()
}

#[test]
fn text_and_both_generations_of_json_give_the_same_waves() {
    for capture in [TEXT, JSON, OLDER_JSON] {
        let scratch = holding(capture);
        let all = json(&scratch, &["a"]);
        assert_eq!(all["warnings"], json!([]));
        assert_eq!(column(&all["waves"], "id"), json!([HALTED, RUNNING, FAULTED]));
        assert_eq!(column(&all["waves"], "halted"), json!([true, false, true]));
        assert_eq!(column(&all["waves"], "shader"), json!(vec!["3@0x800000001000"; 3]));
        assert_eq!(column(&all["groups"], "pc"), json!(["0x80000000100c", "0x800000001008"]));
        assert_eq!(column(&all["groups"], "count"), json!([1, 2]));
        let wave = &json(&scratch, &["a", "--wave", HALTED])["waves"][0];
        assert_eq!([&wave["lanes"], &wave["active_threads"]], [32, 3]);
        assert_eq!(wave["sgprs"], json!([0x1234, 1, 2, 3]));
        assert_eq!(wave["vgprs"][0][31], 31);
        assert_eq!(wave["vgprs"][1], json!(vec![7; 32]));
    }
}

#[test]
fn the_older_text_layouts_are_read() {
    let all = json(&holding(COLUMNS), &["a"]);
    assert_eq!(all["waves"][0]["id"], "se1.sa0.wgp10.simd1.wave12");
    assert_eq!(column(&all["waves"], "state"), json!(["not halted", "illegal instruction"]));
    assert_eq!(column(&all["waves"], "active_threads"), json!([8, 40]));
    assert_eq!(all["warnings"], json!([]));

    let all = json(&holding(OLDER_BITS), &["a", "--wave", "se1.sh0.cu3.simd2.wave4"]);
    let wave = &all["waves"][0];
    assert_eq!([&wave["id"], &wave["instruction"]], ["se1.sa0.cu3.simd2.wave4", "s_barrier"]);
    assert_eq!([&wave["vmid"], &wave["sgprs"][0], &wave["ttmps"][0]], [12, 1, 9]);
    assert_eq!(all["shaders"][0]["guessed"], true);
    assert_eq!(all["warnings"], json!([]));
}

#[test]
fn a_pasted_capture_reads_as_the_clean_one() {
    for clean in [TEXT, JSON, COLUMNS, OLDER_BITS] {
        let utf16 = |bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
            format!("\u{feff}{clean}").encode_utf16().flat_map(bytes).collect()
        };
        let pasted: [Vec<u8>; 8] = [
            clean.replace('\n', "\r\n").into(),
            format!("\u{feff}{clean}").into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
            clean.replace("00", "\x1b[34;1m00\x1b[0m").into(),
            format!("    {}", clean.replace('\n', "\n    ")).into(),
            format!("[me@box ~]$ sudo umr -wa gfx | cat\n```\n{clean}```\n[me@box ~]$ ").into(),
            clean.trim_end().into(),
        ];
        for (index, bytes) in pasted.iter().enumerate() {
            assert_eq!(read(bytes), read(clean), "variant {index}");
        }
    }
    let warned = read(TEXT.replace("Main R", "[WARNING]: Rings are not halted!\nMain R"));
    assert_eq!(warned.warnings, ["umr said: [WARNING]: Rings are not halted!"]);
    assert_eq!(warned.waves, read(TEXT).waves);
}

#[test]
fn a_cut_at_any_byte_gives_true_waves_and_a_warning() {
    for (whole, pc) in [(TEXT, "PC_HI:"), (JSON, "\"PC\"")] {
        let all = read(whole);
        for length in 0..whole.trim_end().len() - 1 {
            let lines = whole[..length].split_inclusive('\n');
            let due = lines.filter(|line| line.ends_with('\n') && line.contains(pc)).count();
            let Ok(cut) = parse::read(&whole.as_bytes()[..length]) else {
                assert_eq!(due, 0, "refused at {length}");
                continue;
            };
            assert!(cut.waves.len() >= due, "a wave is lost at {length}");
            for (id, wave) in &cut.waves {
                assert_eq!(wave.pc, all.waves[id].pc, "at {length}");
                // Text that ends between two waves is a whole capture.
                assert!(!cut.warnings.is_empty() || *wave == all.waves[id], "silent at {length}");
            }
        }
    }
    let scratch = holding(&TEXT[..TEXT.len() - 60]);
    scratch.shaderdump(&["waves", "a"]).expect(0, &["warning: a: line ", "cut short", "3 waves"]);
}

#[test]
fn damage_is_an_error_that_names_the_line() {
    for (whole, from, to, cause) in [
        (TEXT, "00001234, ", "0000123g, ", "not eight hex digits"),
        (TEXT, "[  1] =", "[  2] =", "does not follow"),
        (TEXT, "Register Bits:", "hello", "no line of umr's"),
        (TEXT, "simd0.wave1", "simd0.wave?", "no line of umr's"),
        (COLUMNS, " 000000ff", "", "does not fit the header"),
        (JSON, "\"PC\": ", "\"PC\": x", "expected value"),
        (JSON, "\"wgp\"", "\"unit\"", "a wave lacks"),
    ] {
        let line = whole[..whole.find(from).unwrap()].matches('\n').count() + 2;
        let said = refusal(&format!("$ umr\n{}", whole.replacen(from, to, 1)));
        assert!(said.starts_with(&format!("line {line}: ")) && said.contains(cause), "{said}");
    }
    assert!(refusal(r#"{"error": "asic not found"}"#).contains("asic not found"));
    assert!(refusal(r#"{"answer": {}}"#).contains("has no waves"));
    assert!(refusal("").contains("holds no wave"));
    holding("\nhello\n").shaderdump(&["waves", "a"]).expect(2, &["cannot read a: line 2", "hello"]);
}

#[test]
fn too_much_is_refused() {
    let deep = format!(r#"{{"answer": {{"waves": [{{"x": {}"#, "[".repeat(1 << 20));
    assert!(refusal(&deep).contains("nested too deep"));
    let scratch = Scratch::new();
    std::fs::File::create(scratch.path("a")).unwrap().set_len((1 << 30) + 1).unwrap();
    scratch.shaderdump(&["waves", "a"]).expect(2, &["over the limit of 1 GiB"]);
}

#[test]
fn unread_registers_repeated_ids_and_no_waves_are_said() {
    let unread = TEXT.replace("00010000", "bebebeef").replace("0000100c", "bebebeef");
    let waves = &json(&holding(unread), &["a"])["waves"];
    assert_eq!([&waves[1]["state"], &waves[2]["pc"]], [&json!("unread"), &Value::Null]);
    assert!(read(TEXT.repeat(2)).warnings[0].contains("more than once"));
    holding("No active waves! (or GFXOFF was not disabled)\n")
        .shaderdump(&["waves", "a"])
        .expect(0, &["No active waves in a"]);
}

#[test]
fn gfx12_keeps_its_state_in_other_registers() {
    let capture = "se0.sa0.wgp0.simd0.wave0\nixSQ_WAVE_STATUS: 20010000 | \
        ixSQ_WAVE_STATE_PRIV: 00004000 | ixSQ_WAVE_EXCP_FLAG_PRIV: 00000010 |\n\
        ixSQ_WAVE_PC_LO: 00000100 | ixSQ_WAVE_PC_HI: 00000000 |\n";
    let wave = &json(&holding(capture), &["a"])["waves"][0];
    assert_eq!([&wave["halted"], &wave["state"]], [&json!(true), &json!("memory violation")]);
}

#[test]
fn standard_input_and_radv_folders_are_read() {
    let scratch = holding(TEXT);
    for arguments in [&["waves"][..], &["waves", "-"]] {
        let input = std::fs::File::open(scratch.path("a")).unwrap();
        Ran::of(scratch.command(arguments).stdin(input)).expect(0, &["3 waves", "standard input"]);
    }
    scratch.write("hang/vm_fault.log", "VM fault report.\n\nFailing VM page: 0xdead000\n");
    scratch.shaderdump(&["waves", "hang"]).expect(2, &["no file in hang is a wave capture"]);
    scratch.write("hang/umr_waves.log", format!("\nUMR GFX waves:\n\n{TEXT}"));
    scratch.shaderdump(&["waves", "hang"]).expect(0, &["3 waves", "VM fault at page 0xdead000"]);
}
