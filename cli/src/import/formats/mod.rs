//! One reader for each compiler's way of printing its IR.

mod igc;
mod llvm;
mod mlir;
mod nir;
mod slang;
mod spirv_opt;

mod llvm_ir;

use super::importer::Importer;
use super::log::Log;
use super::selection::HeadingReader;
use anyhow::Result;
use std::path::Path;

pub struct Format {
    /// The value of `--format`.
    pub name: &'static str,
    /// How to get such a log.
    pub origin: &'static str,
    pub(super) reader: Reader,
}

#[derive(Clone, Copy)]
pub(super) enum Reader {
    Log {
        /// Whether a line shows that a log is of this format.
        is_mark: fn(&[u8]) -> bool,
        /// `None` if the compiler cannot print only some of its passes.
        heading_of: Option<HeadingReader>,
        read: fn(&mut Log<'_>, &mut Importer<'_>) -> Result<()>,
    },
    Folder {
        /// Whether the name of a file shows that its folder is of this format.
        is_dump: fn(&str) -> bool,
        /// Also gets the sorted names of the folder's files.
        read: fn(&Path, &[String], &mut Importer<'_>) -> Result<()>,
    },
}

pub static FORMATS: [Format; 6] = [
    Format {
        name: "llvm",
        origin: "opt, llc or DXC with -print-after-all or -print-changed",
        reader: Reader::Log {
            is_mark: llvm::is_heading,
            heading_of: Some(llvm::heading_of),
            read: llvm::read,
        },
    },
    Format {
        name: "mlir",
        origin: "mlir-opt --mlir-print-ir-after-all",
        reader: Reader::Log {
            is_mark: mlir::is_heading,
            heading_of: Some(mlir::heading_of),
            read: mlir::read,
        },
    },
    Format {
        name: "spirv-opt",
        origin: "spirv-opt --print-all",
        reader: Reader::Log {
            is_mark: spirv_opt::is_heading,
            heading_of: None,
            read: spirv_opt::read,
        },
    },
    Format {
        name: "slang",
        origin: "slangc -dump-ir",
        reader: Reader::Log {
            is_mark: slang::is_mark,
            heading_of: Some(slang::heading_of),
            read: slang::read,
        },
    },
    Format {
        name: "nir",
        origin: "a debug build of Mesa with NIR_DEBUG=print",
        reader: Reader::Log { is_mark: nir::begins_print, heading_of: None, read: nir::read },
    },
    Format {
        name: "igc",
        origin: "the folder that IGC_ShaderDumpEnableAll=1 fills",
        reader: Reader::Folder { is_dump: igc::is_dump, read: igc::read },
    },
];
