//! The SPIR-V reducer. naga writes the modules, and stands in for the validator.

use crate::shared;
use crate::support::{Words, compile_wgsl, tool, validated};
use rspirv::spirv::{ExecutionModel, Op};
use shaderdump_shrink::{InputKind, shrink_parallel};
use shaderdump_spirv::{ByteOrder, Damage, Id, Module};
use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Mutex;

const UNKNOWN_OPCODE: u32 = 0xFFF0;

const SHADER: &str = "
    struct Data { scale: f32, shift: vec4<f32>, count: u32, values: array<f32> }
    @group(0) @binding(0) var<storage, read_write> data: Data;
    fn wave(x: f32, turns: i32) -> f32 {
        var sum = 0.0;
        for (var i = 0; i < turns; i++) {
            if sum > 9.0 { break; }
            if x > 1.0 && sum < 3.0 { sum += dot(data.shift, vec4(x)); } else { sum -= data.scale; }
        }
        return sum;
    }
    fn rest(x: f32) -> f32 { return x % data.scale; }
    @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) at: u32) {
        var sum = wave(data.values[at], 4);
        switch i32(at) {
            case -3: { sum = -sum; }
            case 5: { sum = rest(sum); }
            case 7: { sum = f32(arrayLength(&data.values)); }
            default: { sum *= sum; }
        }
        data.values[at] = sum;
    }
    @compute @workgroup_size(1) fn clear() { data.count = 0u; }";

fn compiled(source: &str) -> Words {
    let mut options = naga::back::spv::Options::default();
    options.flags |= naga::back::spv::WriterFlags::DEBUG;
    compile_wgsl(source, &options)
}

fn is_valid(module: &Module) -> bool {
    let parser = naga::front::spv::Frontend::new(module.words.iter().copied(), &Default::default());
    let declares_shader = module.instructions.iter().any(|one| one.op() == Some(Op::Capability));
    declares_shader && parser.parse().is_ok_and(|parsed| validated(&parsed).is_some())
}

pub fn count(module: &Module, op: impl Into<u32> + Copy) -> usize {
    module.instructions.iter().filter(|one| one.opcode == op.into()).count()
}

pub fn has(module: &Module, op: impl Into<u32> + Copy) -> bool {
    count(module, op) > 0
}

/// The opcodes from the first function on, without their `Op`.
pub fn code(module: &Module) -> String {
    let ops = module.instructions.iter().filter_map(|one| one.op());
    Vec::from_iter(ops.skip_while(|op| *op != Op::Function).map(|op| format!("{op:?}"))).join(" ")
}

fn dangling_ids(module: &Module) -> usize {
    let defined: HashSet<Id> = module.instructions.iter().filter_map(|one| one.result).collect();
    let ids = module.instructions.iter().flat_map(|one| one.ids());
    ids.filter(|(_, id)| !defined.contains(id)).count()
}

pub struct Shrunk {
    pub best: Module,
    pub judged: Vec<Vec<u8>>,
}

pub fn shrunk_by_jobs(
    jobs: usize,
    input: &[u8],
    kind: InputKind,
    fails: impl Fn(&Module) -> bool + Sync,
) -> Shrunk {
    assert!(fails(&Module::read(input)), "the input does not fail");
    let judged = Mutex::new(Vec::new());
    let predicate = |bytes: &[u8]| {
        judged.lock().unwrap().push(bytes.to_vec());
        fails(&Module::read(bytes))
    };
    let Ok(best) = shrink_parallel(input, kind, jobs, &predicate);
    Shrunk { best: Module::read(&best), judged: judged.lock().unwrap().clone() }
}

fn kept_valid(source: &str, fails: impl Fn(&Module) -> bool + Sync) -> Shrunk {
    let fails = |module: &Module| fails(module) && is_valid(module);
    shrunk_by_jobs(1, &compiled(source).bytes(), InputKind::ValidSpirv, fails)
}

fn unchecked(input: &[u8], fails: impl Fn(&Module) -> bool + Sync) -> Module {
    shrunk_by_jobs(1, input, InputKind::Spirv, fails).best
}

