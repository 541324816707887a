//! Steps that drop functions and entry points, or simplify how functions are called.

use super::analysis::{Function, Outline};
use super::edit::{Edit, Form};
use super::module::{Instruction, Word};
use super::sweep::{Site, Step};
use rspirv::spirv::{Op, StorageClass};
use shaderdump_spirv::Id;
use std::collections::HashSet;

/// Their functions stay.
pub const DROP_ENTRY_POINTS: Step = Step::new(entry_points, |edit, sites| {
    sites.iter().for_each(|site| edit.remove(site.at));
    drop_stray_modes(edit);
});

/// A function goes with its calls and its entry points.
pub const DROP: Step = Step::new(dispensable_functions, drop_functions);

pub const DROP_EVEN_THE_LAST: Step = Step {
    form: Form::Defined,
    ..Step::new(|outline| Site::wherever(outline, |_, one| one.is(Op::Function)), drop_functions)
};

pub const RETURN_NOTHING: Step = Step::new(functions_with_results, return_nothing);

/// A parameter becomes a constant, or a variable of the function.
pub const DROP_PARAMETERS: Step = Step::new(replaceable_parameters, drop_parameters);

/// Puts a function of one block in the place of its only call.
pub const INLINE: Step = Step::new(sole_calls, inline);

/// Drops the function of the only entry point, and lets another take its place.
pub const MAKE_ENTRY_POINT: Step = Step::new(possible_entry_functions, make_entry_point);

fn entry_points(outline: &Outline<'_>) -> Vec<Site> {
    Site::wherever(outline, |_, one| one.is(Op::EntryPoint))
}

fn drop_stray_modes(edit: &mut Edit<'_>) {
    let outline = edit.outline;
    let entered: HashSet<Id> =
        outline.all(Op::EntryPoint).filter_map(|(at, _)| edit.get(at)?.id(1)).collect();
    for (at, mode) in outline.all(Op::ExecutionMode).chain(outline.all(Op::ExecutionModeId)) {
        if mode.id(0).is_some_and(|function| !entered.contains(&function)) {
            edit.remove(at);
        }
    }
}

fn only_entry_function<'a>(outline: &'a Outline<'_>) -> Option<&'a Function> {
    let [entry] = entry_points(outline)[..] else { return None };
    outline.function_at(outline.place_of(outline[entry.at].id(1)?)?)
}

fn sites_of_functions(outline: &Outline<'_>, holds: impl Fn(&Function) -> bool) -> Vec<Site> {
    let functions = outline.functions.iter().filter(|function| holds(function));
    functions.map(|function| Site::at(function.places.start)).collect()
}

fn dispensable_functions(outline: &Outline<'_>) -> Vec<Site> {
    let entry = only_entry_function(outline).map(|function| function.id);
    sites_of_functions(outline, |function| Some(function.id) != entry)
}

fn drop_functions(edit: &mut Edit<'_>, sites: &[Site]) {
    let outline = edit.outline;
    let functions = sites.iter().filter_map(|site| outline.function_at(site.at));
    functions.flat_map(|function| function.places.clone()).for_each(|at| edit.remove(at));
}

fn calls_of(outline: &Outline<'_>, function: &Function) -> Vec<usize> {
    let is_call =
        |at: &usize| outline[*at].is(Op::FunctionCall) && outline[*at].id(0) == Some(function.id);
    let mut calls = Vec::from_iter(outline.users(function.id).iter().copied().filter(is_call));
    calls.dedup();
    calls
}

/// Gives a function the type that fits `returned` and the parameters that it has left.
fn retype(edit: &mut Edit<'_>, function: &Function, returned: Option<Id>) {
    let parameters = function.parameters.iter().filter_map(|at| edit.get(*at)?.result_type);
    let signature = returned.into_iter().chain(parameters).map(Word::Id).collect();
    let new_type = Word::Id(edit.declare(Op::TypeFunction, None, signature));
    let control = edit.outline[function.places.start].bits(0).unwrap_or(0);
    let operands = vec![Word::Literal(control), new_type];
    let new = Instruction::new(Op::Function, returned, Some(function.id), operands);
    edit.replace(function.places.start, new);
}

fn returns_nothing(outline: &Outline<'_>, function: &Function) -> bool {
    outline.type_of(function.id).is_some_and(|id| outline.is_defined_by(id, Op::TypeVoid))
}

fn functions_with_results(outline: &Outline<'_>) -> Vec<Site> {
    sites_of_functions(outline, |function| {
        function.places.clone().any(|at| outline[at].is(Op::ReturnValue))
    })
}

fn return_nothing(edit: &mut Edit<'_>, sites: &[Site]) {
    let outline = edit.outline;
    let void = Some(edit.declare(Op::TypeVoid, None, Vec::new()));
    for function in sites.iter().filter_map(|site| outline.function_at(site.at)) {
        retype(edit, function, void);
        for at in function.places.clone().filter(|at| outline[*at].is(Op::ReturnValue)) {
            edit.replace(at, Instruction::statement(Op::Return, &[]));
        }
        // The call gets a new id, so that the users of the old one get a constant.
        for at in calls_of(outline, function) {
            let result = Some(edit.new_id());
            edit.remove(at);
            edit.insert_before(
                at,
                Instruction { result_type: void, result, ..outline[at].clone() },
            );
        }
    }
}

