//! Prints a decoded module as text, much as `spirv-dis` does.
//!
//! Different bytes never give the same listing, because `diff`, `log` and `grep` compare listings.
//! So the listing also shows what is the same in all ordinary modules, whenever it is not: the byte
//! order, the reserved parts of the header, the padding of a string, and all that follows a bad
//! word count.

use crate::instruction::{Id, Instruction, Text, Value};
use crate::module::{ByteOrder, Damage, Header, Module};
use rspirv::spirv::Op;
use std::collections::HashMap;
use std::fmt::{self, Write};

/// The column at which opcodes start, if the result's id is short enough.
const INDENT: usize = 9;
const RAW_WORDS_PER_LINE: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Disassembly {
    pub text: String,
    /// The byte of the module at which each line starts.
    pub offsets: Vec<usize>,
}

/// Returns the listing that `shaderdump show` prints.
pub fn print(module: &Module, names: &Names) -> Disassembly {
    Printer {
        module,
        spell: &|id| names.spell(id),
        shows_bound: true,
        lines: Disassembly::default(),
    }
    .print()
}

/// Returns the listing for a comparison in which ids do not count, with each id as `spell` writes
/// it. A renumbering changes the bound, so this listing says only whether the bound is too low.
pub(super) fn print_without_bound(module: &Module, spell: &dyn Fn(Id) -> String) -> String {
    Printer { module, spell, shows_bound: false, lines: Disassembly::default() }.print().text
}

struct Printer<'a> {
    module: &'a Module,
    spell: &'a dyn Fn(Id) -> String,
    shows_bound: bool,
    lines: Disassembly,
}

/// A word that has no known meaning, in the syntax that `spirv-as` has for it.
struct Raw(u32);

impl fmt::Display for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            small @ ..=0xFFFF => write!(f, "!{small}"),
            large => write!(f, "!{large:#010x}"),
        }
    }
}

/// A string in quotes, with escapes for control characters and for bytes that are not UTF-8.
struct Quoted<'a>(&'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for chunk in self.0.utf8_chunks() {
            for c in chunk.valid().chars() {
                match c {
                    '\'' | '\t' => f.write_char(c)?,
                    _ => write!(f, "{}", c.escape_debug())?,
                }
            }
            for byte in chunk.invalid() {
                write!(f, "\\x{byte:02x}")?;
            }
        }
        f.write_char('"')
    }
}

