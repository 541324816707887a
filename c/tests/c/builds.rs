//! Each build system finds the installed library, with warnings denied under both compilers.

use crate::project::{Project, STRICT};

fn build_with(line: &str) {
    for compilers in ["CC=gcc CXX=g++", "CC=clang CXX=clang++"] {
        let project = Project::hosts();
        // The prefix may move after it is installed.
        project.run(r#"cp -rl "$PREFIX" moved 2>/dev/null || cp -r "$PREFIX" moved"#);
        let found_there = "unset LD_LIBRARY_PATH; export PREFIX=$PWD/moved PKG_CONFIG_PATH=$PWD/moved/lib/pkgconfig";
        let scenes =
            "export FAIL_DUMP_PATH=failures; build/c-host jumps; build/cpp-host exceptions";
        project.run(&format!("set -e; {found_there} {compilers}; {line}; {scenes}"));
        assert_eq!(project.failure("reported")["ir"], "7\n");
        assert_eq!(project.failure("standard")["ir"], "1;7;");
        assert!(!project.run("ldd build/c-host").contains("shaderdump"), "it is not static");
        assert!(project.run("ldd build/cpp-host").contains("libshaderdump_c.so"));
    }
}

#[test]
#[ignore = "needs cmake, ninja, g++ and clang"]
fn with_cmake() {
    build_with("cmake -B build -G Ninja -DCMAKE_PREFIX_PATH=$PREFIX; cmake --build build");
}

#[test]
#[ignore = "needs meson, ninja, g++ and clang"]
fn with_meson() {
    build_with("meson setup build; meson compile -C build");
}

#[test]
#[ignore = "needs pkg-config, g++ and clang"]
fn with_plain_cc() {
    build_with(&format!(
        "mkdir build
        $CC -std=c99 -O2 {STRICT} host.c $(pkg-config --cflags --libs shaderdump-static) -o build/c-host
        $CXX -std=c++17 -O2 {STRICT} host.cpp $(pkg-config --cflags --libs shaderdump) -pthread \
            -Wl,-rpath,$PREFIX/lib -o build/cpp-host"
    ));
}
