//! Reductions that drop or simplify functions and entry points, and the calls of functions.

use super::analysis::Analysis;
use super::edit::{Editor, Integrity};
use super::module::{Instruction, Word};
use super::sweep::{Reduction, Site};
use rspirv::spirv::{Op, StorageClass};
use shaderdump_spirv::Id;
use shaderdump_spirv::flow::Function;
use std::collections::HashSet;

/// Drops entry points with their execution modes. Their functions stay.
pub const DROP_ENTRY_POINTS: Reduction = Reduction::new(entry_points, |editor, sites| {
    editor.remove_all(sites.iter().map(|site| site.at));
    drop_stray_modes(editor);
});

/// Drops a function with its calls and its entry points. The function of the only entry point
/// stays.
pub const DROP: Reduction = Reduction::new(dispensable_functions, drop_functions);

/// Drops any function, even if no entry point is left.
pub const DROP_EVEN_THE_LAST: Reduction = Reduction {
    integrity: Integrity::NoDanglingIds,
    ..Reduction::new(
        |analysis| Site::wherever(analysis, |_, inst| inst.is(Op::Function)),
        drop_functions,
    )
};

/// Makes a function return `void`.
pub const RETURN_NOTHING: Reduction = Reduction::new(functions_with_results, return_nothing);

/// Replaces a parameter with a constant, or with a variable of the function.
pub const DROP_PARAMETERS: Reduction = Reduction::new(replaceable_parameters, drop_parameters);

/// Puts a function of one block in the place of its only call.
pub const INLINE: Reduction = Reduction::new(sole_calls, inline);

/// Drops the function of the only entry point, and lets another take its place.
pub const MAKE_ENTRY_POINT: Reduction = Reduction::new(possible_entry_functions, make_entry_point);

/// Makes an entry point a vertex shader, and the memory model the usual one. That frees the modes,
/// capabilities and extensions that the old ones called for.
pub const PLAIN_MODELS: Reduction = Reduction::new(
    |analysis| Site::wherever(analysis, |_, inst| inst.with_plain_model().is_some()),
    make_models_plain,
);

fn entry_points(analysis: &Analysis<'_>) -> Vec<Site> {
    Site::wherever(analysis, |_, inst| inst.is(Op::EntryPoint))
}

/// Removes the execution modes of the functions that are no longer entry points.
fn drop_stray_modes(editor: &mut Editor<'_>) {
    let entry_points = editor.analysis.all(Op::EntryPoint);
    let entered: HashSet<Id> = entry_points.filter_map(|(at, _)| editor.get(at)?.id(1)).collect();
    remove_modes_of(editor, |function| !entered.contains(&function));
}

fn make_models_plain(editor: &mut Editor<'_>, sites: &[Site]) {
    let mut entry_functions = HashSet::new();
    for site in sites {
        let Some(plain) = editor.analysis[site.at].with_plain_model() else { continue };
        if let Some(function) = plain.id(1) {
            entry_functions.insert(function);
        }
        editor.replace(site.at, plain);
    }
    remove_modes_of(editor, |function| entry_functions.contains(&function));
}

/// Removes the execution modes of each function for which `loses_modes` is true.
fn remove_modes_of(editor: &mut Editor<'_>, loses_modes: impl Fn(Id) -> bool) {
    let analysis = editor.analysis;
    for (at, mode) in analysis.all(Op::ExecutionMode).chain(analysis.all(Op::ExecutionModeId)) {
        if mode.id(0).is_some_and(&loses_modes) {
            editor.remove(at);
        }
    }
}

/// Returns the function of the entry point, if the module has exactly one.
fn only_entry_function<'a>(analysis: &'a Analysis<'_>) -> Option<&'a Function> {
    let [entry] = entry_points(analysis)[..] else { return None };
    analysis.function_at(analysis.index_of(analysis[entry.at].id(1)?)?)
}

fn sites_of_functions(analysis: &Analysis<'_>, holds: impl Fn(&Function) -> bool) -> Vec<Site> {
    let functions = analysis.functions.iter().filter(|function| holds(function));
    functions.map(|function| Site::at(function.range.start)).collect()
}

