//! Parses umr's text. Its three layouts share most kinds of line, so one parser reads them all.
//!
//! The text is meant for people. It has no grammar and no end marker, and it usually arrives inside
//! something else: a shell session, a bug report or RADV's hang report. In the current layout, a
//! shortened wave looks like this:
//!
//! ```text
//! se0.sa1.wgp2.simd0.wave0
//! Main Registers:
//!     ixSQ_WAVE_STATUS: 00012000 | ixSQ_WAVE_PC_LO: 00001008 | ixSQ_WAVE_PC_HI: 00008000 |
//! ixSQ_WAVE_STATUS[00012000]:
//!     SCC: 00000000 | HALT: 00000001 | VALID: 00000001 |
//! >SGPRS[0..3] = { 00001234, 00000001, 00000002, 00000003 }
//! PGM_MEM: (found shader at: 3@0x800000001000 of 20 bytes)
//!  *  pgm[3@0x800000001000 + 0x8   ] = 0xbf8c3f70  s_waitcnt vmcnt(0)
//! End of disassembly.
//! ```
//!
//! [`line::classify`] says what each line is, and [`TextParser`] adds it to the open wave. An id
//! line or a row of columns closes that wave and opens the next.
//!
//! The parser keeps these invariants:
//!
//! - Any text may come before the first wave and after the last. So a line that cannot be read is
//!   held back as a [`BadLine`], and becomes an error only once more of the capture follows it.
//! - No value comes from a word that is cut short.
//! - A capture that ends inside a wave gets a warning and `CaptureScope::Partial`. If that wave has
//!   no PC yet, it is left out. A cut between two waves cannot be detected.

use super::builder::{CaptureBuilder, ParseError};
use super::line::{self, CodeLine, LineKind, RegisterBank};
use crate::capture::{CaptureScope, NoWavesReason, WaveCapture};
use crate::shader::{CodeWord, Disassembly, ShaderCode, ShaderKey, WaveShader};
use crate::wave::{ComputeUnit, Vgpr, Wave, WaveId};
use shaderdump_format::text::{counted, excerpt};
use std::collections::BTreeMap;
use std::rc::Rc;

/// How many of umr's own messages are kept as warnings. The rest are only counted.
const MAX_MESSAGES: usize = 8;
/// How many words umr lists around a PC.
const WINDOW_WORDS: usize = 16;

const NOT_UMR: &str = "this is no line of umr's";

/// The outcome of reading one line. An error says what is wrong with the line.
type LineResult = Result<(), &'static str>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum TextLayout {
    /// One row of registers for each wave, under a header.
    Columns,
    /// `name: value |` pairs, with fields in decimal.
    OlderBits,
    /// `name: value |` pairs, with names like `ixSQ_WAVE_STATUS` and fields in hex.
    Current,
}

/// The wave whose lines are being read.
struct OpenWave {
    wave: Wave,
    layout: TextLayout,
    /// The index of the register whose fields are being listed.
    fields_of: Option<usize>,
    /// The bank whose title came last.
    bank: Option<RegisterBank>,
    /// The shader that umr says it found, and its size. The first word of its code takes this.
    found: Option<(ShaderKey, u32)>,
    code_words: usize,
    is_past_pc: bool,
    has_code_ended: bool,
}

/// A line that could not be read.
struct BadLine {
    line: usize,
    cause: String,
    /// Whether the line seems to be a damaged line of umr's, rather than unrelated text.
    looks_like_umr: bool,
}

/// What follows RADV's title for the waves. It matters only if the input has no wave.
#[derive(Default)]
enum RadvSection {
    #[default]
    NoTitle,
    AfterTitle,
    /// The first line after the title, or `None` if the next section starts at once.
    Holds(Option<String>),
}

