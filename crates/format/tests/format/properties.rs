//! What holds for any name, number and pattern. The seed is fixed, so a failure repeats.

use crate::portable::assert_portable;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shaderdump_format::StepId;
use shaderdump_format::filter::{Glob, PassPattern, ShaderPattern, split_list};
use shaderdump_format::text::units;
use shaderdump_format::{hash::Hash, names};

/// Short names thick with what needs care, and any text at all.
const NAME: &str =
    r#"[-_./\\ ~@:,<>*?"'#aA1é\n]{0,8}|[<>a]{1,3}|(?i:con|nul|com1)[./]?.?|\PC{0,90}"#;

fn glob_by_definition(pattern: &[u8], name: &[u8]) -> bool {
    match (pattern, name) {
        ([b'*', rest @ ..], _) => (0..=name.len()).any(|n| glob_by_definition(rest, &name[n..])),
        ([p, pattern @ ..], [c, name @ ..]) => {
            (*p == b'?' || p.eq_ignore_ascii_case(c)) && glob_by_definition(pattern, name)
        }
        _ => pattern.is_empty() && name.is_empty(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn safe_names_are_portable_and_apart(a in NAME, b in NAME) {
        assert_portable(&names::safe(&a));
        assert_portable(&names::label_file(&a, 2, &b));
        prop_assert_eq!(names::safe(&a) == names::safe(&b), a == b);
    }

    #[test]
    fn dumps_sort_by_number_and_are_found_without_it(
        numbers in any::<[u32; 2]>(), shifts in [0..32_u32, 0..32], label in NAME,
    ) {
        let [a, b] = [0, 1].map(|n| numbers[n] >> shifts[n]);
        let file = |number| names::dump_file(number, &label, 1, "ir");
        prop_assert_eq!(file(a).cmp(&file(b)), a.cmp(&b));
        let (numbered, plain) = (file(a), names::label_file(&label, 1, "ir"));
        prop_assert_eq!(names::without_ordinal(&numbered), Some(plain.as_str()));
    }

    #[test]
    fn numbers_and_sizes_read_as_typed(n: u32) {
        for typed in [format!(" {n} "), format!("{n:#x}"), format!("0X{n:X}"), format!("+{n:#b}")] {
            prop_assert_eq!(units::parse_integer(&typed), Some(n.into()));
        }
        for (unit, scale) in [("", 1), ("B", 1), ("kb", 1000), (" MiB", 1 << 20), ("M", 1 << 20)] {
            prop_assert_eq!(units::parse_size(&format!("{n}{unit}")), Some(u64::from(n) * scale));
        }
    }

    #[test]
    fn globs_match_as_defined(pattern in "[aAb*?]{0,6}", name in "[abB]{0,7}") {
        let expected = glob_by_definition(pattern.as_bytes(), name.as_bytes());
        prop_assert_eq!(Glob::new(&pattern).matches(&name), expected);
    }

    #[test]
    fn hash_ranges_and_prefixes_choose_exactly(low: u8, high: u8, hash: u64, digits in 4..=16_usize) {
        let matches = |pattern: &str, hash| ShaderPattern::new(pattern).matches("x", Hash(hash));
        let inside = (low..=high).contains(&hash.to_be_bytes()[0]);
        prop_assert_eq!(matches(&format!("{low:02x}-{high:02X}"), hash), inside);
        let prefix = &Hash(hash).to_string()[..digits];
        prop_assert!(matches(prefix, hash) && !matches(prefix, hash ^ (1 << (64 - 4 * digits))));
    }

    #[test]
    fn any_runs_of_any_passes_can_be_listed(a in NAME, b in NAME, run in 1..1000_u32) {
        let list = [&a, &b].map(|name| PassPattern::spell(name, run, None)).join(",");
        let items = split_list(&list);
        prop_assert_eq!(items.len(), 2, "{}", list);
        for (item, name) in items.into_iter().zip([&a, &b]) {
            let pattern = PassPattern::parse(item).unwrap();
            prop_assert!(pattern.matches(name, run, None) && !pattern.matches(name, run + 1, None));
        }
    }

    #[test]
    fn any_text_is_a_step_that_displays_as_that_text(title in "[a@:012+]{0,24}") {
        let Ok(step) = title.parse::<StepId>();
        prop_assert_eq!(step.to_string(), title);
    }

    #[test]
    fn a_run_of_a_pass_is_read_back_whatever_its_part(
        name in "[a-z_:<>]{1,8}", run in 1..200_u32, part in proptest::option::of(NAME),
    ) {
        let step = StepId::new(name, Some(run), part);
        prop_assert_eq!(step.to_string().parse(), Ok(step));
    }
}
