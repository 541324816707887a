//! What `NDEBUG` leaves of the call sites.

use crate::project::{Project, STRICT};
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};

/// The bytes of code in an object file, and whether a string or a needed symbol is ours.
fn inspect(project: &Project, compiler: &str, source: &str) -> (u64, bool) {
    project.run(&format!(r#"{compiler} {STRICT} -I"$PREFIX/include" -c {source} -o out.o"#));
    let bytes = std::fs::read(project.path("out.o")).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let (code, data): (Vec<_>, Vec<_>) =
        file.sections().partition(|it| it.kind() == SectionKind::Text);
    let loaded = data.iter().filter(|it| it.name().unwrap().contains("data"));
    let mut texts = loaded.map(|it| String::from_utf8_lossy(it.data().unwrap()));
    let mut needed = file.symbols().filter(|it| it.is_undefined()).map(|it| it.name().unwrap());
    let has_trace = texts.any(|text| text.contains("marker") || text.contains(source))
        || needed.any(|name| name.contains("shaderdump"));
    (code.iter().map(|section| section.size()).sum(), has_trace)
}

fn check(compiler: &str, source: &str, unoptimized_too: bool) {
    let project = Project::hosts();
    let built = |options: &str| inspect(&project, &format!("{compiler} {options}"), source);
    let plain = built("-O2 -DNDEBUG -DPLAIN");
    assert_eq!(built("-O2 -DNDEBUG"), (plain.0, false), "{compiler} {source}");
    assert_eq!(built("-O2 -DNDEBUG -DSHADERDUMP_DYNAMIC"), (plain.0, false), "{compiler} {source}");
    let kept = built("-O2 -DNDEBUG -DSHADERDUMP_RELEASE");
    assert!(kept.1 && kept.0 > plain.0 && built("-O0").1);
    assert!(!(built("-O0 -DNDEBUG").1 && unoptimized_too), "{compiler} {source}");
    let linker = compiler.split(' ').next().unwrap();
    assert_eq!(project.run(&format!("{linker} out.o -o stripped && ./stripped")), "36 1");
    assert_eq!(project.build(compiler, source).run("FAIL_DUMP_PATH=failures ./host"), "36 1");
}

#[test]
fn ndebug_leaves_no_code_string_symbol_or_warning() {
    check("cc -std=c99", "every_macro.c", true);
}

#[test]
#[ignore = "needs clang and g++"]
fn that_holds_for_other_compilers_and_for_cpp() {
    check("clang -std=c11", "every_macro.c", true);
    for compiler in ["g++ -std=c++17", "clang++ -std=c++20"] {
        let compiler =
            format!("{compiler} -x c++ -Wold-style-cast -Wzero-as-null-pointer-constant");
        check(&compiler, "every_macro.c", true);
        check(&compiler, "guards.cpp", false);
    }
}

#[test]
fn the_stripping_test_uses_every_call_site() {
    let (header, host) = (shaderdump::capi::HEADER, include_str!("hosts/every_macro.c"));
    let defined = header.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once('('));
    let sites = defined.map(|(name, _)| name).filter(|it| !it.ends_with('_') && !it.contains(' '));
    let unused = Vec::from_iter(sites.filter(|name| !host.contains(&format!("{name}("))));
    assert_eq!(unused, ["SHADERDUMP_NAME"]);
}

/// MSVC's warning C4003. Strict C89 has the same rule, and the header takes `_MSC_VER` for C99.
#[test]
fn no_macro_is_given_an_empty_argument() {
    let strict = r#"cc -E -std=c89 -pedantic -D_MSC_VER=1900 -I"$PREFIX/include""#;
    let project = Project::hosts();
    std::fs::write(project.path("slip.c"), "#define M(a) a\nM()\n").unwrap();
    let warns =
        |file| project.run(&format!("{strict} {file} 2>&1 >/dev/null")).contains("empty macro arg");
    assert_eq!(
        ["slip.c", "every_macro.c", "-DNDEBUG every_macro.c"].map(warns),
        [true, false, false]
    );
}

#[test]
fn a_program_of_the_first_release_still_compiles_as_c89() {
    let project = Project::hosts();
    let source =
        "#include <shaderdump.h>\nint main(void) { return shaderdump_set_flag(\"dumps\", 1); }\n";
    std::fs::write(project.path("old.c"), source).unwrap();
    project.build("cc -std=c89 -DNDEBUG", "old.c").run("./host");
}

#[test]
fn a_registry_from_a_stripped_file_serves_the_others() {
    let project = Project::hosts();
    let registry = "#include <shaderdump.h>\nshaderdump_registry dumps = SHADERDUMP_REGISTRY(\"MYCC\", NULL, 0);\n";
    let user = "#include <shaderdump.h>\nextern shaderdump_registry dumps;\nint main(void) {\n\
        shaderdump_shader *sh = SHADERDUMP_BEGIN_IN(&dumps, \"blur\", \"txt\", \"\", 0);\nSHADERDUMP_DROP(sh);\n}\n";
    std::fs::write(project.path("registry.c"), registry).unwrap();
    std::fs::write(project.path("user.c"), user).unwrap();
    project.run(r#"cc -DNDEBUG -I"$PREFIX/include" -c registry.c"#);
    let host = project.build("cc", "user.c registry.o");
    assert_eq!(host.run("./host 2>&1"), "");
    assert!(host.run("FAIL_DUMP_PATH=failures ./host 2>&1").contains("was built with NDEBUG"));
    assert_eq!(host.failed(), ["blur"]);
}
