//! `import`, and what the other commands make of its runs.

mod blame;
mod page;
mod real;
mod written;

use crate::support::{Ran, Scratch};
use shaderdump_store::select::choose_dump;
use shaderdump_store::{Job, Shader, Step, StepKind, Warnings};
use std::process::Command;

const NIR_LOG: &str = "data/logs/nir-two-shaders.log";

/// Writes `log`, which has every pass, and imports it into the folder `name`.
fn import(scratch: &Scratch, name: &str, log: impl AsRef<[u8]>) -> Ran {
    scratch.write(&format!("{name}.log"), log);
    scratch.shaderdump(&["import", &format!("{name}.log"), "--dir", name, "--all-passes"])
}

/// The same, with no word on which passes the log has.
fn import_any(scratch: &Scratch, name: &str, log: impl AsRef<[u8]>) -> Ran {
    scratch.write(&format!("{name}.log"), log);
    scratch.shaderdump(&["import", &format!("{name}.log"), "--dir", name])
}

fn shaders(scratch: &Scratch, name: &str) -> Vec<Shader> {
    Job::open(Some(&scratch.path(name)), &|_, _| (), &mut Warnings::default()).unwrap().shaders
}

/// What `show` prints for `step`.
fn text_after(shader: &Shader, step: &Step) -> String {
    let file = choose_dump(shader, Some(&step.title())).unwrap().file;
    String::from_utf8(shader.read(file).unwrap()).unwrap()
}

/// Each step of the only shader that is no message, as `title=outcome`.
fn steps(scratch: &Scratch, name: &str) -> String {
    let [shader] = &shaders(scratch, name)[..] else { panic!("{name} has not exactly one shader") };
    let shown =
        shader.steps.iter().filter(|step| step.text.is_none() || step.kind == StepKind::Pass);
    let with_outcome = |step: &Step| match step.outcome.filter(|_| step.kind == StepKind::Pass) {
        Some(outcome) => format!("{}={}", step.title(), outcome.as_str()),
        None => step.title(),
    };
    Vec::from_iter(shown.map(with_outcome)).join(" ")
}

/// Runs a line for the shell in `scratch`, in which `$IN` is the folder of inputs. Returns its stderr.
fn log_of(scratch: &Scratch, line: &str) -> String {
    let inputs = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/import/inputs");
    Ran::of(Command::new("sh").args(["-c", line]).env("IN", inputs).current_dir(scratch.path("")))
        .stderr
}

/// A folder with `raw.ll`, which no pass has touched, and `gpu.ll`, which is ready for `llc`.
fn with_llvm_ir() -> Scratch {
    let scratch = Scratch::new();
    let clang = "cp $IN/kernels.c . && clang -target amdgcn -nogpulib -S -emit-llvm kernels.c";
    let line = format!(
        "{clang} -O1 -Xclang -disable-llvm-passes -o raw.ll && opt-19 -O2 -S raw.ll -o gpu.ll"
    );
    assert_eq!(log_of(&scratch, &line), "");
    scratch
}