fn has_dot_in_loop(module: &Module) -> bool {
    let place = |op: Op| module.instructions.iter().position(|one| one.op() == Some(op));
    let Some((header, dot)) = place(Op::LoopMerge).zip(place(Op::Dot)) else { return false };
    let merge = module.instructions[header].id(0);
    header < dot && module.instructions[dot..].iter().any(|one| one.result == merge)
}

/// The shader, with these words before the instruction that takes the dot product.
fn with_words_in_a_function(words: impl Fn(u32, u32) -> Vec<u32>) -> Words {
    let mut shader = compiled(SHADER);
    let module = Module::read(&shader.bytes());
    let dot = module.instructions.iter().find(|one| one.op() == Some(Op::Dot)).unwrap();
    let at = dot.words.start;
    shader.0.splice(at..at, words(dot.result_type.unwrap().0, dot.result.unwrap().0));
    shader
}

#[test]
fn one_instruction_ends_up_alone_in_an_entry_point_with_ids_from_one() {
    let Shrunk { best, judged } = kept_valid(SHADER, |module| has(module, Op::Dot));
    assert_eq!(code(&best), "Function Label Dot Return FunctionEnd");
    assert!(best.instructions.len() <= 14 && judged.len() <= 45, "{} tries", judged.len());
    assert!(!has(&best, Op::Undef) && !has(&best, Op::Name) && !has(&best, Op::ExtInstImport));
    let results = best.instructions.iter().filter_map(|one| Some(one.result?.0));
    assert!(results.eq(1..best.header.unwrap().bound));
}

#[test]
fn a_loop_that_matters_stays_and_its_function_becomes_the_entry_point() {
    let best = kept_valid(SHADER, has_dot_in_loop).best;
    assert_eq!(
        [Op::Function, Op::FunctionParameter, Op::SelectionMerge, Op::Variable]
            .map(|op| count(&best, op)),
        [1, 0, 0, 0]
    );
    assert!(count(&best, Op::Label) <= 5, "{}", code(&best));
}

#[test]
fn a_loop_around_a_selection_that_matters_is_unrolled() {
    let source = "
        var<private> x: f32;
        @compute @workgroup_size(1) fn main() {
            loop { if x > 1.0 { x = -x; } continuing { break if x > 2.0; } }
        }";
    let best = kept_valid(source, |module| has(module, Op::SelectionMerge)).best;
    assert!(!has(&best, Op::LoopMerge) && count(&best, Op::Label) == 3, "{}", code(&best));
}

#[test]
fn a_switch_keeps_only_the_case_that_matters() {
    let fails = |module: &Module| {
        let mut switches = module.instructions.iter().filter(|one| one.op() == Some(Op::Switch));
        switches.any(|switch| module.words[switch.words.clone()][3..].contains(&(-3i32 as u32)))
    };
    let best = kept_valid(SHADER, fails).best;
    let switch = best.instructions.iter().find(|one| one.op() == Some(Op::Switch)).unwrap();
    assert_eq!(switch.operands.len(), 4);
}

#[test]
fn a_phi_always_names_just_the_blocks_that_lead_to_it() {
    let mut words = Words::new(0);
    words.op(Op::TypeVoid, &[1]);
    words.op(Op::TypeFunction, &[2, 1]);
    words.op(Op::TypeInt, &[3, 32, 0]);
    words.op(Op::Constant, &[3, 4, 7]);
    words.op(Op::Function, &[1, 5, 0, 2]);
    words.op(Op::Label, &[10]);
    words.op(Op::SelectionMerge, &[14, 0]);
    words.op(Op::Switch, &[4, 11, 1, 12, 2, 13]);
    for label in 11..14 {
        words.op(Op::Label, &[label]);
        words.op(Op::Not, &[3, label + 10, 4]);
        words.op(Op::Branch, &[14]);
    }
    words.op(Op::Label, &[14]);
    words.op(Op::Phi, &[3, 24, 21, 11, 22, 12, 23, 13]);
    words.op(Op::Return, &[]);
    words.op(Op::FunctionEnd, &[]);
    let Shrunk { best, judged } =
        shrunk_by_jobs(1, &words.bytes(), InputKind::ValidSpirv, |module| {
            has(module, Op::Switch) && has(module, Op::Phi)
        });
    assert_eq!(
        code(&best),
        "Function Label SelectionMerge Switch Label Branch Label Phi Return FunctionEnd"
    );
    for module in judged.iter().map(|bytes| Module::read(bytes)) {
        let (mut label, mut edges) = (Id(0), HashSet::new());
        for one in &module.instructions {
            let ids = (0..one.operands.len()).filter_map(|index| one.id(index));
            match one.op().unwrap() {
                Op::Label => label = one.result.unwrap(),
                Op::Branch | Op::Switch => edges.extend(ids.map(|to| (label, to))),
                Op::Phi => assert_eq!(
                    HashSet::from_iter(ids.skip(1).step_by(2).map(|from| (from, label))),
                    edges.iter().copied().filter(|edge| edge.1 == label).collect::<HashSet<_>>()
                ),
                _ => {}
            }
        }
    }
}

