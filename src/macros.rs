//! The macros that a compiler calls.
//!
//! Each macro first tests `FULL` or `FAILURES` from `gate.rs`, so a stripped build drops the call
//! even without an optimiser. The arguments appear in the expansion in every build, so they are
//! always type-checked and never cause a warning about an unused variable.

/// Begins one compile of a shader, and returns the [`Shader`](crate::Shader) handle for it.
///
/// ```
/// # use shaderdump::{Registry, shader, spirv, text};
/// # static MY_DUMPS: Registry = Registry::new("MYCC");
/// # let (words, width) = ([0_u32], 16);
/// let sh = shader!("blur", spirv(&words));
/// # sh.finish();
/// let sh = shader!(in MY_DUMPS, "blur", text("wgsl", "..."), variant = format_args!("simd{width}"));
/// # sh.finish();
/// ```
///
/// `variant` tells apart several compiles of the same input. It may be any `Display` value, and it
/// is part of the shader's hash. The arguments are evaluated only when some setting is on.
#[macro_export]
macro_rules! shader {
    (in $registry:expr, $name:expr, $input:expr $(, variant = $variant:expr)? $(,)?) => {{
        let registry: &$crate::Registry = &$registry;
        if $crate::__private::FAILURES && registry.is_on() {
            registry.shader($name, $input, $crate::__option!($(&$variant)?))
        } else {
            <$crate::Shader as ::core::default::Default>::default()
        }
    }};
    ($name:expr, $input:expr $(, variant = $variant:expr)? $(,)?) => {
        $crate::shader!(in *$crate::registry(), $name, $input $(, variant = $variant)?)
    };
}

/// Runs an expression as a timed stage, and returns the expression's `Result` unchanged. An `Err`
/// fails the shader, and is saved with its whole chain of sources.
///
/// ```
/// # use shaderdump::{check, shader, text};
/// # let (sh, source) = (shader!("count", text("txt", "12")), "12");
/// let count = check!(sh, "parse", source.parse::<u32>())?;
/// // `offset` finds the byte of the input that an error is about.
/// let text = check!(sh, "decode", std::str::from_utf8(b"ok"), offset = |e| Some(e.valid_up_to()))?;
/// # sh.finish();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// For a stage that reads an IR, pass the [`Passes`](crate::Passes) in place of the shader, and
/// lend the IR with `ir = &module`. An `Err` or a panic then saves that IR too.
///
/// ```
/// # use shaderdump::{Printer, check, shader, text};
/// # let (sh, module) = (shader!("count", text("txt", "12")), String::from("12"));
/// let passes = sh.passes(Printer::display("ir"));
/// let code = check!(passes, "emit", ir = &module, ir.parse::<u32>())?;
/// # sh.finish();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[macro_export]
macro_rules! check {
    ($passes:expr, $name:expr, $ir:ident = $lent:expr, $cx:ident = $lent_cx:expr, $body:expr $(, offset = $offset:expr)? $(,)?) => {
        // A `match` keeps temporaries in `$lent`, such as a lock's guard, alive for the body.
        match (&$passes, $lent, $lent_cx) {
            #[allow(unused_variables)]
            (passes, $ir, $cx) => {
                let mut stage = $crate::__private::LentStage::new(passes, $ir, $cx);
                if $crate::__private::FAILURES && passes.is_live() {
                    stage.open($name);
                }
                let result = $body;
                if $crate::__private::FAILURES {
                    stage.end(&result, $crate::__first_source!(), $crate::__offset_of!($($offset)?));
                }
                result
            }
        }
    };
    ($passes:expr, $name:expr, $ir:ident = $lent:expr, $body:expr $(, offset = $offset:expr)? $(,)?) => {
        $crate::check!($passes, $name, $ir = $lent, context = &(), $body $(, offset = $offset)?)
    };
    ($shader:expr, $name:expr, $body:expr $(,)?) => {
        $crate::check!($shader, $name, $body, offset = |_| ::core::option::Option::None)
    };
    ($shader:expr, $name:expr, $body:expr, offset = $offset:expr $(,)?) => {{
        let stage = {
            let shader: &$crate::Shader = &$shader;
            if $crate::__private::FAILURES && shader.is_live() {
                shader.stage($name)
            } else {
                $crate::Stage::idle()
            }
        };
        let result = $body;
        // A stripped build must not borrow `result`: even an unused borrow keeps it in memory.
        if $crate::__private::FAILURES {
            stage.end_with(&result, $crate::__first_source!(), $offset);
        }
        result
    }};
}

