//! The file that `CONFIG` names.

use crate::support::*;

const CLEAN: &str = "CORPUS=crème\nOPT_UNROLL=2\n[shader b*]\nSKIP=fold\nFLAGS=no_schedule\n";

fn configured(content: impl AsRef<[u8]>) -> Rig {
    let rig = Rig::new(&[]);
    write(rig.path("settings"), content);
    rig.set("CONFIG", rig.path("settings")).unwrap();
    rig
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let typed = "# mine\n\n export TOY_CORPUS = \"crème\" # why\n; old\nset opt-unroll='0x2'\n\
        [ Shader \"b*\" ] # blurs\n\tskip: fold\n$env:SHADERDUMP_FLAGS = “No-Schedule”";
    for content in [
        CLEAN.into(),
        typed.into(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        format!("\u{feff}{CLEAN}").into(),
        [b"# caf\xe9\n", CLEAN.as_bytes()].concat(),
        utf16(&CLEAN.replace('\n', "\r\n"), u16::to_le_bytes),
        utf16(CLEAN, u16::to_be_bytes),
    ] {
        let rig = configured(content);
        assert_notices(&rig.sink.notices(), &[]);
        assert_eq!((rig.corpus().as_str(), rig.options::<Tuning>().unroll), ("crème", 2));
        assert_eq!(compile(&rig, "blur", SOURCE).as_deref(), Ok("1+1 RET"));
        assert!(begin(&rig, "blur").flag(Flag::NoSchedule));
        compile_well(&rig, "a");
    }
}

#[test]
fn sections_hold_for_their_shaders_and_yield_to_calls() {
    let hash = &stem("")[stem("").len() - 16..];
    let rig = configured(format!(
        "OPT_UNROLL=1\n[shader {hash}-{hash}]\nOPT_UNROLL=2\n[shader b]\nOPT_UNROLL=3\nDUMP=isa"
    ));
    let other = || shaderdump::shader!(in *rig, "a", shaderdump::text("src", "other"));
    let shaders = || [other(), begin(&rig, "a"), begin(&rig, "b")];
    assert_eq!(shaders().map(|sh| sh.options::<Tuning>().unroll), [1, 2, 3]);
    assert_eq!(shaders().map(|sh| sh.wants(shaderdump::DumpType::ISA_BC)), [false, false, true]);
    assert_eq!(begin(&rig, "b").cache_key(), Rig::new(&["OPT_UNROLL=3"]).cache_key());
    assert_ne!(rig.cache_key(), other().cache_key());
    assert!(rig.should_bypass_cache());
    rig.set_option("unroll", "4").unwrap();
    assert_eq!(shaders().map(|sh| sh.options::<Tuning>().unroll), [4; 3]);
}

#[test]
fn a_fault_names_its_line_and_costs_only_itself() {
    let rig = configured(
        b"DUMPP=all\r\n\r\nnonsense\r\nCONFIG=x\r\nCORPUS=caf\xe9\r\nOPT_UNROLL=2\r\n\
        [shader b]\r\nMAX_BYTES=1\r\n[sahder a]\r\nSKIP=dce\r\n",
    );
    let faults = [
        "settings:1: DUMPP: unknown setting `DUMPP`; did you mean `DUMP`?",
        "settings:3: expected `NAME = value`",
        "settings:4: a settings file cannot name another",
        "settings:5: this line is not UTF-8",
        "settings:8: MAX_BYTES holds for the whole process",
        "settings:9: expected `[shader PATTERN]`",
    ];
    assert_notices(&rig.sink.notices(), &faults);
    assert_eq!(rig.options::<Tuning>().unroll, 2);
    compile_well(&rig, "a");
    rig.said("[shader b] matched no shader");
}

#[test]
fn a_file_that_is_too_large_or_no_file_is_refused() {
    let padded = |size: usize| "CORPUS=x\n".to_owned() + &"#".repeat(size - 9);
    assert_eq!(configured(padded(1 << 20)).corpus(), "x");
    let rig = configured(padded((1 << 20) + 1));
    assert_eq!(rig.corpus(), "");
    rig.said("is not used: it is over the limit of 1 MiB");
    Rig::new(&["CONFIG=@/missing"]).said("missing is not used");
    Rig::new(&["CONFIG=@"]).said("not a regular file");
}

#[test]
fn utf16_without_a_byte_order_mark_is_refused_by_name() {
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let rig = configured(&utf16(CLEAN, to_bytes)[2..]);
        assert_notices(
            &rig.sink.notices(),
            &["UTF-16 without a byte order mark; save it as UTF-8"],
        );
        assert_eq!(rig.corpus(), "");
    }
}