#[test]
fn a_function_of_one_block_is_inlined_to_join_what_matters_in_both() {
    let source = "
        var<private> x: f32;
        fn negated(y: f32) -> f32 { return -y; }
        @compute @workgroup_size(1) fn main() { x = negated(x) * x; }";
    let best = kept_valid(source, |module| has(module, Op::FNegate) && has(module, Op::FMul)).best;
    assert_eq!(code(&best), "Function Label FNegate FMul Return FunctionEnd");
}

#[test]
fn a_struct_keeps_only_the_member_that_is_reached() {
    let best = kept_valid(SHADER, |module| has(module, Op::ArrayLength)).best;
    let structs = best.instructions.iter().filter(|one| one.op() == Some(Op::TypeStruct));
    assert_eq!(Vec::from_iter(structs.map(|one| one.operands.len())), [1]);
    assert!(!has(&best, Op::TypeVector));
}

#[test]
fn a_declaration_that_matters_outlives_its_users() {
    let best = kept_valid(SHADER, |module| has(module, Op::TypeRuntimeArray)).best;
    assert_eq!(code(&best), "Function Label Return FunctionEnd");
    assert!(!has(&best, Op::Variable) && !has(&best, Op::TypeStruct));
}

#[test]
fn a_fragment_shader_becomes_a_vertex_shader_unless_its_stage_matters() {
    let source = "@fragment fn main(@location(0) x: f32) -> @location(0) f32 { return -x; }";
    let stage = |module: &Module| {
        let entry = module.instructions.iter().find(|one| one.op() == Some(Op::EntryPoint))?;
        ExecutionModel::from_u32(module.words[entry.words.start + 1])
    };
    let input = compiled(source).bytes();
    let best = |fails: &(dyn Fn(&Module) -> bool + Sync)| {
        shrunk_by_jobs(1, &input, InputKind::ValidSpirv, fails).best
    };
    assert_eq!(stage(&best(&|module| has(module, Op::FNegate))), Some(ExecutionModel::Vertex));
    assert_eq!(
        stage(&best(&|module| has(module, Op::ExecutionMode))),
        Some(ExecutionModel::Fragment)
    );
}

#[test]
fn while_validity_is_kept_no_candidate_is_plainly_invalid() {
    let predicates: [fn(&Module) -> bool; 3] =
        [has_dot_in_loop, |module| has(module, Op::FRem), |module| has(module, Op::ReturnValue)];
    for candidate in predicates.into_iter().flat_map(|fails| kept_valid(SHADER, fails).judged) {
        let module = Module::read(&candidate);
        assert_eq!(dangling_ids(&module), 0);
        assert!(has(&module, Op::EntryPoint) && has(&module, Op::MemoryModel));
        assert_eq!(count(&module, Op::Function), count(&module, Op::FunctionEnd));
        let ops = module.instructions.iter().filter_map(|one| one.op());
        let terminators = ops.filter(|op| rspirv::grammar::reflect::is_block_terminator(*op));
        assert_eq!(count(&module, Op::Label), terminators.count());
    }
}

#[test]
fn with_validity_ignored_the_frame_goes_too_but_a_small_result_keeps_its_definitions() {
    let best = unchecked(&compiled(SHADER).bytes(), |module| has(module, Op::Dot));
    let ops = Vec::from_iter(best.instructions.iter().filter_map(|one| one.op()));
    assert_eq!(ops, [Op::TypeFloat, Op::TypeVector, Op::ConstantNull, Op::Dot]);
}