/// Runs a pass that is never skipped, and returns the value of its body.
/// [`PassResult`](crate::PassResult) lists the types that the body may return.
///
/// ```
/// # use shaderdump::{Printer, pass, shader, text};
/// # let (sh, mut module) = (shader!("blur", text("wgsl", "")), String::new());
/// let passes = sh.passes(Printer::display("ir"));
/// pass!(passes, "lower", ir = &mut module, ir.push_str("ret"));
/// # sh.finish();
/// ```
///
/// The body is inline code, so `?`, `return` and `break` keep their meaning. `ir = &mut module`
/// lends the IR to the macro, and the body must reach the IR through the name `ir`. That lets the
/// macro print the IR however the body exits.
///
/// You choose the name, so a pass that is a method can lend its owner, as in `cx = &mut *self`. For
/// [`Printer::with_context`](crate::Printer::with_context), lend the context after the IR.
///
/// The body may return any other type, or a `Result` of one, if `changed = |value| ..` follows it.
/// That closure gets a reference to the value, and says whether the IR changed: `true`, `false`, or
/// `None` if that is unknown.
#[macro_export]
macro_rules! pass {
    ($($arguments:tt)*) => { $crate::__pass!(required, $($arguments)*) };
}

/// Like [`pass!`], for a pass that `SKIP` and `PASS_LIMIT` may skip. A skipped pass returns the
/// value that means "no change", such as `false`.
///
/// If the body's type needs `changed = ..`, add `skipped = ..` with the value of a skipped pass:
///
/// ```
/// # use shaderdump::{Printer, opt_pass, shader, text};
/// # #[derive(PartialEq)] enum IrStatus { Changed, Unchanged }
/// # fn dce(_: &mut String) -> Result<IrStatus, std::fmt::Error> { Ok(IrStatus::Changed) }
/// # let (sh, mut module) = (shader!("blur", text("wgsl", "")), String::new());
/// # let passes = sh.passes(Printer::display("ir"));
/// let status = opt_pass!(passes, "dce", ir = &mut module, dce(ir),
///     changed = |status| *status == IrStatus::Changed, skipped = Ok(IrStatus::Unchanged))?;
/// # sh.finish();
/// # Ok::<(), std::fmt::Error>(())
/// ```
#[macro_export]
macro_rules! opt_pass {
    ($($arguments:tt)*) => { $crate::__pass!(optional, $($arguments)*) };
}

