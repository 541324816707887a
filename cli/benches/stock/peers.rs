//! The same case under cvise or spirv-reduce. Neither follows includes, so they get one file.

use crate::cases::Case;
use crate::shell;
use shaderdump_cli::stock::TypedBuild;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

const MAX_RUNS: usize = 1000;

/// The bytes of the peer's result, and its runs of the compiler.
pub fn theirs(case: &Case, folder: &Path) -> [usize; 2] {
    std::env::set_current_dir(folder).expect("the case's folder");
    let words = Vec::from_iter(case.command().split(' ').map(OsString::from));
    let TypedBuild { program, build, .. } = TypedBuild::read(&words, None).expect("a build");
    let build = build.flattened().expect("distinct names").inlined(&[]);
    let name = build.input().display().to_string();
    fs::write(&name, &build.files[build.input()]).expect("a file");

    let mut line = format!("timeout 10 {} {}", program.join(" "), build.words().join(" "));
    if let Some(checker) = case.checker {
        line += &format!(
            " || exit 125; {}",
            checker.replace("{}", "out.spv").replace("{input}", &name)
        );
    }
    let tally = folder.join("tally").display().to_string();
    let (start, reducer) = if name.ends_with(".spv") {
        let reducer = format!(
            "mv in.spv whole.spv; spirv-reduce whole.spv --step-limit={MAX_RUNS} -o result -- ./test"
        );
        ("cp \"$1\" in.spv".to_owned(), reducer)
    } else {
        // cvise has no limit of its own, and keeps its best so far in the input's place.
        let stop = format!(
            "[ $(wc -c < {tally}) -lt {MAX_RUNS} ] || {{ kill -KILL -$(cat {tally}.pid); exit 1; }}"
        );
        (
            stop,
            format!(
                ": > {tally}; setsid -w sh -c 'echo $$ > {tally}.pid; exec cvise -n 1 --tidy ./test {name}'; cp {name} result"
            ),
        )
    };
    fs::write("test", format!("#!/bin/sh\n{start}\nprintf . >> {tally}\n{}\n", case.judge(&line)))
        .expect("a file");
    let output = shell(folder, &format!("chmod +x test; {reducer}"));
    let size =
        |name: &str| fs::read(name).unwrap_or_else(|_| panic!("the peer failed: {output:?}")).len();
    [size("result"), size("tally")]
}
