//! The kinds of line in umr's text, each read on its own.

use crate::shader::{Address, Disassembly, ShaderKey};
use crate::wave::WaveId;
use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    Sgpr,
    Ttmp,
    /// The trap handler's addresses, which gfx8 prints among the scalar registers.
    TrapAddress,
    Vgpr,
}

/// `pgm[VMID@ADDRESS + OFFSET] = WORD TEXT`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word<'a> {
    pub key: ShaderKey,
    pub offset: u32,
    pub word: u32,
    pub is_pc: bool,
    pub text: &'a str,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Kind<'a> {
    /// Blank, or holding nothing that is kept.
    Filler,
    /// The dashes before a wave.
    Rule,
    /// `========== NAME ==========` in RADV's report.
    Chunk,
    /// `[WARNING]: ...`
    Message,
    /// `UMR GFX waves:`, under which RADV puts whatever umr or the shell printed.
    RadvTitle,
    NoWaves {
        blames_gfxoff: bool,
    },
    Id(WaveId),
    /// The header of the layout in columns.
    Titles,
    /// Perhaps a wave in that layout.
    Numbers,
    /// `ixSQ_WAVE_STATUS[08012100]:`
    Section {
        name: &'a str,
        value: u32,
    },
    /// `name: value | name: value |`
    Pairs,
    BankTitle(Bank),
    /// `>SGPRS[0..3] = { words }`, or a row of the bank above.
    Row {
        bank: Option<Bank>,
        first: usize,
        words: &'a str,
    },
    FoundShader {
        key: ShaderKey,
        size: u32,
        /// umr ends this line only if it has the shader's registers to print.
        first: Option<Word<'a>>,
    },
    Word(Word<'a>),
    EndOfCode,
    /// It starts like one of umr's lines, and does not go on like one.
    Broken,
    Foreign,
}

/// The line trimmed, and with the spaces that web pages put in made plain.
pub fn tidy(line: &[u8]) -> Cow<'_, str> {
    let line = line.trim_ascii();
    match std::str::from_utf8(line) {
        Ok(text) if text.is_ascii() => Cow::Borrowed(text),
        _ => {
            let spaced = String::from_utf8_lossy(line).replace(['\u{a0}', '\u{feff}'], " ");
            Cow::Owned(spaced.trim().to_owned())
        }
    }
}

/// Exactly eight hex digits, so that a cut word is never taken for a small one.
pub fn word(digits: &[u8]) -> Option<u32> {
    /// Looking digits up takes a third of the time of `from_str_radix`, on most of a capture.
    const VALUES: [u8; 256] = {
        let (mut values, mut byte) = ([0xff; 256], 0);
        while byte < 256 {
            if let Some(value) = (byte as u8 as char).to_digit(16) {
                values[byte] = value as u8;
            }
            byte += 1;
        }
        values
    };
    let digits: &[u8; 8] = digits.try_into().ok()?;
    let (value, seen) = digits.iter().fold((0, 0), |(value, seen), &digit| {
        let digit = VALUES[usize::from(digit)];
        (value << 4 | u32::from(digit), seen | digit)
    });
    (seen < 16).then_some(value)
}

/// Replaces `to` with the words between a row's braces.
pub fn words(text: &str, to: &mut Vec<u32>) -> Option<()> {
    let is_gap = |byte: &u8| matches!(byte, b' ' | b',' | b'\t');
    to.clear();
    let mut rest = text.as_bytes();
    while let Some(start) = rest.iter().position(|byte| !is_gap(byte)) {
        let (digits, after) = rest[start..].split_at_checked(8)?;
        to.push(word(digits).filter(|_| after.first().is_none_or(is_gap))?);
        rest = after;
    }
    Some(())
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok()
}

/// The address in RADV's `Failing VM page: 0x...`.
pub fn fault_page(line: &str) -> Option<Address> {
    hex(line.trim().strip_prefix("Failing VM page:")?).map(Address)
}

fn shader_key(text: &str) -> Option<ShaderKey> {
    let (vmid, address) = text.split_once('@')?;
    Some(ShaderKey { vmid: vmid.trim().parse().ok()?, address: Address(hex(address)?) })
}

fn bank(name: &str) -> Option<Bank> {
    match name {
        "SGPRS" => Some(Bank::Sgpr),
        "TTMP" => Some(Bank::Ttmp),
        "TBA/TMA" => Some(Bank::TrapAddress),
        "VGPRS" => Some(Bank::Vgpr),
        _ => None,
    }
}

fn row(line: &str) -> Option<Kind<'_>> {
    let (name, rest) = line.trim_start_matches('>').split_once('[')?;
    let (range, rest) = rest.split_once(']')?;
    let words = rest.trim_start().strip_prefix('=')?.trim_start().strip_prefix('{')?;
    Some(Kind::Row {
        bank: if name.is_empty() { None } else { Some(bank(name)?) },
        first: range.split('.').next()?.trim().parse().ok()?,
        words: words.strip_suffix('}')?,
    })
}

