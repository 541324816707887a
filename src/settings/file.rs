//! The settings file that `CONFIG` names.

use super::change::Change;
use super::environment::SHARED_PREFIX;
use super::key::{Key, after_prefix};
use super::text_file;
use crate::catalog::Catalog;
use shaderdump_format::filter::{ShaderPattern, split_list};
use shaderdump_format::text::excerpt;
use std::path::Path;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// A file with more faults than this is most likely the wrong file.
const MAX_WARNINGS: usize = 20;

#[derive(Clone, Debug, Default)]
pub(super) struct SettingsFile {
    pub(super) changes: Vec<Change>,
    pub(super) sections: Vec<Section>,
    /// What its lines assign to, also where the value is one that only the compiler knows.
    pub(super) keys: Vec<Key>,
}

/// Changes that hold for the shaders that match.
#[derive(Clone, Debug)]
pub(crate) struct Section {
    pub(crate) patterns: Vec<ShaderPattern>,
    pub(super) changes: Vec<Change>,
}

impl SettingsFile {
    pub(super) fn read(
        path: &Path,
        catalog: &Catalog,
        prefix: &str,
        warnings: &mut Vec<String>,
    ) -> Self {
        let mut file = Self::default();
        let text = match text_file::read_text(path, MAX_FILE_BYTES) {
            Ok(text) => text,
            Err(error) => {
                warnings.push(format!("the settings file {} is not used: {error}", path.display()));
                return file;
            }
        };
        let mut faults = 0;
        for (number, line) in text_file::meaningful_lines(&text) {
            for fault in file.read_line(&line, catalog, prefix) {
                faults += 1;
                if faults <= MAX_WARNINGS {
                    warnings.push(format!("{}:{number}: {fault}", path.display()));
                }
            }
        }
        if faults > MAX_WARNINGS {
            warnings.push(format!("{}: {} more faults", path.display(), faults - MAX_WARNINGS));
        }
        file
    }

    /// Takes in what is good of one line, and returns its faults.
    fn read_line(&mut self, line: &str, catalog: &Catalog, prefix: &str) -> Vec<String> {
        if line.starts_with('[') {
            // The lines under a bad heading go to a section that matches nothing, not to all shaders.
            let patterns = heading(line).unwrap_or_default();
            let fault = patterns.is_empty().then(|| {
                format!(
                    "expected `[shader PATTERN]`, not `{}`; its lines are ignored",
                    excerpt(line)
                )
            });
            self.sections.push(Section { patterns, changes: Vec::new() });
            return Vec::from_iter(fault);
        }
        if line.contains(char::REPLACEMENT_CHARACTER) {
            return vec![text_file::NOT_UTF8.to_owned()];
        }
        let Some((name, value)) = assignment(line) else {
            return vec![format!("expected `NAME = value`, not `{}`", excerpt(line))];
        };
        let key = after_prefix(name, prefix).or(after_prefix(name, SHARED_PREFIX)).unwrap_or(name);
        self.keys.extend(Key::find(key).ok().filter(|_| !value.trim().is_empty()));
        let mut faults = Vec::new();
        for parsed in Change::parse(catalog, key, value.as_ref()) {
            match (parsed, self.sections.last_mut()) {
                (Err(error), _) => faults.push(format!("{}: {error}", excerpt(name))),
                (Ok(Change::Config(_)), _) => {
                    faults.push("a settings file cannot name another".into())
                }
                (Ok(change), None) => self.changes.push(change),
                (Ok(change), Some(section)) if change.holds_for_one_shader() => {
                    section.changes.push(change)
                }
                (Ok(_), Some(_)) => faults.push(format!(
                    "{name} holds for the whole process; move it above the first section"
                )),
            }
        }
        faults
    }
}

fn heading(line: &str) -> Option<Vec<ShaderPattern>> {
    let inside = line.strip_prefix('[')?.strip_suffix(']')?.trim();
    let (word, list) = inside.split_once(char::is_whitespace)?;
    let is_shader = word.eq_ignore_ascii_case("shader") || word.eq_ignore_ascii_case("shaders");
    is_shader.then(|| split_list(list).into_iter().map(ShaderPattern::new).collect())
}

/// `NAME=value` or `NAME: value`, also as sh, cmd and PowerShell write it.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let strip = |start: &str| {
        let (first, rest) = line.split_at_checked(start.len())?;
        first.eq_ignore_ascii_case(start).then_some(rest)
    };
    let line = ["export ", "export\t", "set ", "$env:"].into_iter().find_map(strip).unwrap_or(line);
    let (name, value) = crate::catalog::parse::unquote(line).split_once(['=', ':'])?;
    Some((crate::catalog::parse::unquote(name), value))
}
