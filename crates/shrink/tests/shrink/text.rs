//! The text reducer. naga stands in for the compiler, except in the tests that name another.

use regex::Regex;
use shaderdump_shrink::{InputKind, Predicate, shrink_parallel};
use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

const LIGHTS: &str = include_str!("lights.wgsl");
const BLUR: &str = include_str!("blur.comp");
const PARTICLES: &str = include_str!("particles.slang");

/// Returns the result, and how many candidates were tested.
fn shrink_bytes(
    input: &[u8],
    jobs: usize,
    accepts: impl Fn(&[u8]) -> bool + Sync,
) -> (Vec<u8>, usize) {
    assert!(accepts(input));
    let tries = AtomicUsize::new(0);
    let predicate = |candidate: &[u8]| {
        assert!(tries.fetch_add(1, Ordering::Relaxed) < 20_000, "the search does not end");
        accepts(candidate)
    };
    let Ok(best) = shrink_parallel(input, InputKind::Text, jobs, &predicate);
    (best, tries.load(Ordering::Relaxed))
}

/// As [`shrink_bytes`], and checks that no candidate splits a character.
fn shrink(input: &str, jobs: usize, accepts: impl Fn(&str) -> bool + Sync) -> (String, usize) {
    let (best, tries) =
        shrink_bytes(input.as_bytes(), jobs, |text| accepts(str::from_utf8(text).unwrap()));
    (String::from_utf8(best).unwrap(), tries)
}

fn keeping(input: &str, wanted: &[&str]) -> String {
    shrink(input, 1, |text| wanted.iter().all(|part| text.contains(part))).0
}

/// The result when white space may change, and nothing else.
fn laid_out(input: &str) -> String {
    let ink = |text: &str| text.replace("\\\n", "").replace(char::is_whitespace, "");
    shrink(input, 1, |text| ink(text) == ink(input)).0
}

fn masked(error: &str) -> String {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[0-9]+\b").unwrap());
    NUMBER.replace_all(error, "N").into_owned()
}

fn naga_error(source: &str) -> String {
    use naga::valid::{Capabilities, ValidationFlags, Validator};
    let chain = |error: &dyn Error| {
        let errors = std::iter::successors(Some(error), |error| (*error).source());
        masked(&Vec::from_iter(errors.map(ToString::to_string)).join(": "))
    };
    match naga::front::wgsl::parse_str(source) {
        Err(error) => chain(&error),
        Ok(module) => {
            let verdict =
                Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module);
            verdict.err().map_or_else(String::new, |error| chain(&error))
        }
    }
}

fn with_same_error(
    input: &str,
    jobs: usize,
    error_of: impl Fn(&str) -> String + Sync,
) -> (String, usize) {
    let error = error_of(input);
    assert_ne!(error, "");
    shrink(input, jobs, |text| error_of(text) == error)
}

fn planted(source: &str, right: &str, wrong: &str) -> String {
    assert_eq!(source.matches(right).count(), 1, "{right}");
    source.replace(right, wrong)
}