impl Printer<'_> {
    /// Starts a line, which stands for the module's bytes from `offset` on.
    fn line(&mut self, offset: usize, text: impl fmt::Display) {
        if !self.lines.offsets.is_empty() {
            self.lines.text.push('\n');
        }
        self.lines.offsets.push(offset);
        _ = write!(self.lines.text, "{text}");
    }

    /// Adds a space and `text` to the current line.
    fn word(&mut self, text: impl fmt::Display) {
        _ = write!(self.lines.text, " {text}");
    }

    fn print(mut self) -> Disassembly {
        let module = self.module;
        if let Some(header) = module.header {
            self.header(header);
        }
        for instruction in &module.instructions {
            self.instruction(instruction);
        }
        if let Some(damage) = module.damage {
            self.damage(damage);
        }
        self.lines.text.push('\n');
        self.lines
    }

    fn header(&mut self, Header { version, generator, bound, schema }: Header) {
        match version.to_be_bytes() {
            [0, major, minor, 0] => self.line(0, format_args!("; SPIR-V {major}.{minor}")),
            _ => self.line(0, format_args!("; SPIR-V {}", Raw(version))),
        }
        self.byte_order();
        self.line(8, format_args!("; Generator: {generator:#010x}"));
        let mut ids = self.module.instructions.iter().flat_map(Instruction::ids);
        if self.shows_bound {
            self.line(12, format_args!("; Bound: {bound}"));
        } else if ids.any(|(_, id)| id.0 >= bound) {
            self.line(12, "; Bound: too low");
        }
        if schema != 0 {
            self.line(16, format_args!("; Schema: {schema}"));
        }
    }

    fn byte_order(&mut self) {
        if self.module.order == ByteOrder::Big {
            self.word("(big-endian)");
        }
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let result = instruction.result.map_or(String::new(), |id| (self.spell)(id) + " =");
        self.line(instruction.offset(), format_args!("{result:>width$}", width = INDENT - 1));
        let op = instruction.op();
        match op {
            Some(op) => self.word(format_args!("Op{op:?}")),
            None => self.word(format_args!("OpUnknown({})", instruction.opcode)),
        }
        if let Some(id) = instruction.result_type {
            self.word((self.spell)(id));
        }
        let may_be_source = matches!(op, Some(Op::Source | Op::SourceContinued | Op::String));
        for operand in &instruction.operands {
            match &operand.value {
                Value::Id(id) => self.word((self.spell)(*id)),
                Value::Literal(number) => self.word(number),
                Value::Number(number) => self.word(number),
                Value::Text(text) => self.text(text, operand.word * 4, may_be_source),
                Value::Enumerant(enumerant) => self.word(enumerant),
                Value::Extended(extended) => self.word(extended),
                Value::Operation(op) => self.word(format_args!("{op:?}")),
                Value::Unnamed(word) | Value::Raw(word) => self.word(Raw(*word)),
            }
        }
        if instruction.lacks_operands {
            self.word("; an operand is missing");
        }
    }

    /// Prints a string operand. Source text of several lines is printed as adjacent strings, one on
    /// each line, so that no line of the source can pass for an instruction.
    fn text(&mut self, Text { bytes, padding }: &Text, mut offset: usize, may_be_source: bool) {
        let terminator: &[u8] = if padding.is_empty() { &[] } else { &[0] };
        let whole = [bytes, terminator, padding].concat();
        let lines = whole.split_inclusive(|byte| *byte == b'\n');
        if !may_be_source || lines.clone().nth(1).is_none() {
            return self.word(Quoted(&whole));
        }
        for line in lines {
            self.line(offset, format_args!("{:INDENT$}  {}", "", Quoted(line)));
            offset += line.len();
        }
    }

    fn damage(&mut self, damage: Damage) {
        let (module, offset) = (self.module, damage.offset());
        self.line(offset, format_args!("; broken at byte {offset} ({offset:#x}): {damage}"));
        if module.header.is_none() {
            self.byte_order();
        }
        // The message above already describes the first unread word.
        let rest = module.unread_words().get(1..).unwrap_or_default();
        for (row, words) in rest.chunks(RAW_WORDS_PER_LINE).enumerate() {
            let start = offset + 4 + row * RAW_WORDS_PER_LINE * 4;
            self.line(start, format_args!("{:width$}", "", width = INDENT - 1));
            for word in words {
                self.word(Raw(*word));
            }
        }
        if !module.partial_word.is_empty() {
            self.word("; the last bytes are");
            for byte in &module.partial_word {
                self.word(format_args!("{byte:02x}"));
            }
        }
    }
}

/// A name is repeated at every use, so a long one would swamp the listing.
const LONGEST_NAME: usize = 40;

/// Decides how ids are written in a listing. By default every id is bare, as `%12`.
#[derive(Clone, Debug, Default)]
pub struct Names(HashMap<Id, String>);

impl Names {
    /// Writes each id that has an `OpName` as `%color.12`. The number stays, since names repeat and
    /// since validators cite the number.
    pub fn of(module: &Module) -> Self {
        let mut names = HashMap::new();
        for instruction in module.instructions.iter().filter(|i| i.op() == Some(Op::Name)) {
            let Some((id, name)) = instruction.id(0).zip(instruction.text(1)) else { continue };
            // glslang appends a function's signature, as in `scale(u1;`.
            let name: String = String::from_utf8_lossy(name)
                .chars()
                .take_while(|c| *c != '(')
                .map(|c| if c.is_alphanumeric() { c } else { '_' })
                .take(LONGEST_NAME)
                .collect();
            if !name.is_empty() {
                names.entry(id).or_insert(name);
            }
        }
        Self(names)
    }

    pub fn spell(&self, id: Id) -> String {
        self.0.get(&id).map_or_else(|| id.to_string(), |name| format!("%{name}.{}", id.0))
    }
}
