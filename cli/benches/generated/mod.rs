//! Makes SPIR-V modules of any size.

use rspirv::spirv::Op;
use shaderdump_format::spirv::MAGIC;

const OPERATIONS: [Op; 4] = [Op::FAdd, Op::FSub, Op::FMul, Op::FDiv];

/// One long block in which each value is made from two of the eight before it. So few opcodes, and no
/// names, leave little to tell the lines apart. Every `dropped`th value is replaced by an operand.
pub fn module(size: u32, seed: u64, dropped: u32) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut words = vec![MAGIC, 0x1_0000, 0, size + 4, 0];
    let mut add = |op: Op, operands: &[u32]| {
        words.push((operands.len() as u32 + 1) << 16 | op as u32);
        words.extend(operands);
    };
    add(Op::TypeFloat, &[1, 32]);
    add(Op::Constant, &[1, 2, 0]);
    add(Op::Function, &[1, 3, 0, 1]);
    let (mut values, mut next_id) = (vec![2; 8], 4);
    for number in 1..=size {
        let op = OPERATIONS[random.usize(..OPERATIONS.len())];
        let [left, right] = [(); 2].map(|()| values[values.len() - random.usize(1..=8)]);
        if number % dropped == 0 {
            values.push(left);
        } else {
            add(op, &[1, next_id, left, right]);
            values.push(next_id);
            next_id += 1;
        }
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}
