//! Undefined behaviour, in modules that are written out here and in what compilers write.

use crate::shared;
use crate::support::{SAMPLES, compiled, compute_shader, modules, tool};
use shaderdump_spirv::UndefinedBehaviour;
use std::fs;

const CLEAN: &str = "nothing";
const DOUBT: &str = "a doubt";
const UNSET: &str = "a variable that is read before it is set";
const UNDEF: &str = "an undefined value that is used";
const ENDLESS: &str = "a loop that cannot end";
const INDEX: &str = "a constant index out of range";

fn verdict(module: &[u8]) -> String {
    let found = UndefinedBehaviour::of(module);
    match found.certain() {
        _ if found.is_empty() => CLEAN.to_owned(),
        kinds if kinds.is_empty() => DOUBT.to_owned(),
        kinds => kinds.join(", "),
    }
}

#[track_caller]
fn check(expected: &str, body: &str) {
    assert_eq!(verdict(&compute_shader(body, "")), expected, "{body}");
}

fn only_if(condition: &str, code: &str) -> String {
    format!(
        "SelectionMerge %after 0; BranchConditional {condition} %then %after
        %then = Label; {code}; Branch %after; %after = Label"
    )
}

/// A loop that runs `body` while `test` makes `%go` true.
fn repeat(test: &str, body: &str) -> String {
    format!(
        "Branch %head; %head = Label; {test}; LoopMerge %end %body 0
        BranchConditional %go %body %end; %body = Label; {body}; Branch %head; %end = Label"
    )
}

#[test]
fn a_variable_must_be_set_on_every_path_to_its_first_read() {
    let read = "%r = Load %int %x";
    check(UNSET, read);
    check(UNSET, "%r = Load %int %global");
    check(UNSET, "CopyMemory %out %x");
    check(CLEAN, &format!("CopyMemory %x %out; {read}"));
    check(UNSET, &format!("{read}; Store %x %n"));
    check(DOUBT, &format!("{}; {read}", only_if("%c", "Store %x %n")));
    check(CLEAN, &format!("{}; {read}", only_if("%true", "Store %x %n")));
    check(
        UNSET,
        &format!("%no = LogicalNot %bool %true; {}; {read}", only_if("%no", "Store %x %n")),
    );
    let count = "%i = Load %int %x; %go = SLessThan %bool %i %n";
    check(UNSET, &repeat(count, "%next = IAdd %int %i %1; Store %x %next"));
}

#[test]
fn components_are_told_apart() {
    let set =
        |index: &str| format!("%p = AccessChain %int* %v {index}; Store %p %n; %r = Load %vec %v");
    check(UNSET, &set("%0"));
    check(DOUBT, &set("%n"));
    check(CLEAN, &format!("{}; %e = CompositeExtract %int %r 1", set("%1")));
    check(UNSET, &format!("{}; %e = CompositeExtract %int %r 0", set("%1")));
    let write_back = "%a = CompositeConstruct %vec %n %n; %old = Load %vec %v
        %new = VectorShuffle %vec %old %a 2 1; Store %v %new; %r = Load %vec %v";
    check(CLEAN, &format!("{write_back}; %s = VectorShuffle %vec %r %r 0 2"));
    check(UNSET, &format!("{write_back}; %s = VectorShuffle %vec %r %r 0 1"));
}

#[test]
fn a_call_reads_and_sets_what_its_function_does() {
    let call = |before: &str, code: &str, after: &str| {
        let body = format!("{before}; %call = FunctionCall %void %f %x; {after}");
        let callee = format!(
            "%f = Function %void 0 %takes; %p = FunctionParameter %int*; %start = Label
            {code}; Return; FunctionEnd"
        );
        verdict(&compute_shader(&body, &callee))
    };
    assert_eq!(call("", "%r = Load %int %p", ""), UNSET);
    assert_eq!(call("Store %x %n", "%r = Load %int %p", ""), CLEAN);
    assert_eq!(call("", "Store %p %1", "%r = Load %int %x"), CLEAN);
    assert_eq!(call("", "", "%r = Load %int %x"), UNSET);
    assert_eq!(call("", "%r = Load %int %global", "Store %global %n"), UNSET);
    assert_eq!(call("", "Store %global %1", "%r = Load %int %global"), CLEAN);
}

