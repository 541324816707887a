//! Listings, line information and id matching. These check their promises, and not only for panics.

use crate::command::offsets;
use regex::Regex;
use shaderdump_format::spirv::{MAGIC, describe_offset};
use shaderdump_spirv::{Module, Value, lines};
use shaderdump_store::diff::{DiffView, NamedBytes};
use shaderdump_store::{IdStyle, Listing};
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::hint::black_box;
use std::sync::LazyLock;

pub fn disassembly(bytes: &[u8]) {
    for (name, style) in [("dump", IdStyle::Named), ("dump.spv", IdStyle::Bare)] {
        let listing = Listing::styled(name, bytes, style);
        assert!(listing.offsets.is_sorted());
        // A marker is put on a line by its number.
        assert_eq!(listing.text.split_inclusive('\n').count(), listing.offsets.len());
        for offset in offsets(bytes) {
            black_box((listing.line_at(offset), describe_offset(bytes, offset)));
        }
        if style == IdStyle::Bare && !bytes.is_empty() {
            // The input chooses the bit, so that a failure repeats.
            let mut hasher = DefaultHasher::new();
            bytes.hash(&mut hasher);
            let (bit, mut other) = (hasher.finish() as usize % (bytes.len() * 8), bytes.to_vec());
            other[bit / 8] ^= 1 << (bit % 8);
            assert_ne!(Listing::of(name, &other).text, listing.text, "bit {bit} is not shown");
        }
    }
}

pub fn spirv_lines(bytes: &[u8]) {
    let module = Module::read(bytes);
    for offset in offsets(bytes) {
        black_box(lines::line_at(&module, offset)).ok();
    }
}

fn are_same(name: &str, dumps: [&[u8]; 2]) -> bool {
    static VIEW: LazyLock<DiffView> =
        LazyLock::new(|| DiffView { ignored_ids: Regex::new(r"%\d+").ok(), ..DiffView::default() });
    let [old, new] = VIEW.texts(dumps.map(|bytes| NamedBytes { name, bytes }));
    old == new
}

/// The words with no bound, and with the ids numbered by their first appearance.
fn canonical(module: &Module) -> Vec<u32> {
    let (mut words, mut numbers) = (module.words.clone(), HashMap::new());
    for (word, id) in module.instructions.iter().flat_map(|instruction| instruction.ids()) {
        let next = numbers.len() as u32 + 1;
        words[word] = if id.0 == 0 { 0 } else { *numbers.entry(id).or_insert(next) };
    }
    if module.header.is_some() {
        words[3] = u32::MAX;
    }
    words
}

/// Two modules, of which the second starts at its magic number.
pub fn spirv_ids(bytes: &[u8]) {
    let second = bytes.windows(4).rposition(|word| word == MAGIC.to_le_bytes());
    let (old, new) = bytes.split_at(second.unwrap_or(0));
    let modules = [old, new].map(Module::read);
    if are_same("dump.spv", [old, new]) {
        assert_eq!(canonical(&modules[0]), canonical(&modules[1]), "a difference is hidden");
    }
    let module = &modules[1];
    let Some(header) = module.header.filter(|_| module.damage.is_none()) else { return };
    let is_plain = module.instructions.iter().all(|instruction| {
        instruction.ids().all(|(_, id)| id.0 < header.bound)
            && !instruction.operands.iter().any(|operand| matches!(operand.value, Value::Raw(_)))
    });
    if is_plain && new.starts_with(&MAGIC.to_le_bytes()) {
        let renumbered = Vec::from_iter(canonical(module).into_iter().flat_map(u32::to_le_bytes));
        assert!(are_same("dump.spv", [new, &renumbered]), "a renumbering shows");
    }
}

/// Two texts, with a form feed between them.
pub fn text_ids(bytes: &[u8]) {
    let mut texts = bytes.splitn(2, |byte| *byte == 0x0c);
    let [old, new] = [(); 2].map(|()| texts.next().unwrap_or_default());
    black_box(are_same("dump", [old, new]));
    assert!(are_same("dump", [new, new]));
}
