//! `locate` on what the real compilers write. Each number from 7001 to 7009 stands on one line of
//! the shaders, so that line is the truth for any generated code that uses the number.

use crate::locate::locate;
use crate::support::{Ran, Scratch};
use shaderdump_locate::SlangZip;
use std::process::Command;

const SHADERS: [(&str, &str); 2] = [
    ("shade.slang", include_str!("locate_shaders/shade.slang")),
    ("tone.slang", include_str!("locate_shaders/tone.slang")),
];

fn tool(scratch: &Scratch, line: &str) -> String {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    Ran::of(command.args(words).current_dir(scratch.path(""))).expect(0, &[]).stdout
}

fn slangc(options: &str) -> Scratch {
    let scratch = Scratch::new();
    SHADERS.iter().for_each(|(name, text)| scratch.write(name, text));
    tool(&scratch, &format!("slangc shade.slang -entry main {options}"));
    scratch
}

/// Lays `x.zip` out in `out/` as a driver keeps a shader's products, and gives the generated text.
fn unpack(scratch: &Scratch, extension: &str) -> String {
    let archive = SlangZip::parse(&std::fs::read(scratch.path("x.zip")).unwrap()).unwrap();
    for map in &archive.maps {
        let name = map.name.rsplit('/').next().unwrap();
        let name = if name == "0.map" { "fragment-0.map" } else { name };
        scratch.write(&format!("out/{name}"), &map.bytes);
    }
    let name = format!("out/fragment-0.{extension}");
    scratch.write(&name, &archive.shaders[0].bytes);
    scratch.read(&name)
}

/// The number, from 1, and the text of the line that holds `number`.
fn line_with(text: &str, number: u32) -> Option<(u32, &str)> {
    // Not a part of an obfuscated name.
    let is_it = |word: &str| word.trim_end_matches(['u', 'U']) == number.to_string();
    (1..).zip(text.lines()).find(|(_, line)| line.split(|c: char| !c.is_alphanumeric()).any(is_it))
}

fn truth(number: u32) -> (&'static str, (u32, &'static str)) {
    let in_code =
        |(name, text): &(&'static str, &'static str)| Some((*name, line_with(text, number)?));
    SHADERS.iter().find_map(in_code).unwrap()
}

#[track_caller]
fn check(scratch: &Scratch, arguments: &str, number: u32) {
    let found = locate(scratch, &format!("{arguments} --json")).expect(0, &[]).json();
    let (source, (file, (line, text))) = (&found["source"], truth(number));
    assert!(source["file"].as_str().unwrap().ends_with(file), "{arguments}: {found:#}");
    assert_eq!((&source["line"], &source["text"]), (&line.into(), &text.into()), "{found:#}");
}

#[track_caller]
fn check_text(scratch: &Scratch, arguments: &str, generated: &str) {
    for number in 7001..=7009 {
        let (line, _) = line_with(generated, number).unwrap();
        check(scratch, &format!("{arguments} --line {line}"), number);
    }
}

/// Each number, with the offset that `spirv-dis` gives for the instruction that computes with it.
fn offsets(scratch: &Scratch, module: &str) -> Vec<(u32, String)> {
    let listing = tool(scratch, &format!("spirv-dis --offsets {module}"));
    let offset = |number| {
        let constant = format!(" %uint_{number} ");
        let uses = |line: &&str| line.contains(&constant) && !line.contains("OpConstant");
        let line = listing.lines().filter(uses).find(|line| !line.contains("OpExtInst")).unwrap();
        (number, line.rsplit("; ").next().unwrap().trim().to_owned())
    };
    (7001..=7009).map(offset).collect()
}

#[track_caller]
fn check_module(scratch: &Scratch, module: &str, more: &str) {
    for (number, offset) in offsets(scratch, module) {
        check(scratch, &format!("{module} --offset {offset}{more}"), number);
    }
}

const MODES: [&str; 5] = [
    "-line-directive-mode source-map",
    "-line-directive-mode source-map -obfuscate",
    "-line-directive-mode standard",
    "-line-directive-mode standard -obfuscate",
    "-obfuscate",
];

#[test]
#[ignore = "needs slangc"]
fn glsl_and_hlsl_lead_to_the_true_line() {
    for target in ["glsl", "hlsl"] {
        for mode in MODES {
            let scratch = slangc(&format!("-target {target} {mode} -o x.zip"));
            let generated = unpack(&scratch, target);
            check_text(&scratch, "x.zip", &generated);
            check_text(&scratch, &format!("out/fragment-0.{target}"), &generated);
            scratch.write("alone.txt", &generated);
            check_text(&scratch, "alone.txt --map x.zip", &generated);

            let zip = std::fs::File::open(scratch.path("x.zip")).unwrap();
            zip::ZipArchive::new(zip).unwrap().extract(scratch.path("all")).unwrap();
            check_text(&scratch, &format!("all/children/0/0.{target}"), &generated);
        }
    }
}

