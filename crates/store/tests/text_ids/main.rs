//! `--ignore-ids` on text IRs.

mod support;

use regex::Regex;
use shaderdump_store::diff::{DiffView, NamedBytes};
use support::changes;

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

fn is_same(pattern: &str, old: &str, new: &str) -> bool {
    let view = DiffView { ignored_ids: Some(Regex::new(pattern).unwrap()), ..DiffView::default() };
    let [old, new] =
        view.texts([old, new].map(|it| NamedBytes { name: "dump", bytes: it.as_bytes() }));
    old == new
}

#[test]
fn an_id_is_no_piece_of_a_longer_word() {
    for (old, new) in [("conv32", "conv16"), ("v4f32", "v2f32"), ("év1", "év2"), ("v1_a", "v2_a")]
    {
        assert!(!is_same(r"v\d+", &format!("v7 = {old}\n"), &format!("v7 = {new}\n")), "{old}");
    }
    assert!(is_same(r"v\d+", "v1 = conv32\nuse(v1.x,-v1)\n", "v2 = conv32\nuse(v2.x,-v2)\n"));
    assert_eq!(changes("%1 = i%5\n", "%1 = i%8\n").len(), 2);
}

#[test]
fn a_string_holds_no_ids() {
    for string in [r#""%5d""#, r#""%5.2f""#, r#""a \" %5""#, "\"a\n %5 \nb\""] {
        let old = format!("%1 = printf {string}\n");
        assert_eq!(changes(&old, old.replace("%5", "%8")).len(), 2, "{string}");
    }
    let old = "%1 = a\nprintf \"%1 \\\\\", %1\n";
    assert!(changes(old, "%2 = a\nprintf \"%1 \\\\\", %2\n").is_empty());
}

#[test]
fn a_stray_quote_hides_no_changed_use() {
    let [old, new] =
        ["%1 = a\n%2 = b\n", "%2 = a\n%1 = b\n"].map(|it| format!("{it}; 3\"\nuse %1\n"));
    assert!(!changes(old, new).is_empty());
}

#[test]
fn an_id_after_a_cast_is_an_id() {
    for cast in ["(T *)", "&((T[2] *)", "(unsigned int)"] {
        let text = |[a, b, used]: [u8; 3]| format!("%{a} = a\n%{b} = b\n%9 = cast {cast}%{used}\n");
        assert!(changes(text([1, 2, 1]), text([2, 1, 2])).is_empty(), "{cast}");
        assert_eq!(
            changes(text([1, 2, 1]), text([2, 1, 1])),
            [format!("-%9 = cast {cast}%1"), format!("+%9 = cast {cast}%2")]
        );
    }
    assert_eq!(changes("%1 = (x)%2\n", "%1 = (x)%3\n").len(), 2);
    assert!(!changes("%2 = a\nuse (x)%2\n", "%7 = a\nuse (x)%2\n").is_empty());
}

#[test]
fn what_may_be_a_remainder_hides_no_changed_use() {
    for before in ["ptr", "[4]", "f(x)", "(a + b)"] {
        let text = |[a, b, used]: [u8; 3]| format!("%{a} = a\n%{b} = b\nuse {before}%{used}\n");
        assert!(!changes(text([1, 2, 1]), text([2, 1, 1])).is_empty(), "{before}");
        assert!(!changes(text([1, 2, 1]), text([2, 1, 2])).is_empty(), "{before}");
    }
}

#[test]
fn padding_to_the_width_of_the_ids_is_no_change() {
    let old = "impl main {
    block b0:  // preds:
    32    %1 = load a
    32x3  %2 = load b
    32    %3 = cast (T *)%1
               @store (%3, %2)
}
";
    let new = "impl main {
    block b0:   // preds:
    32     %9 = load a
    32x3  %10 = load b
    32    %11 = cast (T *)%9
                @store (%11, %10)
}
";
    let view = DiffView { ignored_ids: Some(support::ID.clone()), ..DiffView::default() };
    let texts = |new: &str| {
        view.texts([old, new].map(|it| NamedBytes { name: "dump", bytes: it.as_bytes() }))
    };
    assert_eq!(texts(new), [old, old]);
    assert_eq!(
        changes(old, new.replace("*)%9", "*)%10")),
        ["-32    %3 = cast (T *)%1", "+32     %3 = cast (T *)%2"]
    );
    assert!(changes("%9  = a\n%10 = neg %9\n", "%1 = a\n%2 = neg %1\n").is_empty());
}

#[test]
fn white_space_that_may_mean_something_is_a_change() {
    assert_eq!(changes("if %1:\n  a\n  b\n", "if %1:\n  a\nb\n").len(), 2);
    let text = |string: &str| format!("f {{\n  32  %1 = print \"{string}\"\n}}\n");
    assert_eq!(changes(text("a b"), text("a  b")).len(), 2);
}

#[test]
fn a_described_ir_has_its_labels_and_names_matched_too() {
    let llvm = |[a, b, c]: [&str; 3], ty: &str| {
        format!(
            "define void @f(i32 %{a}) {{\n  br label %{b}\n{b}:\n  %{c} = alloca %{ty}, i32 %{a}\n  br label %{b}\n}}\n"
        )
    };
    let old = llvm(["0", "2", "3"], "struct.A");
    assert!(support::changes(&old, llvm(["n", "loop", "x.i"], "struct.A")).is_empty());
    // The dump does not define the type, so its name is all that tells it from another.
    assert_eq!(support::changes(&old, llvm(["0", "2", "3"], "struct.B")).len(), 2);
    assert_eq!(support::changes(&old, old.replace("@f", "@g")).len(), 2);
    assert_eq!(support::changes(&old, old.replace(", i32 %0", ", i32 %3")).len(), 2);

    let nir = |[a, b]: [u32; 2]| {
        format!(
            "impl main {{\n  block b{a}:\n  // succs: b{b}\n  block b{b}:  // preds: b{a}\n}}\n"
        )
    };
    assert!(support::changes(nir([0, 1]), nir([4, 2])).is_empty());
    let mlir = |[a, b]: [&str; 2]| {
        format!(
            "func.func @f(%{a}: i32) {{\n  cf.br ^{b}(%{a} : i32)\n^{b}(%9: i32):\n  return\n}}\n"
        )
    };
    assert!(support::changes(mlir(["arg0", "bb1"]), mlir(["x", "bb7"])).is_empty());
    let slang = |[a, b]: [&str; 2]| {
        format!(
            "func %f\t: Func(Int)\n{{\nblock %{a}:\n\tlet  %{b}\t: Int\t= load\n\treturn_val(%{b})\n}}\n"
        )
    };
    assert!(support::changes(slang(["1", "s1"]), slang(["20", "s2"])).is_empty());
}