#[derive(Default)]
pub struct TextParser {
    builder: CaptureBuilder,
    open: Option<OpenWave>,
    /// The header of the layout in columns.
    titles: Vec<String>,
    says_no_waves: bool,
    radv: RadvSection,
    /// umr's first message, which may say why no wave follows.
    first_message: Option<String>,
    dropped_messages: usize,
    /// The first bad line since `last_line`.
    bad_line: Option<BadLine>,
    /// The number of the first line of a wave whose id line is missing.
    wave_without_id: Option<usize>,
    /// The number of the last line that was part of the capture, or 0.
    last_line: usize,
    /// Whether a separator has announced another wave.
    expects_wave: bool,
    /// The [`register_count`] of the first wave, which every complete wave reaches.
    first_register_count: Option<usize>,
    /// Whether every halted wave so far had a listing. `None` before the first halted wave.
    halted_waves_have_code: Option<bool>,
    /// A buffer that is reused for each row.
    words: Vec<u32>,
}

/// Counts a wave's registers and their fields together.
fn register_count(wave: &Wave) -> usize {
    wave.registers.iter().map(|register| 1 + register.fields.len()).sum()
}

impl TextParser {
    /// Whether no line so far was part of a capture.
    pub fn is_before_capture(&self) -> bool {
        self.last_line == 0
    }

    /// Reads the line `text`, whose `number` counts from 1.
    pub fn line(&mut self, text: &str, number: usize) -> Result<(), ParseError> {
        let kind = line::classify(text);
        let in_wave = self.open.is_some();
        if matches!(self.radv, RadvSection::AfterTitle) && !text.is_empty() {
            self.radv =
                RadvSection::Holds((kind != LineKind::RadvSection).then(|| excerpt(text).into()));
        }
        let result = match kind {
            LineKind::Ignored => return Ok(()),
            LineKind::RadvTitle if !in_wave => {
                self.radv = RadvSection::AfterTitle;
                return Ok(());
            }
            LineKind::Message => {
                self.note_message(text);
                return Ok(());
            }
            LineKind::Separator => {
                self.expects_wave |= in_wave && self.bad_line.is_none();
                return Ok(());
            }
            LineKind::RadvSection if in_wave => {
                self.end_waves();
                return Ok(());
            }
            LineKind::NoWaves { blames_gfxoff } => {
                self.says_no_waves = true;
                self.builder.capture.why_no_waves = blames_gfxoff.then_some(NoWavesReason::GfxOff);
                Ok(())
            }
            LineKind::Id(id) => {
                self.begin_wave(Wave::new(id), TextLayout::OlderBits);
                Ok(())
            }
            LineKind::ColumnTitles => {
                let title = |cell: &str| cell.trim_matches(char::is_control).to_owned();
                self.titles = text.split_ascii_whitespace().map(title).collect();
                Ok(())
            }
            LineKind::ColumnRow if !self.titles.is_empty() => self.read_column_row(text),
            LineKind::ColumnRow | LineKind::Other | LineKind::RadvSection | LineKind::RadvTitle => {
                let page = &mut self.builder.capture.fault_page;
                *page = page.or_else(|| line::fault_page(text));
                self.note_bad_line(number, text, NOT_UMR, false);
                return Ok(());
            }
            _ => self.read_wave_line(&kind, text),
        };
        match result {
            Ok(()) => {
                self.last_line = number;
                // More of the capture follows the bad line, so the bad line was no trailing text. Before
                // the first wave, only a damaged row of columns counts.
                if let Some(BadLine { line, cause, looks_like_umr }) = self.bad_line.take()
                    && (in_wave || (looks_like_umr && kind == LineKind::ColumnRow))
                {
                    return Err(ParseError::Damaged { line, cause });
                }
            }
            Err(_) if kind == LineKind::Pairs && !line::starts_like_pairs(text) => {
                self.note_bad_line(number, text, NOT_UMR, false);
            }
            Err(cause) => {
                let is_wave_data = matches!(
                    kind,
                    LineKind::Pairs | LineKind::FieldsTitle { .. } | LineKind::Row { .. }
                );
                if is_wave_data && self.is_before_capture() {
                    self.wave_without_id.get_or_insert(number);
                }
                self.note_bad_line(number, text, cause, true);
            }
        }
        Ok(())
    }

    fn note_bad_line(&mut self, line: usize, text: &str, cause: &str, looks_like_umr: bool) {
        let bad_line =
            || BadLine { line, cause: format!("{cause}: {:?}", excerpt(text)), looks_like_umr };
        self.bad_line.get_or_insert_with(bad_line);
    }