/// What is replaced in `LIGHTS`, with what, and the result.
const WGSL_ERRORS: [(&str, &str, &str); 12] = [
    ("* corner.x", "* missing", "fn main() {\n    _ = missing;\n}\n"),
    ("* corner.x", "* corner.q", "fn main() {\n    _ = vec2().q;\n}\n"),
    ("total -= light.power", "total -= light.watts", "fn main() {\n    _ = vec3().watts;\n}\n"),
    (
        "corner, grid.falloff)",
        "corner)",
        "\
fn strength(falloff: f32) {}
@compute @workgroup_size(1) fn main() {
    strength();
}
",
    ),
    (
        "corner, grid.falloff)",
        "corner, grid.light_count)",
        "fn strength(falloff: f32) {}\nfn main() {\n    strength(1u);\n}\n",
    ),
    (
        "hits += 1u",
        "hits = total",
        "fn main() {\n    var cells: u32;\n    var total = 0.0;\n    cells = total;\n}\n",
    ),
    ("var total", "let total", "fn main() {\n    let total = 0.0;\n    total += 1;\n}\n"),
    ("continue;", "continue", "fn main() {\n    continue\n}\n"),
    ("length(offset)", "length(offset", "fn strength() {\n    (length;\n}\n"),
    (
        "return light.power / pow(reach, falloff)",
        "return offset",
        "fn strength() -> f32 {\n    return vec2<f32>();\n}\n",
    ),
    (
        "        return;",
        "        break;",
        "@compute @workgroup_size(1) fn main() {\n    break;\n}\n",
    ),
    (
        "@binding(2)",
        "@binding(1)",
        "\
@group(0) @binding(1) var<storage> lights: u32;
@group(0) @binding(1) var<storage, read_write> cells: u32;
@compute @workgroup_size(1) fn main() {
    _ = lights;
    cells += 1u;
}
",
    ),
];

#[test]
fn errors_in_wgsl_come_down_to_their_causes_whatever_the_jobs() {
    for (right, wrong, expected) in WGSL_ERRORS {
        let input = planted(LIGHTS, right, wrong);
        let (best, tries) = with_same_error(&input, 1, naga_error);
        assert_eq!(best, expected, "{wrong}");
        assert!(tries < 500, "{wrong}: {tries}");
        assert_eq!(with_same_error(&input, 4, naga_error).0, best, "{wrong}");
    }
}

#[test]
fn line_ends_and_tabs_make_no_difference() {
    let (right, wrong, expected) = WGSL_ERRORS[3];
    let input = planted(LIGHTS, right, wrong);
    let one_line =
        input.split_once('\n').unwrap().1.split_whitespace().collect::<Vec<_>>().join(" ");
    for input in [
        input.replace('\n', "\r\n"),
        input.replace('\n', "\r"),
        input.replace("    ", "\t"),
        one_line,
    ] {
        assert_eq!(with_same_error(&input, 1, naga_error).0, expected);
    }
}

#[test]
fn every_candidate_is_laid_out() {
    let input = "fn f(){let a=1;if a>0{let b=a+missing;}}fn g(){}";
    let (error, accepted) = (naga_error(input), Mutex::new(Vec::new()));
    shrink(input, 1, |text| {
        let is_same = naga_error(text) == error;
        if is_same && text != input {
            accepted.lock().unwrap().push(text.to_owned());
        }
        is_same
    });
    let expected = "\
fn f() {
    let a = 1;
    if a > 0 {
        let b = a + missing;
    }
}
fn g() {}
--
fn f() {
    let a = 1;
    if a > 0 {
        let b = a + missing;
    }
}
";
    assert_eq!(accepted.lock().unwrap()[..2].join("--\n"), expected);
}

#[test]
fn wgsl_is_laid_out() {
    let input = "struct S{a:array<vec2<f32>,4>,@size(8)b:u32}@compute@workgroup_size(1)fn f(p:ptr<function,i32>)->i32{\
        var v:vec2<i32>=vec2(-1,2);for(;;){if a<b&&c>d{*p=a>>2;}else if!e{i++;}else{}}return-v.x- -1e-3;}";
    let expected = "\
struct S {
    a: array<vec2<f32>, 4>,
    @size(8) b: u32
}
@compute @workgroup_size(1) fn f(p: ptr<function, i32>) -> i32 {
    var v: vec2<i32> = vec2(-1, 2);
    for (;;) {
        if a < b && c > d {
            *p = a >> 2;
        } else if !e {
            i++;
        } else {}
    }
    return -v.x - -1e-3;
}
";
    assert_eq!(laid_out(input), expected);
}

