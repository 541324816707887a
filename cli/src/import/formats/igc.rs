//! The folder that Intel's IGC fills under `IGC_ShaderDumpEnableAll=1`, or with less under `IGC_ShaderDumpEnable=1`.
//!
//! ```text
//! OCL_asm<hash>.spv                              the input
//! OCL_asm<hash>_beforeUnification.ll             the first IR
//! OCL_asm<hash>_0095_OPT_after_Name.ll           what LLVM printed after pass 95
//! OCL_asm<hash>_optimized.ll                     the IR after a whole phase
//! OCL_asm<hash>_simd32_entry_0001.asm            the code
//! ```

use super::llvm_ir::{LlvmPrints, Shape, note_callers};
use crate::expression::expression;
use crate::import::importer::{Identity, Importer};
use crate::import::log::Log;
use crate::import::print::Moment;
use crate::import::writer::NewFile;
use anyhow::{Context, Result, ensure};
use regex::Regex;
use shaderdump::DumpType;
use shaderdump_format::files;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{Kind, Line, Outcome};
use shaderdump_format::names::INPUT_LABEL;
use shaderdump_store::Status;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r"(?x)^(?<shader> [A-Za-z]+_asm (?<hash>[0-9a-f]{16}) (?:_[a-z]+[0-9a-f]{16})* )
        (?: (?<retry>\w*?) _(?<number>[0-9]{4,9}) _[A-Za-z0-9]+ _(?<when>after|before) _(?<pass>.+) \.ll
          | _?(?<label>.*) \.(?<extension>\w+) )$",
    )
});
const FIRST_IR: &str = "beforeUnification";
/// The files with the IR after each phase. They only repeat the last pass's, if that was dumped.
const PHASES: [&str; 3] = ["afterUnification", "optimized", "codegen"];

pub fn is_dump(name: &str) -> bool {
    NAME.is_match(name)
}

/// The names of one shader's files.
#[derive(Default)]
struct ShaderFiles<'a> {
    hash: Hash,
    /// By the number of the pass.
    passes: BTreeMap<u32, Vec<(&'a str, Moment<'a>)>>,
    /// By label and extension.
    others: BTreeMap<(&'a str, &'a str), &'a str>,
}

pub fn read(folder: &Path, names: &[String], importer: &mut Importer<'_>) -> Result<()> {
    let mut shaders = BTreeMap::<String, ShaderFiles<'_>>::new();
    for name in names {
        let Some(found) = NAME.captures(name) else { continue };
        let group = |group: &str| found.name(group).map_or("", |it| it.as_str());
        let shader = shaders.entry(format!("{}{}", group("shader"), group("retry"))).or_default();
        shader.hash = Hash(u64::from_str_radix(group("hash"), 16)?);
        let moment = if group("when") == "after" { Moment::After } else { Moment::Before };
        match group("number").parse() {
            Ok(number) => {
                shader.passes.entry(number).or_default().insert(0, (name, moment(group("pass"))))
            }
            Err(_) => _ = shader.others.insert((group("label"), group("extension")), name),
        }
    }
    for (name, shader) in &shaders {
        let identity = Identity { key: 0, name: Some(name), hash: Some(shader.hash) };
        ShaderReader { folder, identity, importer, prints: LlvmPrints::default() }.read(shader)?;
        importer.end_current()?;
    }
    Ok(())
}

struct ShaderReader<'a, 'w> {
    folder: &'a Path,
    identity: Identity<'a>,
    importer: &'a mut Importer<'w>,
    prints: LlvmPrints,
}

impl ShaderReader<'_, '_> {
    fn read(&mut self, ShaderFiles { passes, others, .. }: &ShaderFiles<'_>) -> Result<()> {
        if let Some(name) = others.get(&("", "spv")) {
            self.add_file(name, INPUT_LABEL, "spv", DumpType::ASM_BC)?;
        }
        if let Some(name) = others.get(&(FIRST_IR, "ll")) {
            self.add_ir(name, Moment::Before("first-pass"))?;
            // That is only the dump's label, and no pass.
            self.importer.compile(&self.identity)?.open_pass = None;
        }
        let mut expected = 0;
        for (number, files) in passes {
            if *number != expected {
                let line = Line {
                    outcome: Some(Outcome::Done),
                    ..Line::new(Kind::Pass, "passes-with-no-file")
                };
                self.importer.compile(&self.identity)?.add_unprinted(None, line, None)?;
            }
            expected = number + 1;
            for (name, moment) in files {
                self.add_ir(name, *moment)?;
            }
        }
        for phase in PHASES.into_iter().filter(|_| passes.is_empty()) {
            if let Some(name) = others.get(&(phase, "ll")) {
                self.add_ir(name, Moment::After(phase))?;
            }
        }
        for wanted in ["visaasm", "asm"] {
            for (&(label, extension), name) in others.iter().filter(|((_, it), _)| *it == wanted) {
                self.add_file(name, label, extension, DumpType::ISA_TEXT)?;
            }
        }
        // A folder does not say why a compile has no code.
        let has_code = others.keys().any(|(_, extension)| ["asm", "progbin"].contains(extension));
        self.importer.compile(&self.identity)?.end =
            Some(if has_code { Status::Ok } else { Status::Unfinished });
        Ok(())
    }

    /// A stranger's folder must not get another file of the user's copied into a run.
    fn path(&self, name: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        ensure!(!path.is_symlink(), "{name} is a link, so it is not opened");
        Ok(path)
    }

    /// Adds a file that is a form of the shader. The code for each entry point and width is a part.
    fn add_file(
        &mut self,
        name: &str,
        label: &str,
        extension: &str,
        dump_type: DumpType,
    ) -> Result<()> {
        let bytes = files::read(&self.path(name)?, files::MAX_DUMP_BYTES)?;
        let file = NewFile {
            dump_type: dump_type.name(),
            extension,
            bytes: &bytes,
            hash: Hash::of(&bytes),
        };
        let (label, part) =
            if dump_type == DumpType::ISA_TEXT { (extension, Some(label)) } else { (label, None) };
        self.importer.in_file(name);
        self.importer.compile(&self.identity)?.add_artifact(
            label,
            part.filter(|it| !it.is_empty()),
            file,
        )
    }

    fn add_ir(&mut self, name: &str, moment: Moment<'_>) -> Result<()> {
        let (file, _) = files::open(&self.path(name)?, u64::MAX)?;
        self.importer.in_file(name);
        self.add_prints(&mut Log::new(file)?, moment).with_context(|| format!("in {name}"))
    }

    fn add_prints(&mut self, log: &mut Log<'_>, moment: Moment<'_>) -> Result<()> {
        // The file's own name is in a comment, between two rules. With it, every pass would seem to change the IR.
        if log.line().is_some_and(|line| line.starts_with(b"; ----")) {
            (0..3).try_for_each(|_| log.advance())?;
        }
        while log.line().is_some() {
            match self.prints.read(log)? {
                Shape::Nothing => self.importer.skip_line(log)?,
                _ => self.prints.record(moment, &[], &self.identity, log, self.importer)?,
            }
        }
        self.prints.forget_function();
        // What shows a pass on the call graph may come after its functions.
        if let (true, Moment::After(pass)) = (std::mem::take(&mut self.prints.is_on_scc), moment) {
            note_callers(pass, Outcome::Unchanged, true, self.importer.compile(&self.identity)?);
        }
        Ok(())
    }
}
