//! Disassembles SPIR-V as far as it goes.

use crate::analysis::Listing;
use rspirv::binary::{Consumer, Disassemble, ParseAction, parse_words};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::grammar::GLSL_STD_450_INSTRUCTION_TABLE;
use rspirv::spirv::{Op, Word};
use shaderdump::format::spirv::{HEADER_WORDS, MAGIC, opcode_name, words};
use std::cell::Cell;
use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static EXPECTS_PANIC: Cell<bool> = const { Cell::new(false) };
}

/// rspirv panics on some malformed operands. That is news about the module and no bug to report,
/// so the panic's message is kept from the user.
fn quietly<T>(parse: impl FnOnce() -> T) -> Option<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !EXPECTS_PANIC.get() {
                report(panic);
            }
        }));
    });
    EXPECTS_PANIC.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(parse));
    EXPECTS_PANIC.set(false);
    result.ok()
}

/// What an id must be known as to print the instructions that use it.
#[derive(Clone, Copy)]
enum Meaning {
    Float(u32),
    Signed(u32),
    GlslSet,
}

struct Printer<'a> {
    words: &'a [u32],
    /// The word at which the next instruction starts.
    next: usize,
    meanings: HashMap<Word, Meaning>,
    listing: Listing,
}

impl Printer<'_> {
    fn operand(&self, instruction: &Instruction, operand: &Operand) -> String {
        let is_constant = matches!(instruction.class.opcode, Op::Constant | Op::SpecConstant);
        let context = match operand {
            Operand::LiteralExtInstInteger(_) => instruction.operands[0].id_ref_any(),
            _ => instruction.result_type.filter(|_| is_constant),
        };
        match (operand, context.and_then(|id| self.meanings.get(&id))) {
            (&Operand::LiteralBit32(bits), Some(Meaning::Float(32))) => {
                format!("{:?}", f32::from_bits(bits))
            }
            (&Operand::LiteralBit64(bits), Some(Meaning::Float(64))) => {
                format!("{:?}", f64::from_bits(bits))
            }
            (&Operand::LiteralBit32(bits), Some(Meaning::Float(_))) => format!("{bits:#x}"),
            (&Operand::LiteralBit32(bits), Some(Meaning::Signed(_))) => (bits as i32).to_string(),
            (&Operand::LiteralBit64(bits), Some(Meaning::Signed(64))) => (bits as i64).to_string(),
            (&Operand::LiteralExtInstInteger(number), Some(Meaning::GlslSet)) => {
                GLSL_STD_450_INSTRUCTION_TABLE
                    .lookup_opcode(number)
                    .map_or(number.to_string(), |found| found.opname.to_owned())
            }
            _ => operand.disassemble(),
        }
    }

    fn print(&mut self, instruction: &Instruction) {
        let meaning = match (instruction.class.opcode, &instruction.operands[..]) {
            (Op::TypeFloat, [Operand::LiteralBit32(width), ..]) => Some(Meaning::Float(*width)),
            (Op::TypeInt, [Operand::LiteralBit32(width), Operand::LiteralBit32(1)]) => {
                Some(Meaning::Signed(*width))
            }
            (Op::ExtInstImport, [Operand::LiteralString(set)]) if set == "GLSL.std.450" => {
                Some(Meaning::GlslSet)
            }
            _ => None,
        };
        self.meanings.extend(instruction.result_id.zip(meaning));
        let result = instruction.result_id.map_or(String::new(), |id| format!("%{id} ="));
        let mut line = format!("{result:>8} Op{}", instruction.class.opname);
        let operands =
            instruction.operands.iter().map(|operand| self.operand(instruction, operand));
        for word in instruction.result_type.map(|id| format!("%{id}")).into_iter().chain(operands) {
            line.push(' ');
            line.push_str(&word);
        }
        self.listing.push(self.next * 4, &line);
        self.next += (self.words[self.next] >> 16) as usize;
    }
}

impl Consumer for Printer<'_> {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        // A panic in our own code is a bug.
        EXPECTS_PANIC.set(false);
        self.print(&instruction);
        EXPECTS_PANIC.set(true);
        ParseAction::Continue
    }
}

/// The number of words in whole instructions and the header, and why that is not all.
fn sound_length(words: &[u32]) -> (usize, Option<String>) {
    let mut end = HEADER_WORDS;
    while let Some(first) = words.get(end) {
        match (first >> 16) as usize {
            0 => return (end, Some("has a word count of 0".to_owned())),
            count if count > words.len() - end => {
                return (
                    end,
                    Some(format!(
                        "needs {count} words, and the module ends after {}",
                        words.len() - end
                    )),
                );
            }
            count => end += count,
        }
    }
    (end, None)
}

pub fn disassemble(bytes: &[u8]) -> Listing {
    let words = words(bytes);
    let mut printer = Printer {
        words: &words,
        next: HEADER_WORDS,
        meanings: HashMap::new(),
        listing: Listing::default(),
    };
    let fault = match words[..] {
        [] => Some((0, "the module has no words".to_owned())),
        [first, ..] if first != MAGIC => {
            Some((0, format!("the magic number is {first:#010x}, not {MAGIC:#010x}")))
        }
        [_, version, generator, bound, _, ..] => {
            let [_, major, minor, _] = version.to_be_bytes();
            printer.listing.push(0, &format!("; SPIR-V {major}.{minor}"));
            printer.listing.push(8, &format!("; Generator: {generator:#010x}"));
            printer.listing.push(12, &format!("; Bound: {bound}"));
            let (end, cut) = sound_length(&words);
            let parsed = quietly(|| parse_words(&words[..end], &mut printer));
            let why = match parsed {
                Some(Ok(())) => cut,
                Some(Err(error)) => Some(format!("cannot be decoded: {error}")),
                None => Some("cannot be decoded".to_owned()),
            };
            let opcode = || opcode_name(words.get(printer.next).map_or(0, |first| first & 0xFFFF));
            let leftover = || {
                (!bytes.len().is_multiple_of(4))
                    .then(|| (words.len() * 4, "the last word is not whole".to_owned()))
            };
            why.map(|why| (printer.next * 4, format!("{} {why}", opcode()))).or_else(leftover)
        }
        _ => Some((0, "the module ends inside its header".to_owned())),
    };
    let mut listing = Listing { is_spirv: true, ..printer.listing };
    if let Some((offset, why)) = fault {
        listing.push(offset, &format!("; broken at byte {offset} ({offset:#x}): {why}"));
        listing.broken_at = Some(offset);
    }
    listing
}