#[test]
fn c_like_text_is_laid_out() {
    let input = "layout(binding=0)uniform U{float x;}u;float t[2]={1.,.5};[[a::b]][numthreads(1,1,1)]\
        void f(uint i:SV_X){do{i=i<2?-i:i--*2;}while(i>0);if(i)g(\"a;{\\\"b\");else return;}";
    let expected = "\
layout(binding = 0) uniform U {
    float x;
} u;
float t[2] = {1., .5};
[[a::b]][numthreads(1, 1, 1)] void f(uint i: SV_X) {
    do {
        i = i < 2 ? -i : i-- * 2;
    } while (i > 0);
    if (i) g(\"a;{\\\"b\");
    else return;
}
";
    assert_eq!(laid_out(input), expected);
}

#[test]
fn preprocessor_lines_keep_their_own_spaces() {
    let input = "#version 450\r\n  # include <a//b.h>\n#define F(x) \\\n  x+1\n#define G (x)\nvoid f(){\n#if A\nint a;\n#endif\n}";
    let expected = "\
#version 450
# include <a//b.h>
#define F(x) x+1
#define G (x)
void f() {
#if A
    int a;
#endif
}
";
    assert_eq!(laid_out(input), expected);
}

#[test]
fn conditionals_go_whole_or_leave_one_branch() {
    let input =
        "#if A\nint a;\n#ifdef B\nint b;\n#endif\n#elif C\nint c;\n#else\nint d;\n#endif\nint e;\n";
    let keeping = |wanted: &'static str| {
        let predicate = |text: &str| {
            assert_eq!(text.matches("#if").count(), text.matches("#endif").count(), "{text}");
            text.contains(wanted)
        };
        shrink(input, 1, predicate).0
    };
    assert_eq!(["int b;", "int c;", "int e;"].map(keeping), ["int b;\n", "int c;\n", "int e;\n"]);
}

#[test]
fn block_comments_nest_or_not_as_the_judge_needs() {
    let first_accepted = |input: &str| {
        let first = Mutex::new(None);
        shrink(input, 1, |text| {
            let is_accepted = text.contains("int b;");
            if is_accepted && text != input {
                first.lock().unwrap().get_or_insert(text.to_owned());
            }
            is_accepted
        });
        first.into_inner().unwrap().unwrap()
    };
    assert_eq!(first_accepted("/* /* */ int a; */ int b;"), "int b;\n");
    assert_eq!(first_accepted("/* /* */ int b; /* */"), "int b;\n");
    assert_eq!(first_accepted("/* /* */ int b; // */"), "int b;\n");
}

#[test]
fn a_comment_or_a_string_that_matters_stays_and_shrinks() {
    assert_eq!(keeping(LIGHTS, &["any kind", "/*", "*/"]), "/*any kind*/\n");
    assert_eq!(
        keeping("f(\"größer als\", 2); // naïve café\ng();", &["ö", "é", "g()"]),
        "\"ö\";\n//é\ng();\n"
    );
    assert_eq!(keeping("let größe = 1; let höhe = größe;", &["ö"]), "größe;\n");
}

#[test]
fn white_space_that_matters_stays_and_the_rest_is_laid_out() {
    assert_eq!(keeping("int a;int  \t b=c+d;int e;", &["\t", "b", "c", "+"]), "\tb c +;\n");
    assert_eq!(keeping("a;\r\nb;\r\nc;\r\n", &["b;\r\n"]), "b;\r\n");
    assert_eq!(shrink("a; b; c;", 1, |text| text.contains('b') && !text.ends_with('\n')).0, "b;");
}

#[test]
fn a_byte_order_mark_and_latin_1_stay_only_if_they_matter() {
    let input = b"\xef\xbb\xbf#version 450\n// caf\xe9 cr\xe8me\nint a;";
    let keeping = |wanted: &[u8]| {
        shrink_bytes(input, 1, |text| text.windows(wanted.len()).any(|part| part == wanted)).0
    };
    assert_eq!(keeping(b"#version"), b"#version\n");
    assert_eq!(keeping(b"\xef\xbb\xbf#version 450"), b"\xef\xbb\xbf#version 450\n");
    assert_eq!(keeping(b"\xe9"), b"//\xe9\n");
}

