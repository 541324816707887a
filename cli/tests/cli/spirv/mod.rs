//! Listings of SPIR-V, and diffs that ignore ids.

mod commands;
mod listing;
mod matching;
pub mod peers;
mod text_ids;

use regex::Regex;
use rspirv::spirv::Op;
use shaderdump_format::spirv::MAGIC;
use shaderdump_spirv::Module;
use shaderdump_store::analysis::diff::{self, File, View};
use shaderdump_store::analysis::{IdStyle, Listing};
use std::sync::LazyLock;

/// The words of a module that is written out in a test.
#[derive(Clone)]
pub struct Words(pub Vec<u32>);

impl Words {
    pub fn new(generator: u32) -> Self {
        Self(vec![MAGIC, 0x0001_0000, generator << 16, 100, 0])
    }

    /// Gives the instruction's offset.
    pub fn op(&mut self, op: impl Into<u32>, operands: &[u32]) -> usize {
        let offset = self.0.len() * 4;
        self.0.push((operands.len() as u32 + 1) << 16 | op.into());
        self.0.extend(operands);
        offset
    }

    pub fn op_with_text(&mut self, op: Op, operands: &[u32], text: impl AsRef<[u8]>) {
        let mut bytes = text.as_ref().to_vec();
        bytes.resize(bytes.len() / 4 * 4 + 4, 0);
        let words = bytes.chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap()));
        self.op(op, &operands.iter().copied().chain(words).collect::<Vec<_>>());
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|word| word.to_le_bytes()).collect()
    }
}

fn listing(bytes: &[u8]) -> String {
    Listing::of("a.spv", bytes).text
}

/// A shader with functions, branches, a loop and names, as naga writes it.
fn compiled() -> Words {
    let source = "
        @group(0) @binding(0) var<storage, read_write> data: array<f32>;
        fn scale(x: f32) -> f32 { return sqrt(x) * 2.5; }
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) at: u32) {
            var sum = 0.0;
            for (var i = 0; i < 4; i++) { sum += scale(data[i]) - data[at]; }
            switch i32(at) { case -3: { sum = -sum; } default: { sum *= sum; } }
            data[at] = sum;
        }";
    let module = naga::front::wgsl::parse_str(source).unwrap();
    let mut validator = naga::valid::Validator::new(Default::default(), Default::default());
    let info = validator.validate(&module).unwrap();
    Words(naga::back::spv::write_vec(&module, &info, &Default::default(), None).unwrap())
}

/// The same module with its ids shuffled over a wider range.
fn renumbered(bytes: &[u8], random: &mut fastrand::Rng) -> Words {
    let module = Module::read(bytes);
    let mut words = module.words.clone();
    words[3] = 2 * module.header.unwrap().bound;
    let mut numbers = Vec::from_iter(0..words[3]);
    random.shuffle(&mut numbers[1..]);
    for (word, id) in module.instructions.iter().flat_map(|instruction| instruction.ids()) {
        words[word] = numbers[id.0 as usize];
    }
    Words(words)
}

static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"%\d+").unwrap());

/// The lines that a diff removes and adds, with their signs and without their indentation.
fn changed_lines(old: &str, new: &str) -> Vec<String> {
    let diff = diff::unified(old, new, 0);
    let changed = diff.lines().filter(|line| line.starts_with(['+', '-']));
    changed.map(|line| format!("{}{}", &line[..1], line[1..].trim())).collect()
}

/// What `--ignore-ids` shows.
fn changes(old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Vec<String> {
    let view = View { ignored_ids: Some(ID.clone()), style: IdStyle::Bare };
    let [old, new] =
        view.texts([old.as_ref(), new.as_ref()].map(|bytes| File { name: "dump", bytes }));
    changed_lines(&old, &new)
}
