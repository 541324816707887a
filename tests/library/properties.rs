//! What holds for any setting. The seed is fixed, so a failure repeats.

use crate::support::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_value_disturbs_another_setting_or_the_compile(
        key in "DUMP|FLAGS|PER_PROCESS|SHADERS|PASSES|MAX_BYTES|OPT_SCHEDULER|OUTPUT_NAME",
        value in r#"(all|isa|ods|off|0x|1|GB|é|[-,:;+=|"' <>]){0,8}|\PC{0,20}"#,
    ) {
        let registry = toy_registry().without_environment();
        registry.set_sink(shaderdump::MemorySink::default());
        registry.set_option("unroll", "3").unwrap();
        if let Err(error) = registry.set(&key, &value) {
            prop_assert!(error.to_string().contains('`'), "{error} quotes nothing");
        }
        // With no shader chosen, nothing reaches the disk.
        registry.set("SHADERS", "another").unwrap();
        compile_well(&registry, "a");
        prop_assert_eq!(registry.options::<Tuning>().unroll, 3);
    }

    #[test]
    fn a_flag_takes_any_spelling_of_a_switch(
        on in "(?i-u:1|true|on|yes)", off in "(?i-u:0|false|off|no)",
        name in "(?i-u:no[-_]schedule)", quote in "[\"' ]?",
    ) {
        let registry = toy_registry().without_environment();
        for (switch, expected) in [(on, true), (off, false)] {
            registry.set("flags", format!(" {quote}{name}={switch}{quote}")).unwrap();
            prop_assert_eq!(registry.flag(Flag::NoSchedule), expected);
        }
    }
}