#[test]
fn nothing_comes_of_nothing() {
    assert_eq!(shrink("", 1, |_| true), (String::new(), 0));
    assert_eq!(shrink(LIGHTS, 1, |_| true), (String::new(), 2));
}

#[test]
fn an_input_that_cannot_be_laid_out_keeps_every_byte_around_a_deletion() {
    let input = "\u{feff}#if A \\\r\n\tB\r\nf( a<b<c>>d ) ] gone /* \"x\r{ 'y";
    let expected = planted(input, " gone", "");
    assert_eq!(shrink(input, 1, |text| text == input || text == expected).0, expected);
}

#[test]
fn brackets_with_no_partner_stay_if_they_matter() {
    let excess =
        |text: &str, pair: [char; 2]| text.matches(pair[0]).count() > text.matches(pair[1]).count();
    for (right, wrong, pair, expected) in [
        ("1.0);\n}", "1.0);\n", ['{', '}'], "{\n"),
        ("default: {", "default:", ['}', '{'], "}\n"),
        ("lights[i]", "lights[i", ['[', ']'], "[;\n"),
    ] {
        assert_eq!(
            shrink(&planted(LIGHTS, right, wrong), 1, |text| excess(text, pair)).0,
            expected
        );
    }
}

#[test]
fn deep_nesting_takes_few_tries_and_no_stack() {
    for (open, close) in [("(", ")"), ("if c {", "}"), ("f(a[", "])"), ("array<", ">"), ("{", "")] {
        let input = format!("{}needle{}", open.repeat(10_000), close.repeat(10_000));
        let (best, tries) = shrink(&input, 1, |text| text.contains("needle"));
        assert_eq!(best, "needle\n");
        assert!(tries < 150, "{open}: {tries}");
    }
}

#[test]
fn long_rows_take_few_tries() {
    for separator in [", ", " + ", " "] {
        let items = Vec::from_iter((0..5000).map(|number| format!("v{number}x")));
        let input = format!("let table = array({});", items.join(separator));
        let (best, tries) =
            shrink(&input, 1, |text| text.contains("v1234x") && text.contains("v4321x"));
        assert_eq!(best, "v1234x v4321x;\n");
        assert!(tries < 150, "{separator:?}: {tries}");
    }
}

#[test]
fn deeply_nested_conditionals_take_few_tries() {
    let input = format!("{}needle;\n{}", "#if A\n".repeat(3000), "#endif\n".repeat(3000));
    let (best, tries) = shrink(&input, 1, |text| text.contains("needle"));
    assert_eq!(best, "needle;\n");
    assert!(tries < 150, "{tries}");
}

// The next three tests have inputs so large that they would take minutes in quadratic time.

#[test]
fn many_stray_quotes_are_read_once() {
    // A string would go on after the backslash at the end of a line, though a comment does not.
    for stray in ["\\\"", "\\\" // \\\n", "#include < // \\\n"] {
        let input = stray.repeat(100_000);
        let result = shrink_parallel(input.as_bytes(), InputKind::Text, 1, &StopsAtOnce);
        assert_eq!(result.unwrap_err().to_string(), "stopped");
    }
}

/// Ends the search at its first try, when the input has been read and laid out.
struct StopsAtOnce;

impl Predicate for StopsAtOnce {
    type Error = &'static str;

    fn accepts(&self, _candidate: &[u8]) -> Result<bool, Self::Error> {
        Err("stopped")
    }
}

#[test]
fn a_long_row_of_equal_items_may_have_to_stay() {
    for item in [",", ";"] {
        let input = item.repeat(10_000);
        let (best, _) = shrink(&input, 1, |text| text.matches(item).count() == 10_000);
        assert_eq!(best.replace(char::is_whitespace, ""), input);
    }
}

