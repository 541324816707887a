//! What a command that we run can leave behind: processes, output and scratch files.
#![cfg(unix)]

use crate::support::{Ran, Scratch};
use std::process::Command;
use std::thread::JoinHandle;

/// Makes the FIFO `pipe`. The thread gives its content once the last process that holds it has died.
fn read_pipe(scratch: &Scratch) -> JoinHandle<String> {
    let pipe = scratch.path("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    std::thread::spawn(|| std::fs::read_to_string(pipe).unwrap())
}

#[cfg(target_os = "linux")]
#[test]
fn no_further_command_runs_after_ctrl_c() {
    // Background jobs ignore SIGINT. So does the reader of the pipeline, whose writer dies of it.
    let script = "exec >pipe
        for job in 1 2 3 4 5 6 7 8; do (sleep 60; echo job) & done
        sleep 60 | (trap '' INT; echo began; kill -INT $PPID; cat; echo reader)";
    for subcommand in ["bisect", "run"] {
        let scratch = Scratch::new();
        let written = read_pipe(&scratch);
        scratch.shaderdump(&[subcommand, "--", "sh", "-c", script]).expect(130, &[]);
        assert_eq!(written.join().unwrap(), "began\n", "{subcommand}");
    }
}

#[test]
fn output_goes_to_no_file_and_only_its_end_is_shown() {
    let scratch = Scratch::new();
    let script = "yes again | head -n 1000000; find . -type f -size +100k; echo last; exit 1";
    let ran = scratch.shaderdump(&["bisect", "--", "sh", "-c", script]);
    assert!(ran.stdout.len() < 4096);
    ran.expect(1, &["again\nlast"]);
}

#[test]
fn a_server_that_holds_the_output_open_is_not_waited_for() {
    let scratch = Scratch::new();
    let written = read_pipe(&scratch);
    // `set -m` takes the server out of the process group that is killed after each run.
    let script = "test -e started || { touch started; set -m
        (until test -e done || ! test -e pipe; do sleep 0.05; done; echo alive >pipe) & }
        echo last; exit 1";
    scratch.shaderdump(&["bisect", "--", "bash", "-c", script]).expect(1, &["last"]);
    scratch.write("done", "");
    assert_eq!(written.join().unwrap(), "alive\n");
}
