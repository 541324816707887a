//! umr's own output, which is kept outside the repository.

use super::*;
use crate::shared;
use serde_json::json;
use std::collections::BTreeSet;

const CAPTURES: &str = "data/umr";

fn path(name: &str) -> String {
    shared::path(CAPTURES).join(name).display().to_string()
}

#[test]
#[ignore = "needs ../shared"]
fn the_real_captures_give_their_known_values() {
    if shared::lacks(&[CAPTURES]) {
        return;
    }
    let scratch = Scratch::new();
    let all = json(&scratch, &[&path("cezanne_gfx9_waves_bits.txt")]);
    assert_eq!(all["headline"], "42 waves at 2 PCs, 21 halted");
    assert_eq!(column(&all["groups"], "count"), json!([39, 3]));
    assert_eq!(column(&all["groups"], "pc"), json!(["0x8000002009dc", "0x800000200910"]));
    assert_eq!(column(&all["waves"], "shader"), json!(vec!["6@0x800000200900"; 42]));
    assert_eq!(column(&all["shaders"], "size"), json!([232]));
    assert_eq!(all["warnings"], json!([]));

    let all = json(&scratch, &[&path("doc_gfx12_user_queue.txt")]);
    assert_eq!(column(&all["groups"], "place"), json!(["8@0x7a0944aa5600+0x4"]));
    assert_eq!(column(&all["shaders"], "size"), json!([12]));

    for (name, id, pc, sgprs) in [
        ("cezanne_gfx9_waves_bits.txt", "se0.sa0.cu2.simd0.wave0", "0x8000002009dc", 16),
        ("doc2022_bits.txt", "se0.sa0.cu0.simd0.wave0", "0x1005809c8", 48),
        ("doc2022_columns.txt", "se0.sa0.cu1.simd0.wave0", "0x1000e10cc", 32),
    ] {
        let all = json(&scratch, &[&path(name), "--wave", id]);
        let wave = &all["waves"][0];
        assert_eq!([&wave["pc"], &wave["state"]], [pc, "halted"]);
        assert_eq!(wave["sgprs"].as_array().unwrap().len(), sgprs);
        assert_eq!(all["warnings"], json!([]));
    }
}

/// umr's text and ours, wherever they differ.
fn differences(name: &str, gpu: &str) -> BTreeSet<(String, String)> {
    let file = std::fs::read_to_string(path(name)).unwrap();
    let lines = file.lines().filter_map(|line| Some(line.split_once("] = 0x")?.1.split_at(8)));
    let (words, texts): (Vec<u32>, Vec<&str>) = lines
        .map(|(word, text)| (u32::from_str_radix(word, 16).unwrap(), text.trim().trim_matches(';')))
        .unzip();
    assert!(words.len() > 400);
    let wave =
        json!({ "se": 0, "sa": 0, "wgp": 0, "simd_id": 0, "wave_id": 0, "PC": 0, "shader": "0" });
    let scratch =
        holding(json!({ "waves": [wave], "shaders": { "0": { "opcodes": words } } }).to_string());
    let all = json(&scratch, &["a", "--gpu", gpu, "--wave", "se0.sa0.wgp0.simd0.wave0"]);
    let ours = all["shaders"][0]["listing"].as_array().unwrap();
    assert_eq!(ours.len(), texts.len());
    let pairs = texts.into_iter().zip(ours.iter().map(|line| line["text"].as_str().unwrap_or("?")));
    pairs.filter(|(umr, ours)| umr != ours).map(|(umr, ours)| (umr.into(), ours.into())).collect()
}

#[test]
#[ignore = "needs ../shared and llvm-mc"]
fn real_opcodes_disassemble_to_umrs_text() {
    if shared::lacks(&[CAPTURES]) {
        return;
    }
    let mut found = differences("navi10_gfx10_shaders.txt", "gfx1010");
    found.extend(differences("phoenix_gfx11_shaders.txt", "gfx1103"));
    // The spellings that docs/waves.md lists.
    found
        .retain(|(umr, ours)| *umr != ours.replace(" wait_exp:0", "").replace("], null", "], 0x0"));
    assert_eq!(found, BTreeSet::new());
}
