//! Formats, pasted and damaged files, and folders.

use super::*;
use crate::support::Ran;
use serde_json::json;
use shaderdump_waves::{WaveCapture, parse};

fn read(text: impl AsRef<[u8]>) -> WaveCapture {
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
fn unread_registers_and_repeated_ids_are_said() {
    let unread = TEXT.replace("00010000", "bebebeef").replace("0000100c", "bebebeef");
    let waves = &json(&holding(unread), &["a"])["waves"];
    assert_eq!([&waves[1]["state"], &waves[2]["pc"]], [&json!("unread"), &Value::Null]);
    assert!(read(TEXT.repeat(2)).warnings[0].contains("more than once"));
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

#[test]
fn the_first_word_may_share_the_line_of_the_shaders_header() {
    assert_eq!(read(TEXT.replace(" bytes)\n", " bytes)")), read(TEXT));
    let at_the_pc = "bytes) *  pgm[3@0x800000001000 + 0x8   ] = 0xbf8c3f70\ts_nop 7\n";
    let capture = format!("{}{at_the_pc}End of disassembly.", TEXT.split("bytes)").next().unwrap());
    assert_eq!(json(&holding(capture), &["a"])["waves"][0]["instruction"], "s_nop 7");
}

#[test]
fn a_capture_without_waves_says_why() {
    let scratch = holding("No active waves! (or GFXOFF was not disabled)\n");
    scratch.shaderdump(&["waves", "a"]).expect(0, &["No active waves in a", "disable GFXOFF"]);
    assert_eq!(json(&holding("No active waves!\n"), &["a"])["why_no_waves"], Value::Null);

    scratch.write("hang/vm_fault.log", "Failing VM page: 0xdead000\n");
    scratch.shaderdump(&["waves", "hang"]).expect(2, &["VM fault at page 0xdead000"]);
    for (log, why) in [
        ("\nUMR GFX waves:\n\nsh: 1: umr: not found\n", "only \"sh: 1: umr: not found\""),
        ("UMR GFX waves:\n[ERROR]: Cannot open debugfs\n", "only \"[ERROR]: Cannot open debugfs\""),
        ("UMR GFX waves:\n\n========== NEXT ==========\n", "from umr. It needs"),
        ("", "from umr. It needs"),
    ] {
        scratch.write("hang/umr_waves.log", log);
        let said = ["No waves were captured in", why, "VM fault at page 0xdead000"];
        scratch.shaderdump(&["waves", "hang"]).expect(0, &said);
    }
    let refused = refusal("[ERROR]: Cannot open debugfs\n");
    assert!(refused.contains("Cannot open debugfs") && refused.contains("-wa gfx_0.0.0"));
}
