//! umr's three text layouts. They share most kinds of line, so one parser reads them all.
//!
//! Anything may stand before the first wave and after the last. A line that cannot be read is
//! therefore an error only once more of the capture follows it.

use super::builder::{CaptureBuilder, ParseError};
use super::line::{self, Bank, Kind, Word};
use crate::capture::{CaptureScope, NoWavesReason, WaveCapture};
use crate::shader::{CodeWord, Disassembly, ShaderCode, ShaderKey, WaveShader};
use crate::wave::{ComputeUnit, Vgpr, Wave, WaveId};
use shaderdump_format::text::{counted, excerpt};
use std::collections::BTreeMap;
use std::rc::Rc;

const MAX_MESSAGES: usize = 8;
/// The words that umr lists around a PC.
const WINDOW_WORDS: usize = 16;

const FOREIGN: &str = "this is no line of umr's";

type Step = Result<(), &'static str>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    Columns,
    OlderBits,
    Current,
}

/// The wave being read.
struct Open {
    wave: Wave,
    layout: Layout,
    /// The register whose fields follow.
    section: Option<usize>,
    bank: Option<Bank>,
    /// The shader that umr says it found, and its size, until the first word of code.
    found: Option<(ShaderKey, u32)>,
    code_words: usize,
    is_past_pc: bool,
    has_code_ended: bool,
}

/// A line that could not be read.
struct Stray {
    line: usize,
    cause: String,
    is_umrs: bool,
}

/// What stands under RADV's title for the waves. It counts only if no wave does.
#[derive(Default)]
enum Radv {
    #[default]
    NoTitle,
    AfterTitle,
    Said(Option<String>),
}

#[derive(Default)]
pub struct TextParser {
    builder: CaptureBuilder,
    open: Option<Open>,
    titles: Vec<String>,
    says_no_waves: bool,
    radv: Radv,
    /// umr's first message, which may say why no wave follows.
    first_message: Option<String>,
    unsaid_messages: usize,
    /// The first since the last line of the capture.
    stray: Option<Stray>,
    /// The first line of a wave whose id line is missing.
    headless: Option<usize>,
    /// The last line that was the capture's.
    last_line: usize,
    /// Dashes announced another wave.
    expects_wave: bool,
    /// Every wave has as many registers and fields as the first.
    first_extent: Option<usize>,
    halted_waves_have_code: Option<bool>,
    /// Reused for each row.
    words: Vec<u32>,
}

fn extent(wave: &Wave) -> usize {
    wave.registers.iter().map(|register| 1 + register.fields.len()).sum()
}

impl TextParser {
    /// Nothing so far was part of a capture.
    pub fn is_untouched(&self) -> bool {
        self.last_line == 0
    }

    pub fn line(&mut self, text: &str, number: usize) -> Result<(), ParseError> {
        let kind = line::kind(text);
        let is_inside = self.open.is_some();
        if matches!(self.radv, Radv::AfterTitle) && !text.is_empty() {
            self.radv = Radv::Said((kind != Kind::Chunk).then(|| excerpt(text).into()));
        }
        let step = match kind {
            Kind::Filler => return Ok(()),
            Kind::RadvTitle if !is_inside => {
                self.radv = Radv::AfterTitle;
                return Ok(());
            }
            Kind::Message => {
                self.message(text);
                return Ok(());
            }
            Kind::Rule => {
                self.expects_wave |= is_inside && self.stray.is_none();
                return Ok(());
            }
            Kind::Chunk if is_inside => {
                self.end();
                return Ok(());
            }
            Kind::NoWaves { blames_gfxoff } => {
                self.says_no_waves = true;
                self.builder.capture.why_no_waves = blames_gfxoff.then_some(NoWavesReason::GfxOff);
                Ok(())
            }
            Kind::Id(id) => {
                self.begin(Wave::new(id), Layout::OlderBits);
                Ok(())
            }
            Kind::Titles => {
                let title = |cell: &str| cell.trim_matches(char::is_control).to_owned();
                self.titles = text.split_ascii_whitespace().map(title).collect();
                Ok(())
            }
            Kind::Numbers if !self.titles.is_empty() => self.columns(text),
            Kind::Numbers | Kind::Foreign | Kind::Chunk | Kind::RadvTitle => {
                let page = &mut self.builder.capture.fault_page;
                *page = page.or_else(|| line::fault_page(text));
                self.note_stray(number, text, FOREIGN, false);
                return Ok(());
            }
            _ => self.part_of_wave(&kind, text),
        };
        match step {
            Ok(()) => {
                self.last_line = number;
                match self.stray.take() {
                    Some(Stray { line, cause, is_umrs })
                        if is_inside || (is_umrs && kind == Kind::Numbers) =>
                    {
                        return Err(ParseError::Damaged { line, cause });
                    }
                    _ => {}
                }
            }
            Err(_) if kind == Kind::Pairs && !line::starts_like_pairs(text) => {
                self.note_stray(number, text, FOREIGN, false);
            }
            Err(cause) => {
                let is_waves =
                    matches!(kind, Kind::Pairs | Kind::Section { .. } | Kind::Row { .. });
                if is_waves && self.is_untouched() {
                    self.headless.get_or_insert(number);
                }
                self.note_stray(number, text, cause, true);
            }
        }
        Ok(())
    }

