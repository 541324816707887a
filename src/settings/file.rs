//! Parses the settings file that `CONFIG` names.
//!
//! Each line is a `NAME = value`, or a heading `[shader PATTERN]`. The lines under a heading apply
//! only to the shaders that match it.

use super::change::Change;
use super::environment::SHARED_PREFIX;
use super::key::{Key, after_prefix};
use super::text_file;
use crate::catalog::Catalog;
use crate::catalog::parse::unquote;
use shaderdump_format::filter::{ShaderPattern, split_list};
use shaderdump_format::text::excerpt;
use std::path::Path;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Further errors are only counted, since a file with so many is most likely the wrong file.
const MAX_WARNINGS: usize = 20;

#[derive(Clone, Debug, Default)]
pub(super) struct SettingsFile {
    pub(super) changes: Vec<Change>,
    /// The `[shader]` sections, in the order of the file. `changes` holds the lines above the first
    /// one.
    pub(super) sections: Vec<Section>,
    /// Every key that a line assigns to. A key is listed even if its value could not be parsed, as
    /// when the command meets a flag that only the compiler knows.
    pub(super) keys: Vec<Key>,
}

/// A `[shader]` section: changes that apply only to the shaders that match one of `patterns`.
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
        let mut errors = 0;
        for (number, line) in text_file::meaningful_lines(&text) {
            for error in file.read_line(&line, catalog, prefix) {
                errors += 1;
                if errors <= MAX_WARNINGS {
                    warnings.push(format!("{}:{number}: {error}", path.display()));
                }
            }
        }
        if errors > MAX_WARNINGS {
            warnings.push(format!("{}: {} more faults", path.display(), errors - MAX_WARNINGS));
        }
        file
    }

    /// Adds the valid changes of one line, and returns a message for each error in the line.
    fn read_line(&mut self, line: &str, catalog: &Catalog, prefix: &str) -> Vec<String> {
        if line.starts_with('[') {
            // A bad heading starts a section that matches nothing. Otherwise the lines under it
            // would apply to shaders that they were not meant for.
            let patterns = heading(line).unwrap_or_default();
            let mut errors = Vec::new();
            if patterns.is_empty() {
                let line = excerpt(line);
                errors.push(format!(
                    "expected `[shader PATTERN]`, not `{line}`; its lines are ignored"
                ));
            }
            self.sections.push(Section { patterns, changes: Vec::new() });
            return errors;
        }
        if line.contains(char::REPLACEMENT_CHARACTER) {
            return vec![text_file::NOT_UTF8.to_owned()];
        }
        let Some((name, value)) = assignment(line) else {
            return vec![format!("expected `NAME = value`, not `{}`", excerpt(line))];
        };
        let key = after_prefix(name, prefix).or(after_prefix(name, SHARED_PREFIX)).unwrap_or(name);
        match Key::find(key) {
            Ok(key) if !value.trim().is_empty() => self.keys.push(key),
            _ => {}
        }
        let mut errors = Vec::new();
        for parsed in Change::parse(catalog, key, value.as_ref()) {
            match (parsed, self.sections.last_mut()) {
                (Err(error), _) => errors.push(format!("{}: {error}", excerpt(name))),
                (Ok(Change::Config(_)), _) => {
                    errors.push("a settings file cannot name another".into())
                }
                (Ok(change), None) => self.changes.push(change),
                (Ok(change), Some(section)) if change.is_allowed_in_section() => {
                    section.changes.push(change)
                }
                (Ok(_), Some(_)) => errors.push(format!(
                    "{name} holds for the whole process; move it above the first section"
                )),
            }
        }
        errors
    }
}

fn heading(line: &str) -> Option<Vec<ShaderPattern>> {
    let inside = line.strip_prefix('[')?.strip_suffix(']')?.trim();
    let (word, list) = inside.split_once(char::is_whitespace)?;
    let is_shader = word.eq_ignore_ascii_case("shader") || word.eq_ignore_ascii_case("shaders");
    is_shader.then(|| split_list(list).into_iter().map(ShaderPattern::new).collect())
}

/// Splits `NAME=value` or `NAME: value`. The forms in which sh, cmd and PowerShell set a variable
/// are accepted too.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let strip = |start: &str| {
        let (first, rest) = line.split_at_checked(start.len())?;
        first.eq_ignore_ascii_case(start).then_some(rest)
    };
    let line = ["export ", "export\t", "set ", "$env:"].into_iter().find_map(strip).unwrap_or(line);
    let (name, value) = unquote(line).split_once(['=', ':'])?;
    Some((unquote(name), value))
}
