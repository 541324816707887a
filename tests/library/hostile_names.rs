//! Names that are no file names, or that a terminal or a spreadsheet would obey.

use crate::support::*;
use shaderdump::{Printer, opt_pass};
use std::collections::HashSet;

#[test]
fn any_shader_name_gets_a_folder_of_its_own() {
    let long = ["x".repeat(299) + "a", "x".repeat(299) + "b", "x".repeat(63) + "影影"];
    let odd = ["/a/b/", "..", "/../x", "/-rf", "a\\b", "a/b", "CON", "nul.txt", "x.", "", "a\nb"];
    let all = odd.into_iter().chain(["Blur", "blur"]).chain(long.iter().map(String::as_str));
    let (rig, all) = (Rig::capturing(&["DUMP=all"]), Vec::from_iter(all));
    all.iter().for_each(|name| compile_badly(&rig, name));
    for (parent, input) in [(rig.run(), "0000-input.src"), (rig.path("fails"), "input.src")] {
        let mut apart = HashSet::new();
        for folder in folders(parent) {
            assert_portable(&file_name(&folder));
            assert_eq!(read(folder.join(input)), "bad");
            apart.insert(file_name(&folder).to_lowercase());
        }
        assert_eq!(apart.len(), all.len());
    }
    // The index leaves out a field that is empty.
    let shaders = index(rig.run(), "shader");
    assert_eq!(Vec::from_iter(shaders.iter().map(|s| s["name"].as_str().unwrap_or(""))), all);
    assert_eq!(names(rig.path("")), ["dumps", "fails"]);
}

#[test]
fn a_templated_pass_has_a_valid_file_and_can_be_skipped() {
    const NAME: &str = "Require<a::B, c::D>";
    let rig = Rig::new(&["DUMP=pass_ir", &format!("SKIP=other, {NAME}:2")]);
    let (sh, mut value) = (begin(&rig, "a"), 0);
    for step in [1, 10, 100] {
        opt_pass!(sh.passes(Printer::display("../ir")), NAME, ir = &mut value, *ir += step);
    }
    assert_eq!(value, 101);
    let files = names(sh.folder().unwrap());
    assert_eq!(files.len(), 2);
    files.iter().for_each(|file| assert_portable(file));
    assert_eq!(fields(&index(rig.run(), "pass"), &["name"]), [NAME; 3]);
}

#[test]
fn markup_formulas_and_escapes_stay_text() {
    for (name, in_csv) in [
        ("<script>", "<script>"),
        ("=1+1", "'=1+1"),
        ("@a,\"b\"\n", "'@a,\"b\"\\n"),
        ("\x1b[2J\u{9b}x", "\\u{1b}[2J\\u{9b}x"),
    ] {
        let rig = Rig::capturing(&["DUMP=all:file+ods", "FLAGS=time_stats_per_pass", "SKIP=none*"]);
        rig.set_corpus(name);
        let sh = begin(&rig, name);
        let passes = sh.passes(Printer::display("ir"));
        assert!(opt_pass!(passes, name, ir = lent(name.to_owned()), Err::<(), _>(name)).is_err());
        sh.finish();
        let row = csv_rows(rig.run().join("time-stats.csv")).pop().unwrap();
        assert_eq!([&row[0], &row[1], &row[3]], [in_csv; 3]);
        let (folder, record) = rig.failure();
        assert_eq!(record["name"], name);
        let files = [folder.join("error.txt"), rig.run().join("time-stats.txt")].map(read);
        let shown = [&files[..], &rig.sink.notices(), &rig.sink.dumps()].concat().concat();
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
    }
}