    fn note_stray(&mut self, line: usize, text: &str, cause: &str, is_umrs: bool) {
        let stray = || Stray { line, cause: format!("{cause}: {:?}", excerpt(text)), is_umrs };
        self.stray.get_or_insert_with(stray);
    }

    fn message(&mut self, text: &str) {
        let warnings = &mut self.builder.capture.warnings;
        let about = self.open.as_ref().filter(|_| text.contains("THIS WAVE"));
        let about = about.map(|open| format!(" of {}", open.wave.id)).unwrap_or_default();
        let warning = format!("umr said{about}: {}", excerpt(text));
        self.first_message.get_or_insert_with(|| warning.clone());
        match warnings.contains(&warning) {
            true => {}
            false if warnings.len() < MAX_MESSAGES => warnings.push(warning),
            false => self.unsaid_messages += 1,
        }
    }

    fn begin(&mut self, wave: Wave, layout: Layout) {
        self.close();
        self.expects_wave = false;
        self.open = Some(Open {
            wave,
            layout,
            section: None,
            bank: None,
            found: None,
            code_words: 0,
            is_past_pc: false,
            has_code_ended: false,
        });
    }

    fn close(&mut self) {
        let Some(mut open) = self.open.take() else { return };
        if let Some((key, size)) = open.found {
            let key = ShaderKey { vmid: open.wave.vm_id().unwrap_or(key.vmid), ..key };
            open.shader(&mut self.builder.capture, key).set_found(size);
        }
        let Open { wave, code_words, .. } = open;
        self.first_extent.get_or_insert_with(|| extent(&wave));
        if wave.is_halted() {
            *self.halted_waves_have_code.get_or_insert(true) &= code_words > 0;
        }
        self.builder.add(wave);
    }

    fn columns(&mut self, text: &str) -> Step {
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
        self.begin(wave, Layout::Columns);
        Ok(())
    }

    fn part_of_wave(&mut self, kind: &Kind<'_>, text: &str) -> Step {
        let open = self.open.as_mut().ok_or("no wave's id comes before this")?;
        let builder = &mut self.builder;
        match *kind {
            Kind::Pairs => open.pairs(builder, text)?,
            Kind::Section { name, value } => {
                let index = builder.register(&mut open.wave, name, Some(value))?;
                if !open.wave.registers[index].fields.is_empty() {
                    return Err("this register is there twice, so a wave's id line is missing");
                }
                open.section = Some(index);
            }
            Kind::BankTitle(bank) => open.bank = Some(bank),
            Kind::Row { bank, first, words } => {
                line::words(words, &mut self.words).ok_or("a value is not eight hex digits")?;
                open.row(bank, first, &self.words)?;
            }
            Kind::FoundShader { key, size, first } => {
                open.found = Some((key, size));
                first.into_iter().for_each(|word| open.word(&mut builder.capture, word));
            }
            Kind::Word(word) => open.word(&mut builder.capture, word),
            Kind::EndOfCode => open.has_code_ended = true,
            _ => return Err("this line of umr's is damaged"),
        }
        Ok(())
    }

    /// umr marks no end, so a cut shows only in what the last wave lacks.
    fn is_whole(&self, open: &Open) -> bool {
        let wave = &open.wave;
        let has_registers = self.first_extent.is_none_or(|first| extent(wave) >= first)
            && (open.layout != Layout::OlderBits || wave.register("TRAPSTS").is_some());
        let has_code = match (open.layout, open.code_words) {
            (layout, 0) => !self.halted_waves_have_code.unwrap_or(layout == Layout::Current),
            (Layout::Current, _) => open.has_code_ended,
            (Layout::Columns, words) => words >= WINDOW_WORDS,
            (Layout::OlderBits, _) => true,
        };
        // Its fields, cut before HALT, would make a halted wave pass for a whole running one.
        let has_status = wave.register("STATUS").is_none_or(|status| status.fields.is_empty())
            || wave.field(&["STATUS"], "VALID").is_some();
        has_status && has_registers && (!wave.is_halted() || (has_code && !wave.sgprs.is_empty()))
    }

    /// The waves end here, in order or not.
    fn end(&mut self) {
        let broken = self.stray.take_if(|stray| stray.is_umrs).map(|stray| stray.line);
        let Some(open) = &self.open else { return };
        let (id, line) = (open.wave.id, broken.unwrap_or(self.last_line));
        let has_pc = ["PC_LO", "PC_HI"].iter().all(|name| open.wave.register(name).is_some());
        let loss = if !has_pc {
            self.open = None;
            Some(format!("{id} is left out"))
        } else if !self.is_whole(open) {
            Some(format!("{id} is incomplete"))
        } else {
            (broken.is_some() || self.expects_wave).then(|| format!("the last wave is {id}"))
        };
        if loss.is_some() {
            self.builder.capture.scope = CaptureScope::Partial;
        }
        let warning = |loss| format!("line {line}: the capture is cut short; {loss}");
        self.builder.capture.warnings.extend(loss.map(warning));
        self.titles.clear();
        self.close();
    }

