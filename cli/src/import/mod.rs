//! Turns what a compiler prints about its passes into an ordinary run.
//!
//! ```text
//! log        the lines of a file, without colours and carriage returns
//! print      one print of the IR, and its functions
//! formats/   one reader for each compiler: finds the headings, and where each print of the IR ends
//! importer   gives each print to its compile, and makes messages, errors and crashes of all other lines
//! compile    decides what a print shows of its pass, and which sequence it belongs to
//! selection  tells whether the log may have only some of the passes
//! writer     the files and the index, through the library's own writer
//! ```
//!
//! A log may have gigabytes, so only the print that is being read is in memory. Of earlier prints, only hashes are.
//!
//! To add a format, write its reader in `formats/`, and add it to [`FORMATS`].

// Each group imports only from the groups below it.
mod formats;

mod importer;

mod compile;

mod selection;

mod log;
mod other_output;
mod print;
mod writer;

pub use formats::{FORMATS, Format};
pub use importer::Summary;
pub use selection::PrintedPasses;
pub use writer::RunWriter;

use anyhow::{Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use formats::Reader;
use importer::Importer;
use log::Log;
use other_output::{crash_in, first_error};
use shaderdump_format::files;
use shaderdump_format::text::excerpt;
use std::io::{Cursor, Read};
use std::path::Path;

/// A log's format must show within this many bytes, since they are kept until it does.
const HEAD_BYTES: u64 = 16 << 20;

/// Imports the log `name`. With no `format`, the log must have the marks of exactly one.
pub fn import_log(
    name: &str,
    source: impl Read,
    format: Option<&'static Format>,
    printed: PrintedPasses,
    writer: &RunWriter,
) -> Result<Summary> {
    // PowerShell writes a redirected stream as UTF-16.
    let mut source =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let mut head = Vec::new();
    source.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    let format = format.map_or_else(|| recognise(&head), Ok)?;
    let Reader::Log { read, heading_of, .. } = format.reader else {
        bail!("the format {} is that of a folder", format.name);
    };
    let mut importer = Importer::new(writer, name, format.name);
    importer.has_all_passes = printed == PrintedPasses::All;
    if let (Some(heading_of), PrintedPasses::Unknown) = (heading_of, printed) {
        importer.may_lack_passes = selection::may_lack_passes(&head, heading_of)?;
    }
    read(&mut Log::new(Cursor::new(head).chain(source))?, &mut importer)?;
    finish(importer, format)
}

/// Imports a folder of dumps.
pub fn import_folder(
    folder: &Path,
    format: Option<&'static Format>,
    writer: &RunWriter,
) -> Result<Summary> {
    let names = files::names(folder)?;
    let fits = |format: &&Format| matches!(format.reader, Reader::Folder { is_dump, .. } if names.iter().any(|name| is_dump(name)));
    let Some(format) = format.or_else(|| FORMATS.iter().find(fits)) else { bail!(no_format()) };
    let Reader::Folder { read, .. } = format.reader else {
        bail!("the format {} is that of a log, so name the logs in this folder", format.name);
    };
    let mut importer = Importer::new(writer, &folder.to_string_lossy(), format.name);
    read(folder, &names, &mut importer)?;
    finish(importer, format)
}

fn finish(importer: Importer<'_>, format: &Format) -> Result<Summary> {
    let summary = importer.finish()?;
    ensure!(
        summary.dumps > 0,
        "it has no IR in the format {}, which comes from {}",
        format.name,
        format.origin
    );
    Ok(summary)
}

fn recognise(head: &[u8]) -> Result<&'static Format> {
    let (mut log, mut found) = (Log::new(head)?, Vec::<&Format>::new());
    while let Some(line) = log.line() {
        for format in &FORMATS {
            if matches!(format.reader, Reader::Log { is_mark, .. } if is_mark(line))
                && found.iter().all(|known| known.name != format.name)
            {
                found.push(format);
            }
        }
        log.advance()?;
    }
    match found[..] {
        [] => {
            let text = String::from_utf8_lossy(head);
            let error =
                crash_in(&text).map(|it| it.message).or(first_error(&text).map(str::to_owned));
            let cause = error.map(|it| {
                format!(
                    "the compiler may have stopped before its first print, with `{}`; ",
                    excerpt(&it)
                )
            });
            bail!("{}{}", cause.unwrap_or_default(), no_format())
        }
        [only] => Ok(only),
        _ => {
            let names = Vec::from_iter(found.iter().map(|format| format.name));
            bail!("it has dumps of {}; choose one with --format", names.join(" and "))
        }
    }
}

fn no_format() -> String {
    let lines = FORMATS.iter().map(|format| format!("\n  {:10} {}", format.name, format.origin));
    format!(
        "no known format shows at its start. These are the formats:{}",
        String::from_iter(lines)
    )
}
