//! Compares two dumps line by line, for `log`, `diff` and the report.
//!
//! [`DiffView`] turns two dumps into the texts that are compared. Under `--ignore-ids` it renames
//! the ids of the new dump to match the old one, so that a renumbering is no change.
//! [`DumpComparer`] reads the dumps from their shaders, and [`pass_diff`] shows what one pass did.

mod text_ids;

use crate::diff::text_ids::{IdSyntax, SEARCH_TIME, matched_texts};
use crate::listing::DumpContent;
use crate::text_ir::{TextIr, is_source};
use crate::{DumpFile, IdStyle, Listing, Shader, Step};
use anyhow::Result;
use regex::Regex;
use serde::Serialize;
use shaderdump_spirv::matching::matched_listings;
use similar::{DiffTag, TextDiff};

/// The content of a dump, with the name that tells its format.
#[derive(Clone, Copy)]
pub struct NamedBytes<'a> {
    /// The file's name or path.
    pub name: &'a str,
    pub bytes: &'a [u8],
}

/// The pattern of the ids in most text IRs, such as `%12`.
pub const USUAL_IDS: &str = r"%\d+";

/// How two dumps are turned into the texts that are compared.
#[derive(Clone, Debug, Default)]
pub struct DiffView {
    /// If renumbered ids are to be ignored, the pattern that finds an id in a text IR. [`USUAL_IDS`] gives
    /// way to the description of an IR that has one.
    pub ignored_ids: Option<Regex>,
    /// Lines that differ only in white space count as equal.
    pub ignores_space: bool,
    pub style: IdStyle,
}

impl DiffView {
    /// Whether any two dumps with different bytes differ.
    pub fn is_exact(&self) -> bool {
        self.ignored_ids.is_none() && !self.ignores_space
    }

