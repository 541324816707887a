//! `--ignore-ids` on text IRs.

use super::changes;

/// A chain of values that are numbered from `first`, each made from the one before.
fn chain(first: usize, operations: &[&str]) -> String {
    let line = |(id, operation): (usize, &&str)| format!("  %{} = {operation} %{id}\n", id + 1);
    (first..).zip(operations).map(line).collect()
}

#[test]
fn a_deletion_does_not_shift_the_ids_after_it() {
    let operations = ["neg", "abs", "abs", "sqrt", "abs", "neg"];
    let old = format!("%0 = input\n%1 = dead\n%2 = input\n{}", chain(2, &operations));
    let new = format!("%0 = input\n%1 = input\n{}", chain(1, &operations));
    assert_eq!(changes(old, new), ["-%1 = dead"]);
}

#[test]
fn a_changed_use_is_a_change() {
    let old = "%1 = a\n%2 = b\n%3 = sub %1, %2\n";
    assert_eq!(
        changes(old, "%7 = a\n%8 = b\n%9 = sub %8, %7\n"),
        ["-%3 = sub %1, %2", "+%3 = sub %2, %1"]
    );
    assert_eq!(changes(old, "%7 = a\n%8 = b\n%9 = sub %7, %7\n").len(), 2);
}

#[test]
fn each_function_may_count_from_0() {
    let operations = ["neg", "abs", "sqrt"];
    let other = format!("fn g(%0) {{\n  %1 = phi %0, %3\n{}}}\n", chain(1, &operations));
    let old =
        format!("fn f(%0) {{\n  %1 = dead\n  %2 = load %0\n{}}}\n{other}", chain(2, &operations));
    let new = format!("fn f(%0) {{\n  %1 = load %0\n{}}}\n{other}", chain(1, &operations));
    assert_eq!(changes(old, new), ["-%1 = dead"]);
}

#[test]
fn a_register_that_outlives_its_block_is_one_value() {
    for rest in [
        "}\nif d {\n  %1 = b\n}\nuse %1\n",
        "} else {\n  %1 = b\n}\n",
        "}\nfn g {\n  %1 = neg %1\n}\n",
    ] {
        let [old, new] = ["%1", "%2"].map(|register| format!("if c {{\n  {register} = a\n{rest}"));
        assert!(!changes(&old, new).is_empty(), "{old}");
    }
}

#[test]
fn the_mark_of_a_new_id_does_not_pass_for_a_prime() {
    let found = changes("%1 = a\nuse %1'\n", "%2 = a\nuse %1\n");
    assert_eq!(found, ["-use %1'", "+use %1''"]);
}