    /// Keeps a diagnostic of umr's as a warning, unless it is a repeat or there are too many.
    fn note_message(&mut self, text: &str) {
        let warning = match &self.open {
            Some(open) if text.contains("THIS WAVE") => {
                format!("umr said of {}: {}", open.wave.id, excerpt(text))
            }
            _ => format!("umr said: {}", excerpt(text)),
        };
        self.first_message.get_or_insert_with(|| warning.clone());
        let warnings = &mut self.builder.capture.warnings;
        if warnings.contains(&warning) {
            return;
        }
        if warnings.len() < MAX_MESSAGES {
            warnings.push(warning);
        } else {
            self.dropped_messages += 1;
        }
    }

    fn begin_wave(&mut self, wave: Wave, layout: TextLayout) {
        self.close_wave();
        self.expects_wave = false;
        self.open = Some(OpenWave {
            wave,
            layout,
            fields_of: None,
            bank: None,
            found: None,
            code_words: 0,
            is_past_pc: false,
            has_code_ended: false,
        });
    }

    fn close_wave(&mut self) {
        let Some(mut open) = self.open.take() else { return };
        if let Some((key, size)) = open.found {
            let key = ShaderKey { vmid: open.wave.vm_id().unwrap_or(key.vmid), ..key };
            open.set_shader(&mut self.builder.capture, key).set_found(size);
        }
        let OpenWave { wave, code_words, .. } = open;
        self.first_register_count.get_or_insert_with(|| register_count(&wave));
        if wave.is_halted() {
            *self.halted_waves_have_code.get_or_insert(true) &= code_words > 0;
        }
        self.builder.add(wave);
    }

    fn read_column_row(&mut self, text: &str) -> LineResult {
        const WRONG: &str = "this row does not fit the header above it";
        let cells: Vec<&str> = text.split_ascii_whitespace().collect();
        if cells.len() != self.titles.len() {
            return Err(WRONG);
        }
        let place = |names: &[&str]| {
            let column = self.titles.iter().position(|title| names.contains(&title.as_str()));
            column.and_then(|column| cells[column].parse::<u16>().ok()).ok_or(WRONG)
        };
        let id = WaveId {
            se: place(&["SE"])?,
            sa: place(&["SH", "SA"])?,
            unit: place(&["CU"]).map(ComputeUnit::Cu).or(place(&["WGP"]).map(ComputeUnit::Wgp))?,
            simd: place(&["SIMD"])?,
            wave: place(&["WAVE#"])?,
        };
        let mut wave = Wave::new(id);
        for (title, cell) in self.titles.iter().zip(cells).skip(5) {
            let value = line::word(cell.as_bytes()).ok_or(WRONG)?;
            self.builder.register(&mut wave, title, Some(value))?;
        }
        self.begin_wave(wave, TextLayout::Columns);
        Ok(())
    }

    fn read_wave_line(&mut self, kind: &LineKind<'_>, text: &str) -> LineResult {
        let open = self.open.as_mut().ok_or("no wave's id comes before this")?;
        let builder = &mut self.builder;
        match *kind {
            LineKind::Pairs => open.read_pairs(builder, text)?,
            LineKind::FieldsTitle { name, value } => {
                let index = builder.register(&mut open.wave, name, Some(value))?;
                if !open.wave.registers[index].fields.is_empty() {
                    return Err("this register is there twice, so a wave's id line is missing");
                }
                open.fields_of = Some(index);
            }
            LineKind::BankTitle(bank) => open.bank = Some(bank),
            LineKind::Row { bank, first, words } => {
                line::words(words, &mut self.words).ok_or("a value is not eight hex digits")?;
                open.read_row(bank, first, &self.words)?;
            }
            LineKind::FoundShader { key, size, first } => {
                open.found = Some((key, size));
                if let Some(first) = first {
                    open.read_code(&mut builder.capture, first);
                }
            }
            LineKind::CodeLine(word) => open.read_code(&mut builder.capture, word),
            LineKind::EndOfCode => open.has_code_ended = true,
            _ => return Err("this line of umr's is damaged"),
        }
        Ok(())
    }

