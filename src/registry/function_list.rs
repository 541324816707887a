//! The function list file: the compiler lists its functions, and the user sorts them into sections.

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
/// Where new functions go. It stands for no section.
const UNSORTED: &str = "unsorted";
/// A file with more bad lines than this is most likely the wrong file.
const MAX_WARNINGS: usize = 20;
const INTRODUCTION: &str =
    "# Move a function under a heading such as [force-inline], then run with FUNCTION_LIST=read.\n";

#[derive(Default)]
pub(super) struct FunctionList(Mutex<Option<Loaded>>);

#[derive(Default)]
struct Loaded {
    path: PathBuf,
    sections: BTreeMap<String, String>,
    /// What must precede the next name that is appended.
    lead: String,
    /// Why the file cannot be used.
    fault: Option<(ErrorKind, String)>,
    is_utf16: bool,
    /// About single lines, until they are said.
    warnings: Vec<String>,
}

impl Loaded {
    fn read(path: PathBuf) -> Self {
        let bytes = read_limited(&path, MAX_FILE_BYTES);
        let mut fault = bytes.as_ref().err().map(|error| (error.kind(), error.to_string()));
        let bytes = bytes.unwrap_or_default();
        let text = text::decode_lossy(&bytes)
            .inspect_err(|cause| fault = Some((ErrorKind::InvalidData, cause.to_string())))
            .unwrap_or_default();
        let (mut sections, mut section) = (BTreeMap::new(), String::new());
        let mut warnings = Vec::new();
        for (number, line) in meaningful_lines(&text) {
            let mut warn = |fault: &str| {
                if warnings.len() < MAX_WARNINGS {
                    warnings.push(format!("{}:{number}: {fault}", path.display()));
                }
            };
            match line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                Some(heading) => section = heading.trim().to_lowercase().replace(['_', ' '], "-"),
                // Its functions must not join the section above.
                None if line.starts_with('[') => {
                    warn(
                        "expected `[SECTION]`, or a name in double quotes; the functions under it are in no section",
                    );
                    section.clear();
                }
                None if line.contains(char::REPLACEMENT_CHARACTER) => warn(NOT_UTF8),
                None => {
                    let name = serde_json::from_str(&line).unwrap_or(line);
                    // A copy under a heading counts for more than the line it was copied from.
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
            lead: format!("{start}{heading}"),
            fault,
            is_utf16: bytes.contains(&0),
            warnings,
        }
    }

    /// Appends, so that the user's sorting stays and several processes can share the file.
    fn append(&mut self, name: &str) -> io::Result<()> {
        match &self.fault {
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
        // A `#` could start a comment, and U+FFFD marks a line in another encoding.
        let json = || serde_json::Value::from(name).to_string();
        let quoted = || json().replace('#', "\\u0023").replace('\u{fffd}', "\\ufffd");
        let text =
            format!("{}{}\n", self.lead, if reads_back { name.to_owned() } else { quoted() });
        let open = || os::open_regular(File::options().create(true).append(true), &self.path);
        let mut file = files::in_folder(self.path.parent().unwrap_or(Path::new("")), open)?;
        os::check_file_size(file.metadata()?.len() + text.len() as u64)?;
        file.write_all(text.as_bytes())?;
        self.lead.clear();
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

    /// The section that holds `name`, if `FUNCTION_LIST=read`.
    pub(super) fn section(
        &self,
        settings: &Settings,
        reporter: &Reporter,
        name: &str,
    ) -> Option<String> {
        self.access(settings, reporter, FunctionListMode::Read, &|list| match &list.fault {
            Some((_, cause)) => {
                Err(io::Error::other(format!("{cause}; FUNCTION_LIST=write makes one")))
            }
            None => Ok(list.sections.get(name).filter(|section| !section.is_empty()).cloned()),
        })
    }

    fn access(
        &self,
        settings: &Settings,
        reporter: &Reporter,
        mode: FunctionListMode,
        access: &dyn Fn(&mut Loaded) -> io::Result<Option<String>>,
    ) -> Option<String> {
        let path = (settings.function_list == mode).then(|| settings.function_list_path())?;
        let (result, warnings) = {
            let mut loaded = self.0.lock();
            loaded.take_if(|loaded| loaded.path != path);
            let list = loaded.get_or_insert_with(|| Loaded::read(path.clone()));
            let result = access(list);
            if mode == FunctionListMode::Write && result.is_ok() {
                list.fault = None;
            }
            (result, std::mem::take(&mut list.warnings))
        };
        warnings.iter().for_each(|warning| reporter.notice(warning));
        let (verb, shown) = (
            if mode == FunctionListMode::Read { "read from" } else { "written to" },
            path.display(),
        );
        reporter.notice(&match &result {
            Ok(_) => format!("the function list is {verb} {shown}"),
            Err(error) => format!("the function list cannot be {verb} {shown}: {error}"),
        });
        result.ok().flatten()
    }
}
