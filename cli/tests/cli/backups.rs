//! No `-o` destroys a file that holds other work.

use crate::support::{Scratch, compile};

fn backups(scratch: &Scratch) -> Vec<String> {
    let mut names = shaderdump_format::files::names(&scratch.path("")).unwrap();
    names.retain(|name| name.ends_with('~'));
    names.sort();
    names
}

#[test]
fn a_page_or_a_trace_keeps_a_source_but_not_its_own_kind() {
    for subcommand in ["report", "trace"] {
        let scratch = Scratch::new();
        compile(&scratch.registry("run", &[]), "blur", "a\n", &[]);
        scratch.write("blur.glsl", "a day of work");
        scratch.write("blur.glsl.~1~", "older work");
        let write = || scratch.shaderdump(&[subcommand, "run", "-o", "blur.glsl"]);
        write().expect(0, &["is kept as", "blur.glsl.~2~"]);
        scratch.edit("blur.glsl", |result| result + "\n");
        assert!(!write().expect(0, &[]).stderr.contains("kept"));
        assert_eq!(backups(&scratch), ["blur.glsl.~1~", "blur.glsl.~2~"]);
        assert_eq!(scratch.read("blur.glsl.~1~"), "older work");
        assert_eq!(scratch.read("blur.glsl.~2~"), "a day of work");
    }
}

#[cfg(unix)]
#[test]
fn reduce_keeps_what_was_there_once_and_as_private_as_it_was() {
    use std::os::unix::fs::PermissionsExt;
    let set_mode = |path, mode| std::fs::set_permissions(path, PermissionsExt::from_mode(mode));
    let source = "a(); b(); boom(); c();\n";
    // A copy of the source is replaced only by the second write.
    for was_there in ["a day of work", source] {
        let scratch = Scratch::new();
        scratch.write("in.glsl", source);
        scratch.write("out.glsl", was_there);
        scratch.write("test", "#!/bin/sh\ngrep -q boom \"$1\"\n");
        set_mode(scratch.path("out.glsl"), 0o400).unwrap();
        // A script that this process wrote may still be open in another test's forked child.
        std::process::Command::new("cp")
            .args(["test", "test.sh"].map(|it| scratch.path(it)))
            .status()
            .unwrap();
        set_mode(scratch.path("test.sh"), 0o700).unwrap();
        scratch
            .shaderdump(&["reduce", "in.glsl", "-o", "out.glsl", "--test", "test.sh"])
            .expect(0, &["is kept as", "out.glsl.~1~"]);
        assert_eq!(backups(&scratch), ["out.glsl.~1~"]);
        assert_eq!(scratch.read("out.glsl.~1~"), was_there);
        assert!(scratch.read("out.glsl").len() < 10);
        for name in ["out.glsl", "out.glsl.~1~"] {
            assert_eq!(scratch.path(name).metadata().unwrap().permissions().mode() & 0o77, 0);
        }
    }
}
