//! Captures that were pasted, or that have other text around their waves.

use shaderdump_waves::{WaveCapture, parse};

const TEXT: &str = include_str!("fixtures/current.txt");
const JSON: &str = include_str!("fixtures/current.json");
const COLUMNS: &str = include_str!("fixtures/columns.txt");
const OLDER_BITS: &str = include_str!("fixtures/older_bits.txt");

const RUNNING: &str = "se0.sa1.wgp2.simd0.wave1";

fn read(text: impl AsRef<[u8]>) -> WaveCapture {
    parse::read(text.as_ref()).unwrap()
}

#[test]
fn a_pasted_capture_reads_as_the_clean_one() {
    for clean in [TEXT, JSON, COLUMNS, OLDER_BITS] {
        let utf16 = |bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
            format!("\u{feff}{clean}").encode_utf16().flat_map(bytes).collect()
        };
        let pasted: [Vec<u8>; 10] = [
            clean.replace('\n', "\r").into(),
            clean.replace('\n', "\r\r\n").into(),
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
fn a_user_queues_shader_is_under_the_vmid_of_its_waves() {
    let text = TEXT.replace("shader at: 3@", "shader at: 0@");
    assert_eq!(read(&text), read(TEXT));
    assert_eq!(read(JSON.replace(r#""vmid": 3"#, r#""vmid": 0"#)), read(JSON));
    let before_the_code = read(&text[..text.find("    pgm[").unwrap()]);
    assert_eq!(before_the_code.shaders.keys().next(), read(TEXT).shaders.keys().next());
}

#[test]
fn other_listings_around_the_waves_cause_no_warning() {
    for other in [
        "\tv1: %5:v[0] = v_mul_f32 %3:v[0], |%4:v[1]|",
        "flags: a + b | c",
        "| name | value |",
        "[  812.204410] amdgpu: ring gfx_0.0.0 timeout",
    ] {
        assert_eq!(read(format!("{other}\n{TEXT}{other}\n")), read(TEXT), "{other}");
    }
    let headless = read(&TEXT[TEXT.find("Main R").unwrap()..]);
    assert!(headless.warnings[0].contains("no id line"), "{:?}", headless.warnings);
}

#[test]
fn a_message_about_one_wave_names_it_and_none_is_dropped_unsaid() {
    let tainted = TEXT.replace("wave1\n", "wave1\n[WARNING]: THIS WAVE DATA IS POSSIBLY TAINTED\n");
    assert!(read(tainted).warnings[0].starts_with(&format!("umr said of {RUNNING}: ")));
    let many: String = (0..11).map(|number| format!("[ERROR]: {number}\n")).collect();
    assert!(read(many + TEXT).warnings.last().unwrap().contains("3 more messages"));
}