#[test]
fn a_long_comment_of_one_letter_shrinks_to_the_length_that_matters() {
    let input = format!("//{}", "é".repeat(100_000));
    let (best, _) = shrink(&input, 1, |text| text.matches('é').count() >= 77_777);
    assert_eq!(best, format!("//{}\n", "é".repeat(77_777)));
}

#[test]
fn a_long_string_is_not_copied_to_each_mention() {
    let input = format!("let s = \"{}\";\nf(s, s, s);\n", "x".repeat(1000));
    shrink(&input, 1, |text| {
        assert!(text.len() < 2 * input.len());
        text == input
    });
}

#[test]
fn assembly_comes_down_by_lines() {
    let mut input = "; A comment\n       OpCapability Shader\n%float = OpTypeFloat 32\n".to_owned();
    input += "    %0 = OpConstant %float 1.5 ; another\n";
    for id in 1..500 {
        input += &format!("  %{id} = OpFAdd %float %{} %0\n", id / 2);
    }
    let (best, tries) = shrink(&input, 1, |text| {
        let is_defined =
            |word: &str| text.lines().any(|line| line.trim().starts_with(&format!("{word} =")));
        text.contains("%9 = OpFAdd %float %4")
            && text.split_whitespace().filter(|word| word.starts_with('%')).all(is_defined)
    });
    assert_eq!(best, "%float =\n%4 =\n%9 = OpFAdd %float %4\n");
    assert!(tries < 300, "{tries}");
}

#[test]
fn a_settings_file_keeps_its_lines() {
    let input = "# Settings\n[general]\nname = a b\n\n[paths]\ncache=/tmp/x-1\nlog = off\n";
    assert_eq!(keeping(input, &["[paths]", "cache=/tmp"]), "[paths]\ncache=/tmp\n");
}

#[test]
fn ten_times_the_input_takes_under_twice_the_tries() {
    let [small, large] = [20, 200].map(|length| {
        let function = |n: usize| {
            format!("fn f{}(a: f32) -> f32 {{ let b = f{n}(a); return b * a; }}\n", n + 1)
        };
        let definition = |n: usize| format!("let v{} = f{n}(v{n}) + v{};\n", n + 1, n / 2);
        let [functions, body] =
            [String::from_iter((0..length).map(function)), (0..length).map(definition).collect()];
        let body = planted(&body, &format!("(v{})", length / 2), &format!("(v{}.q)", length / 2));
        let input = format!(
            "fn f0(a: f32) -> f32 {{ return a; }}\n{functions}fn main() {{ let v0 = 1.0;\n{body}}}"
        );
        with_same_error(&input, 1, naga_error).1
    });
    assert!(large < 2 * small, "{small} and {large}");
}

#[test]
fn the_tries_stay_in_proportion_when_half_of_the_input_must_stay() {
    let [small, large] = [10, 100].map(|length| {
        let input = String::from_iter((0..length).map(|n| format!("keep{n};\ndrop{n};\n")));
        let (best, tries) = shrink(&input, 1, |text| text.matches("keep").count() == length);
        assert_eq!(best, String::from_iter((0..length).map(|n| format!("keep{n};\n"))));
        tries
    });
    assert!(large <= 10 * small, "{small} and {large}");
}

