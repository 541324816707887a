//! What the registers of each generation of chips say of a wave.

use shaderdump_waves::{WaveCapture, parse};

/// A chip's kind of unit, and the registers that tell it from the others.
type Chip = (&'static str, &'static [(&'static str, u32)]);

const GFX8: Chip = ("cu", &[("TBA_LO", 0), ("MODE", 0)]);
const GFX9: Chip = ("cu", &[("MODE", 0)]);
const GFX10: Chip = ("wgp", &[("INST_DW0", 0xbf80_0000)]);
const GFX11: Chip = ("wgp", &[]);
const GFX12: Chip = ("wgp", &[("STATE_PRIV", 0)]);

const VALID: u32 = 1 << 16;
const HALTED: u32 = VALID | 1 << 13;
const PRIV: u32 = VALID | 1 << 5;
const TRAP_EN: u32 = 1 << 6;

/// One wave, whose `registers` beat the chip's.
fn capture((unit, own): Chip, registers: &[(&str, u32)], fields: &str) -> WaveCapture {
    let mut all = std::collections::BTreeMap::from([("STATUS", VALID), ("PC_LO", 8), ("PC_HI", 0)]);
    all.extend(own.iter().chain(registers).copied());
    let cells = all.iter().map(|(name, value)| format!("ixSQ_WAVE_{name}: {value:08x} | "));
    let text = format!("se0.sa0.{unit}0.simd0.wave0\n{}\n{fields}", String::from_iter(cells));
    parse::read(text.as_bytes()).unwrap()
}

fn state(chip: Chip, registers: &[(&str, u32)]) -> &'static str {
    capture(chip, registers, "").waves.values().next().unwrap().state()
}

#[test]
fn each_fault_is_found_where_its_generation_keeps_it() {
    for chip in [GFX9, GFX10, GFX11] {
        for (bit, words) in
            [(8, "memory violation"), (28, "memory fault"), (11, "illegal instruction")]
        {
            assert_eq!(state(chip, &[("STATUS", HALTED), ("TRAPSTS", 1 << bit)]), words);
        }
    }
    for (register, bit, words) in [
        ("EXCP_FLAG_PRIV", 4, "memory violation"),
        ("EXCP_FLAG_PRIV", 12, "memory fault"),
        ("EXCP_FLAG_PRIV", 6, "illegal instruction"),
        ("STATE_PRIV", 15, "memory fault (poison)"),
        ("STATE_PRIV", 14, "halted"),
    ] {
        assert_eq!(state(GFX12, &[(register, 1 << bit)]), words);
    }
    let spelt = "ixSQ_WAVE_TRAPSTS[10000000]:\nEXCP: 00000000 | UTC_ERROR: 00000001 |\n";
    let capture = capture(GFX11, &[("TRAPSTS", 1 << 28)], spelt);
    assert_eq!(capture.waves.values().next().unwrap().state(), "memory fault");
}

#[test]
fn privilege_means_a_trap_only_where_it_must_be_a_handlers() {
    for chip in [GFX9, GFX10, GFX12] {
        assert_eq!(state(chip, &[("STATUS", PRIV | TRAP_EN)]), "trapped");
        assert_eq!(state(chip, &[("STATUS", PRIV)]), "not halted");
    }
    assert_eq!(state(GFX11, &[("STATUS", PRIV | TRAP_EN)]), "not halted");
    assert_eq!(state(GFX11, &[("STATUS", PRIV | 1 << 14)]), "trapped");
}

#[test]
fn gfx8_has_no_fatal_halt() {
    assert_eq!(state(GFX8, &[("STATUS", VALID | 1 << 23)]), "not halted");
    assert_eq!(state(GFX9, &[("STATUS", VALID | 1 << 23)]), "fatal halt");
}

#[test]
fn the_unread_marker_under_a_mask_is_no_state() {
    for (chip, register, mask) in [
        (GFX9, "TRAPSTS", 0xf03f_7dff),
        (GFX11, "TRAPSTS", 0x101f_fdff),
        (GFX12, "EXCP_FLAG_PRIV", 0xc000_1fff),
        (GFX12, "STATE_PRIV", 0x001f_ffff),
    ] {
        assert_eq!(state(chip, &[(register, 0xbebe_beef & mask)]), "not halted", "{register}");
    }
    assert_eq!(state(GFX11, &[("STATUS", 0xbebe_beef & 0x3fcf_ffff)]), "unread");
    // Every bit of this one is in the marker too, and yet it is a real fault.
    assert_eq!(state(GFX11, &[("TRAPSTS", 0x1000_0820)]), "memory fault");

    let halted = capture(GFX11, &[("STATUS", HALTED), ("TRAPSTS", 0x101e_bcef)], "");
    assert!(halted.warnings.iter().any(|said| said.contains("exception flags of 1 halted wave")));
    let unplaced = capture(GFX11, &[("HW_ID2", 0xbebe_beef & 0x0f1f_733f)], "");
    assert_eq!(unplaced.waves.values().next().unwrap().vmid, None);

    let place = r#""se": 0, "sa": 0, "wgp": 0, "simd_id": 0, "wave_id": 0"#;
    let reply = format!(r#"{{"waves": [{{{place}, "PC": {}}}]}}"#, 0xbeef_bebe_beef_u64);
    assert_eq!(parse::read(reply.as_bytes()).unwrap().waves.values().next().unwrap().pc, None);
}
