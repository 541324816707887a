//! The function list file, through which a user tells the compiler how to treat single functions.
//!
//! With `FUNCTION_LIST=write`, each function that the compiler names is appended under
//! `[unsorted]`. The user moves some names under other headings. With `FUNCTION_LIST=read`, the
//! compiler then asks which section holds a function:
//!
//! ```text
//! [force-inline]
//! shade
//! [unsorted]
//! blend
//! ```

use crate::os;
use crate::os::locks::Mutex;
use crate::output::{Reporter, files};
use crate::settings::text_file::{NOT_UTF8, meaningful_lines, read_limited};
use crate::settings::{FunctionListMode, Settings};
use shaderdump_format::text;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 64 << 20;
/// The heading under which new functions are appended. A function there counts as being in no
/// section.
const UNSORTED: &str = "unsorted";
/// Further bad lines are not reported, since a file with so many is most likely the wrong file.
const MAX_WARNINGS: usize = 20;
const INTRODUCTION: &str =
    "# Move a function under a heading such as [force-inline], then run with FUNCTION_LIST=read.\n";

/// Caches the file, which is read on first use and again if its path changes.
#[derive(Default)]
pub(super) struct FunctionList(Mutex<Option<ListFile>>);

#[derive(Default)]
struct ListFile {
    path: PathBuf,
    /// Maps each listed function to its section, or to an empty string if it is in none.
    sections: BTreeMap<String, String>,
    /// The text to write before the next name: the introduction, a line break or the heading
    /// `[unsorted]`, as far as the file lacks them.
    preamble: String,
    /// Why the file could not be read, if it could not.
    error: Option<(ErrorKind, String)>,
    is_utf16: bool,
    /// Warnings about single lines that have not been reported yet.
    warnings: Vec<String>,
}

impl ListFile {
    fn read(path: PathBuf) -> Self {
        let mut error = None;
        let bytes = read_limited(&path, MAX_FILE_BYTES).unwrap_or_else(|cause| {
            error = Some((cause.kind(), cause.to_string()));
            Vec::new()
        });
        let text = text::decode_lossy(&bytes).unwrap_or_else(|cause| {
            error = Some((ErrorKind::InvalidData, cause.to_string()));
            Default::default()
        });
        let (mut sections, mut section) = (BTreeMap::new(), String::new());
        let mut warnings = Vec::new();
        for (number, line) in meaningful_lines(&text) {
            let mut warn = |error: &str| {
                if warnings.len() < MAX_WARNINGS {
                    warnings.push(format!("{}:{number}: {error}", path.display()));
                }
            };
            match line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                Some(heading) => section = heading.trim().to_lowercase().replace(['_', ' '], "-"),
                // The functions under a bad heading must not join the section above it.
                None if line.starts_with('[') => {
                    warn(
                        "expected `[SECTION]`, or a name in double quotes; the functions under it are in no section",
                    );
                    section.clear();
                }
                None if line.contains(char::REPLACEMENT_CHARACTER) => warn(NOT_UTF8),
                None => {
                    let name = serde_json::from_str(&line).unwrap_or(line);
                    // If a function is listed twice, the first real section wins over `[unsorted]`.
                    // So a user may copy a line instead of moving it.
                    let known: &mut String = sections.entry(name).or_default();
                    if known.is_empty() && section != UNSORTED {
                        known.clone_from(&section);
                    }
                }
            }
        }
        let start = if bytes.is_empty() {
            INTRODUCTION
        } else if bytes.ends_with(b"\n") {
            ""
        } else {
            "\n"
        };
        let heading = if section == UNSORTED { String::new() } else { format!("[{UNSORTED}]\n") };
        Self {
            path,
            sections,
            preamble: format!("{start}{heading}"),
            error,
            is_utf16: bytes.contains(&0),
            warnings,
        }
    }

    /// Adds `name` to the file unless it is listed. The file is only ever appended to, so that the
    /// user's sorting is kept and several processes can share the file.
    fn append(&mut self, name: &str) -> io::Result<()> {
        match &self.error {
            Some((kind, cause)) if *kind != ErrorKind::NotFound => {
                return Err(io::Error::other(cause.clone()));
            }
            _ if self.sections.contains_key(name) => return Ok(()),
            _ if self.is_utf16 => return Err(io::Error::other("it is not UTF-8")),
            _ => {}
        }
        let reads_back = meaningful_lines(name) == [(1, name.to_owned())]
            && !name.starts_with(['[', '"'])
            && !name.contains(char::REPLACEMENT_CHARACTER)
            && text::one_line(name) == name;
        // A name that would not read back as it is gets written as a JSON string. There `#` is
        // escaped because it could start a comment, and U+FFFD because it marks a line in another
        // encoding.
        let json = || serde_json::Value::from(name).to_string();
        let quoted = || json().replace('#', "\\u0023").replace('\u{fffd}', "\\ufffd");
        let text =
            format!("{}{}\n", self.preamble, if reads_back { name.to_owned() } else { quoted() });
        let open = || os::open_regular(File::options().create(true).append(true), &self.path);
        let mut file = files::in_folder(self.path.parent().unwrap_or(Path::new("")), open)?;
        os::check_file_size(file.metadata()?.len() + text.len() as u64)?;
        file.write_all(text.as_bytes())?;
        self.preamble.clear();
        self.sections.insert(name.to_owned(), String::new());
        Ok(())
    }
}

impl FunctionList {
    /// Adds `name` to the file, if `FUNCTION_LIST=write`.
    pub(super) fn add(&self, settings: &Settings, reporter: &Reporter, name: &str) {
        self.access(settings, reporter, FunctionListMode::Write, &|list| {
            list.append(name).map(|()| None)
        });
    }

    /// Returns the section that lists `name`, if `FUNCTION_LIST=read`.
    pub(super) fn section(
        &self,
        settings: &Settings,
        reporter: &Reporter,
        name: &str,
    ) -> Option<String> {
        self.access(settings, reporter, FunctionListMode::Read, &|list| match &list.error {
            Some((_, cause)) => {
                Err(io::Error::other(format!("{cause}; FUNCTION_LIST=write makes one")))
            }
            None => Ok(list.sections.get(name).filter(|section| !section.is_empty()).cloned()),
        })
    }

    /// Runs `access` on the file if `FUNCTION_LIST` is `mode`. Notices are reported after the lock
    /// is released, because they may call the host's sink.
    fn access(
        &self,
        settings: &Settings,
        reporter: &Reporter,
        mode: FunctionListMode,
        access: &dyn Fn(&mut ListFile) -> io::Result<Option<String>>,
    ) -> Option<String> {
        if settings.function_list != mode {
            return None;
        }
        let path = settings.function_list_path();
        let (result, warnings) = {
            let mut loaded = self.0.lock();
            loaded.take_if(|loaded| loaded.path != path);
            let list = loaded.get_or_insert_with(|| ListFile::read(path.clone()));
            let result = access(list);
            if mode == FunctionListMode::Write && result.is_ok() {
                list.error = None;
            }
            (result, std::mem::take(&mut list.warnings))
        };
        for warning in &warnings {
            reporter.notice(warning);
        }
        let verb = if mode == FunctionListMode::Read { "read from" } else { "written to" };
        let shown = path.display();
        reporter.notice(&match &result {
            Ok(_) => format!("the function list is {verb} {shown}"),
            Err(error) => format!("the function list cannot be {verb} {shown}: {error}"),
        });
        result.ok().flatten()
    }
}
