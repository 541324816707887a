//! `waves` beside `grep -c pgm`, on captures of 500 and 5,000 halted waves with registers.
//!
//! cargo bench -p shaderdump-cli --bench waves

mod child;

use child::measure;
use serde_json::json;
use std::fs::File;
use std::io::{BufWriter, Result, Write};

type Writer = fn(&mut dyn Write, u32) -> Result<()>;

/// The sizes are those of a real gfx9 wave: about 20 kB of text.
const VGPRS: u32 = 20;
const FIELDS: u32 = 6;
const SHADER: u64 = 0x8000_0020_0900;

fn noise(wave: u32, register: u32, lane: u32) -> u32 {
    (wave << 16 | register << 8 | lane).wrapping_mul(0x9e37_79b1)
}

fn offset(wave: u32) -> u32 {
    32 + wave % 7 * 64
}

fn registers(wave: u32) -> Vec<(String, u32)> {
    let pc = SHADER + u64::from(offset(wave));
    let known = [("STATUS", 0x1_2000), ("PC_LO", pc as u32), ("PC_HI", (pc >> 32) as u32)];
    let known = known.map(|(name, value)| (format!("ixSQ_WAVE_{name}"), value));
    let others = (0..12).map(|number| (format!("ixSQ_WAVE_OTHER{number}"), noise(wave, number, 0)));
    known.into_iter().chain(others).collect()
}

fn fields() -> impl Iterator<Item = (String, u32)> {
    (1..FIELDS).map(|field| (format!("FIELD_{field}"), field & 1)).chain([("HALT".into(), 1)])
}

fn text(out: &mut dyn Write, waves: u32) -> Result<()> {
    for wave in 0..waves {
        let (se, cu, simd, slot) = (wave / 640, wave / 40 % 16, wave / 10 % 4, wave % 10);
        write!(out, "\n{:-<54}\nse{se}.sh0.cu{cu}.simd{simd}.wave{slot}\n\nMain Registers:", "")?;
        let pairs = |out: &mut dyn Write, pairs: Vec<(String, u32)>| {
            pairs.iter().enumerate().try_for_each(|(at, (name, value))| {
                write!(out, "{}{name:>20}: {value:08x} | ", if at % 4 == 0 { "\n\t" } else { "" })
            })
        };
        pairs(out, registers(wave))?;
        for (name, value) in registers(wave) {
            write!(out, "\n\n\n{name}[{value:08x}]:")?;
            pairs(out, fields().collect())?;
        }
        for first in (0..32).step_by(4) {
            let words = [0, 1, 2, 3].map(|at| format!("{:08x}", noise(wave, first, at)));
            write!(out, "\n>SGPRS[{first}..{}] = {{ {} }}", first + 3, words.join(", "))?;
        }
        write!(out, "\n\nVGPRS:       ")?;
        (0..64).try_for_each(|lane| write!(out, " t{lane:02}     "))?;
        for register in 0..VGPRS {
            write!(out, "\n    [{register:3}] = {{")?;
            (0..64).try_for_each(|lane| write!(out, " {:08x}", noise(wave, register, lane)))?;
            write!(out, " }}")?;
        }
        writeln!(out, "\n\nPGM_MEM: (found shader at: 6@{SHADER:#x} of 512 bytes)")?;
        for at in (offset(wave) - 32..offset(wave) + 32).step_by(4) {
            let (mark, text) = (if at == offset(wave) { '*' } else { ' ' }, "v_mov_b32_e32 v5, v4");
            writeln!(out, " {mark}  pgm[6@{SHADER:#x} + {at:<#6x}] = 0x7e0a0304\t\t{text:59}\t")?;
        }
        writeln!(out, "End of disassembly.")?;
    }
    Ok(())
}

fn json(out: &mut dyn Write, waves: u32) -> Result<()> {
    write!(out, r#"{{"answer":{{"waves":["#)?;
    for wave in 0..waves {
        let row =
            |register, lanes| Vec::from_iter((0..lanes).map(|lane| noise(wave, register, lane)));
        let registers = registers(wave).into_iter().map(|(name, raw)| {
            (name, serde_json::Value::from_iter(fields().chain([("raw".into(), raw)])))
        });
        let record = json!({
            "se": wave / 640, "sh": 0, "cu": wave / 40 % 16, "simd_id": wave / 10 % 4,
            "wave_id": wave % 10, "PC": SHADER + u64::from(offset(wave)),
            "registers": serde_json::Value::from_iter(registers), "threads": vec![true; 64],
            "sgpr": row(0, 32), "vgpr": Vec::from_iter((0..VGPRS).map(|register| row(register, 64))),
            "shader": format!("{SHADER:x}"),
        });
        write!(out, "{}{record}", if wave == 0 { "" } else { "," })?;
    }
    let shader = json!({ "address": SHADER, "vmid": 6, "opcodes": vec![0x7e0a_0304; 128] });
    writeln!(out, r#"],"shaders":{{"{SHADER:x}":{shader}}}}}}}"#)
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    println!("5,000 waves   file MB   seconds   x grep   x 500 waves   peak MB   x file");
    for (name, write) in [("text", text as Writer), ("json", json)] {
        let load = |waves: u32| -> Result<_> {
            let path = folder.path().join(format!("{name}-{waves}")).display().to_string();
            let mut file = BufWriter::new(File::create(&path)?);
            write(&mut file, waves)?;
            let size = file.into_inner()?.metadata()?.len() as f64;
            Ok((measure(env!("CARGO_BIN_EXE_shaderdump"), &["waves", &path]), size, path))
        };
        let ((small, ..), (large, size, path)) = (load(500)?, load(5_000)?);
        let grep = measure("grep", &["-c", "pgm", &path]);
        println!(
            "{name:11} {:9.0} {:9.3} {:8.1} {:13.1} {:9.0} {:8.2}",
            size / 1e6,
            large.seconds,
            large.seconds / grep.seconds,
            large.seconds / small.seconds,
            large.peak_bytes / 1e6,
            large.peak_bytes / size,
        );
    }
    Ok(())
}
