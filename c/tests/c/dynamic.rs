//! With `SHADERDUMP_DYNAMIC`, the header loads the library. The host is `hosts/loading.c`.

use crate::project::{Project, succeed};

/// What the scene `compile` prints without and with a live shader.
const IDLE: &str = "2 0 8 0";
const LIVE: &str = "2 0 8 1";

fn host(options: &str) -> Project {
    Project::hosts()
        .build_dynamic("cc -std=c99", &format!("{options} loading.c loading_pass.c -o host"))
}

/// A host whose second file is a shared object.
fn host_of_two_modules(link_options: &str) -> Project {
    let project = Project::hosts();
    std::fs::write(project.path("exports"), "{ global: lower; switch_on; local: *; };").unwrap();
    project
        .build_dynamic("cc", &format!("-shared -fPIC {link_options} loading_pass.c -o pass.so"))
        .build_dynamic("cc", "loading.c ./pass.so -o host")
}

/// Runs `line`, which must print one notice that contains `cause`. Returns its standard output.
fn run_with_notice(host: &Project, line: &str, cause: &str) -> String {
    let output = host.shell(line);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(said.lines().count() == 1 && said.contains(cause), "{line}: {said}");
    succeed(output)
}

/// Builds a library with our name in `folder`. It has no functions, and says so when it is loaded.
fn build_other_library(host: &Project, folder: &str) {
    let source =
        "#include <stdio.h>\n__attribute__((constructor)) static void f(void) { puts(\"other\"); }";
    std::fs::write(host.path("other.c"), source).unwrap();
    host.run(&format!(
        "mkdir -p {folder}; cc -shared -fPIC other.c -o {folder}/libshaderdump_c.so"
    ));
}

#[test]
fn with_no_setting_nothing_is_loaded() {
    let host = host("");
    assert!(!host.run("ldd host").contains("shaderdump"));
    for variables in ["", "MYCCX_DUMP=all MYC=1 FAIL_DUMP_PATHS=f SHADERDUMPS=1", "FAIL_DUMP_PATH="]
    {
        host.run(&format!("{variables} ./host pending_error"));
        assert_eq!(host.run(&format!("{variables} ./host compile 2>&1")), IDLE);
    }
}

#[test]
fn each_variable_that_the_library_reads_loads_it() {
    let host = host("");
    std::fs::write(host.path("my.cfg"), "OPT_UNROLL=4\n").unwrap();
    for (variable, printed) in [
        ("FAIL_DUMP_PATH=f", LIVE),
        ("fail_dump_path=f", LIVE),
        ("SHADERDUMP_FLAGS=fast", "2 1 8 1"),
        ("MYCC_FLAGS=fast", "2 1 8 1"),
        ("mycc-opt_unroll=3", "2 0 3 1"),
        ("MYCC_CONFIG=my.cfg", "2 0 4 1"),
    ] {
        assert_eq!(host.run(&format!("env {variable} ./host compile")), printed, "{variable}");
    }
    assert_eq!(run_with_notice(&host, "MYCC_FLAG=fast ./host compile", "MYCC_FLAG"), IDLE);
}

#[test]
fn a_variable_that_the_registry_ignores_loads_nothing() {
    for (marks, ignored) in
        [("OWN_PREFIX_ONLY", "FAIL_DUMP_PATH=f"), ("WITHOUT_ENVIRONMENT", "MYCC_FLAGS=fast")]
    {
        let host = host(&format!("-DMARKS=SHADERDUMP_{marks}"));
        host.run(&format!("{ignored} ./host only_registry"));
    }
}

#[test]
fn a_setting_from_code_loads_it_for_every_file() {
    let host = host("");
    assert_eq!(host.run("./host from_code"), format!("{IDLE}\n1\n0\n2 0 2 1"));
    let printed = run_with_notice(&host, "LD_LIBRARY_PATH= ./host from_code", "libshaderdump_c.so");
    assert_eq!(printed, format!("{IDLE}\n0\n4\n{IDLE}"));
}

#[test]
fn threads_and_modules_share_one_load_or_one_notice() {
    for host in [host(""), host_of_two_modules("")] {
        for variable in ["MYCC_FAIL_DUMP_PATH=f", "FAIL_DUMP_PATH=f"] {
            assert_eq!(host.run(&format!("{variable} ./host threads")), [LIVE; 8].join("\n"));
            let line = format!("LD_LIBRARY_PATH= {variable} ./host threads");
            assert_eq!(run_with_notice(&host, &line, "set LD_LIBRARY_PATH"), [IDLE; 8].join("\n"));
        }
    }
}

#[test]
fn a_module_that_hides_its_symbols_finds_the_same_shaders() {
    let host = host_of_two_modules("-Wl,--version-script=exports");
    assert_eq!(host.run("FAIL_DUMP_PATH=f ./host compile"), LIVE);
}