    /// The texts of an old and a new dump. They are equal only if the dumps differ in nothing but what is ignored.
    pub fn texts(&self, dumps: [NamedBytes<'_>; 2]) -> [String; 2] {
        let [old, new] = self.texts_with_matched_ids(dumps).unwrap_or_else(|| {
            dumps.map(|dump| Listing::styled(dump.name, dump.bytes, self.style).text)
        });
        let new = if self.ignores_space { with_space_of(&old, &new) } else { new };
        [old, new]
    }

    /// Returns `None` if ids are not ignored, or cannot be found in dumps of this kind.
    fn texts_with_matched_ids(&self, dumps: [NamedBytes<'_>; 2]) -> Option<[String; 2]> {
        let id = self.ignored_ids.as_ref()?;
        match dumps.map(|dump| DumpContent::of(dump.name, dump.bytes)) {
            [DumpContent::Spirv(old), DumpContent::Spirv(new)] => {
                let names = [&old, &new].map(|module| self.style.names(module));
                Some(matched_listings([&old, &new], names.each_ref()))
            }
            _ if id.is_match("%1") && dumps.iter().any(|dump| is_source(dump.name)) => None,
            [DumpContent::Text(old), DumpContent::Text(new)] => {
                let described = TextIr::of(dumps[1].name, new).filter(|_| id.as_str() == USUAL_IDS);
                Some(matched_texts(
                    [old, new],
                    described.map_or(IdSyntax::Pattern(id), IdSyntax::Described),
                ))
            }
            _ => None,
        }
    }
}

/// The line diff of two texts, within the time limit.
pub fn lines<'a>(old: &'a str, new: &'a str) -> TextDiff<'a, 'a, str> {
    TextDiff::configure().timeout(SEARCH_TIME).diff_lines(old, new)
}

/// `text` with the same lines, each without its white space.
pub fn without_space(text: &str) -> String {
    text.lines().flat_map(|line| line.split_whitespace().chain(["\n"])).collect()
}

/// `new`, with the text of `old` for each line that differs from that only in white space.
fn with_space_of(old: &str, new: &str) -> String {
    let [old_lines, mut new_lines] =
        [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    for operation in lines(&without_space(old), &without_space(new)).ops() {
        if let (DiffTag::Equal, in_old, in_new) = operation.as_tag_tuple() {
            new_lines[in_new].copy_from_slice(&old_lines[in_old]);
        }
    }
    // The last line of `old` may have no line end, and may not be the last of `new`.
    let last = new_lines.len().saturating_sub(1);
    let ended = |(at, line): (usize, &&str)| match at == last || line.ends_with('\n') {
        true => (*line).to_owned(),
        false => format!("{line}\n"),
    };
    new_lines.iter().enumerate().map(ended).collect()
}

/// A unified diff, without the lines that name files. Empty if the texts are equal.
pub fn unified(old: &str, new: &str, context: usize) -> String {
    let ends_differ =
        !old.is_empty() && !new.is_empty() && old.ends_with('\n') != new.ends_with('\n');
    let mut diff = lines(old, new)
        .unified_diff()
        .context_radius(context)
        .missing_newline_hint(ends_differ)
        .to_string();
    diff.extend(line_ends_remark(old, new));
    diff
}

/// A line that changed only from LF to CRLF looks the same on both sides, so say that it did.
fn line_ends_remark(old: &str, new: &str) -> Option<String> {
    let [in_old, in_new] = [old, new].map(|text| text.matches("\r\n").count());
    let is_only_change = || old != new && old.replace("\r\n", "\n") == new.replace("\r\n", "\n");
    let is_hidden = (in_old == 0) != (in_new == 0) || (in_old > 0 && is_only_change());
    is_hidden.then(|| format!("\\ Line ends differ: {in_old} CRLF before, {in_new} CRLF after\n"))
}

/// A dump, with the shader through which it is read.
pub type Dump<'a> = (&'a Shader, &'a DumpFile);

/// Compares the dumps of shaders. The default one compares them exactly.
#[derive(Default)]
pub struct DumpComparer {
    pub view: DiffView,
    /// Lines of context around each change.
    pub context: usize,
}

impl DumpComparer {
    /// Reads two dumps, and returns the texts that are compared.
    fn texts(&self, old: Dump<'_>, new: Dump<'_>) -> Result<[String; 2]> {
        let bytes = [old.0.read(old.1)?, new.0.read(new.1)?];
        let [old, new] = [(old.1, &bytes[0]), (new.1, &bytes[1])];
        Ok(self.view.texts([old, new].map(|(file, bytes)| NamedBytes { name: &file.path, bytes })))
    }

    /// Dumps whose hashes are recorded are opened only if those differ and something is ignored.
    pub fn are_equal(&self, old: Dump<'_>, new: Dump<'_>) -> Result<bool> {
        if old.0.digest(old.1)? == new.0.digest(new.1)? {
            return Ok(true);
        }
        // LLVM prints the path by which a module was opened.
        let names_path =
            [old, new].iter().all(|(shader, file)| shader.is_imported && file.extension() == "ll");
        if self.view.is_exact() && !names_path {
            return Ok(false);
        }
        let texts = self.texts(old, new)?;
        let is_path = |line: &&str| {
            names_path
                && (line.starts_with("; ModuleID = ") || line.starts_with("source_filename = "))
        };
        let [old, new] =
            texts.each_ref().map(|text| text.split_inclusive('\n').filter(|it| !is_path(it)));
        Ok(old.eq(new))
    }

    /// The unified diff of two dumps, which is empty if they are equal.
    pub fn unified(&self, old: Dump<'_>, new: Dump<'_>) -> Result<String> {
        let [old, new] = self.texts(old, new)?;
        Ok(unified(&old, &new, self.context))
    }
}

/// What one pass or stage changed. All fields are empty for a step that has no dump, or no earlier
/// dump to compare with.
#[derive(Default, Serialize)]
pub struct PassDiff {
    /// The pass or dump that the diff starts from.
    pub against: Option<String>,
    pub diff: Option<String>,
    /// The passes since `against` that were not dumped. `diff` holds their changes too.
    pub unseen: Vec<String>,
}

/// The dump of the IR as a pass, an edit or a stage left it. `None` for any other kind of step.
pub fn result_of(step: &Step) -> Option<&DumpFile> {
    if step.is_timed() || step.is_pass_or_edit() { step.printed() } else { None }
}

/// Diffs the dump of step `at` against the last earlier dump that has the same extension.
pub fn pass_diff(shader: &Shader, at: usize, comparer: &DumpComparer) -> Result<PassDiff> {
    if let Some((earlier, before)) = shader.fragment_before(at)
        && let Some(after) =
            shader.steps[at].fragment().filter(|after| after.digest != before.digest)
    {
        let diff = Some(comparer.unified((shader, before), (shader, after))?);
        return Ok(PassDiff { against: Some(earlier.title()), diff, unseen: Vec::new() });
    }
    let Some(after) = result_of(&shader.steps[at]) else { return Ok(PassDiff::default()) };
    let Some((earlier, before)) = shader.dump_before(at, after.extension()) else {
        return Ok(PassDiff::default());
    };
    Ok(PassDiff {
        against: Some(earlier.title()),
        diff: Some(comparer.unified((shader, before), (shader, after))?),
        unseen: shader.unseen_before(at, after.extension()).into_iter().map(Step::title).collect(),
    })
}