fn code(line: &str) -> Option<Word<'_>> {
    let (place, rest) =
        line.trim_start_matches('*').trim_start().strip_prefix("pgm[")?.split_once(']')?;
    let (key, offset) = place.split_once('+')?;
    let rest = rest.trim_start().strip_prefix('=')?.trim_start().strip_prefix("0x")?;
    let (digits, text) = rest.split_at_checked(8)?;
    Some(Word {
        key: shader_key(key)?,
        offset: hex(offset)?.try_into().ok()?,
        word: word(digits.as_bytes())?,
        is_pc: line.starts_with('*'),
        text: text.trim_start(),
    })
}

/// What the text after a `pgm[...]` word stands for.
pub fn disassembly(text: &str) -> Disassembly {
    match text {
        ";;" => Disassembly::Continuation,
        // The last is from a umr that was built without LLVM.
        "" | "..." | "<...>" => Disassembly::Unknown,
        _ => Disassembly::Instruction(text.into()),
    }
}

fn found_shader(rest: &str) -> Option<Kind<'_>> {
    let (key, size) = rest.split_once(" of ")?;
    let (size, rest) = size.split_once(" bytes)")?;
    let first = if rest.is_empty() { None } else { Some(code(rest.trim_start())?) };
    Some(Kind::FoundShader { key: shader_key(key)?, size: size.parse().ok()?, first })
}

/// Whether it starts with `name: value |`. Other listings have bars too, as in `|%4:v[1]|`.
pub fn starts_like_pairs(line: &str) -> bool {
    let is_word = |text: &str| {
        !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let pair = line.split_once('|').and_then(|(first, _)| first.split_once(':'));
    pair.is_some_and(|(name, value)| is_word(name.trim()) && is_word(value.trim()))
}

/// `[  12.345678] amdgpu: ...`, which starts like a row of registers.
fn is_kernel_log(line: &str) -> bool {
    let stamp = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    stamp.is_some_and(|(stamp, _)| stamp.contains('.') && stamp.trim().parse::<f64>().is_ok())
}

fn section(line: &str) -> Option<Kind<'_>> {
    let (name, value) = line.strip_suffix("]:")?.split_once('[')?;
    Some(Kind::Section { name, value: word(value.as_bytes())? })
}

/// `line` is trimmed. The commonest kinds come first.
pub fn kind(line: &str) -> Kind<'_> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| line.starts_with(prefix));
    if line.is_empty() {
        Kind::Filler
    } else if starts(&["[WARNING]", "[ERROR]", "[BUG]", "[VERBOSE]"]) {
        Kind::Message
    } else if line.ends_with('|') {
        Kind::Pairs
    } else if starts(&["[ ", ">SGPRS", ">TTMP", ">TBA"]) || (starts(&["["]) && line.contains("= {"))
    {
        row(line).unwrap_or_else(|| if is_kernel_log(line) { Kind::Foreign } else { Kind::Broken })
    } else if starts(&["pgm["]) || (starts(&["*"]) && line.contains("pgm[")) {
        code(line).map_or(Kind::Broken, Kind::Word)
    } else if line.ends_with("]:") {
        section(line).unwrap_or(Kind::Broken)
    } else if let Some(bank) = line.split_once(':').and_then(|(name, _)| bank(name)) {
        Kind::BankTitle(bank)
    } else if starts(&["PGM_MEM", "(found shader"]) {
        let found = line.split_once("(found shader at:");
        found.map_or(Kind::Filler, |(_, rest)| found_shader(rest).unwrap_or(Kind::Broken))
    } else if starts(&["Main Registers:", "Register Bits:", "t00 ", "(t00)"])
        // The registers that launched the shader.
        || line.ends_with("Shader registers:")
        || line.contains(" == 0x")
    {
        Kind::Filler
    } else if starts(&["End of disassembly"]) {
        Kind::EndOfCode
    } else if starts(&["No active waves!"]) {
        Kind::NoWaves { blames_gfxoff: line.contains("GFXOFF") }
    } else if starts(&["UMR "]) && line.ends_with(" waves:") {
        Kind::RadvTitle
    } else if starts(&["=========="]) {
        Kind::Chunk
    } else if starts(&["--------------------"]) {
        Kind::Rule
    } else if starts(&["SE ", "SE\t"]) && line.contains("WAVE#") {
        Kind::Titles
    } else if line.bytes().all(|byte| byte.is_ascii_hexdigit() || byte.is_ascii_whitespace()) {
        Kind::Numbers
    } else if let Ok(id) = line.parse() {
        Kind::Id(id)
    } else if starts_like_pairs(line) || starts(&["ixSQ_"]) {
        Kind::Broken
    } else {
        Kind::Foreign
    }
}