#[test]
fn damaged_text_and_a_capricious_judge_give_one_result_whatever_the_jobs() {
    let scraps = "{ } ( ) [ ] < > >> >= ; , : = . @ \" ' \\ /* */ // \n \r \n# \n#if \n#endif \n#define else for \u{feff}";
    let scraps = Vec::from_iter(scraps.split(' '));
    for seed in 0..25 {
        let mut random = fastrand::Rng::with_seed(seed);
        let source = [LIGHTS, BLUR, PARTICLES][random.usize(..3)].as_bytes();
        let start = random.usize(..source.len());
        let mut input = source[start..source.len().min(start + random.usize(..400))].to_vec();
        for _ in 0..random.usize(..12) {
            let place = random.usize(..=input.len());
            let end = input.len().min(place + random.usize(..4));
            input.splice(place..end, scraps[random.usize(..scraps.len())].bytes());
        }
        let odds = random.u64(2..40);
        let accepts = |text: &[u8]| {
            let mut hasher = DefaultHasher::new();
            text.hash(&mut hasher);
            text == input || text.len() * 4 > input.len() && hasher.finish().is_multiple_of(odds)
        };
        let [alone, together] = [1, 4].map(|jobs| shrink_bytes(&input, jobs, accepts).0);
        assert!(accepts(&alone), "seed {seed}");
        assert_eq!(alone, together, "seed {seed}");
    }
}

/// Whether one edit turns `input` into `expected`, apart from white space.
fn is_one_edit(input: &str, expected: &str) -> bool {
    let ink = |text: &str| text.replace(char::is_whitespace, "");
    let (best, _) = shrink(input, 1, |text| [ink(input), ink(expected)].contains(&ink(text)));
    ink(&best) == ink(expected)
}

#[test]
fn a_function_is_inlined_at_its_calls() {
    for (input, expected) in [
        (
            "float twice(float x) { return x * s.x; } void main() { y = twice(a + b) / twice(c); }",
            "void main() { y = ((a + b) * s.x) / (c * s.x); }",
        ),
        (
            "void put(inout S s, int i) { s.a = i; s.b = 2; } void main() { if (c) put(t, 3); put(u, 4); }",
            "void main() { if (c) { t.a = 3; t.b = 2; } { u.a = 4; u.b = 2; } }",
        ),
        (
            "int pick(int i) { if (i) return g(); return h(); } void main() { pick(n); }",
            "void main() { { if (n) g(); h(); } }",
        ),
        (
            "int sum(int n) { int s; while (s < n) s++; return s; } void main() { a; b = sum(4); }",
            "void main() { a; int s; while (s < 4) s++; b = s; }",
        ),
        (
            "struct S { int k; int get(int i) { return k + i; } }; void main() { y = a.b.get(2); }",
            "struct S { int k; }; void main() { y = a.b.k + 2; }",
        ),
        (
            "fn load(p: ptr<function, S>) -> f32 { return (*p).x; } fn main() { load(&s); }",
            "fn main() { { _ = (*(&s)).x; } }",
        ),
    ] {
        assert!(is_one_edit(input, expected), "{input}");
    }
}

#[test]
fn macros_are_expanded() {
    for (input, expected) in [
        (
            "#define MUL(x, y) x * y\na = MUL(b + c, d);\ne = MUL(f, g);",
            "a = b + c * d; e = f * g;",
        ),
        ("#define N (x)\na = N;\nb = N(c);", "a = (x); b = (x)(c);"),
    ] {
        assert!(is_one_edit(input, expected), "{input}");
    }
}

#[test]
fn a_chain_of_functions_in_wgsl_becomes_one_whatever_the_jobs() {
    let input = "
        @group(0) @binding(0) var<storage, read_write> out: f32;
        fn wave(x: f32) -> f32 { return sin(x); }
        fn shape(x: f32) -> f32 { var y = wave(x); y += cos(x); return y; }
        fn store(x: f32) { out = shape(x); }
        @compute @workgroup_size(1) fn main() { store(out); }";
    let accepts = |text: &str| {
        let wanted = ["sin(", "+= cos(", "out = ", "@compute"];
        let is_unused = |name: &&str| text.matches(name).count() == 1;
        wanted.iter().all(|part| text.contains(part))
            && !["wave(", "shape(", "store("].iter().any(is_unused)
            && naga_error(text).is_empty()
    };
    let [alone, together] = [1, 4].map(|jobs| shrink(input, jobs, accepts).0);
    assert_eq!(alone.matches("fn ").count(), 1, "{alone}");
    assert_eq!(alone, together);
}

