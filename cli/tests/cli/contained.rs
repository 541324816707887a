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

/// Each subcommand that runs `script` with a scratch folder, which is then in `temp`. `reduce` starts a script in a
/// folder of its own, so this goes back to `scratch`.
fn with_scratch_folder(scratch: &Scratch, script: &str) -> [Command; 2] {
    scratch.write("a.glsl", "void main() {}");
    std::fs::create_dir(scratch.path("temp")).unwrap();
    let script = &format!("cd; {script}");
    let reduce = ["reduce", "a.glsl", "-o", "b.glsl", "-j1", "--", "sh", "-c", script, "{}"];
    [&reduce[..], &["bisect", "--", "sh", "-c", script]].map(|arguments| {
        let mut command = scratch.command(arguments);
        command.env("TMPDIR", scratch.path("temp"));
        command
    })
}

#[test]
fn scratch_folders_are_private() {
    let scratch = Scratch::new();
    for mut command in with_scratch_folder(&scratch, "ls -l temp >listing") {
        Ran::of(&mut command);
        let listing = scratch.read("listing");
        let modes = Vec::from_iter(listing.lines().skip(1).map(|line| &line[..10]));
        assert_eq!(modes, ["drwx------"], "{command:?}");
    }
}

#[test]
fn our_death_ends_the_command_and_removes_the_scratch_folder() {
    let scratch = Scratch::new();
    let script = "exec >pipe 2>&1
        ( (sleep 60; echo orphan) & )
        bash -c 'set -m; (sleep 60; echo grouped) & echo began; kill -KILL $0; wait' $PPID";
    let run = scratch.command(&["run", "--timeout", "5m", "--", "sh", "-c", script]);
    for mut command in with_scratch_folder(&scratch, script).into_iter().chain([run]) {
        let written = read_pipe(&scratch);
        assert_eq!(Ran::of(&mut command).code, None);
        assert_eq!(written.join().unwrap(), "began\n", "{command:?}");
        std::fs::remove_file(scratch.path("pipe")).unwrap();
    }
    let is_empty = || scratch.path("temp").read_dir().unwrap().next().is_none();
    // The folders go after the processes, and nothing tells us when.
    for _ in 0..6000 {
        if is_empty() {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert!(is_empty());
}