/// The shared body of `pass!` and `opt_pass!`. The last three rules fill in the optional arguments,
/// and hand them to the first.
#[doc(hidden)]
#[macro_export]
macro_rules! __pass {
    (@ $kind:ident, $passes:expr, $name:expr, $ir:ident = $lent:expr, $cx:ident = $lent_cx:expr, $body:expr, [$($changed:expr)?], [$($skipped:expr)?]) => {{
        let passes = &$passes;
        let pass = $crate::Pass::unopened(passes);
        // `$name` is evaluated before the IR is borrowed mutably, so that it may read the IR.
        let name = if $crate::__private::FAILURES && pass.is_live() {
            $crate::__private::PassName::of($name)
        } else {
            $crate::__private::PassName::NONE
        };
        // A `match` keeps temporaries in `$lent`, such as a lock's guard, alive for the body.
        match $crate::__private::LentPass::new(pass, $lent, $lent_cx) {
            mut pass => $crate::__open_pass!($kind, pass, name, {
                #[allow(unused_variables)]
                let ($ir, $cx) = pass.lend();
                let result = $body;
                if $crate::__private::FAILURES {
                    $crate::__end_pass!(pass, result $(, $changed)?);
                }
                result
            } $(, $skipped)?),
        }
    }};
    // `changed = ..` would also match `$body:expr`, and the real body would then be tried as a
    // context. So this rule must come before the one that takes a context.
    ($kind:ident, $passes:expr, $name:expr, $ir:ident = $lent:expr, $body:expr, changed = $changed:expr $(, skipped = $skipped:expr)? $(,)?) => {
        $crate::__pass!(@ $kind, $passes, $name, $ir = $lent, context = $crate::__private::no_context(), $body, [$changed], [$($skipped)?])
    };
    ($kind:ident, $passes:expr, $name:expr, $ir:ident = $lent:expr, $cx:ident = $lent_cx:expr, $body:expr $(, changed = $changed:expr $(, skipped = $skipped:expr)?)? $(,)?) => {
        $crate::__pass!(@ $kind, $passes, $name, $ir = $lent, $cx = $lent_cx, $body, [$($changed)?], [$($($skipped)?)?])
    };
    ($kind:ident, $passes:expr, $name:expr, $ir:ident = $lent:expr, $body:expr $(,)?) => {
        $crate::__pass!(@ $kind, $passes, $name, $ir = $lent, context = $crate::__private::no_context(), $body, [], [])
    };
}

/// Opens the pass, and runs `$run` unless the pass is skipped. A required pass expands to no `if`,
/// so its body may initialise or move the host's variables.
#[doc(hidden)]
#[macro_export]
macro_rules! __open_pass {
    (required, $pass:ident, $name:ident, $run:block) => {{
        $pass.open($name, false);
        $run
    }};
    (required, $pass:ident, $name:ident, $run:block, $skipped:expr) => {
        ::core::compile_error!("`pass!` is never skipped; remove `skipped = ..`, or use `opt_pass!`")
    };
    (optional, $pass:ident, $name:ident, $run:block) => {
        if $pass.open($name, true) $run else { $crate::__private::skipped() }
    };
    (optional, $pass:ident, $name:ident, $run:block, $skipped:expr) => {
        if $pass.open($name, true) $run else { $skipped }
    };
}

/// Ends the pass with the value of its body, which `$changed` interprets if it is given.
#[doc(hidden)]
#[macro_export]
macro_rules! __end_pass {
    ($pass:ident, $result:ident) => {
        $pass.end(&$result, $crate::__first_source!())
    };
    ($pass:ident, $result:ident, $changed:expr) => {{
        #[allow(unused_imports)]
        use $crate::__private::foreign::{AsResult as _, AsSuccess as _};
        let sides = (&&$crate::__private::foreign::Returned(&$result)).split();
        $pass.end_foreign(sides, $crate::__first_source!(), $changed)
    }};
}

/// Dumps an artifact under a label. The label and the artifact are evaluated only if the dump type
/// is switched on.
///
/// ```
/// # use shaderdump::{DumpType, dump, shader, spirv, text};
/// # let (sh, code) = (shader!("blur", text("wgsl", "")), vec![0_u32]);
/// dump!(sh, DumpType::ISA_BC, "code", spirv(&code));
/// dump!(sh, DumpType::ISA_TEXT, "code", text("asm", &format!("{code:x?}")));
/// # sh.finish();
/// ```
#[macro_export]
macro_rules! dump {
    ($shader:expr, $ty:expr, $label:expr, $artifact:expr $(,)?) => {
        if $crate::__private::FULL {
            $crate::Shader::dump_with(&$shader, || $ty, |emit| emit($label, $artifact))
        }
    };
}

/// Keeps an artifact to be saved if the shader fails: `attach!(sh, "options", text("txt", &options))`.
/// The arguments are evaluated only if a failure would be saved.
#[macro_export]
macro_rules! attach {
    ($shader:expr, $label:expr, $artifact:expr $(,)?) => {
        if $crate::__private::FAILURES {
            $crate::Shader::attach_with(&$shader, |emit| emit($label, $artifact))
        }
    };
}