#[test]
fn inlining_does_not_multiply_a_body() {
    let input =
        format!("int f(int x) {{ return {}x; }}\n{}", "x + ".repeat(9), "y = f(z);".repeat(9));
    let size = laid_out(&input).len();
    shrink(&input, 1, |text| {
        assert!(text.len() < size + 20, "{text}");
        text.replace(char::is_whitespace, "") == input.replace(char::is_whitespace, "")
    });
}

#[test]
fn all_include_guards_go_in_one_try() {
    let file = |n: usize| format!("#ifndef G{n}\n#define G{n}\nint v{n};\n#endif\n");
    let input = String::from_iter((0..20).map(file));
    let with_guards = AtomicUsize::new(0);
    let (best, _) = shrink(&input, 1, |text| {
        with_guards.fetch_add(usize::from(text.contains('#') && text != input), Ordering::Relaxed);
        text.matches("int v").count() == 20
    });
    assert!(!best.contains('#'), "{best}");
    assert_eq!(with_guards.into_inner(), 0);
}

#[test]
fn optional_parts_go_although_other_short_runs_do_not_pay() {
    let rest = "void g() { a = b[c].d(e, f) + h(i.j, k) * l[m].n; }";
    for (input, expected) in [
        ("[a][b(1)] void f();", "[a] void f();"),
        ("static const Buffer<T> x;", "static Buffer<T> x;"),
        ("layout(a, b = 1) in;", "layout(a) in;"),
        ("void f(inout int x: X);", "void f(int x: X);"),
        ("struct S: I<T> {}", "struct S {}"),
        ("int x = f(1);", "int x;"),
        ("f(1, 2, 3);", "f(1);"),
        ("for (;; i++) {}", "for (;;) {}"),
        ("case 1: x++;", "x++;"),
        ("if (x) y++;", "y++;"),
    ] {
        assert!(is_one_edit(&format!("{input} {rest}"), &format!("{expected} {rest}")), "{input}");
    }
}

#[test]
fn a_text_that_cannot_shrink_takes_few_tries() {
    let input = laid_out(LIGHTS.split_once('\n').unwrap().1);
    let (best, tries) = shrink(&input, 1, |text| text == input);
    assert_eq!(best, input);
    assert!(tries < 600, "{tries}");
}

#[test]
fn small_gains_keep_the_fine_passes_going() {
    let line = |n: usize, qualifier: &str| format!("{qualifier}int v{n} = f(a, b[{n}]);\n");
    let input = String::from_iter((0..40).map(|n| line(n, "static ")));
    let expected = String::from_iter((0..40).map(|n| line(n, "")));
    assert_eq!(shrink(&input, 1, |text| text.replace("static ", "") == expected).0, expected);
}

/// The lines with errors that `command` prints for `source`, which it finds in `file`.
fn errors_of(command: &str, file: &str, source: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(file), source).unwrap();
    let mut words = command.split(' ');
    let mut command = Command::new(words.next().unwrap());
    let output = command.args(words).arg(file).current_dir(&folder).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    masked(&String::from_iter(printed.lines().filter(|line| line.to_lowercase().contains("error"))))
}

#[test]
#[ignore = "needs glslang"]
fn an_error_in_glsl_comes_down_to_its_cause() {
    let input = planted(BLUR, "at + offset", "at + offset.z");
    let (best, _) = with_same_error(&input, 2, |text| errors_of("glslang -V", "a.comp", text));
    assert_eq!(best, "#version 450\nvec4 fetch() {\n    1 .z;\n}\n");
}

#[test]
#[ignore = "needs slangc"]
fn an_error_in_slang_comes_down_to_its_cause() {
    let input = planted(PARTICLES, "-bounces[i]", "-bounce[i]");
    let (best, _) =
        with_same_error(&input, 2, |text| errors_of("slangc -no-codegen", "a.slang", text));
    assert_eq!(best, "void main() {\n    bounce;\n}\n");
}
