//! One program on its way through the driver.

use super::code::{Code, stage_kind};
use super::program::Program;
use crate::settings::DUMPS;
use ash::vk;
use shaderdump::{DumpType, Shader, attach, bytes, dump, message, metric, text};
use shaderdump_format::names::{INPUT_LABEL, attachment_file};
use shaderdump_format::pipeline::{Call, DESCRIPTION_LABEL};
use std::fmt::Display;
use std::sync::Arc;

pub(crate) struct Compile {
    /// Its code is what the driver is to get, so after any override.
    pub(crate) program: Program,
    /// The places of the stages that have an override.
    pub(crate) replaced: Vec<usize>,
    shader: Shader,
    stage: Option<shaderdump::Stage>,
}

impl Compile {
    /// When this returns, all that a crash should leave is on disk. A program with no code is in no run.
    pub(crate) fn begin(program: Program) -> Self {
        let shader = input_of(&program).map_or_else(Shader::default, |code| {
            let about = &program.description;
            let variant = about.variant.as_ref().map(|variant| variant as &dyn Display);
            match about.call {
                // Most drivers only copy a module, and compile it with its pipeline.
                Call::Module => DUMPS.shader_for_failures(&about.name, bytes("spv", &code.bytes)),
                _ => DUMPS.shader(&about.name, bytes("spv", &code.bytes), variant),
            }
        });
        let mut compile = Self { program, replaced: Vec::new(), shader, stage: None };
        if compile.program.description.call != Call::Module {
            compile.take_overrides();
        }
        compile.hand_over();
        compile
    }

    /// For a module that no pipeline used, so that `DUMP` still saves every shader.
    pub(crate) fn dump_alone(name: &str, code: &Code) {
        if DUMPS.should_bypass_cache() {
            DUMPS.shader(name, bytes("spv", &code.bytes), None).finish();
        }
    }

    fn take_overrides(&mut self) {
        let Program { description, codes } = &mut self.program;
        let own =
            description.stages.iter().zip(codes).enumerate().filter(|(_, (it, _))| !it.is_linked);
        for (at, (stage, code)) in own {
            let label = if stage.label == description.input { INPUT_LABEL } else { &stage.label };
            // A failure's folder has the other stages as attachments.
            let attached = || self.shader.override_bytes(&attachment_file(label), "spv");
            if let Some(edited) = self.shader.override_bytes(label, "spv").or_else(attached) {
                *code = Some(Code::of(&edited));
                self.replaced.push(at);
            }
        }
    }

    fn hand_over(&self) {
        let (Self { program, shader, .. }, about) = (self, &self.program.description);
        for (stage, code) in program.stages().filter(|(stage, _)| stage.label != about.input) {
            let Some(code) = code else { continue };
            attach!(shader, &stage.label, bytes("spv", &code.bytes));
            dump!(shader, DumpType::ASM_BC, &stage.label, bytes("spv", &code.bytes));
        }
        attach!(shader, DESCRIPTION_LABEL, text("json", &program.json()));
        dump!(shader, DumpType::ASM_TEXT, DESCRIPTION_LABEL, text("json", &program.json()));
        metric!(
            shader,
            "words",
            program.codes.iter().flatten().map(|it| it.bytes.len() / 4).sum::<usize>()
        );
        if about.batch > 1 {
            message!(
                shader,
                "it is one of {} in one call, and its time is that call's",
                about.batch
            );
        }
    }

    /// Starts the clock. The call into the driver comes next.
    pub(crate) fn open(&mut self) {
        self.stage = Some(self.shader.stage(self.program.description.call.name()));
    }

    /// Stops the clock of one that the driver did not refuse.
    pub(crate) fn close(&mut self) {
        self.stage.take().into_iter().for_each(shaderdump::Stage::end);
    }

    pub(crate) fn refuse(&mut self, result: vk::Result) {
        let lacking = self
            .program
            .stages()
            .find(|(stage, code)| code.is_some_and(|it| it.lacks_entry_point(stage)));
        let cause = lacking.map(|(stage, _)| {
            format!(
                ": the module has no {} entry point `{}`",
                stage_kind(stage.stage).0,
                stage.entry
            )
        });
        if let Some(stage) = self.stage.take() {
            stage.fail(format_args!("VK_{result:?}{}", cause.unwrap_or_default()));
        }
    }

    pub(crate) fn finish(mut self) -> Program {
        self.close();
        self.shader.finish();
        self.program
    }
}

fn input_of(program: &Program) -> Option<&Arc<Code>> {
    program.stages().find(|(stage, _)| stage.label == program.description.input)?.1
}
