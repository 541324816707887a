//! Finds the pipelines among a set of modules, and builds each in a process of its own, so that a driver's crash on one
//! does not end the rest.

use super::bare::{BarePipeline, BareStage};
use super::interface::Module;
use anyhow::{Context, Result, bail, ensure};
use ash::vk::ShaderStageFlags as Stage;
use parking_lot::Mutex;
use rayon::prelude::*;
use shaderdump_format::files::{self, MAX_DUMP_BYTES};
use shaderdump_format::names::attachment_file;
use shaderdump_format::pipeline::DESCRIPTION_FILE;
use shaderdump_format::spirv::words;
use shaderdump_format::text::{counted, one_line, os_command_line};
use spirv::ExecutionModel;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

/// `shaderdump-pipeline --one JSON` builds one [`BarePipeline`]. It is for this module, so the usage leaves it out.
pub(super) const ONE_OPTION: &str = "--one";
/// The exit code of `--one` for a pipeline that the driver was not given.
pub(super) const NOT_BUILT: u8 = 3;
/// Ends the last line of a process that has built its pipeline. A driver may exit with 0 before that.
pub(super) const BUILT: &str = "builds it";

/// The words in a file's name that tell its stage, and so are no part of the pipeline's name.
const STAGE_WORDS: &str = "vert vertex vs frag fragment fs ps pixel";

/// The modules with the same name.
#[derive(Default)]
struct Group {
    vertex: Vec<BareStage>,
    fragment: Vec<BareStage>,
}

/// Adds the files at `path`, each with its name. That is its path within the folder that the user gave, without `.spv`.
fn add_files(path: &Path, name: Option<&str>, files: &mut Vec<(String, PathBuf)>) -> Result<()> {
    let cannot_read = || format!("cannot read {}", path.display());
    if name.is_none() {
        path.metadata().with_context(cannot_read)?;
    }
    if !path.is_dir() {
        let own = path.file_name().unwrap_or_default().to_string_lossy();
        files.push((name.unwrap_or(&own).trim_end_matches(".spv").to_owned(), path.to_owned()));
        return Ok(());
    }
    for entry in path.read_dir().with_context(cannot_read)? {
        let entry = entry.with_context(cannot_read)?;
        let own = entry.file_name().to_string_lossy().into_owned();
        if own.to_ascii_lowercase().ends_with(".spv") || entry.file_type()?.is_dir() {
            add_files(
                &entry.path(),
                Some(&name.map_or(own.clone(), |outer| format!("{outer}/{own}"))),
                files,
            )?;
        }
    }
    Ok(())
}

/// `sky` for `sky.vert` or `sky_vs`.
fn without_stage(name: &str) -> &str {
    let is_stage = |word: &str| STAGE_WORDS.split(' ').any(|it| it.eq_ignore_ascii_case(word));
    name.rsplit_once(['.', '_', '-', '/'])
        .filter(|(_, word)| is_stage(word))
        .map_or(name, |(rest, _)| rest)
}

/// The `pipeline.json` of a failure, a crash or a reduction whose input is `file`. A derived layout would hide its fault.
fn saved_description(file: &Path) -> Option<PathBuf> {
    let attached = attachment_file(DESCRIPTION_FILE);
    let places = [
        file.with_file_name(&attached),
        file.with_extension(attached),
        file.with_extension(format!("spv.{DESCRIPTION_FILE}")),
    ];
    places.into_iter().find(|it| it.is_file())
}

