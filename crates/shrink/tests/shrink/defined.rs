//! The SPIR-V reducer, when the module must stay defined.

use crate::shared;
use crate::spirv::{Shrunk, code, count, has, shrunk_by_jobs};
use crate::support::{Words, compute_shader, tool};
use rspirv::spirv::Op;
use shaderdump_shrink::InputKind;
use shaderdump_spirv::{Module, UndefinedBehaviour};

/// `x = n * n; for (i = 0; i < n; i++) { v[i & 1] = x; x /= 40; } out = x;`, where `i` is a global.
const LOOP: &str = "
    %square = IMul %int %n %n; Store %x %square; Store %global %0; Branch %head
    %head = Label; %i = Load %int %global; %go = SLessThan %bool %i %n
    LoopMerge %end %body 0; BranchConditional %go %body %end
    %body = Label; %old = Load %int %x; %lane = BitwiseAnd %int %i %1
    %p = AccessChain %int* %v %lane; Store %p %old
    %new = SDiv %int %old %40; Store %x %new
    %next = IAdd %int %i %1; Store %global %next; Branch %head
    %end = Label; %last = Load %int %x; Store %out %last";

fn is_defined(module: &[u8]) -> bool {
    UndefinedBehaviour::of(module).is_empty()
}

/// Shrinks the shader with this `body`, and checks that every candidate was defined.
fn kept_defined(body: &str, fails: impl Fn(&Module) -> bool + Sync) -> Shrunk {
    let shrunk = shrunk_by_jobs(1, &compute_shader(body, ""), InputKind::DefinedSpirv, fails);
    assert!(shrunk.judged.iter().all(|candidate| is_defined(candidate)));
    shrunk
}

#[test]
fn a_loop_that_matters_keeps_its_counter() {
    let fails = |module: &Module| {
        has(module, Op::LoopMerge) && count(module, Op::Branch) > 1 && has(module, Op::SLessThan)
    };
    let Shrunk { best, judged } = kept_defined(LOOP, fails);
    assert!(!has(&best, Op::SDiv) && !has(&best, Op::IMul), "{}", code(&best));
    assert!(judged.len() <= 60, "{} tries", judged.len());
    let valid = shrunk_by_jobs(1, &compute_shader(LOOP, ""), InputKind::ValidSpirv, fails);
    assert!(!valid.judged.iter().all(|candidate| is_defined(candidate)));
}

#[test]
fn a_load_that_matters_gets_an_initialiser_for_its_store() {
    let body = "%square = IMul %int %n %n; Store %x %square; %r = Load %int %x";
    let best = kept_defined(body, |module| {
        let loads = module.instructions.iter().filter(|one| one.op() == Some(Op::Load));
        let mut pointers = loads.flat_map(|load| load.id(0));
        pointers.any(|id| {
            module
                .instructions
                .iter()
                .any(|one| one.result == Some(id) && one.op() == Some(Op::Variable))
        })
    })
    .best;
    assert_eq!(code(&best), "Function Label Variable Load Return FunctionEnd");
}

#[test]
fn an_index_and_a_divisor_become_constants_that_are_in_range() {
    let body = "%a = CompositeConstruct %vec %n %n; %lane = BitwiseAnd %int %n %1
        %e = VectorExtractDynamic %int %a %lane; %odd = BitwiseOr %int %n %1; %q = SDiv %int %n %odd; %big = IAdd %int %40 %40";
    let needed = [Op::VectorExtractDynamic, Op::SDiv, Op::IAdd];
    let best = kept_defined(body, |module| needed.iter().all(|op| has(module, *op))).best;
    assert_eq!(code(&best), "Function Label VectorExtractDynamic SDiv IAdd Return FunctionEnd");
}

#[test]
fn a_stored_value_reaches_a_load_in_another_block() {
    let body = "%a = SNegate %int %n; Store %x %a; SelectionMerge %after 0
        BranchConditional %c %then %after
        %then = Label; %r = Load %int %x; %b = Not %int %r; Branch %after; %after = Label";
    let fails = |module: &Module| {
        let find = |op: Op| module.instructions.iter().find(|one| one.op() == Some(op));
        let Some((negation, not)) = find(Op::SNegate).zip(find(Op::Not)) else { return false };
        let is_stored = module
            .instructions
            .iter()
            .any(|one| one.op() == Some(Op::Store) && one.id(1) == negation.result);
        let is_loaded = module
            .instructions
            .iter()
            .any(|one| one.op() == Some(Op::Load) && one.result == not.id(0));
        has(module, Op::SelectionMerge) && (not.id(0) == negation.result || is_stored && is_loaded)
    };
    let best = kept_defined(body, fails).best;
    assert!(!has(&best, Op::Variable), "{}", code(&best));
}

#[test]
fn a_buffer_keeps_its_decorations_for_as_long_as_it_stays() {
    for candidate in kept_defined("", |module| has(module, Op::AccessChain)).judged {
        let module = Module::read(&candidate);
        let decorations = count(&module, Op::Decorate) + count(&module, Op::MemberDecorate);
        assert!(has(&module, Op::ExecutionMode));
        assert!(decorations == 4 || !has(&module, Op::AccessChain));
    }
}

#[test]
fn undefined_behaviour_of_the_input_may_stay() {
    let input = compute_shader("%r = Load %int %x; %q = SDiv %int %r %0", "");
    let fails = |module: &Module| {
        UndefinedBehaviour::of(&Words(module.words.clone()).bytes()).certain().len() == 2
    };
    let best = shrunk_by_jobs(1, &input, InputKind::DefinedSpirv, fails).best;
    assert_eq!(code(&best), "Function Label Variable Load SDiv Return FunctionEnd");
}

#[test]
#[ignore = "needs spirv-val and the shared modules"]
fn real_modules_come_out_small_defined_and_fit_for_vulkan() {
    if shared::lacks(&["data/vulkan-samples"]) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("candidate.spv");
    for (name, op) in [
        ("ssao-ssao.frag.spv", Op::ImageSampleImplicitLod),
        ("deferred-deferred.frag.spv", Op::Switch),
        ("computecloth-cloth.comp.spv", Op::AccessChain),
    ] {
        let input = std::fs::read(shared::path(&format!("data/vulkan-samples/{name}"))).unwrap();
        let invalid = std::sync::Mutex::new(0);
        let fails = |module: &Module| {
            std::fs::write(&file, Words(module.words.clone()).bytes()).unwrap();
            let is_valid = tool("spirv-val --target-env vulkan1.0", &[&file]).is_ok();
            *invalid.lock().unwrap() += usize::from(!is_valid);
            is_valid && has(module, op)
        };
        let best = shrunk_by_jobs(1, &input, InputKind::DefinedSpirv, fails).best;
        let (size, invalid) = (best.instructions.len(), *invalid.lock().unwrap());
        assert!(is_defined(&Words(best.words).bytes()), "{name}");
        assert!(size <= 30 && invalid <= 6, "{name}: {size} instructions, {invalid} invalid tries");
    }
}
