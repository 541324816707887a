//! The readers of `import`, and the descriptions of text IRs.

use crate::SCRATCH;
use shaderdump_cli::import::{FORMATS, PrintedPasses, RunWriter, import_folder, import_log};
use shaderdump_store::compare::compare;
use shaderdump_store::diff::{DiffView, DumpComparer, NamedBytes, USUAL_IDS};
use shaderdump_store::text_ir::{DESCRIPTIONS, TextIr};
use shaderdump_store::{Job, Warnings};
use std::sync::LazyLock;

/// Imports with `import`. If that succeeds, the run must open, and each of its compiles must equal itself.
fn check(import: impl FnOnce(&RunWriter) -> bool) {
    let base = SCRATCH.join("runs");
    _ = std::fs::remove_dir_all(&base);
    let writer = RunWriter::start(&base).unwrap();
    if !import(&writer) {
        return;
    }
    writer.flush().unwrap();
    drop(writer);
    for shader in &Job::open(Some(&base), &|_, _| (), &mut Warnings::default()).unwrap().shaders {
        for file in shader.files() {
            assert_eq!(shader.read(file).unwrap().len() as u64, file.bytes);
        }
        assert!(
            compare([shader, shader], &DumpComparer::default()).unwrap().differences.is_empty()
        );
    }
}

/// Panics if an import fails for any cause but a log with no IR, such as a clash of two files' names.
fn is_imported<T>(result: anyhow::Result<T>) -> bool {
    let known =
        ["no known format", "choose one with --format", "it has no IR", "-print-changed=diff"];
    let error = result.err().map(|error| format!("{error:#}"));
    assert!(
        error.as_ref().is_none_or(|error| known.iter().any(|it| error.contains(it))),
        "{error:?}"
    );
    error.is_none()
}

pub fn log(bytes: &[u8]) {
    let printed = [PrintedPasses::All, PrintedPasses::Unknown][bytes.len() % 2];
    check(|writer| is_imported(import_log("a.log", bytes, None, printed, writer)));
}

/// A folder of IGC's. Form feeds part its files, and the first line of each is the end of its name.
pub fn igc(bytes: &[u8]) {
    let folder = SCRATCH.join("dumps");
    _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir(&folder).unwrap();
    for file in bytes.split(|byte| *byte == 0x0c).take(8) {
        let (name, text) = file.split_at(file.iter().position(|byte| *byte == b'\n').unwrap_or(0));
        let name =
            format!("OCL_asm0123456789abcdef{}", String::from_utf8_lossy(name).replace('/', ""));
        _ = std::fs::write(folder.join(name), text.get(1..).unwrap_or_default());
    }
    check(|writer| is_imported(import_folder(&folder, FORMATS.last(), writer)));
}

/// A text under each description: its graph must be sound, and it must equal itself with ids matched.
pub fn text_ir(bytes: &[u8]) {
    static VIEW: LazyLock<DiffView> = LazyLock::new(|| DiffView {
        ignored_ids: regex::Regex::new(USUAL_IDS).ok(),
        ignores_space: true,
        ..DiffView::default()
    });
    let Ok(text) = str::from_utf8(bytes) else { return };
    let name = &format!("a.{}", DESCRIPTIONS[bytes.len() % DESCRIPTIONS.len()].name);
    for function in TextIr::of(name, text).unwrap().functions(text) {
        for block in &function.blocks {
            assert!(block.lines.start < block.lines.end && block.lines.end <= text.lines().count());
            assert!(block.edges.iter().all(|(to, _)| *to < function.blocks.len()));
        }
    }
    let [old, new] = VIEW.texts([NamedBytes { name, bytes }; 2]);
    assert_eq!(old, new);
    let half = &bytes[..text.floor_char_boundary(text.len() / 2)];
    VIEW.texts([bytes, half].map(|bytes| NamedBytes { name, bytes }));
}