fn dispensable_functions(analysis: &Analysis<'_>) -> Vec<Site> {
    let entry = only_entry_function(analysis).map(|function| function.id);
    sites_of_functions(analysis, |function| Some(function.id) != entry)
}

fn drop_functions(editor: &mut Editor<'_>, sites: &[Site]) {
    let analysis = editor.analysis;
    let functions = sites.iter().filter_map(|site| analysis.function_at(site.at));
    editor.remove_all(functions.flat_map(|function| function.range.clone()));
}

fn calls_of(analysis: &Analysis<'_>, function: &Function) -> Vec<usize> {
    let is_call =
        |at: &usize| analysis[*at].is(Op::FunctionCall) && analysis[*at].id(0) == Some(function.id);
    let mut calls = Vec::from_iter(analysis.users(function.id).iter().copied().filter(is_call));
    calls.dedup();
    calls
}

/// Gives `function` the type that fits the return type `returned` and the parameters that it has
/// left.
fn retype(editor: &mut Editor<'_>, function: &Function, returned: Option<Id>) {
    let parameters = function.parameters.iter().filter_map(|at| editor.get(*at)?.result_type);
    let signature = returned.into_iter().chain(parameters).map(Word::Id).collect();
    let new_type = Word::Id(editor.declare(Op::TypeFunction, None, signature));
    let control = editor.analysis[function.range.start].bits(0).unwrap_or(0);
    let operands = vec![Word::Literal(control), new_type];
    let new = Instruction::new(Op::Function, returned, Some(function.id), operands);
    editor.replace(function.range.start, new);
}

fn returns_nothing(analysis: &Analysis<'_>, function: &Function) -> bool {
    analysis.type_of(function.id).is_some_and(|id| analysis.is_defined_by(id, Op::TypeVoid))
}

fn functions_with_results(analysis: &Analysis<'_>) -> Vec<Site> {
    sites_of_functions(analysis, |function| {
        function.range.clone().any(|at| analysis[at].is(Op::ReturnValue))
    })
}

fn return_nothing(editor: &mut Editor<'_>, sites: &[Site]) {
    let analysis = editor.analysis;
    let void = Some(editor.declare(Op::TypeVoid, None, Vec::new()));
    for function in sites.iter().filter_map(|site| analysis.function_at(site.at)) {
        retype(editor, function, void);
        for at in function.range.clone().filter(|at| analysis[*at].is(Op::ReturnValue)) {
            editor.replace(at, Instruction::statement(Op::Return, &[]));
        }
        // The call gets a new id, so that the users of the old one get a constant.
        for at in calls_of(analysis, function) {
            let result = Some(editor.new_id());
            editor.remove(at);
            editor.insert_before(
                at,
                Instruction { result_type: void, result, ..analysis[at].clone() },
            );
        }
    }
}

fn is_local_pointer(analysis: &Analysis<'_>, of_type: Id) -> bool {
    analysis.definition(of_type).is_some_and(|pointer| {
        pointer.is(Op::TypePointer) && pointer.bits(0) == Some(StorageClass::Function as u32)
    })
}

fn replaceable_parameters(analysis: &Analysis<'_>) -> Vec<Site> {
    let is_replaceable = |at: &usize| {
        analysis[*at].result.zip(analysis[*at].result_type).is_some_and(|(id, of_type)| {
            analysis.users(id).is_empty()
                || analysis.can_be_constant(of_type)
                || is_local_pointer(analysis, of_type)
        })
    };
    let parameters = analysis.functions.iter().flat_map(|function| &function.parameters);
    parameters.copied().filter(is_replaceable).map(Site::at).collect()
}