    /// Whether `open` has all that a wave should have. umr marks no end, so a cut shows only in
    /// what the last wave lacks.
    fn is_complete(&self, open: &OpenWave) -> bool {
        let wave = &open.wave;
        let has_registers =
            self.first_register_count.is_none_or(|first| register_count(wave) >= first)
                && (open.layout != TextLayout::OlderBits || wave.register("TRAPSTS").is_some());
        let has_code = match (open.layout, open.code_words) {
            (layout, 0) => !self.halted_waves_have_code.unwrap_or(layout == TextLayout::Current),
            (TextLayout::Current, _) => open.has_code_ended,
            (TextLayout::Columns, words) => words >= WINDOW_WORDS,
            (TextLayout::OlderBits, _) => true,
        };
        // If the fields of STATUS were cut before HALT, a halted wave would look like a complete
        // running one. VALID comes after HALT, so it shows that HALT was read.
        let has_status = wave.register("STATUS").is_none_or(|status| status.fields.is_empty())
            || wave.field(&["STATUS"], "VALID").is_some();
        has_status && has_registers && (!wave.is_halted() || (has_code && !wave.sgprs.is_empty()))
    }

    /// Closes the last wave, and warns if the capture seems to be cut short.
    fn end_waves(&mut self) {
        let broken =
            self.bad_line.take_if(|bad_line| bad_line.looks_like_umr).map(|bad_line| bad_line.line);
        let Some(open) = &self.open else { return };
        let (id, line) = (open.wave.id, broken.unwrap_or(self.last_line));
        let has_pc = ["PC_LO", "PC_HI"].iter().all(|name| open.wave.register(name).is_some());
        let loss = if !has_pc {
            self.open = None;
            Some(format!("{id} is left out"))
        } else if !self.is_complete(open) {
            Some(format!("{id} is incomplete"))
        } else if broken.is_some() || self.expects_wave {
            Some(format!("the last wave is {id}"))
        } else {
            None
        };
        if let Some(loss) = loss {
            let capture = &mut self.builder.capture;
            capture.scope = CaptureScope::Partial;
            capture.warnings.push(format!("line {line}: the capture is cut short; {loss}"));
        }
        self.titles.clear();
        self.close_wave();
    }

    pub fn finish(mut self) -> Result<WaveCapture, ParseError> {
        if self.is_before_capture() {
            return self.without_waves();
        }
        let bad_line =
            self.bad_line.as_ref().map(|bad_line| (bad_line.line, bad_line.cause.clone()));
        self.end_waves();
        if self.builder.capture.waves.is_empty() && !self.says_no_waves {
            let cut = || (self.last_line, "it ends before its first wave's PC".to_owned());
            let (line, cause) = bad_line.unwrap_or_else(cut);
            return Err(ParseError::Damaged { line, cause });
        }
        let capture = &mut self.builder.capture;
        if let Some(line) = self.wave_without_id {
            capture.scope = CaptureScope::Partial;
            capture
                .warnings
                .push(format!("line {line}: this wave has no id line, and is left out"));
        }
        if self.dropped_messages > 0 {
            let rest = counted(self.dropped_messages, "more message");
            capture.warnings.push(format!("the file has {rest} of umr's"));
        }
        if !capture.waves.is_empty() {
            capture.why_no_waves = None;
        }
        Ok(self.builder.finish())
    }

    /// Finishes an input that had no line of a capture. In RADV's hang report that means that umr
    /// failed, which is worth showing. Anywhere else it is an error.
    fn without_waves(self) -> Result<WaveCapture, ParseError> {
        let output = match self.radv {
            RadvSection::AfterTitle => None,
            RadvSection::Holds(output) => output,
            RadvSection::NoTitle => {
                let (line, cause) = match (self.first_message, self.bad_line) {
                    (Some(message), _) => (1, format!("it holds no wave, and {message}")),
                    (None, Some(bad_line)) => (bad_line.line, bad_line.cause),
                    (None, None) => (1, "it holds no wave".to_owned()),
                };
                return Err(ParseError::NoCapture { line, cause });
            }
        };
        let WaveCapture { fault_page, warnings, .. } = self.builder.capture;
        Ok(WaveCapture { fault_page, warnings, ..WaveCapture::not_captured(output) })
    }
}

