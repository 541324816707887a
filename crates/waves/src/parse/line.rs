//! Classifies one line of umr's text, without regard to the lines around it.

use crate::shader::{Address, Disassembly, ShaderKey};
use crate::wave::WaveId;
use std::borrow::Cow;

/// The register file that a row of values belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterBank {
    Sgpr,
    Ttmp,
    /// The trap handler's addresses, which gfx8 prints among the scalar registers.
    TrapAddress,
    Vgpr,
}

/// A line of a shader's listing: `pgm[VMID@ADDRESS + OFFSET] = WORD TEXT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodeLine<'a> {
    pub key: ShaderKey,
    pub offset: u32,
    pub word: u32,
    /// Whether umr marked the line with `*`, as the one at the wave's PC.
    pub is_pc: bool,
    pub text: &'a str,
}

#[derive(Debug, PartialEq, Eq)]
pub enum LineKind<'a> {
    /// A blank line, or a line of umr's that holds nothing of use.
    Ignored,
    /// The dashes before a wave.
    Separator,
    /// `========== NAME ==========` in RADV's report.
    RadvSection,
    /// A diagnostic of umr's, such as `[WARNING]: ...`.
    Message,
    /// `UMR GFX waves:`, under which RADV puts whatever umr or the shell printed.
    RadvTitle,
    /// `No active waves!`
    NoWaves {
        blames_gfxoff: bool,
    },
    /// A wave's id, which starts the wave.
    Id(WaveId),
    /// The header of the layout in columns.
    ColumnTitles,
    /// A line of only hex numbers, which is a wave if `ColumnTitles` came before.
    ColumnRow,
    /// `ixSQ_WAVE_STATUS[08012100]:`, which the fields of that register follow.
    FieldsTitle {
        name: &'a str,
        value: u32,
    },
    /// `name: value | name: value |`, for registers or for the fields of one register.
    Pairs,
    /// A title such as `VGPRS:`, which the rows of that bank follow.
    BankTitle(RegisterBank),
    /// `>SGPRS[0..3] = { words }`. A row without a `bank` belongs to the last `BankTitle`.
    Row {
        bank: Option<RegisterBank>,
        first: usize,
        words: &'a str,
    },
    /// `PGM_MEM: (found shader at: VMID@ADDRESS of SIZE bytes)`
    FoundShader {
        key: ShaderKey,
        size: u32,
        /// The first line of code, if it is on this line too. umr prints a line break before it
        /// only if there are shader registers to print.
        first: Option<CodeLine<'a>>,
    },
    CodeLine(CodeLine<'a>),
    EndOfCode,
    /// A line that starts like one of umr's, but does not go on like one.
    Malformed,
    /// A line that umr did not write.
    Other,
}

/// Trims `line`, and replaces the special spaces that web pages insert with plain ones.
pub fn normalize(line: &[u8]) -> Cow<'_, str> {
    let line = line.trim_ascii();
    match std::str::from_utf8(line) {
        Ok(text) if text.is_ascii() => Cow::Borrowed(text),
        _ => {
            let spaced = String::from_utf8_lossy(line).replace(['\u{a0}', '\u{feff}'], " ");
            Cow::Owned(spaced.trim().to_owned())
        }
    }
}

/// Parses exactly eight hex digits, so that a word that is cut short is never taken for a small
/// number.
pub fn word(digits: &[u8]) -> Option<u32> {
    /// Most of a capture is hex words, and this table takes a third of the time of
    /// `from_str_radix`.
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

/// Parses the words between a row's braces into `to`, which is cleared first.
pub fn words(text: &str, to: &mut Vec<u32>) -> Option<()> {
    let is_gap = |byte: &u8| matches!(byte, b' ' | b',' | b'\t');
    to.clear();
    let mut rest = text.as_bytes();
    while let Some(start) = rest.iter().position(|byte| !is_gap(byte)) {
        let (digits, after) = rest[start..].split_at_checked(8)?;
        if !after.first().is_none_or(is_gap) {
            return None;
        }
        to.push(word(digits)?);
        rest = after;
    }
    Some(())
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok()
}

/// Returns the address in RADV's line `Failing VM page: 0x...`.
pub fn fault_page(line: &str) -> Option<Address> {
    hex(line.trim().strip_prefix("Failing VM page:")?).map(Address)
}

fn shader_key(text: &str) -> Option<ShaderKey> {
    let (vmid, address) = text.split_once('@')?;
    Some(ShaderKey { vmid: vmid.trim().parse().ok()?, address: Address(hex(address)?) })
}

fn bank(name: &str) -> Option<RegisterBank> {
    match name {
        "SGPRS" => Some(RegisterBank::Sgpr),
        "TTMP" => Some(RegisterBank::Ttmp),
        "TBA/TMA" => Some(RegisterBank::TrapAddress),
        "VGPRS" => Some(RegisterBank::Vgpr),
        _ => None,
    }
}

fn row(line: &str) -> Option<LineKind<'_>> {
    let (name, rest) = line.trim_start_matches('>').split_once('[')?;
    let (range, rest) = rest.split_once(']')?;
    let words = rest.trim_start().strip_prefix('=')?.trim_start().strip_prefix('{')?;
    Some(LineKind::Row {
        bank: if name.is_empty() { None } else { Some(bank(name)?) },
        first: range.split('.').next()?.trim().parse().ok()?,
        words: words.strip_suffix('}')?,
    })
}