#[test]
fn a_counter_must_move_toward_its_bound() {
    for (expected, comparison, next) in [
        (CLEAN, "SLessThan %bool %i %n", "IAdd %int %i %1"),
        (CLEAN, "SLessThan %bool %n %i", "ISub %int %i %40"),
        (CLEAN, "SLessThan %bool %i %1", "CopyObject %int %40"),
        (CLEAN, "UGreaterThan %bool %i %0", "ShiftRightLogical %int %i %1"),
        (DOUBT, "SLessThan %bool %i %n", "IAdd %int %i %n"),
        (DOUBT, "INotEqual %bool %i %n", "IAdd %int %i %40"),
        (ENDLESS, "SLessThan %bool %i %n", "IAdd %int %i %0"),
        (ENDLESS, "SLessThan %bool %i %n", "IAdd %int %i %-1"),
        (ENDLESS, "SLessThan %bool %i %40", "CopyObject %int %1"),
        (ENDLESS, "UGreaterThanEqual %bool %i %0", "ISub %int %i %1"),
        (ENDLESS, "SLessThan %bool %0 %n", "IAdd %int %i %1"),
        (ENDLESS, "CopyObject %bool %true", "IAdd %int %i %1"),
    ] {
        let (test, next) = (format!("%go = {comparison}"), format!("%next = {next}"));
        check(expected, &repeat(&format!("%i = Phi %int %n %entry %next %body; {test}"), &next));
        let in_memory =
            repeat(&format!("%i = Load %int %x; {test}"), &format!("{next}; Store %x %next"));
        check(expected, &format!("Store %x %n; {in_memory}"));
    }
}

#[test]
fn single_instructions_are_checked() {
    check(INDEX, "%p = AccessChain %int* %v %-1");
    check(INDEX, "%two = IAdd %int %1 %1; %p = AccessChain %int* %v %two");
    check(INDEX, "Store %x %40; %i = Load %int %x; %p = AccessChain %int* %v %i");
    check(INDEX, "%a = CompositeConstruct %vec %n %n; %e = VectorExtractDynamic %int %a %40");
    check("an integer division by zero", "%q = SDiv %int %n %0");
    check("a shift by the integer's width or more", "%q = ShiftLeftLogical %int %n %40");
    check(
        CLEAN,
        "%d = BitwiseOr %int %n %1; %q = SDiv %int %0 %d; %s = ShiftLeftLogical %int %40 %1",
    );
    check(DOUBT, "%q = SDiv %int %1 %n");
    check(DOUBT, "%s = ShiftLeftLogical %int %1 %n");
    check(CLEAN, "%by = BitwiseAnd %int %n %1; %s = ShiftLeftLogical %int %1 %by");
    check("an OpUnreachable that is reached", "Unreachable; %never = Label");
    check(DOUBT, &only_if("%c", "Unreachable; %never = Label"));
    let half = "%a = CompositeInsert %vec %n %undef 0";
    check(UNDEF, &format!("{half}; Store %v %a"));
    check(CLEAN, &format!("{half}; %b = CompositeInsert %vec %n %a 1; Store %v %b"));
}

#[test]
fn an_index_into_a_variable_is_doubted_unless_something_limits_it() {
    let access = "%p = AccessChain %int* %v %i";
    check(DOUBT, &format!("%i = IAdd %int %n %1; {access}"));
    check(CLEAN, &format!("%i = BitwiseAnd %int %n %1; {access}"));
    for (expected, bound) in [(CLEAN, "%1"), (DOUBT, "%40")] {
        let test = format!("%i = Not %int %n; %fits = ULessThanEqual %bool %i {bound}");
        check(expected, &format!("{test}; {}", only_if("%fits", access)));
    }
}

#[test]
fn a_doubt_allows_a_doubt_but_nothing_certain() {
    let [clean, doubt, certain, other] = [
        "Store %x %n; %r = Load %int %x",
        &format!("{}; %r = Load %int %x", only_if("%c", "Store %x %n")),
        "%r = Load %int %x",
        "%q = SDiv %int %n %0",
    ]
    .map(|body| UndefinedBehaviour::of(&compute_shader(body, "")));
    assert!(clean.is_within(&doubt) && doubt.is_within(&doubt) && doubt.is_within(&certain));
    assert!(!doubt.is_within(&clean) && !certain.is_within(&doubt) && !other.is_within(&certain));
}