#[test]
fn a_result_that_is_still_large_may_lose_definitions() {
    let mut words = Words::new(0);
    words.op(Op::TypeBool, &[1]);
    for id in 2..60 {
        words.op(Op::TypePointer, &[id, 7, id - 1]);
    }
    words.op(Op::Undef, &[59, 60]);
    assert_eq!(unchecked(&words.bytes(), |module| has(module, Op::Undef)).instructions.len(), 1);
}

#[test]
fn an_unknown_instruction_is_kept_or_dropped_like_any_other() {
    let input = with_words_in_a_function(|float, _| vec![3 << 16 | UNKNOWN_OPCODE, float, 9999]);
    let best = unchecked(&input.bytes(), |module| has(module, UNKNOWN_OPCODE));
    assert_eq!(best.words[5..], [1 << 16 | UNKNOWN_OPCODE]);
    assert!(!has(&unchecked(&input.bytes(), |module| has(module, Op::Dot)), UNKNOWN_OPCODE));
}

#[test]
fn the_user_of_an_unknown_instruction_gets_a_constant_when_that_goes() {
    let input = with_words_in_a_function(|float, _| {
        vec![3 << 16 | UNKNOWN_OPCODE, float, 9000, 4 << 16 | Op::DPdx as u32, float, 9001, 9000]
    });
    let best = unchecked(&input.bytes(), |module| has(module, Op::DPdx));
    assert!(!has(&best, UNKNOWN_OPCODE));
    assert_eq!(dangling_ids(&best), 0);
}

#[test]
fn an_id_beyond_the_bound_stays_beyond_it() {
    let input =
        with_words_in_a_function(|float, _| vec![3 << 16 | Op::Undef as u32, float, u32::MAX]);
    let best = unchecked(&input.bytes(), |module| {
        let mut ids = module.instructions.iter().flat_map(|one| one.ids());
        ids.any(|(_, id)| id.0 >= module.header.unwrap().bound)
    });
    assert_eq!((best.instructions.len(), best.header.unwrap().bound), (2, 2));
}

#[test]
fn an_id_that_is_defined_twice_keeps_both_definitions() {
    let input = with_words_in_a_function(|float, dot| vec![3 << 16 | Op::Undef as u32, float, dot]);
    let best = unchecked(&input.bytes(), |module| {
        let mut seen = HashSet::new();
        module.instructions.iter().filter_map(|one| one.result).any(|id| !seen.insert(id))
    });
    assert!(has(&best, Op::Undef) && has(&best, Op::Dot) && best.instructions.len() <= 5);
}

#[test]
fn a_cut_module_shrinks_around_its_cut() {
    let mut input = with_words_in_a_function(|_, _| vec![0]);
    let cut = Module::read(&input.bytes()).damage.unwrap().offset() / 4;
    input.0.remove(cut);
    let best = unchecked(&input.bytes()[..cut * 4 + 14], |module| {
        matches!(module.damage, Some(Damage::BadWordCount(bad)) if bad.opcode == Op::Dot as u32)
            && has(module, Op::LoopMerge)
    });
    assert_eq!((best.unread_words().len(), best.partial_word.len()), (1, 0));
    assert!(best.instructions.len() <= 12, "{}", code(&best));
}

#[test]
fn the_words_after_a_bad_word_count_shrink_too() {
    let mut input = with_words_in_a_function(|_, _| vec![0]);
    input.0.insert(input.0.len() - 20, 0xDEAD);
    let fails =
        |module: &Module| matches!(module.unread_words(), [0, rest @ ..] if rest.contains(&0xDEAD));
    assert_eq!(unchecked(&input.bytes(), fails).words[5..], [0, 0xDEAD]);
}

#[test]
fn a_header_alone_or_part_of_one_is_no_trouble() {
    let header = Words::new(0).bytes();
    assert_eq!(unchecked(&header, |_| true).header.unwrap().bound, 1);
    assert_eq!(unchecked(&header[..15], |_| true).words, Module::read(&header[..4]).words);
}

