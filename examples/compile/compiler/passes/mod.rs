//! Passes over SPIR-V. Each returns how many changes it made, and none knows of shaderdump.

mod dead;
mod debug_info;
mod duplicates;
mod ids;

pub use dead::{remove_dead_globals, remove_dead_values};
pub use debug_info::{inline_hints, opcode_counts, strip_debug};
pub use duplicates::{merge_duplicates, reuse_values};
pub use ids::renumber;

use rspirv::dr::Instruction;
use rspirv::spirv::Op;

/// Its result depends on its operands alone, and it does nothing else.
fn is_pure(instruction: &Instruction) -> bool {
    let opcode = instruction.class.opcode;
    let within = |first: Op, last: Op| (first as u32..=last as u32).contains(&(opcode as u32));
    matches!(opcode, Op::AccessChain | Op::ArrayLength | Op::Bitcast)
        || within(Op::VectorExtractDynamic, Op::Transpose)
        || within(Op::ConvertFToU, Op::QuantizeToF16)
        || within(Op::SNegate, Op::BitCount)
}
