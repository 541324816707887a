//! Line information in SPIR-V: `OpLine`, and `DebugLine` of `NonSemantic.Shader.DebugInfo.100`.
//!
//! This walks the words itself, so that an instruction newer than any grammar is no obstacle.

use crate::source::Via;
use anyhow::{Context, Result, bail, ensure};
use rspirv::spirv::{Op, Word};
use shaderdump::format::spirv::{HEADER_WORDS, MAGIC, opcode_name, words};
use std::collections::HashMap;

const DEBUG_SET: &str = "NonSemantic.Shader.DebugInfo.100";
const DEBUG_SOURCE: u32 = 35;
const DEBUG_SOURCE_CONTINUED: u32 = 102;
const DEBUG_LINE: u32 = 103;
const DEBUG_NO_LINE: u32 = 104;

/// The registered generator ids of glslang, shaderc, DXC and Slang.
const PREPROCESSING_GENERATORS: [u32; 4] = [8, 13, 14, 40];

/// The line in force at an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub via: Via,
    pub file: String,
    pub line: u32,
    pub column: Option<u32>,
    /// The file's whole text, if the module embeds it.
    pub embedded: Option<String>,
    /// The compiler obeyed the `#line`s of that text, so `line` is no index into it.
    pub obeys_directives: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub mark: Option<Mark>,
    /// Whether any instruction of the module has a line.
    pub has_lines: bool,
    /// How the module is cut or broken, after or at the offset.
    pub damage: Option<String>,
}

pub fn is_spirv(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC.to_le_bytes()) || bytes.starts_with(&MAGIC.to_be_bytes())
}

/// The operands as written: `OpLine` has literal numbers, and `DebugLine` ids of constants.
#[derive(Clone, Copy)]
struct Operands {
    file: Word,
    line: u32,
    column: u32,
}

#[derive(Clone, Copy, Default)]
struct Scope {
    op_line: Option<Operands>,
    debug_line: Option<Operands>,
}

/// A piece of embedded source.
enum Piece<'a> {
    Literal(&'a [u32]),
    String(Word),
}

struct Source<'a> {
    file: Option<Word>,
    pieces: Vec<Piece<'a>>,
}

#[derive(Default)]
struct Module<'a> {
    strings: HashMap<Word, &'a [u32]>,
    constants: HashMap<Word, u32>,
    debug_set: Option<Word>,
    /// The file name of each `DebugSource`.
    debug_files: HashMap<Word, Word>,
    sources: Vec<Source<'a>>,
    scope: Scope,
    has_lines: bool,
    /// A function has begun, or an entry point has promised one.
    owes_function_end: bool,
}

fn string_bytes(words: &[u32]) -> impl Iterator<Item = u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).take_while(|byte| *byte != 0)
}

fn string(words: &[u32]) -> String {
    String::from_utf8_lossy(&string_bytes(words).collect::<Vec<_>>()).into_owned()
}

fn ends_block(op: Op) -> bool {
    matches!(
        op,
        Op::Branch
            | Op::BranchConditional
            | Op::Switch
            | Op::Return
            | Op::ReturnValue
            | Op::Kill
            | Op::Unreachable
            | Op::TerminateInvocation
            | Op::IgnoreIntersectionKHR
            | Op::TerminateRayKHR
            | Op::EmitMeshTasksEXT
            | Op::FunctionEnd
    )
}

impl<'a> Module<'a> {
    /// `None` if a line instruction lacks operands.
    fn take(&mut self, op: Op, operands: &'a [u32]) -> Option<()> {
        match (op, operands) {
            (Op::String, [id, text @ ..]) => _ = self.strings.insert(*id, text),
            (Op::Constant, [_, id, value, ..]) => _ = self.constants.insert(*id, *value),
            (Op::ConstantNull, [_, id]) => _ = self.constants.insert(*id, 0),
            (Op::ExtInstImport, [id, name @ ..]) if string(name) == DEBUG_SET => {
                self.debug_set = Some(*id);
            }
            (Op::Source, [_, _, rest @ ..]) => self.sources.push(Source {
                file: rest.first().copied(),
                pieces: rest.get(1..).map(Piece::Literal).into_iter().collect(),
            }),
            (Op::SourceContinued, text) => self.continue_source(Piece::Literal(text)),
            (Op::Line, _) => {
                let &[file, line, column] = operands.first_chunk()?;
                self.scope.op_line = Some(Operands { file, line, column });
                self.has_lines = true;
            }
            (Op::NoLine, _) => self.scope.op_line = None,
            (Op::EntryPoint | Op::Function, _) => self.owes_function_end = true,
            (Op::FunctionEnd, _) => self.owes_function_end = false,
            (Op::ExtInst, [_, id, set, number, rest @ ..]) if Some(*set) == self.debug_set => {
                return self.take_debug(*id, *number, rest);
            }
            _ => {}
        }
        Some(())
    }

    fn take_debug(&mut self, id: Word, number: u32, operands: &[u32]) -> Option<()> {
        match number {
            DEBUG_SOURCE => {
                let (&file, text) = operands.split_first()?;
                self.debug_files.insert(id, file);
                let pieces = text.first().copied().map(Piece::String).into_iter().collect();
                self.sources.push(Source { file: Some(file), pieces });
            }
            DEBUG_SOURCE_CONTINUED => self.continue_source(Piece::String(*operands.first()?)),
            DEBUG_LINE => {
                let &[file, line, _, column] = operands.first_chunk()?;
                self.scope.debug_line = Some(Operands { file, line, column });
                self.has_lines = true;
            }
            DEBUG_NO_LINE => self.scope.debug_line = None,
            _ => {}
        }
        Some(())
    }

