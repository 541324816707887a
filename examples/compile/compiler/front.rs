//! naga's part: parse, validate, compact and emit.

use super::settings::{Bounds, Options};
use super::{Source, verify};
use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use rspirv::binary::{DecodeError, ParseState};
use shaderdump::{DumpType, Passes, Print, Printer, Shader, attach, check, fail, opt_pass, text};
use std::error::Error;

pub fn translate(sh: &Shader, source: Source<'_>) -> Result<Vec<u32>, Box<dyn Error>> {
    let options: Options = sh.options();
    if sh.cache_key() != 0 {
        attach!(sh, "options", text("txt", &format!("{options:#?}\n")));
    }
    let mut module = parse(sh, source)?;
    let passes =
        sh.passes(Printer::debug("naga").keeping_clones().verified_by(verify::naga_module));
    if let Some(wanted) = &options.entry_point {
        if module.entry_points.iter().all(|entry| entry.name != *wanted) {
            let error = format!("there is no entry point `{wanted}`");
            fail!(passes, error, ir = &module);
            return Err(error.into());
        }
        module.entry_points.retain(|entry| entry.name == *wanted);
    }
    passes.dump(DumpType::TRANSLATED_IR_TEXT, "parsed", &module);

    let is_text = matches!(source, Source::Wgsl(_));
    let mut info = validate(&passes, &module, is_text)?;
    if opt_pass!(passes, "compact", ir = &mut module, compact(ir)) {
        info = validate(&passes, &module, is_text)?;
    }
    let options = writer_options(&options);
    Ok(check!(passes, "emit", ir = &module, spv::write_vec(ir, &info, &options, None))?)
}

fn parse(sh: &Shader, source: Source<'_>) -> Result<naga::Module, Box<dyn Error>> {
    match source {
        Source::Wgsl(original) => {
            let edited = sh.override_text("input", "wgsl");
            let wgsl = edited.as_deref().unwrap_or(original);
            let parsed = check!(
                sh,
                "parse",
                naga::front::wgsl::parse_str(wgsl),
                offset = |error| { Some(error.labels().next()?.0.to_range()?.start) }
            );
            Ok(parsed?)
        }
        Source::Spirv(original) => {
            let edited = sh.override_bytes("input", "spv");
            let module = edited.as_deref().unwrap_or(original);
            // naga does not say where a module is broken, but rspirv does.
            check!(sh, "decode", rspirv::dr::load_bytes(module), offset = offset_of)?;
            let options =
                naga::front::spv::Options { adjust_coordinate_space: false, ..Default::default() };
            Ok(check!(sh, "parse", naga::front::spv::parse_u8_slice(module, &options))?)
        }
    }
}

fn offset_of(error: &ParseState) -> Option<usize> {
    use ParseState::*;
    match *error {
        HeaderIncomplete(_) | HeaderIncorrect | EndiannessUnsupported => Some(0),
        WordCountZero(offset, _) | OpcodeUnknown(offset, ..) | TypeUnsupported(offset, _) => {
            Some(offset)
        }
        // These point just past the instruction.
        OperandExpected(offset, _) | OperandExceeded(offset, _) => offset.checked_sub(4),
        OperandError(DecodeError::StreamExpected(offset) | DecodeError::LimitReached(offset)) => {
            offset.checked_sub(4)
        }
        _ => None,
    }
}

fn validate(
    passes: &Passes<impl Print<naga::Module>>,
    module: &naga::Module,
    spans_are_bytes: bool,
) -> Result<ModuleInfo, Box<dyn Error>> {
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
    let info = check!(
        passes,
        "validate",
        ir = module,
        validator.validate(ir),
        offset = |error| if spans_are_bytes {
            Some(error.spans().last()?.0.to_range()?.start)
        } else {
            None
        }
    );
    Ok(info?)
}

/// naga does not say whether it removed anything, so this counts.
fn compact(module: &mut naga::Module) -> bool {
    let size = |module: &naga::Module| {
        let functions = module.functions.iter().map(|(_, function)| function);
        let bodies = functions.chain(module.entry_points.iter().map(|entry| &entry.function));
        let globals = module.types.len() + module.constants.len() + module.overrides.len();
        let values = module.global_variables.len() + module.global_expressions.len();
        globals + values + bodies.map(|function| 1 + function.expressions.len()).sum::<usize>()
    };
    let before = size(module);
    naga::compact::compact(module, naga::compact::KeepUnused::No);
    size(module) != before
}

fn writer_options(options: &Options) -> spv::Options<'static> {
    let policy = match options.bounds {
        Bounds::Unchecked => BoundsCheckPolicy::Unchecked,
        Bounds::Clamp => BoundsCheckPolicy::Restrict,
        Bounds::ReadZero => BoundsCheckPolicy::ReadZeroSkipWrite,
    };
    spv::Options {
        lang_version: (1, options.spirv_minor),
        flags: spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS,
        bounds_check_policies: BoundsCheckPolicies {
            index: policy,
            buffer: policy,
            ..Default::default()
        },
        force_loop_bounding: options.bound_loops,
        ..Default::default()
    }
}
