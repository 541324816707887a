//! Gets the guilty pass into the command line of `spirv-opt`.
//!
//! `-O` stands for some forty passes, and only once those are spelt out can any be dropped. Even then the
//! guilty pass often needs others before it, as `--ccp` needs the inliner to bring two constants together. So
//! those are run once, and their output becomes the input.

use super::test::FailureTest;
use super::validity::SpirvVal;
use crate::process::{CommandLine, Environment, SHARED_PREFIX};
use crate::replay::{DEFAULT_TIMEOUT, StockCommand};
use crate::stock::{Argument, Build, Role};
use anyhow::Result;
use shaderdump_spirv::UndefinedBehaviour;
use std::ffi::OsString;

fn is_spirv_opt(command: &StockCommand) -> bool {
    let program =
        command.program.last().map_or("", |path| path.rsplit(['/', '\\']).next().unwrap_or(path));
    program.contains("spirv-opt") && !command.is_script()
}

/// The passes that `help`, the text of `spirv-opt --help`, lists for `option`. Each is on a line of its own,
/// which starts with a tab.
fn passes_of(option: &str, help: &str) -> Vec<Argument> {
    let below = help.lines().skip_while(|line| line.trim() != option).skip(1);
    let section = below.take_while(|line| !line.starts_with("  -"));
    let passes = section.filter(|line| line.starts_with('\t'));
    passes.map(|pass| Argument::flag(format!("--{}", pass.trim()))).collect()
}

/// `build` with its `-O` and `-Os` spelt out, if it has any and then still fails.
pub(super) fn spelt_out(
    test: &FailureTest<'_>,
    command: &StockCommand,
    build: &Build,
) -> Result<Option<Build>> {
    let is_recipe = |argument: &Argument| ["-O", "-Os"].contains(&&*argument.option);
    if !is_spirv_opt(command) || !build.arguments.iter().any(is_recipe) {
        return Ok(None);
    }
    let words = command.program.iter().map(OsString::from).chain(["--help".into()]);
    let environment = Environment::inherited(SHARED_PREFIX);
    let (_, help) = CommandLine::new(words.collect()).run_contained(
        &environment,
        DEFAULT_TIMEOUT,
        test.runner.interrupt(),
    )?;
    let spell_out = |argument: &Argument| match is_recipe(argument) {
        true => passes_of(&argument.option, &help),
        false => vec![argument.clone()],
    };
    let spelt =
        Build { arguments: build.arguments.iter().flat_map(spell_out).collect(), ..build.clone() };
    Ok(test.fails_as(&spelt)?.then_some(spelt))
}

/// `build` with as many of its first passes as can be run on its input beforehand, while it still fails.
pub(super) fn with_first_passes_applied(
    test: &FailureTest<'_>,
    command: &StockCommand,
    build: &Build,
) -> Result<Option<Build>> {
    let (input, interrupt) = (&build.files[build.input()], test.runner.interrupt());
    let options = (0..build.arguments.len()).filter(|at| build.arguments[*at].role == Role::Other);
    let options = Vec::from_iter(options);
    if !is_spirv_opt(command) || options.len() < 2 {
        return Ok(None);
    }
    let Some(validator) = SpirvVal::find(input, interrupt)? else { return Ok(None) };
    let undefined = UndefinedBehaviour::of(input);
    for count in (1..options.len()).rev() {
        let without = |dropped: &[usize]| {
            let kept = build.arguments.iter().enumerate().filter(|(at, _)| !dropped.contains(at));
            Build { arguments: kept.map(|(_, it)| it.clone()).collect(), ..build.clone() }
        };
        let (first, mut rest) = (without(&options[count..]), without(&options[..count]));
        let Some(code) = command.compile(&first, test.timeout, interrupt)? else { continue };
        let is_defined =
            test.allows_undefined || UndefinedBehaviour::of(&code).is_within(&undefined);
        if is_defined && validator.accepts(&code)? {
            rest.files.insert(build.input().to_owned(), code.into());
            if test.fails_as(&rest)? {
                return Ok(Some(rest));
            }
        }
    }
    Ok(None)
}
