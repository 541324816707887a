//! Line diffs.

use super::listing::{Content, IdStyle, Listing};
use super::text_ids::matched_texts;
use regex::Regex;
use shaderdump_spirv::matching::matched_listings;
use similar::TextDiff;
use std::time::Duration;

/// Past this, a diff is still right but may not be the shortest.
const SEARCH_TIME: Duration = Duration::from_secs(1);

/// One side of a comparison.
#[derive(Clone, Copy)]
pub struct File<'a> {
    /// The file's name or path.
    pub name: &'a str,
    pub bytes: &'a [u8],
}

impl File<'_> {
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
pub struct View {
    /// What an id of a text IR looks like, if renumbered ids are to be ignored.
    pub ignored_ids: Option<Regex>,
    pub style: IdStyle,
}

impl View {
    /// The texts of an old and a new dump. They are equal only if the bytes are, or if ids are ignored
    /// and one dump is the other renumbered.
    pub fn texts(&self, dumps: [File<'_>; 2]) -> [String; 2] {
        let matched = self.ignored_ids.as_ref().and_then(|id| {
            match dumps.map(|dump| Content::of(dump.name, dump.bytes)) {
                [Content::Spirv(old), Content::Spirv(new)] => {
                    let names = [&old, &new].map(|module| self.style.names(module));
                    Some(matched_listings([&old, &new], names.each_ref()))
                }
                _ if id.is_match("%1") && dumps.iter().any(File::is_source) => None,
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