#[test]
fn a_big_endian_module_shrinks_to_the_same_words() {
    let little = compiled(SHADER);
    let big = Vec::from_iter(little.0.iter().flat_map(|word| word.to_be_bytes()));
    let [little, big] = [little.bytes(), big].map(|input| unchecked(&input, has_dot_in_loop));
    assert_eq!((big.order, big.words), (ByteOrder::Big, little.words));
}

/// Accepts the input, and one in so many of all other modules.
fn whim(input: &[u8], one_in: u64) -> impl Fn(&Module) -> bool + Sync + use<> {
    let words = Module::read(input).words;
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    move |module| module.words == words || hasher.hash_one(&module.words) % one_in == 0
}

#[test]
fn the_result_does_not_depend_on_the_number_of_jobs() {
    let input = compiled(SHADER).bytes();
    for one_in in 2..8 {
        let whim = whim(&input, one_in);
        let fails = |module: &Module| has_dot_in_loop(module) && whim(module);
        let [one, four] =
            [1, 4].map(|jobs| shrunk_by_jobs(jobs, &input, InputKind::ValidSpirv, fails));
        assert_eq!(one.best.words, four.best.words);
    }
}

#[test]
fn ten_times_the_module_takes_under_twice_the_tries() {
    let [small, large] = [10, 100].map(|statements| {
        let filler = "if x > 1.0 { x = x * 3.0 + 1.0; }".repeat(statements);
        let source = format!(
            "var<private> x: f32;
            @compute @workgroup_size(1) fn main() {{
                {filler} while x < 9.0 {{ {filler} x += dot(vec2(x), vec2(x)); }} {filler}
            }}"
        );
        let input = compiled(&source).bytes();
        let Shrunk { best, judged } =
            shrunk_by_jobs(1, &input, InputKind::ValidSpirv, has_dot_in_loop);
        assert!(best.instructions.len() < 25, "{}", code(&best));
        judged.len()
    });
    assert!(large < 2 * small, "{small} and {large}");
}

#[test]
fn damaged_modules_shrink_to_an_end_under_any_judge() {
    let shader = compiled(SHADER);
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..30 {
        let mut input = shader.clone();
        for _ in 0..random.usize(1..12) {
            let at = random.usize(1..input.0.len());
            input.0[at] = input.0[at] & 0xFFFF_0000 | random.u32(..400);
        }
        let input = input.bytes();
        let best = unchecked(&input, whim(&input, random.u64(1..4)));
        assert!(best.words.len() * 4 < input.len() / 2);
        let best = shrunk_by_jobs(1, &input, InputKind::DefinedSpirv, whim(&input, 2)).best;
        assert!(best.words.len() * 4 < input.len());
    }
}

#[test]
#[ignore = "needs spirv-val and the shared modules"]
fn real_modules_come_out_small_and_few_candidates_are_invalid() {
    if shared::lacks(&["data/vulkan-samples", "cases"]) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("candidate.spv");
    let passes = |module: &Module| {
        std::fs::write(&file, Words(module.words.clone()).bytes()).unwrap();
        tool("spirv-val", &[&file]).is_ok()
    };
    for (name, op) in [
        ("data/vulkan-samples/ssao-ssao.frag.spv", Op::LoopMerge),
        ("data/vulkan-samples/pbrtexture-pbrtexture.frag.spv", Op::FunctionParameter),
        ("data/vulkan-samples/deferred-deferred.frag.spv", Op::Switch),
        ("data/vulkan-samples/computecloth-cloth.comp.spv", Op::Phi),
        ("cases/lines/default.spv", Op::AccessChain),
        ("cases/lines/pre.spv", Op::ExtInst),
        ("cases/lines/dxc_rich.spv", Op::Line),
        ("cases/spirv/opencl.spv", Op::ExtInst),
    ] {
        let input = std::fs::read(shared::path(name)).unwrap();
        let fails = |module: &Module| has(module, op) && passes(module);
        let Shrunk { best, judged } = shrunk_by_jobs(1, &input, InputKind::ValidSpirv, fails);
        let invalid = judged.iter().filter(|bytes| !passes(&Module::read(bytes))).count();
        let size = best.instructions.len();
        assert!(size <= 20 && invalid <= 8, "{name}: {size} instructions, {invalid} invalid tries");
    }
}
