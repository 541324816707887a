//! The compiler lists its functions; the user sorts them into sections.

use crate::support::*;

fn listing(mode: &str, content: impl AsRef<[u8]>) -> Rig {
    let rig = Rig::new(&[&format!("FUNCTION_LIST={mode}"), "FUNCTION_LIST_PATH=@/list"]);
    write(rig.path("list"), content);
    rig
}

#[test]
fn whatever_is_written_reads_back_under_a_heading() {
    let functions =
        ["main", "f<a, b>", "[x]", "# no", "a #b", "\"q\"", " pad ", "a\nb", "", "\u{fffd}"];
    let writer = Rig::new(&["FUNCTION_LIST=write"]);
    on_threads(4, |_| functions.iter().for_each(|name| writer.list_function(name)));
    let list = read(writer.path("dumps/FunctionDebug.txt"));
    assert_eq!(list.lines().count(), 2 + functions.len());
    assert_notices(&writer.sink.notices(), &["the function list is written to"]);
    assert_eq!(listing("read", &list).function_section("main"), None);
    let reader = listing("read", list.replace("[unsorted]", "[force-inline]"));
    for name in functions {
        assert_eq!(reader.function_section(name).as_deref(), Some("force-inline"), "{name:?}");
    }
    assert_eq!(reader.function_section("absent"), None);
}

#[test]
fn writing_again_keeps_the_users_sorting() {
    let rig = listing("write", "[force-inline]\nmain");
    ["main", "new"].iter().for_each(|name| rig.list_function(name));
    assert_eq!(read(rig.path("list")), "[force-inline]\nmain\n[unsorted]\nnew\n");
    assert_eq!(rig.function_section("main"), None);
}

#[test]
fn a_list_reads_the_same_however_it_was_saved() {
    let text =
        "[unsorted]\r\nmain\r\n\r\n[ Force Inline ] # hot\r\n  main \r\n[NO_INLINE]\r\nrésumé";
    for content in [text.into(), format!("\u{feff}{text}").into(), utf16(text, u16::to_le_bytes)] {
        let rig = listing("read", content);
        let sections = ["main", "résumé"].map(|name| rig.function_section(name).unwrap());
        assert_eq!(sections, ["force-inline", "no-inline"]);
    }
}

#[test]
fn a_faulty_line_is_named_and_puts_no_function_into_the_wrong_section() {
    let rig = listing("read", b"[force-inline]\na\ncaf\xe9\n[no-inline\nb\n");
    assert_eq!(
        ["a", "b"].map(|name| rig.function_section(name)),
        [Some("force-inline".into()), None]
    );
    rig.said("list:3: this line is not UTF-8");
    rig.said("list:4: expected `[SECTION]`");
}

#[test]
fn a_missing_list_is_said_once() {
    let rig = Rig::new(&["FUNCTION_LIST=read"]);
    assert_eq!(["a", "b"].map(|name| rig.function_section(name)), [None, None]);
    assert_notices(&rig.sink.notices(), &["FUNCTION_LIST=write makes one"]);
}