#[test]
#[ignore = "needs slangc and spirv-dis"]
fn slangs_own_spirv_leads_to_the_true_line() {
    check_module(&slangc("-target spirv -O0 -g1 -o a.spv"), "a.spv", "");
    let scratch = slangc("-target spirv -O0 -g2 -o a.spv");
    // The text must come from the module.
    SHADERS.iter().for_each(|(name, _)| scratch.write(name, "changed since"));
    check_module(&scratch, "a.spv", "");
    locate(&slangc("-target spirv -O0 -o a.spv"), "a.spv --offset 0x100")
        .expect(1, &["no line information"]);
}

#[test]
#[ignore = "needs slangc, glslang and spirv-dis"]
fn spirv_by_way_of_glslang_leads_to_the_true_line() {
    for mode in MODES {
        let scratch = slangc(&format!("-target glsl {mode} -o x.zip"));
        let generated = unpack(&scratch, "glsl");
        // glslang takes a name in `#line` only with this extension.
        let extension = "#version 450\n#extension GL_GOOGLE_cpp_style_line_directive : require\n";
        let is_named = mode.contains("standard");
        let glsl =
            if is_named { generated.replace("#version 450\n", extension) } else { generated };
        // glslang 12 crashes under -gVS when `#line` names a file.
        let debug_line = if is_named { "-gV" } else { "-gVS" };
        for debug in ["-g", "-g --target-env vulkan1.2", debug_line] {
            scratch.write("made.glsl", &glsl);
            let compile = "glslangValidator -V -S comp made.glsl -o out/fragment-0.spv";
            tool(&scratch, &format!("{compile} {debug}"));
            std::fs::remove_file(scratch.path("made.glsl")).unwrap();
            check_module(&scratch, "out/fragment-0.spv", "");
            std::fs::copy(scratch.path("out/fragment-0.spv"), scratch.path("alone.spv")).unwrap();
            check_module(&scratch, "alone.spv", " --map x.zip");
        }
    }
}

#[test]
#[ignore = "needs slangc, glslang and spirv-dis"]
fn numbered_files_keep_their_true_line() {
    let scratch = slangc("-target glsl -o a.glsl");
    tool(&scratch, "glslangValidator -V -S comp -g a.glsl -o a.spv");
    let generated = scratch.read("a.glsl");
    for (number, offset) in offsets(&scratch, "a.spv") {
        let (_, (line, _)) = truth(number);
        let (generated_line, _) = line_with(&generated, number).unwrap();
        for at in [format!("a.spv --offset {offset}"), format!("a.glsl --line {generated_line}")] {
            locate(&scratch, &at)
                .expect(0, &["<source string", &format!(">:{line}\n"), "only a number"]);
        }
    }
}

/// Debian's glslang, and the current one from conda-forge, which `.ci/install` links as `glslang`.
#[test]
#[ignore = "needs glslang 12, a current glslang and spirv-dis"]
fn an_old_and_a_current_glslang_lead_to_the_true_line() {
    let statements = String::from_iter((7001..=7009).map(|n| format!("    v = v * {n}u;\n")));
    let head = "#version 450\nlayout(binding = 0) buffer B { uint v; };\n";
    let scratch = Scratch::new();
    for (glslang, versions) in [("glslangValidator", 12..13), ("glslang", 16..u32::MAX)] {
        let version = tool(&scratch, &format!("{glslang} --version"));
        let major: u32 = version.split([':', '.']).nth(2).unwrap().parse().unwrap();
        assert!(versions.contains(&major), "{version}");
        for (directive, first_line) in [("", 4), ("#line 1 0\n", 2), ("#line 40\n", 41)] {
            for debug in ["-g", "-gVS", "-g --target-env vulkan1.3", "-gVS --target-env vulkan1.3"]
            {
                scratch
                    .write("a.comp", format!("{head}{directive}void main() {{\n{statements}}}\n"));
                tool(&scratch, &format!("{glslang} -V {debug} a.comp -o a.spv"));
                // The text must come from the module.
                scratch.write("a.comp", "changed since");
                for (number, offset) in offsets(&scratch, "a.spv") {
                    let place =
                        format!("a.comp:{}\n    v = v * {number}u;\n", first_line + number - 7001);
                    let found = locate(&scratch, &format!("a.spv --offset {offset}")).stdout;
                    assert!(found.starts_with(&place), "{glslang} {debug} {directive}: {found}");
                }
            }
        }
    }
}