#[test]
fn a_library_that_is_broken_or_lacks_a_function_is_not_used() {
    let host = host("");
    let line = "LD_LIBRARY_PATH=$PWD/lib FAIL_DUMP_PATH=f ./host compile";
    host.run("mkdir lib; echo text >lib/libshaderdump_c.so");
    assert_eq!(run_with_notice(&host, line, "lib/libshaderdump_c.so"), IDLE);
    // An earlier release had most of the functions, and none of those may be called.
    host.run(r#"sed s/shaderdump_bind/shaderdump_bent/g "$PREFIX/lib/libshaderdump_c.so" >lib/libshaderdump_c.so"#);
    assert_eq!(run_with_notice(&host, line, "shaderdump_bind; install a shaderdump"), IDLE);
}

#[test]
fn the_notice_does_not_kill_a_host_whose_stderr_has_no_reader() {
    assert_eq!(host("").run("LD_LIBRARY_PATH= FAIL_DUMP_PATH=f ./host unread_stderr"), IDLE);
}

#[test]
fn nothing_is_loaded_from_the_current_folder() {
    let host = host("");
    build_other_library(&host, ".");
    let line = |list: &str| format!("LD_LIBRARY_PATH='{list}' FAIL_DUMP_PATH=f ./host compile");
    for list in ["", ".", ":", "/absent:", "/absent;.", "/absent::/absent"] {
        assert_eq!(run_with_notice(&host, &line(list), "absolute path"), IDLE, "{list}");
    }
    assert_eq!(host.run(&line(":.:'$PREFIX'/lib:")), LIVE);
    assert!(host.run(&line("'$PWD'")).starts_with("other"));
}

#[test]
#[ignore = "needs root, and a temporary folder that allows set-uid programs"]
fn a_set_uid_process_loads_nothing() {
    // The system ignores LD_LIBRARY_PATH in such a process, but follows the program's own path.
    let host = host("-Wl,-rpath,$PWD/lib");
    build_other_library(&host, "lib");
    host.run("chmod -R a+rX .");
    let lines = ["FAIL_DUMP_PATH=f ./host compile", "./host from_code"];
    for line in lines {
        assert!(host.run(&format!("LD_LIBRARY_PATH= {line}")).contains("other"));
    }
    for rights in ["chown 65534:0 host; chmod 4755 host", "chown 0:65534 host; chmod 2755 host"] {
        host.run(rights);
        assert_eq!(host.run("./host compile 2>&1"), IDLE);
        for line in lines {
            let printed = run_with_notice(&host, line, "set-uid process does not load");
            assert!(printed.starts_with(IDLE) && !printed.contains("other"), "{printed}");
        }
    }
}

#[test]
#[ignore = "needs a static C library"]
fn a_static_program_loads_nothing() {
    let line = "FAIL_DUMP_PATH=f ./host compile";
    assert_eq!(run_with_notice(&host("-static"), line, "a static program"), IDLE);
}

#[test]
fn the_scenes_of_a_linked_host_do_the_same() {
    let (linked, loading) = (Project::hosts().build("cc", "host.c"), Project::hosts());
    let loading = loading.build_dynamic("cc", "host.c -o host");
    let settings =
        "FAIL_DUMP_PATH=failures SHADERDUMP_DUMP=all SHADERDUMP_DIR=d SHADERDUMP_PER_PROCESS=off";
    let line = format!(
        "for scene in whole jumps failures settings overrides lazy bindings file_printer; do
            {settings} ./host $scene >/dev/null || exit; done; find d failures -type f | sort"
    );
    assert_eq!(loading.run(&line), linked.run(&line));
    assert!(loading.failed().contains(&"reported".to_owned()));
}

#[test]
#[ignore = "needs clang and g++"]
fn each_compiler_and_language_builds_it_with_no_warning() {
    let cpp = "-x c++ -std=c++17 -Wold-style-cast -Wzero-as-null-pointer-constant";
    for (compiler, source) in [
        ("gcc -std=c11 -O2", "every_macro.c"),
        ("clang -std=c99", "every_macro.c"),
        ("clang -std=c11 -O2", "every_macro.c"),
        (&format!("g++ -O2 {cpp}"), "every_macro.c"),
        (&format!("clang++ {cpp}"), "guards.cpp"),
    ] {
        let host = Project::hosts().build_dynamic(compiler, &format!("{source} -o host"));
        assert_eq!(host.run("./host 2>&1"), "36 1");
        assert_eq!(host.run("SHADERDUMP_DUMP=all SHADERDUMP_DIR=d ./host"), "36 1");
        host.run("ls d/*/marker-*/*");
    }
}
