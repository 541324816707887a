//! Declaring, setting, reading and listing flags, dump types and options in code.

use crate::support::*;
use shaderdump::SettingErrorKind::{BadValue, UnknownName};
use shaderdump::{DebugFlag, DumpLoc, DumpType, Registry};

#[test]
fn every_flag_prints_parses_and_is_set_alone() {
    let rig = Rig::new(&[]);
    let flags = rig.list_flags();
    assert_eq!(flags.len(), 20 + 3);
    for &flag in &flags {
        assert_eq!(rig.find_flag(&flag.to_string().to_uppercase().replace('_', "-")), Ok(flag));
        assert_has(&rig.help(), flag.help());
        rig.set_flag(flag, true);
        assert_eq!(only(flags.iter().filter(|&&other| rig.flag(other))), &flag);
        rig.set("FLAGS", format!("-{flag}")).unwrap();
        assert!(!rig.flag(flag));
    }
    assert_eq!("Time-Stats-Sum".parse(), Ok(DebugFlag::TIME_STATS_SUM));
}

#[test]
fn every_dump_type_prints_parses_and_goes_to_every_location() {
    let rig = Rig::new(&[]);
    let types = rig.list_dump_types();
    assert_eq!(types.len(), 14 + 2);
    for &ty in &types {
        assert_eq!(rig.find_dump_type(&ty.to_string().to_uppercase()), Ok(ty));
        assert_has(&rig.help(), ty.help());
        for location in [DumpLoc::FILE, DumpLoc::ODS, DumpLoc::all()] {
            rig.set("DUMP", format!("{ty}:{location}")).unwrap();
            assert_eq!(rig.dump_location(ty), location);
        }
        assert_eq!(only(types.iter().filter(|&&ty| !rig.dump_location(ty).is_empty())), &ty);
        rig.set_dump_location(ty, DumpLoc::empty());
    }
    assert_eq!("OptIR_TEXT".parse(), Ok(DumpType::OPT_IR_TEXT));
}

#[test]
fn dump_lists_and_flags_combine() {
    for (settings, expected) in [
        (&["DUMP=all"][..], "file file file file"),
        (&["DUMP=pass_ir_text:ods,isa_bc"], "ods file off off"),
        (&["DUMP= 'Pass-IR : file, ODS ; intervals' "], "ods+file off file off"),
        (&["DUMP=all:ods,-isa_bc"], "ods off ods ods"),
        (&["DUMP=all", "DUMP=off"], "off off off off"),
        (&["FLAGS=dumps"], "off file file off"),
        (&["FLAGS=dump_after_passes"], "file off off file"),
        (&["FLAGS=dumps,dump_to_outputdebugstring", "DUMP=-isa_bc"], "off off ods+file off"),
    ] {
        let rig = Rig::new(settings);
        let own = [Dump::IntervalsText, Dump::CfgText].map(DumpType::from);
        let types = [DumpType::PASS_IR_TEXT, DumpType::ISA_BC, own[0], own[1]];
        assert_eq!(types.map(|ty| rig.dump_location(ty).to_string()).join(" "), expected);
    }
}

#[test]
fn all_leaves_off_the_flags_that_change_code_or_leave_files() {
    let rig = Rig::new(&["FLAGS=all,-paranoid"]);
    let off = rig.list_flags().into_iter().filter(|&flag| !rig.flag(flag)).map(|flag| flag.name());
    assert_eq!(
        Vec::from_iter(off),
        ["fail_reuse_files", "trust_progress", "shader_override", "no_schedule", "paranoid"]
    );
    assert!(rig.flag(Flag::AssemblerListing));
    assert_eq!(rig.cache_key(), 0);
}

#[test]
fn a_bad_setting_names_its_remedy_and_costs_only_itself() {
    let rig = Rig::new(&["OPT_UNROLL=3"]);
    for (name, value, kind, remedy) in [
        ("FLAGS", "paranoyd,listing", UnknownName, "did you mean `paranoid`?"),
        ("DUMP", "isa_txet", UnknownName, "did you mean `isa_text`?"),
        ("DUMP", "isa_bc:disk", BadValue, "`file`, `ods`"),
        ("SHADRES", "x", UnknownName, "did you mean `SHADERS`?"),
        ("OPT_UNROL", "1", UnknownName, "did you mean `unroll`?"),
        ("OPT_UNROLL", "256", BadValue, "from 0 to 255"),
        ("OPT_SCHEDULER", "best", BadValue, "greedy, list_scheduler"),
        ("MAX_BYTES", "lots", BadValue, "64MB"),
        ("SKIP", "dce:0", BadValue, "count from 1"),
        ("PER_PROCESS", "maybe", BadValue, "on or off"),
    ] {
        let error = rig.set(name, value).unwrap_err();
        assert_eq!(error.kind(), kind, "{name}");
        assert_has(&error.to_string(), remedy);
    }
    assert!(rig.flag(Flag::AssemblerListing) && !rig.flag(Flag::Paranoid));
    assert_eq!(rig.options::<Tuning>().unroll, 3);
}