fn drop_parameters(editor: &mut Editor<'_>, sites: &[Site]) {
    let analysis = editor.analysis;
    let owner = |site: &Site| analysis.function_at(site.at).map(|function| function.range.start);
    for sites in sites.chunk_by(|a, b| owner(a) == owner(b)) {
        let Some(function) = analysis.function_at(sites[0].at) else { continue };
        for site in sites {
            let Instruction { result_type, result, .. } = analysis[site.at];
            editor.remove(site.at);
            if let Some(first) = function.blocks.first()
                && result_type.is_some_and(|of_type| is_local_pointer(analysis, of_type))
            {
                let class = vec![Word::Literal(StorageClass::Function as u32)];
                let variable = Instruction::new(Op::Variable, result_type, result, class);
                editor.insert_before(first.range.start + 1, variable);
            }
        }
        retype(editor, function, analysis.type_of(function.id));
        for at in calls_of(analysis, function) {
            let arguments = analysis[at].operands.iter().skip(1).zip(&function.parameters);
            let kept = arguments.filter(|(_, parameter)| editor.get(**parameter).is_some());
            let operands = [Word::Id(function.id)].into_iter().chain(kept.map(|(word, _)| *word));
            editor.replace(at, analysis[at].with_operands(operands.collect()));
        }
    }
}

fn callee<'a>(analysis: &'a Analysis<'_>, call: usize) -> Option<&'a Function> {
    let id = analysis[call].id(0)?;
    analysis.function_at(analysis.index_of(id)?).filter(|function| function.id == id)
}

/// Finds each call that is the only use of a function of one block, and is not in that function.
fn sole_calls(analysis: &Analysis<'_>) -> Vec<Site> {
    Site::wherever(analysis, |at, inst| {
        inst.is(Op::FunctionCall)
            && callee(analysis, at).is_some_and(|callee| {
                callee.blocks.len() == 1
                    && analysis.users(callee.id) == [at]
                    && !callee.range.contains(&at)
            })
    })
}

fn inline(editor: &mut Editor<'_>, sites: &[Site]) {
    let analysis = editor.analysis;
    // The editor cannot move what it has just inserted. So a function that was inlined into is not
    // itself inlined in the same edit.
    let mut grown = HashSet::new();
    for &Site { at: call, .. } in sites {
        let Some((caller, callee)) = analysis.function_at(call).zip(callee(analysis, call)) else {
            continue;
        };
        let (Some(first), [body]) = (caller.blocks.first(), &callee.blocks[..]) else { continue };
        if editor.get(call).is_none() || grown.contains(&callee.id) {
            continue;
        }
        grown.insert(caller.id);
        for (parameter, argument) in
            callee.parameters.iter().zip(analysis[call].operand_ids().skip(1))
        {
            editor.substitute(*parameter, argument);
        }
        for at in body.range.clone().skip(1).filter(|at| Some(*at) != body.terminator) {
            let is_variable = analysis[at].is(Op::Variable);
            editor.move_before(at, if is_variable { first.range.start + 1 } else { call });
        }
        let exit = body.terminator.map(|at| &analysis[at]).filter(|exit| exit.is(Op::ReturnValue));
        match exit.and_then(|exit| exit.id(0)) {
            Some(returned) => editor.substitute(call, returned),
            None => editor.remove(call),
        }
        editor.remove_all(callee.range.clone());
    }
}

/// Finds the functions that take and return nothing, and that at most the entry function uses.
fn possible_entry_functions(analysis: &Analysis<'_>) -> Vec<Site> {
    let Some(entry) = only_entry_function(analysis) else { return Vec::new() };
    sites_of_functions(analysis, |function| {
        function.id != entry.id
            && function.parameters.is_empty()
            && returns_nothing(analysis, function)
            && analysis.users(function.id).iter().all(|user| entry.range.contains(user))
    })
}

/// Only one function can become the entry point, so this takes the last of `sites`.
fn make_entry_point(editor: &mut Editor<'_>, sites: &[Site]) {
    let analysis = editor.analysis;
    let new_entry = sites.last().and_then(|site| analysis[site.at].result);
    let Some((entry, new_entry)) = only_entry_function(analysis).zip(new_entry) else { return };
    editor.substitute(entry.range.start, new_entry);
    editor.remove_all(entry.range.clone());
}