#[test]
fn damaged_modules_are_analysed_without_a_panic() {
    let shader = compiled();
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..300 {
        let mut input = shader.clone();
        for _ in 0..random.usize(1..30) {
            let at = random.usize(5..input.0.len());
            let low = if random.bool() { random.u32(..100) } else { random.u32(..400) };
            input.0[at] = if input.0[at] >> 16 == 0 && low == 0 {
                u32::MAX
            } else {
                input.0[at] & 0xFFFF_0000 | low
            };
        }
        let found = UndefinedBehaviour::of(&input.bytes());
        assert!(found.is_within(&found));
    }
}

/// Functions, a body for `main`, and the verdict. Each is both GLSL and Slang.
const SOURCES: &[(&str, &str, &str)] = &[
    ("", "int x; data[0] = x;", UNSET),
    ("", "int x; for (int i = 0; i < data[1]; i++) x += i; data[0] = x;", UNSET),
    ("", "for (;;) data[0]++;", ENDLESS),
    ("", "for (int i = 0; i < data[1];) data[0]++;", ENDLESS),
    ("", "int n = data[1]; for (int i = 0; i < n; i--) data[0]++;", ENDLESS),
    ("", "int i = 0; do { data[0]++; } while (++i < 9);", CLEAN),
    ("", "int i = 0; while (true) { if (i >= 9) break; data[i++] = 1; }", CLEAN),
    ("", "for (int i = 0; i < 9; i++) { if (data[9] > i) continue; data[i]--; }", CLEAN),
    (
        "",
        "for (float t = 0.0; t < 1.0; t += 0.25) for (int j = 4; j > 0; j /= 2) data[j]++;",
        CLEAN,
    ),
    ("", "int a[4] = {1, 2, 3, 4}; for (int i = 0; i < 4; i++) data[i] = a[i];", CLEAN),
    ("", "int a[4] = {1, 2, 3, 4}; for (int i = 0; i < 5; i++) data[i] = a[i];", DOUBT),
    ("void f(out int y) { y = 2; }", "int x; f(x); data[0] = x;", CLEAN),
    ("void f(out int y) {}", "int x; f(x); data[0] = x;", UNSET),
    ("int f() { if (data[1] > 0) return 1; else return 2; }", "data[0] = f();", CLEAN),
];

#[test]
#[ignore = "needs glslang and slangc"]
fn what_a_source_reducer_leaves_is_found_in_the_output_of_compilers() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out.spv");
    let compile = |command: &str, name: &str, source: String| {
        let file = folder.path().join(name);
        fs::write(&file, source).unwrap();
        tool(command, &[&output, &file]).unwrap();
        verdict(&fs::read(&output).unwrap())
    };
    let glslang = |functions: &str, body: &str| {
        let head = "#version 450\nlayout(binding = 0) buffer B { int data[]; };";
        compile("glslang -V -o", "a.comp", format!("{head} {functions} void main() {{ {body} }}"))
    };
    let mut wrong = Vec::new();
    for (functions, body, expected) in SOURCES {
        let entry = "[shader(\"compute\")] [numthreads(1, 1, 1)] void main()";
        let source = format!("RWStructuredBuffer<int> data; {functions} {entry} {{ {body} }}");
        let slang = compile("slangc -target spirv -O0 -o", "a.slang", source);
        // Slang turns an unset variable into an `OpUndef`.
        let found = [glslang(functions, body), slang.replace(UNDEF, UNSET)];
        if found != [*expected; 2] {
            wrong.push(format!("{functions} {body}: {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(glslang("", "for (int i = 0; i < 9 && data[i] > 0; i++) data[i]--;"), CLEAN);
    assert_eq!(glslang("int f() { if (false) return 1; }", "data[0] = f();"), UNDEF);
    assert_eq!(glslang("int f() { if (data[1] > 0) return 1; }", "data[0] = f();"), DOUBT);
}

#[test]
#[ignore = "needs the shared modules"]
fn real_shaders_have_nothing_certain_and_few_doubts() {
    if shared::lacks(&[SAMPLES]) {
        return;
    }
    let mut doubted = 0;
    let paths = modules(SAMPLES);
    for path in &paths {
        let found = UndefinedBehaviour::of(&fs::read(path).unwrap());
        assert!(found.certain().is_empty(), "{path:?}: {found:?}");
        doubted += usize::from(!found.is_empty());
    }
    assert!(doubted * 15 < paths.len(), "{doubted} of {}", paths.len());
}