#[test]
fn options_are_typed_and_a_shader_keeps_those_it_began_with() {
    let rig = Rig::new(&[]);
    let earlier = begin(&rig, "a");
    let typed = [("unroll", "0x10"), ("Scheduler", "List-Scheduler"), ("verbose", "YES")];
    for (name, value) in typed.into_iter().chain([("remark", "a b"), ("assembler", "as")]) {
        rig.set_option(name, value).unwrap();
    }
    let expected = Tuning {
        unroll: 16,
        scheduler: Scheduler::ListScheduler,
        verbose: true,
        remark: "a b".into(),
        assembler: Some(std::env::current_dir().unwrap().join("as")),
    };
    assert_eq!(rig.options::<Tuning>(), expected);
    assert_eq!(begin(&rig, "b").options::<Tuning>(), expected);
    assert_eq!(earlier.options::<Tuning>(), Tuning { unroll: 8, ..Tuning::default() });
    let marked = rig.list_options().into_iter().filter(|option| option.changes_code());
    assert_eq!(Vec::from_iter(marked.map(|option| option.name())), ["unroll", "scheduler"]);
    assert_has(&rig.help(), "The most iterations to unroll. (default: 8) [changes code]");
}

#[test]
fn the_cache_key_is_stable_and_sees_only_what_changes_code() {
    let key = |settings: &[&str]| Rig::new(settings).cache_key();
    assert_eq!(key(&["OPT_UNROLL=8", "OPT_VERBOSE=1", "FLAGS=paranoid", "DUMP=all"]), 0);
    // Hosts store this key: a new value invalidates every user's shader cache.
    const KEY: u64 = 0xBD48_9A0A_341C_C311;
    assert_eq!(key(&["FLAGS=no_schedule", "OPT_UNROLL=16"]), KEY);
    assert_eq!(key(&["opt-unroll=0x10", "flags=No-Schedule,paranoid"]), KEY);
    assert_ne!(key(&["FLAGS=no_schedule", "OPT_UNROLL=17"]), KEY);
    assert_ne!(key(&["OPT_UNROLL=16"]), KEY);
}

#[test]
fn the_cache_is_bypassed_when_a_hit_would_miss_something() {
    let bypassing = "DUMP=isa_bc:ods FLAGS=time_stats_sum FLAGS=listing SKIP=dce PASS_LIMIT=0 \
        OVERRIDE_PATH=@/o FUNCTION_LIST=write";
    for setting in bypassing.split_whitespace() {
        let rig = Rig::new(&[setting]);
        assert!(rig.should_bypass_cache(), "{setting}");
        rig.note_cache_hit("blur");
        rig.note_cache_hit("sharpen");
        assert_notices(&rig.sink.notices(), &["blur came from the compiler's cache"]);
    }
    let rig = Rig::capturing(&["FLAGS=fail_history,no_schedule", "OPT_UNROLL=1"]);
    rig.note_cache_hit("blur");
    assert!(!rig.should_bypass_cache());
    assert_notices(&rig.sink.notices(), &[]);
}

#[test]
fn names_and_folders_read_back() {
    let rig = Rig::new(&["DUMP=all"]);
    rig.set_corpus("games");
    rig.set_output_name("try1");
    rig.set_base_folder(rig.path("base"));
    rig.set_override_path(rig.path("edits"));
    assert_eq!([rig.corpus(), rig.output_name()], ["games", "try1"]);
    assert_eq!(rig.base_folder(), Some(rig.path("base")));
    assert_eq!(rig.override_path(), Some(rig.path("edits")));
    rig.set_override_path("");
    assert_eq!(rig.override_path(), None);
    compile_well(&rig, "a");
    let run = only(folders(rig.path("base")));
    assert_eq!(names(run.join(format!("try1-{}", stem("a")))), ALL_DUMPS);
    assert_eq!(rig.output_folder(), Some(run));
}

#[test]
fn version_information_names_the_build() {
    let registry = Registry::new("TOY").without_environment().with_build_id("abc");
    let version = registry.version();
    let configuration = if cfg!(debug_assertions) { "debug" } else { "release" };
    assert_eq!(
        [version.shaderdump, version.build_id, version.configuration],
        [env!("CARGO_PKG_VERSION"), "abc", configuration]
    );
    assert_eq!(version.pointer_width, usize::BITS);
}

#[test]
#[cfg(feature = "igc")]
fn the_default_registry_knows_intels_names() {
    use shaderdump::igc::{IgcDumpType, IgcFlag};
    let sandbox = Sandbox::new(|_| {
        let registry = shaderdump::registry();
        assert!(registry.flag(IgcFlag::SIMD16_ONLY) && !registry.flag(IgcFlag::SIMD8_ONLY));
        assert!(registry.flag(IgcFlag::VISA_NOBXMLENCODER));
        assert_eq!(registry.dump_location(IgcDumpType::GENX_ISA_TEXT), DumpLoc::ODS);
        assert_eq!((registry.list_flags().len(), registry.list_dump_types().len()), (30, 19));
        assert_ne!(registry.cache_key(), 0);
    });
    let flags = "SHADERDUMP_FLAGS=SIMD16_ONLY,visa_nobxmlencoder";
    assert_notices(&sandbox.run("", &[flags, "SHADERDUMP_DUMP=GENX_ISA_TEXT:ods"]), &[]);
}

#[test]
fn a_recorded_option_is_applied_unless_it_is_a_path() {
    let rig = Rig::new(&["RECORDED_OPT_UNROLL=3"]);
    let refused = rig.set("RECORDED_OPT_ASSEMBLER", "as").unwrap_err().to_string();
    assert!(refused.contains("a path from a saved failure is not applied"), "{refused}");
    let options: Tuning = begin(&rig, "a").options();
    assert_eq!((options.unroll, options.assembler), (3, None));
}