/// Fails the shader with an error and its whole chain of sources: `fail!(sh, error)`, or
/// `fail!(sh, error, offset = 20)` with a byte offset into the input. The error is only borrowed.
///
/// `fail!(passes, error, ir = &module)` saves that IR too. `cx = &context` and then `offset = ..`
/// may follow.
#[macro_export]
macro_rules! fail {
    ($passes:expr, $error:expr, ir = $ir:expr, cx = $cx:expr $(, offset = $offset:expr)? $(,)?) => {
        if $crate::__private::FAILURES {
            let passes = &$passes;
            if passes.is_live() {
                passes.fail_with(&$error, $crate::__first_source!(), || $crate::__option!($($offset)?), ($ir, $cx))
            }
        }
    };
    ($passes:expr, $error:expr, ir = $ir:expr $(, offset = $offset:expr)? $(,)?) => {
        $crate::fail!($passes, $error, ir = $ir, cx = &() $(, offset = $offset)?)
    };
    ($shader:expr, $error:expr $(, offset = $offset:expr)? $(,)?) => {
        if $crate::__private::FAILURES {
            let shader: &$crate::Shader = &$shader;
            if shader.is_live() {
                shader.fail_with(&$error, $crate::__first_source!(), || $crate::__option!($($offset)?))
            }
        }
    };
}

/// Writes a debug message to [`DBG_MSG_TEXT`](crate::DumpType::DBG_MSG_TEXT):
/// `message!(sh, "spilled {count} registers")`. It is formatted only if that type is on.
#[macro_export]
macro_rules! message {
    ($shader:expr, $($format:tt)+) => {
        if $crate::__private::FULL {
            $crate::Shader::message_with(&$shader, false, || $crate::__private::format!($($format)+))
        }
    };
}

/// Like [`message!`], but marks the message as a warning.
#[macro_export]
macro_rules! warning {
    ($shader:expr, $($format:tt)+) => {
        if $crate::__private::FULL {
            $crate::Shader::message_with(&$shader, true, || $crate::__private::format!($($format)+))
        }
    };
}

/// Adds to an optimisation counter, for the flag `OPTIMIZATION_STATS`:
/// `count!(sh, "dce.removed", removed)`, or `count!(sh, "inlined")` to add one.
#[macro_export]
macro_rules! count {
    ($shader:expr, $name:expr $(,)?) => {
        $crate::count!($shader, $name, 1_u8)
    };
    ($shader:expr, $name:expr, $amount:expr $(,)?) => {
        if $crate::__private::FULL {
            $crate::Shader::count_with(&$shader, false, |count| count($name, ($amount) as f64))
        }
    };
}

/// Sets a quality metric, for the flag `SHADER_QUALITY_METRICS`: `metric!(sh, "instructions", n)`.
/// The value is computed only if that flag is on.
#[macro_export]
macro_rules! metric {
    ($shader:expr, $name:expr, $value:expr $(,)?) => {
        if $crate::__private::FULL {
            $crate::Shader::count_with(&$shader, true, |set| set($name, ($value) as f64))
        }
    };
}

/// Turns an optional macro argument into an `Option`.
#[doc(hidden)]
#[macro_export]
macro_rules! __option {
    () => {
        ::core::option::Option::None
    };
    ($value:expr) => {
        ::core::option::Option::Some($value)
    };
}

/// The closure from `offset = ..`, or else one that finds no offset.
#[doc(hidden)]
#[macro_export]
macro_rules! __offset_of {
    () => {
        |_| ::core::option::Option::None
    };
    ($find:expr) => {
        $find
    };
}

/// A closure that returns an error's `source()`, if it has one. See `shader::sources`.
#[doc(hidden)]
#[macro_export]
macro_rules! __first_source {
    () => {
        |error| {
            #[allow(unused_imports)]
            use $crate::__private::sources::{
                OfAnything as _, OfBorrowedBox as _, OfBoxed as _, OfError as _,
            };
            (&&&&$crate::__private::sources::Probe(error)).first_source()
        }
    };
}