/// Each pipeline by its name, or why there is none.
fn find_pipelines(
    files: &[(String, PathBuf)],
    is_one_pair: bool,
) -> Vec<(String, Result<Vec<BareStage>, String>)> {
    let (mut found, mut groups) = (Vec::new(), BTreeMap::<&str, Group>::new());
    for (name, file) in files {
        if let Some(description) = saved_description(file) {
            let command =
                os_command_line(&[], &[Path::new("shaderdump-pipeline"), &description, file]);
            found.push((
                name.clone(),
                Err(format!("it has a saved layout and state; run {command}")),
            ));
            continue;
        }
        let entry_points = files::read(file, MAX_DUMP_BYTES)
            .map_err(anyhow::Error::from)
            .and_then(|bytes| Ok(Module::read(&bytes, &words(&bytes))?.entry_points));
        let entry_points = match entry_points {
            Ok(all) if !all.is_empty() => all,
            other => {
                found.push((
                    name.clone(),
                    Err(other
                        .err()
                        .map_or("it has no entry point".to_owned(), |it| format!("{it:#}"))),
                ));
                continue;
            }
        };
        let computes =
            entry_points.iter().filter(|it| it.model == Some(ExecutionModel::GLCompute)).count();
        for (entry_point, entry) in entry_points.iter().enumerate() {
            let stage =
                |stage: Stage| BareStage { file: file.clone(), entry_point, stage: stage.as_raw() };
            let group = groups.entry(without_stage(name)).or_default();
            match entry.model {
                Some(ExecutionModel::Vertex) => group.vertex.push(stage(Stage::VERTEX)),
                Some(ExecutionModel::Fragment) => group.fragment.push(stage(Stage::FRAGMENT)),
                Some(ExecutionModel::GLCompute) => {
                    let name =
                        if computes == 1 { name.clone() } else { format!("{name}.{}", entry.name) };
                    found.push((name, Ok(vec![stage(Stage::COMPUTE)])));
                }
                _ => found.push((
                    name.clone(),
                    Err("it is no compute, vertex or fragment module".to_owned()),
                )),
            }
        }
    }
    groups.retain(|_, group| !group.vertex.is_empty() || !group.fragment.is_empty());
    let vertices = groups.values().flat_map(|group| group.vertex.clone()).collect::<Vec<_>>();
    // Two files that the user names belong together, whatever they are called.
    if is_one_pair && groups.len() == 2 && vertices.len() == 1 {
        groups.retain(|_, group| group.vertex.is_empty());
        groups.values_mut().for_each(|group| group.vertex.clone_from(&vertices));
    }
    for (name, Group { vertex, fragment }) in groups {
        let stages = match [vertex.len(), fragment.len()] {
            [1, 1] => Ok([vertex, fragment].concat()),
            [0, _] => Err("no vertex module has that name".to_owned()),
            [_, 0] => Err("no fragment module has that name".to_owned()),
            _ => Err("several vertex or fragment entry points have that name".to_owned()),
        };
        found.push((name.to_owned(), stages));
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    found
}

/// What became of one pipeline. The texts are for people.
enum Fate {
    Built,
    Failed(String),
    NotBuilt(String),
}

/// Prints what the child for `name` wrote to stderr. Each child has the same notices, so those are printed once.
fn pass_on(name: &str, stderr: &str) {
    static NOTICES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    for line in stderr.lines().filter(|line| !line.starts_with("shaderdump: dumping to ")) {
        if !line.starts_with("shaderdump: ") {
            eprintln!("{}: {line}", one_line(name));
        } else if NOTICES.lock().insert(line.to_owned()) {
            eprintln!("{line}");
        }
    }
}

fn build_in_child(pipeline: &BarePipeline) -> Result<Fate> {
    let mut child = Command::new(std::env::current_exe()?);
    let output = child.arg(ONE_OPTION).arg(serde_json::to_string(pipeline)?).output()?;
    pass_on(&pipeline.name, &String::from_utf8_lossy(&output.stderr));
    let said =
        String::from_utf8_lossy(&output.stdout).lines().last().unwrap_or_default().to_owned();
    Ok(match output.status.code() {
        Some(0) if said.ends_with(BUILT) => Fate::Built,
        Some(2) => bail!("stopped at {}", one_line(&pipeline.name)),
        Some(code) if code == i32::from(NOT_BUILT) => Fate::NotBuilt(said),
        _ if said.is_empty() => {
            Fate::Failed(format!("the driver ended the process, with {}", output.status))
        }
        _ => Fate::Failed(said),
    })
}

pub(super) fn build_all(paths: &[OsString]) -> Result<ExitCode> {
    let mut files = Vec::new();
    for path in paths {
        add_files(path.as_ref(), None, &mut files)?;
    }
    files.sort();
    files.dedup();
    // Files of one name in several folders go by their paths.
    if files.windows(2).any(|pair| pair[0].0 == pair[1].0) {
        for (name, path) in &mut files {
            *name = path.to_string_lossy().trim_end_matches(".spv").to_owned();
        }
    }
    let is_one_pair = paths.len() == 2 && paths.iter().all(|path| Path::new(path).is_file());
    let build = |(name, stages): (String, Result<Vec<BareStage>, String>)| match stages {
        Ok(stages) => Ok((name.clone(), build_in_child(&BarePipeline { name, stages })?)),
        Err(why) => Ok((name, Fate::NotBuilt(why))),
    };
    let fates = find_pipelines(&files, is_one_pair)
        .into_par_iter()
        .with_max_len(1)
        .map(build)
        .collect::<Result<Vec<_>>>()?;
    let (mut built, mut failed, mut left_out, mut out) = (0, 0, 0, std::io::stdout());
    for (name, fate) in fates {
        let (count, text) = match fate {
            Fate::Built => (&mut built, None),
            Fate::Failed(text) => (&mut failed, Some(text)),
            Fate::NotBuilt(why) => (&mut left_out, Some(format!("not built: {why}"))),
        };
        *count += 1;
        if let Some(text) = text {
            writeln!(out, "{}: {}", one_line(&name), one_line(&text))?;
        }
    }
    writeln!(
        out,
        "Built {}; {failed} failed in the driver; {left_out} not built.",
        counted(built, "pipeline")
    )?;
    ensure!(built + failed > 0, "the driver was given no pipeline");
    Ok(ExitCode::from(u8::from(failed > 0)))
}