impl OpenWave {
    fn read_pairs(&mut self, builder: &mut CaptureBuilder, text: &str) -> LineResult {
        for pair in text.split_terminator('|') {
            let (name, digits) = pair.split_once(':').ok_or("expected `name: value |`")?;
            let (name, digits) = (name.trim_ascii(), digits.trim_ascii());
            let hex = || line::word(digits.as_bytes()).ok_or("a value is not eight hex digits");
            let Some(fields_of) = self.fields_of else {
                if name.contains("SQ_WAVE_") {
                    self.layout = TextLayout::Current;
                }
                let known = self.wave.registers.len();
                if builder.register(&mut self.wave, name, Some(hex()?))? < known {
                    return Err("this register is there twice, so a wave's id line is missing");
                }
                continue;
            };
            let value = match self.layout {
                TextLayout::Current => hex()?,
                _ => digits.parse().map_err(|_| "a value is not a decimal number")?,
            };
            builder.field(&mut self.wave.registers[fields_of], name, value);
        }
        Ok(())
    }

    fn read_row(&mut self, bank: Option<RegisterBank>, first: usize, words: &[u32]) -> LineResult {
        const OUT_OF_ORDER: &str = "this row does not follow the one before it";
        let wave = &mut self.wave;
        let scalars = match bank.or(self.bank).ok_or("this row has no title above it")? {
            RegisterBank::Sgpr => &mut wave.sgprs,
            RegisterBank::Ttmp => &mut wave.ttmps,
            RegisterBank::TrapAddress => return Ok(()),
            RegisterBank::Vgpr => {
                if first != wave.vgprs.len() {
                    return Err(OUT_OF_ORDER);
                }
                if !matches!(words.len(), 32 | 64) || (first > 0 && words.len() != wave.lanes) {
                    return Err("this row has the wrong number of lanes");
                }
                wave.lanes = words.len();
                wave.vgprs.push(Vgpr::new(words));
                return Ok(());
            }
        };
        if first != scalars.len() {
            return Err(OUT_OF_ORDER);
        }
        if words.len() != 4 {
            return Err("this row does not have four values");
        }
        scalars.extend(words);
        Ok(())
    }

    fn read_code(
        &mut self,
        capture: &mut WaveCapture,
        CodeLine { key, offset, word, is_pc, text }: CodeLine<'_>,
    ) {
        self.code_words += 1;
        self.is_past_pc |= is_pc;
        // The windows of several waves may overlap, and each may start or end inside an instruction.
        // So only text that umr decoded from a PC onwards may replace what another window gave.
        let disassembly = line::disassembly(text);
        let is_sure = self.is_past_pc && disassembly != Disassembly::Unknown;
        // For a user queue the header says VMID 0 while the code has the wave's VMID, so only the
        // addresses are compared.
        let found = self.found.take_if(|(found, _)| found.address == key.address);
        let shader = self.set_shader(capture, key);
        if let Some((_, size)) = found {
            shader.set_found(size);
        }
        if let ShaderCode::Listed(lines) = &mut shader.code
            && (is_sure || !lines.contains_key(&offset))
        {
            lines.insert(offset, CodeWord { word, disassembly });
        }
    }

    /// Makes `key` the wave's shader and returns that shader, which counts as guessed if it is new.
    fn set_shader<'a>(
        &mut self,
        capture: &'a mut WaveCapture,
        key: ShaderKey,
    ) -> &'a mut WaveShader {
        (self.wave.shader, self.wave.vmid) = (Some(key), Some(key.vmid));
        let new =
            || WaveShader { size: None, guessed: true, code: ShaderCode::Listed(BTreeMap::new()) };
        Rc::make_mut(capture.shaders.entry(key).or_insert_with(|| Rc::new(new())))
    }
}