    pub fn finish(mut self) -> Result<WaveCapture, ParseError> {
        if self.is_untouched() {
            return self.without_waves();
        }
        let stray = self.stray.as_ref().map(|stray| (stray.line, stray.cause.clone()));
        self.end();
        if self.builder.capture.waves.is_empty() && !self.says_no_waves {
            let cut = || (self.last_line, "it ends before its first wave's PC".to_owned());
            let (line, cause) = stray.unwrap_or_else(cut);
            return Err(ParseError::Damaged { line, cause });
        }
        let warning = |line| format!("line {line}: this wave has no id line, and is left out");
        let capture = &mut self.builder.capture;
        capture.warnings.extend(self.headless.map(warning));
        if self.headless.is_some() {
            capture.scope = CaptureScope::Partial;
        }
        if self.unsaid_messages > 0 {
            let rest = counted(self.unsaid_messages, "more message");
            capture.warnings.push(format!("the file has {rest} of umr's"));
        }
        capture.why_no_waves.take_if(|_| !capture.waves.is_empty());
        Ok(self.builder.finish())
    }

    /// No line was part of a capture. In RADV's report that is a finding, and elsewhere an error.
    fn without_waves(self) -> Result<WaveCapture, ParseError> {
        let said = match self.radv {
            Radv::AfterTitle => None,
            Radv::Said(said) => said,
            Radv::NoTitle => {
                let (line, cause) = match (self.first_message, self.stray) {
                    (Some(message), _) => (1, format!("it holds no wave, and {message}")),
                    (None, Some(stray)) => (stray.line, stray.cause),
                    (None, None) => (1, "it holds no wave".to_owned()),
                };
                return Err(ParseError::NoCapture { line, cause });
            }
        };
        let WaveCapture { fault_page, warnings, .. } = self.builder.capture;
        Ok(WaveCapture { fault_page, warnings, ..WaveCapture::not_captured(said) })
    }
}

impl Open {
    fn pairs(&mut self, builder: &mut CaptureBuilder, text: &str) -> Step {
        for pair in text.split_terminator('|') {
            let (name, digits) = pair.split_once(':').ok_or("expected `name: value |`")?;
            let (name, digits) = (name.trim_ascii(), digits.trim_ascii());
            let hex = || line::word(digits.as_bytes()).ok_or("a value is not eight hex digits");
            let Some(section) = self.section else {
                if name.contains("SQ_WAVE_") {
                    self.layout = Layout::Current;
                }
                let known = self.wave.registers.len();
                if builder.register(&mut self.wave, name, Some(hex()?))? < known {
                    return Err("this register is there twice, so a wave's id line is missing");
                }
                continue;
            };
            let value = match self.layout {
                Layout::Current => hex()?,
                _ => digits.parse().map_err(|_| "a value is not a decimal number")?,
            };
            builder.field(&mut self.wave.registers[section], name, value);
        }
        Ok(())
    }

    fn row(&mut self, bank: Option<Bank>, first: usize, words: &[u32]) -> Step {
        const OUT_OF_ORDER: &str = "this row does not follow the one before it";
        let wave = &mut self.wave;
        let scalars = match bank.or(self.bank).ok_or("this row has no title above it")? {
            Bank::Sgpr => &mut wave.sgprs,
            Bank::Ttmp => &mut wave.ttmps,
            Bank::TrapAddress => return Ok(()),
            Bank::Vgpr => {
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

    fn word(
        &mut self,
        capture: &mut WaveCapture,
        Word { key, offset, word, is_pc, text }: Word<'_>,
    ) {
        self.code_words += 1;
        self.is_past_pc |= is_pc;
        // A window may start or end inside an instruction, so only what umr decoded from a PC on
        // replaces what another window gave.
        let disassembly = line::disassembly(text);
        let is_sure = self.is_past_pc && disassembly != Disassembly::Unknown;
        // For a user queue the header says VMID 0, and the code has the wave's own.
        let found = self.found.take_if(|(found, _)| found.address == key.address);
        let shader = self.shader(capture, key);
        if let Some((_, size)) = found {
            shader.set_found(size);
        }
        if let ShaderCode::Listed(lines) = &mut shader.code
            && (is_sure || !lines.contains_key(&offset))
        {
            lines.insert(offset, CodeWord { word, disassembly });
        }
    }

    fn shader<'a>(&mut self, capture: &'a mut WaveCapture, key: ShaderKey) -> &'a mut WaveShader {
        (self.wave.shader, self.wave.vmid) = (Some(key), Some(key.vmid));
        let new =
            || WaveShader { size: None, guessed: true, code: ShaderCode::Listed(BTreeMap::new()) };
        Rc::make_mut(capture.shaders.entry(key).or_insert_with(|| Rc::new(new())))
    }
}
