//! Failure capture with no library: only the system calls that no way of doing it can go without.
//!
//! It has no lock, no record of the settings, no care for a cut input or a closed descriptor, and
//! does not say when a step ends. So it shows how much of a target is left for all of that.

use crate::compiler::to_bytes;
use crate::dumps::pipeline;
use crate::timing::Shader;
use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy::Restrict};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use rspirv::binary::Assemble;
use std::fs::{self, File};
use std::hint::black_box;
use std::os::unix::fs::FileExt;
use tempfile::TempDir;

/// The example compiler's work. `begin` hears the name of each step.
pub fn compile((_, wgsl): &Shader, begin: impl Fn(&str)) {
    let validate = |module: &naga::Module| {
        begin("validate");
        let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
        validator.validate(module).expect("a valid shader")
    };
    begin("parse");
    let mut module = naga::front::wgsl::parse_str(wgsl).expect("WGSL");
    validate(&module);
    begin("compact");
    naga::compact::compact(&mut module, naga::compact::KeepUnused::No);
    let info = validate(&module);
    begin("emit");
    let options = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS,
        bounds_check_policies: BoundsCheckPolicies {
            index: Restrict,
            buffer: Restrict,
            ..Default::default()
        },
        ..Default::default()
    };
    let words = spv::write_vec(&module, &info, &options, None).expect("SPIR-V");
    begin("load");
    let mut module = rspirv::dr::load_words(words).expect("naga writes SPIR-V");
    begin("optimize");
    pipeline(|name, run| {
        begin(name);
        run(&mut module)
    });
    begin("assemble");
    black_box(to_bytes(&module.assemble()));
}

fn overwrite(file: &File, text: &str) {
    file.write_all_at(text.as_bytes(), 0).expect("room on the disk");
}

pub struct Files {
    folder: TempDir,
    input: File,
    stage: File,
}

impl Files {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().expect("a temp folder");
        let [input, stage] = ["kept.wgsl", "kept.stage"]
            .map(|name| File::create(folder.path().join(name)).expect("a file"));
        Self { folder, input, stage }
    }

    pub fn compile_with_new(&self, shader: &Shader) {
        let [input, stage] =
            ["wgsl", "stage"].map(|end| self.folder.path().join(shader.0).with_extension(end));
        fs::write(&input, &shader.1).expect("a file");
        let file = File::create(&stage).expect("a file");
        compile(shader, |name| overwrite(&file, name));
        [input, stage].into_iter().for_each(|path| fs::remove_file(path).expect("our file"));
    }

    pub fn compile_with_kept(&self, shader: &Shader) {
        overwrite(&self.input, &shader.1);
        self.input.set_len(shader.1.len() as u64).expect("our file");
        compile(shader, |name| overwrite(&self.stage, name));
        overwrite(&self.stage, "idle");
    }
}