fn code_line(line: &str) -> Option<CodeLine<'_>> {
    let (place, rest) =
        line.trim_start_matches('*').trim_start().strip_prefix("pgm[")?.split_once(']')?;
    let (key, offset) = place.split_once('+')?;
    let rest = rest.trim_start().strip_prefix('=')?.trim_start().strip_prefix("0x")?;
    let (digits, text) = rest.split_at_checked(8)?;
    Some(CodeLine {
        key: shader_key(key)?,
        offset: hex(offset)?.try_into().ok()?,
        word: word(digits.as_bytes())?,
        is_pc: line.starts_with('*'),
        text: text.trim_start(),
    })
}

/// Interprets the `text` of a [`CodeLine`].
pub fn disassembly(text: &str) -> Disassembly {
    match text {
        ";;" => Disassembly::Continuation,
        // A umr that was built without LLVM prints `<...>`.
        "" | "..." | "<...>" => Disassembly::Unknown,
        _ => Disassembly::Instruction(text.into()),
    }
}

fn found_shader(rest: &str) -> Option<LineKind<'_>> {
    let (key, size) = rest.split_once(" of ")?;
    let (size, rest) = size.split_once(" bytes)")?;
    let first = if rest.is_empty() { None } else { Some(code_line(rest.trim_start())?) };
    Some(LineKind::FoundShader { key: shader_key(key)?, size: size.parse().ok()?, first })
}

/// Whether `line` starts with `name: value |`. A bar alone proves nothing, since other listings
/// have bars too, as in `|%4:v[1]|`.
pub fn starts_like_pairs(line: &str) -> bool {
    let is_word = |text: &str| {
        !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let pair = line.split_once('|').and_then(|(first, _)| first.split_once(':'));
    pair.is_some_and(|(name, value)| is_word(name.trim()) && is_word(value.trim()))
}

/// Whether `line` is like `[  12.345678] amdgpu: ...`, which starts as a row of registers does.
fn is_kernel_log(line: &str) -> bool {
    let stamp = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    stamp.is_some_and(|(stamp, _)| stamp.contains('.') && stamp.trim().parse::<f64>().is_ok())
}

fn fields_title(line: &str) -> Option<LineKind<'_>> {
    let (name, value) = line.strip_suffix("]:")?.split_once('[')?;
    Some(LineKind::FieldsTitle { name, value: word(value.as_bytes())? })
}

/// Classifies a line that [`normalize`] has trimmed. The commonest kinds are tested first.
pub fn classify(line: &str) -> LineKind<'_> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| line.starts_with(prefix));
    if line.is_empty() {
        LineKind::Ignored
    } else if starts(&["[WARNING]", "[ERROR]", "[BUG]", "[VERBOSE]"]) {
        LineKind::Message
    } else if line.ends_with('|') {
        LineKind::Pairs
    } else if starts(&["[ ", ">SGPRS", ">TTMP", ">TBA"]) || (starts(&["["]) && line.contains("= {"))
    {
        row(line).unwrap_or_else(|| {
            if is_kernel_log(line) { LineKind::Other } else { LineKind::Malformed }
        })
    } else if starts(&["pgm["]) || (starts(&["*"]) && line.contains("pgm[")) {
        code_line(line).map_or(LineKind::Malformed, LineKind::CodeLine)
    } else if line.ends_with("]:") {
        fields_title(line).unwrap_or(LineKind::Malformed)
    } else if let Some(bank) = line.split_once(':').and_then(|(name, _)| bank(name)) {
        LineKind::BankTitle(bank)
    } else if starts(&["PGM_MEM", "(found shader"]) {
        let found = line.split_once("(found shader at:");
        found.map_or(LineKind::Ignored, |(_, rest)| {
            found_shader(rest).unwrap_or(LineKind::Malformed)
        })
    } else if starts(&["Main Registers:", "Register Bits:", "t00 ", "(t00)"])
        // The registers that launched the shader.
        || line.ends_with("Shader registers:")
        || line.contains(" == 0x")
    {
        LineKind::Ignored
    } else if starts(&["End of disassembly"]) {
        LineKind::EndOfCode
    } else if starts(&["No active waves!"]) {
        LineKind::NoWaves { blames_gfxoff: line.contains("GFXOFF") }
    } else if starts(&["UMR "]) && line.ends_with(" waves:") {
        LineKind::RadvTitle
    } else if starts(&["=========="]) {
        LineKind::RadvSection
    } else if starts(&["--------------------"]) {
        LineKind::Separator
    } else if starts(&["SE ", "SE\t"]) && line.contains("WAVE#") {
        LineKind::ColumnTitles
    } else if line.bytes().all(|byte| byte.is_ascii_hexdigit() || byte.is_ascii_whitespace()) {
        LineKind::ColumnRow
    } else if let Ok(id) = line.parse() {
        LineKind::Id(id)
    } else if starts_like_pairs(line) || starts(&["ixSQ_"]) {
        LineKind::Malformed
    } else {
        LineKind::Other
    }
}