fn is_local_pointer(outline: &Outline<'_>, of_type: Id) -> bool {
    outline.definition(of_type).is_some_and(|pointer| {
        pointer.is(Op::TypePointer) && pointer.bits(0) == Some(StorageClass::Function as u32)
    })
}

fn replaceable_parameters(outline: &Outline<'_>) -> Vec<Site> {
    let is_replaceable = |at: &usize| {
        outline[*at].result.zip(outline[*at].result_type).is_some_and(|(id, of_type)| {
            outline.users(id).is_empty()
                || outline.can_be_constant(of_type)
                || is_local_pointer(outline, of_type)
        })
    };
    let parameters = outline.functions.iter().flat_map(|function| &function.parameters);
    parameters.copied().filter(is_replaceable).map(Site::at).collect()
}

fn drop_parameters(edit: &mut Edit<'_>, sites: &[Site]) {
    let outline = edit.outline;
    let owner = |site: &Site| outline.function_at(site.at).map(|function| function.places.start);
    for sites in sites.chunk_by(|a, b| owner(a) == owner(b)) {
        let Some(function) = outline.function_at(sites[0].at) else { continue };
        for site in sites {
            let Instruction { result_type, result, .. } = outline[site.at];
            edit.remove(site.at);
            if let Some(first) = function.blocks.first()
                && result_type.is_some_and(|of_type| is_local_pointer(outline, of_type))
            {
                let class = vec![Word::Literal(StorageClass::Function as u32)];
                let variable = Instruction::new(Op::Variable, result_type, result, class);
                edit.insert_before(first.places.start + 1, variable);
            }
        }
        retype(edit, function, outline.type_of(function.id));
        for at in calls_of(outline, function) {
            let arguments = outline[at].operands.iter().skip(1).zip(&function.parameters);
            let kept = arguments.filter(|(_, parameter)| edit.get(**parameter).is_some());
            let operands = [Word::Id(function.id)].into_iter().chain(kept.map(|(word, _)| *word));
            edit.replace(at, outline[at].with_operands(operands.collect()));
        }
    }
}

fn callee<'a>(outline: &'a Outline<'_>, call: usize) -> Option<&'a Function> {
    let id = outline[call].id(0)?;
    outline.function_at(outline.place_of(id)?).filter(|function| function.id == id)
}

fn sole_calls(outline: &Outline<'_>) -> Vec<Site> {
    Site::wherever(outline, |at, one| {
        one.is(Op::FunctionCall)
            && callee(outline, at).is_some_and(|callee| {
                callee.blocks.len() == 1
                    && outline.users(callee.id) == [at]
                    && !callee.places.contains(&at)
            })
    })
}

fn inline(edit: &mut Edit<'_>, sites: &[Site]) {
    let outline = edit.outline;
    // What was just inserted into a function cannot be moved again, so that one waits for a round.
    let mut grown = HashSet::new();
    for &Site { at: call, .. } in sites {
        let Some((caller, callee)) = outline.function_at(call).zip(callee(outline, call)) else {
            continue;
        };
        let (Some(first), [body]) = (caller.blocks.first(), &callee.blocks[..]) else { continue };
        if edit.get(call).is_none() || grown.contains(&callee.id) {
            continue;
        }
        grown.insert(caller.id);
        for (parameter, argument) in
            callee.parameters.iter().zip(outline[call].operand_ids().skip(1))
        {
            edit.substitute(*parameter, argument);
        }
        for at in body.places.clone().skip(1).filter(|at| Some(*at) != body.terminator) {
            let is_variable = outline[at].is(Op::Variable);
            edit.move_before(at, if is_variable { first.places.start + 1 } else { call });
        }
        let exit = body.terminator.map(|at| &outline[at]).filter(|exit| exit.is(Op::ReturnValue));
        match exit.and_then(|exit| exit.id(0)) {
            Some(returned) => edit.substitute(call, returned),
            None => edit.remove(call),
        }
        callee.places.clone().for_each(|at| edit.remove(at));
    }
}

fn possible_entry_functions(outline: &Outline<'_>) -> Vec<Site> {
    let Some(entry) = only_entry_function(outline) else { return Vec::new() };
    sites_of_functions(outline, |function| {
        function.id != entry.id
            && function.parameters.is_empty()
            && returns_nothing(outline, function)
            && outline.users(function.id).iter().all(|user| entry.places.contains(user))
    })
}

fn make_entry_point(edit: &mut Edit<'_>, sites: &[Site]) {
    let outline = edit.outline;
    let heir = sites.last().and_then(|site| outline[site.at].result);
    let Some((entry, heir)) = only_entry_function(outline).zip(heir) else { return };
    edit.substitute(entry.places.start, heir);
    entry.places.clone().for_each(|at| edit.remove(at));
}
