//! How the time of `--ignore-ids` grows with the size of a module.
//!
//! cargo bench -p shaderdump-cli --bench ids

use regex::Regex;
use rspirv::spirv::Op;
use shaderdump_format::spirv::MAGIC;
use shaderdump_store::IdStyle;
use shaderdump_store::diff::{self, DiffView, NamedBytes};
use std::time::Instant;

const OPERATIONS: [Op; 4] = [Op::FAdd, Op::FSub, Op::FMul, Op::FDiv];

/// One long block in which each value is made from two of the eight before it. So few opcodes, and no
/// names, leave little to tell the lines apart. Every `dropped`th value is replaced by an operand.
fn module(size: u32, seed: u64, dropped: u32) -> Vec<u8> {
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

fn main() {
    let view = DiffView { ignored_ids: Regex::new(r"%\d+").ok(), style: IdStyle::Bare };
    println!("{:20} {:>12} {:>10} {:>14}", "", "instructions", "seconds", "changed lines");
    for (name, seed, dropped) in [("1 in 100 deleted", 1, 100), ("nothing in common", 2, u32::MAX)]
    {
        for size in [1_000, 10_000, 100_000] {
            let modules = [module(size, 1, u32::MAX), module(size, seed, dropped)];
            let start = Instant::now();
            let [old, new] =
                view.texts(modules.each_ref().map(|bytes| NamedBytes { name: "a.spv", bytes }));
            let seconds = start.elapsed().as_secs_f64();
            let diff = diff::unified(&old, &new, 0);
            let changed = diff.lines().filter(|line| line.starts_with(['+', '-'])).count();
            println!("{name:20} {size:12} {seconds:10.3} {changed:14}");
        }
    }
}