    fn continue_source(&mut self, piece: Piece<'a>) {
        if let Some(source) = self.sources.last_mut() {
            source.pieces.push(piece);
        }
    }

    /// By name and not by id, since Slang has several strings for one file.
    fn embedded(&self, name: &[u32], module_bytes: usize) -> Result<Option<String>> {
        let mut is_name = HashMap::new();
        // Pieces may name one long string again and again.
        let mut budget = module_bytes;
        for source in &self.sources {
            let Some(file) = source.file else { continue };
            if !*is_name.entry(file).or_insert_with(|| self.strings.get(&file) == Some(&name)) {
                continue;
            }
            // Joined as bytes, since a piece may end inside a character.
            let mut bytes = Vec::new();
            for piece in &source.pieces {
                let words = match piece {
                    Piece::Literal(words) => words,
                    Piece::String(id) => self.strings.get(id).copied().unwrap_or_default(),
                };
                let before = bytes.len();
                bytes.extend(string_bytes(words));
                budget = budget
                    .checked_sub(bytes.len() - before)
                    .context("its embedded source is longer than the module")?;
            }
            if !bytes.is_empty() {
                return Ok(Some(String::from_utf8_lossy(&bytes).into_owned()));
            }
        }
        Ok(None)
    }

    fn resolve(&self, scope: Scope, words: &[u32]) -> Result<Option<Mark>> {
        let (via, Operands { file, line, column }) = match (scope.debug_line, scope.op_line) {
            (Some(Operands { file, line, column }), _) => {
                let constant = |id: Word| {
                    let value = self.constants.get(&id).copied();
                    value.with_context(|| format!("DebugLine names %{id}, which is no constant"))
                };
                let file = *self
                    .debug_files
                    .get(&file)
                    .with_context(|| format!("DebugLine names %{file}, which is no DebugSource"))?;
                (
                    Via::DebugLine,
                    Operands { file, line: constant(line)?, column: constant(column)? },
                )
            }
            (None, Some(operands)) => (Via::OpLine, operands),
            (None, None) => return Ok(None),
        };
        if line == 0 {
            return Ok(None);
        }
        let name = self.strings.get(&file);
        let name = name.with_context(|| format!("the line's file %{file} is no OpString"))?;
        let embedded = self.embedded(name, words.len() * 4)?;
        let after_preamble = embedded.as_deref().and_then(without_preamble).map(str::to_owned);
        Ok(Some(Mark {
            via,
            file: string(name),
            line,
            column: Some(column).filter(|column| *column != 0),
            obeys_directives: after_preamble.is_some()
                || PREPROCESSING_GENERATORS.contains(&(words[2] >> 16)),
            embedded: after_preamble.or(embedded),
        }))
    }
}

/// For SPIR-V 1.0, glslang puts its options in front of the source, which starts after `#line 1`.
fn without_preamble(text: &str) -> Option<&str> {
    Some(text.strip_prefix("// OpModuleProcessed")?.split_once("\n#line 1\n")?.1)
}

/// The line of the instruction that holds byte `offset`.
pub fn line_at(bytes: &[u8], offset: usize) -> Result<Found> {
    ensure!(bytes.len() >= HEADER_WORDS * 4, "the SPIR-V is cut: it ends inside its header");
    ensure!(is_spirv(bytes), "it does not start with SPIR-V's magic number");
    let words = words(bytes);
    let mut module = Module::default();
    let mut scope = (offset / 4 < HEADER_WORDS).then(Scope::default);
    let (mut start, mut damage) = (HEADER_WORDS, None);
    while let Some(first) = words.get(start) {
        let (end, op) = (start + (first >> 16) as usize, Op::from_u32(first & 0xFFFF));
        let fault = match words.get(start + 1..end) {
            None if end == start => Some(("broken", "has a word count of 0")),
            None => Some(("cut", "runs past the end")),
            Some(operands) => op
                .is_some_and(|op| module.take(op, operands).is_none())
                .then_some(("broken", "has too few operands")),
        };
        if (start..end.max(start + 1)).contains(&(offset / 4)) {
            scope = Some(module.scope);
        }
        if let Some((state, why)) = fault {
            let name = opcode_name(first & 0xFFFF);
            damage = Some(format!("the SPIR-V is {state}: {name} at byte {} {why}", start * 4));
            break;
        }
        if op.is_some_and(ends_block) {
            module.scope = Scope::default();
        }
        start = end;
    }
    let damage = damage.or_else(|| {
        let is_cut = module.owes_function_end || !bytes.len().is_multiple_of(4);
        is_cut.then(|| format!("the SPIR-V is cut: it ends early, at byte {}", bytes.len()))
    });
    match (scope, damage) {
        (Some(scope), damage) => {
            let mark = module.resolve(scope, &words)?;
            Ok(Found { mark, has_lines: module.has_lines, damage })
        }
        (None, Some(damage)) => bail!(damage),
        (None, None) => bail!("offset {offset} is past the end of its {} bytes", bytes.len()),
    }
}
