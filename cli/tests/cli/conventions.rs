//! What holds for every subcommand: damaged and hostile folders, colour, pipes.

use crate::support::{Ran, Scratch, compile};
use std::process::Stdio;

fn sample(name: &str) -> Scratch {
    let scratch = Scratch::new();
    compile(&scratch.registry("run", &[]), name, "a\u{1b}[31m\n", &[(name, "a", "b")]);
    scratch
}

#[test]
fn an_index_cut_at_any_byte_opens() {
    const EXIT: &str = "{\"kind\":\"exit\"}\n";
    let index = sample("blur").read("run/index.jsonl");
    for length in 0..=index.len() {
        let read = shaderdump_store::Index::read(&index.as_bytes()[..length]).unwrap();
        let has_ended = read
            .shaders
            .first()
            .is_some_and(|shader| shader.status == shaderdump_store::Status::Ok);
        assert_eq!(has_ended, length >= index.len() - EXIT.len() - 1, "at {length}");
    }
    let scratch = sample("blur");
    scratch.edit("run/index.jsonl", |index| index[..index.len() - EXIT.len() - 9].to_owned());
    scratch.shaderdump(&["list", "run"]).expect(0, &["1 unfinished", "last seen after code"]);
}

#[test]
fn damage_is_named_and_what_a_copy_does_is_no_damage() {
    let scratch = sample("blur");
    for file in ["run/index.jsonl", "run/run.json"] {
        scratch.edit(file, |text| format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")));
    }
    scratch.edit("run/index.jsonl", |index| {
        index + "{\"kind\":\"from_a_later_release\",\"id\":1,\"new\":[]}\n"
    });
    scratch.shaderdump(&["list", "run"]).expect(0, &["1 shader\n"]);
    scratch.edit("run/index.jsonl", |index| index.replacen("\"shader\"", "shader", 1));
    scratch.shaderdump(&["list", "run"]).expect(2, &["index.jsonl", "line 2 is damaged"]);
}

#[test]
fn a_newer_format_is_refused() {
    for (file, newer) in [
        ("run/run.json", "{\"format\": 2}"),
        ("run/index.jsonl", "{\"kind\":\"run\",\"format\":2}\n"),
    ] {
        let scratch = sample("blur");
        scratch.write(file, newer);
        scratch
            .shaderdump(&["list", "run"])
            .expect(2, &[file, "format version 2", "install a newer one"]);
    }
}

#[test]
fn a_path_in_an_index_cannot_lead_outside() {
    let scratch = sample("blur");
    scratch.write("secret.txt", "the secret");
    #[cfg(unix)]
    std::os::unix::fs::symlink(scratch.path(""), scratch.path("run/link")).unwrap();
    let absolute = scratch.path("secret.txt").display().to_string();
    for path in ["../secret.txt", &absolute, "link/secret.txt", r"..\secret.txt"] {
        let line = serde_json::json!({ "kind": "dump", "id": 1, "name": "x", "file": path });
        scratch.edit("run/index.jsonl", |index| format!("{index}{line}\n"));
        scratch.shaderdump(&["show", "blur", "x", "-r", "run"]).expect(2, &["leads outside"]);
    }
    scratch.shaderdump(&["grep", "secret", "-r", "run"]).expect(2, &["leads outside"]);
}

#[test]
fn files_past_their_limits_are_refused_unread() {
    let scratch = sample("blur");
    let sparse = |name: &str, size: u64| {
        std::fs::File::create(scratch.path(name)).unwrap().set_len(size).unwrap()
    };
    sparse("huge.spv", 1 << 30);
    scratch.shaderdump(&["show", "huge.spv"]).expect(2, &["huge.spv", "over the limit of 256 MiB"]);
    sparse("run/index.jsonl", 5 << 30);
    scratch.shaderdump(&["list", "run"]).expect(2, &["index.jsonl", "over the limit of 4 GiB"]);
}

#[test]
fn colour_is_for_terminals_and_names_stay_text() {
    let scratch = sample("\u{1b}]0;x\u{7}\nname");
    for arguments in [
        &["list", "run"][..],
        &["log", "*", "-r", "run"],
        &["grep", "b", "-r", "run"],
        &["stats", "run"],
    ] {
        assert!(
            !scratch
                .shaderdump(arguments)
                .expect(0, &[r"\u{1b}]0;x\u{7}\nname"])
                .stdout
                .contains('\u{1b}')
        );
        let forced = Ran::of(scratch.command(arguments).env("CLICOLOR_FORCE", "1")).stdout;
        assert!(
            forced.contains("\u{1b}[1m")
                && !forced.contains("\u{1b}]")
                && !forced.contains("b\u{1b}[31m"),
            "{forced:?}"
        );
        assert!(
            !Ran::of(scratch.command(arguments).env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1"))
                .stdout
                .contains('\u{1b}')
        );
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let scratch = sample("blur");
    for arguments in [
        &["list", "run"][..],
        &["list", "run", "--json"],
        &["completions", "bash"],
        &["show", "blur", "-r", "run", "--raw"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(
            Ran::of(scratch.command(arguments).stdout(writer).stderr(Stdio::piped()))
                .expect(0, &[])
                .stderr,
            ""
        );
    }
    scratch.shaderdump(&["completions", "zsh"]).expect(0, &["#compdef shaderdump", "bisect"]);
}

#[test]
fn a_closed_pipe_keeps_the_verdict() {
    let scratch = sample("blur");
    compile(&scratch.registry("other", &[]), "blur", &"line\n".repeat(50_000), &[]);
    for arguments in [
        &["diff", "run", "other"][..],
        &["diff", "run", "other", "--full"],
        &["diff", "run", "other", "--json"],
        &["grep", "absent", "-r", "run", "--json"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Ran::of(scratch.command(arguments).stdout(writer)).expect(1, &[]).stderr, "");
    }
}

#[test]
fn json_escapes_all_that_a_terminal_obeys() {
    let name = "a\u{9b}31m\u{7f}\u{202e}é";
    let scratch = sample(name);
    let listed = scratch.shaderdump(&["list", "run", "--json"]);
    assert_eq!(listed.json()["shaders"][0]["name"], name);
    scratch.shaderdump(&["trace", "run"]).expect(0, &[]);
    for json in [listed.stdout, scratch.read("trace.json")] {
        assert!(json.contains(r"a\u009b31m\u007f\u202eé") && !json.contains('\u{9b}'), "{json}");
    }
}

#[test]
fn a_huge_line_is_cut_down_to_its_change() {
    let (scratch, filler) = (Scratch::new(), "é".repeat(100_000));
    for (folder, to) in [("a", "shl"), ("b", "add")] {
        let source = format!("{filler} mul {filler}");
        compile(&scratch.registry(folder, &[]), "blur", &source, &[("fold", "mul", to)]);
    }
    for (arguments, expected) in [
        (&["log", "blur", "-r", "a"][..], &["é mul é", "é shl é", "--full"][..]),
        (&["diff", "a", "b"], &["é shl é", "é add é", "--full"]),
        (&["grep", "shl", "-r", "a"], &["é shl é"]),
    ] {
        let printed = scratch.shaderdump(arguments).stdout;
        assert!(printed.len() < 2000 && printed.contains(" bytes cut]"), "{arguments:?}");
        assert!(expected.iter().all(|text| printed.contains(text)), "{printed}");
    }
    assert!(scratch.shaderdump(&["log", "blur", "-r", "a", "--full"]).stdout.len() > 800_000);
}

#[test]
fn the_default_folders_are_those_of_the_library() {
    let scratch = Scratch::new();
    compile(&scratch.saving("my out/run", "my failures", &[]), "blur", "!", &[]);
    compile(&scratch.registry(".cache/shaderdump/run", &[]), "cached", "x", &[]);
    compile(&scratch.saving("off/run", "off", &[]), "decoy", "!", &[]);
    scratch.write("settings.txt", "SET SHADERDUMP_DIR=my out\nFAIL_DUMP_PATH = my failures\n");
    let list = |variables: &[(&str, &str)]| {
        let json = Ran::of(scratch.command(&["list", "--json"]).envs(variables.to_vec())).json();
        [&json["shaders"][0]["name"], &json["failures"][0]["name"]].map(ToString::to_string)
    };
    assert_eq!(list(&[("SHADERDUMP_CONFIG", "settings.txt")]), ["\"blur\""; 2]);
    let quoted = [("SHADERDUMP_DIR", "\"my out\""), ("FAIL_DUMP_PATH", "'my failures'")];
    assert_eq!(list(&quoted), ["\"blur\""; 2]);
    assert_eq!(
        list(&[("SHADERDUMP_DIR", "off"), ("FAIL_DUMP_PATH", "off")]),
        ["\"cached\"", "null"]
    );
}
