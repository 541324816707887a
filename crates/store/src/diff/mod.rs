//! Line diffs.

mod text_ids;

use crate::diff::text_ids::matched_texts;
use crate::listing::Content;
use crate::{DumpFile, IdStyle, Listing, Shader, Step};
use anyhow::Result;
use regex::Regex;
use serde::Serialize;
use shaderdump_spirv::matching::matched_listings;
use similar::TextDiff;
use std::time::Duration;

/// Past this, a diff is still right but may not be the shortest.
const SEARCH_TIME: Duration = Duration::from_secs(1);

/// One side of a comparison.
#[derive(Clone, Copy)]
pub struct NamedBytes<'a> {
    /// The file's name or path.
    pub name: &'a str,
    pub bytes: &'a [u8],
}

impl NamedBytes<'_> {
    /// In these languages `%2` takes a remainder.
    fn is_source(&self) -> bool {
        const EXTENSIONS: &str = "wgsl glsl hlsl slang metal msl cl cu c cpp rs vert tesc tese geom \
            frag comp task mesh rgen rint rahit rchit rmiss rcall";
        let extension = self.name.rsplit('.').next().unwrap_or_default();
        EXTENSIONS.split(' ').any(|known| known.eq_ignore_ascii_case(extension))
    }
}

/// How two dumps are turned into the texts that are compared.
#[derive(Clone, Debug, Default)]
pub struct DiffView {
    /// What an id of a text IR looks like, if renumbered ids are to be ignored.
    pub ignored_ids: Option<Regex>,
    pub style: IdStyle,
}

impl DiffView {
    /// The texts of an old and a new dump. They are equal only if the bytes are, or if ids are ignored
    /// and one dump is the other renumbered.
    pub fn texts(&self, dumps: [NamedBytes<'_>; 2]) -> [String; 2] {
        let matched = self.ignored_ids.as_ref().and_then(|id| {
            match dumps.map(|dump| Content::of(dump.name, dump.bytes)) {
                [Content::Spirv(old), Content::Spirv(new)] => {
                    let names = [&old, &new].map(|module| self.style.names(module));
                    Some(matched_listings([&old, &new], names.each_ref()))
                }
                _ if id.is_match("%1") && dumps.iter().any(NamedBytes::is_source) => None,
                [Content::Text(old), Content::Text(new)] => Some(matched_texts([old, new], id)),
                _ => None,
            }
        });
        matched.unwrap_or_else(|| {
            dumps.map(|dump| Listing::styled(dump.name, dump.bytes, self.style).text)
        })
    }
}

pub fn lines<'a>(old: &'a str, new: &'a str) -> TextDiff<'a, 'a, str> {
    TextDiff::configure().timeout(SEARCH_TIME).diff_lines(old, new)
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

/// A line that changed only in its end looks the same on both sides.
fn line_ends_remark(old: &str, new: &str) -> Option<String> {
    let [in_old, in_new] = [old, new].map(|text| text.matches("\r\n").count());
    let is_only_change = || old != new && old.replace("\r\n", "\n") == new.replace("\r\n", "\n");
    let is_hidden = (in_old == 0) != (in_new == 0) || (in_old > 0 && is_only_change());
    is_hidden.then(|| format!("\\ Line ends differ: {in_old} CRLF before, {in_new} CRLF after\n"))
}

// How two dumps are compared, in `log` and in `diff` alike.

/// A file, and the compile that it is of.
pub type Dump<'a> = (&'a Shader, &'a DumpFile);

/// By default it compares exactly.
#[derive(Default)]
pub struct DumpComparer {
    pub view: DiffView,
    /// Lines of context around each change.
    pub context: usize,
}

impl DumpComparer {
    /// Two dumps as the texts that are compared.
    fn texts(&self, old: Dump<'_>, new: Dump<'_>) -> Result<[String; 2]> {
        let bytes = [old.0.read(old.1)?, new.0.read(new.1)?];
        let [old, new] = [(old.1, &bytes[0]), (new.1, &bytes[1])];
        Ok(self.view.texts([old, new].map(|(file, bytes)| NamedBytes { name: &file.path, bytes })))
    }

    pub fn are_equal(&self, old: Dump<'_>, new: Dump<'_>) -> Result<bool> {
        if old.0.digest(old.1)? == new.0.digest(new.1)? {
            return Ok(true);
        }
        Ok(self.view.ignored_ids.is_some() && self.texts(old, new).map(|[old, new]| old == new)?)
    }

    /// Empty if they are equal.
    pub fn unified(&self, old: Dump<'_>, new: Dump<'_>) -> Result<String> {
        let [old, new] = self.texts(old, new)?;
        Ok(unified(&old, &new, self.context))
    }
}

// What each pass of one compile changed.

/// All fields are empty for a step that has no dump, or no earlier dump to compare with.
#[derive(Default, Serialize)]
pub struct PassDiff {
    /// The pass or dump that the diff starts from.
    pub against: Option<String>,
    pub diff: Option<String>,
    /// The passes in between that were not dumped. The diff holds what they changed too.
    pub unseen: Vec<String>,
}

/// The IR as a pass or a stage left it.
pub fn result_of(step: &Step) -> Option<&DumpFile> {
    step.printed().filter(|_| step.is_timed())
}

/// What step `at` changed.
pub fn pass_diff(shader: &Shader, at: usize, differ: &DumpComparer) -> Result<PassDiff> {
    let Some(after) = result_of(&shader.steps[at]) else { return Ok(PassDiff::default()) };
    let Some((earlier, before)) = shader.dump_before(at, after.extension()) else {
        return Ok(PassDiff::default());
    };
    Ok(PassDiff {
        against: Some(earlier.title()),
        diff: Some(differ.unified((shader, before), (shader, after))?),
        unseen: shader.unseen_before(at, after.extension()).into_iter().map(Step::title).collect(),
    })
}
