//! The macros that define the C functions, and the list of those functions. The functions are
//! defined in the host's crate, so that the host chooses their prefix and their default registry.

/// Exports the first five functions of `shaderdump.h` from the calling crate. They change the
/// settings of one registry.
///
/// ```
/// static DUMPS: shaderdump::Registry = shaderdump::Registry::new("MYCC");
/// shaderdump::export_c_api!(in DUMPS, prefix = "mycc");   // mycc_set_option, ...
/// shaderdump::export_c_api!();                            // the default registry: shaderdump_set_option, ...
/// ```
///
/// A stripped build keeps the symbols, so that C programs still link. The functions then return
/// `SHADERDUMP_STRIPPED`.
#[macro_export]
macro_rules! export_c_api {
    () => {
        $crate::export_c_api!(in *$crate::registry());
    };
    (in $registry:expr) => {
        $crate::export_c_api!(in $registry, prefix = "shaderdump");
    };
    (in $registry:expr, prefix = $prefix:literal) => {
        $crate::__c_setters!([$crate::__export_to_c], $registry, $prefix);
    };
}

/// Exports every function of `shaderdump.h` from the calling crate, for a compiler that is partly
/// written in C or C++. Use it in place of [`export_c_api!`], and do not link the library
/// `shaderdump_c`.
///
/// Both languages then share their shaders: [`Shader::current`](crate::Shader::current) in a Rust
/// pass returns the shader that C began, and the other way round. C refers to the given registry as
/// `SHADERDUMP_DEFAULT`.
///
/// ```
/// static DUMPS: shaderdump::Registry = shaderdump::Registry::new("MYCC");
/// shaderdump::export_full_c_api!(in DUMPS);
/// ```
///
/// The macro takes a `prefix`, as `export_c_api!` does. In a stripped build the functions do
/// nothing.
#[macro_export]
macro_rules! export_full_c_api {
    () => {
        $crate::export_full_c_api!(in *$crate::registry());
    };
    (in $registry:expr) => {
        $crate::export_full_c_api!(in $registry, prefix = "shaderdump");
    };
    (in $registry:expr, prefix = $prefix:literal) => {
        $crate::export_c_api!(in $registry, prefix = $prefix);
        $crate::__c_functions!([$crate::__export_to_c], $registry, $prefix);
    };
}

/// Defines an `extern "C"` function for each signature.
#[doc(hidden)]
#[macro_export]
macro_rules! __export_to_c {
    ([$registry:expr, $prefix:literal] $($function:ident($($argument:ident: $ty:ty),*) -> $answer:ty;)*) => {
        const _: () = {
            // `$registry` is expanded outside the inner block, whose names could shadow the host's.
            #[inline(always)]
            fn shaderdump_home() -> &'static $crate::Registry {
                &$registry
            }
            const _: () = {
                use $crate::capi::abi::*;
                $(#[unsafe(export_name = concat!($prefix, "_", stringify!($function)))]
                unsafe extern "C" fn $function($($argument: $ty),*) -> $answer {
                    let name = concat!($prefix, "_", stringify!($function));
                    $crate::capi::calls::cross(shaderdump_home, name, |call| {
                        // SAFETY: the header asks the same of the caller as this function does.
                        unsafe { $crate::capi::calls::$function(call, $($argument),*) }
                    })
                })*
            };
        };
    };
}

/// Passes the signatures of the five setters to the macro `$then`.
#[doc(hidden)]
#[macro_export]
macro_rules! __c_setters {
    ([$($then:tt)*] $(, $first:tt)*) => {
        $($then)*! { [$($first),*]
            set_option(option: Text, value: Text) -> Status;
            set_flag(flag: Text, on: c_int) -> Status;
            set_dump_location(ty: Text, locations: c_uint) -> Status;
            set_corpus(corpus: Text) -> Status;
            set_output_folder(path: Text) -> Status;
        }
    };
}

/// Passes the signatures of all other functions to the macro `$then`.
#[doc(hidden)]
#[macro_export]
macro_rules! __c_functions {
    ([$($then:tt)*] $(, $first:tt)*) => {
        $($then)*! { [$($first),*]
            is_on(registry: *mut HostRegistry) -> bool;
            set(registry: *mut HostRegistry, key: Text, value: Text) -> Status;
            set_run_folder(registry: *mut HostRegistry, path: Text) -> Status;
            set_build_id(registry: *mut HostRegistry, id: Text) -> Status;
            set_command_line(registry: *mut HostRegistry, list: *const Text) -> Status;
            get_flag(registry: *mut HostRegistry, key: Text, on: *mut bool) -> Status;
            get_dump_location(registry: *mut HostRegistry, ty: Text, locations: *mut c_uint) -> Status;
            get_option(registry: *mut HostRegistry, key: Text, text: *mut c_char, size: usize, length: *mut usize) -> Status;
            cache_key(registry: *mut HostRegistry) -> u64;
            should_bypass_cache(registry: *mut HostRegistry) -> bool;
            note_cache_hit(registry: *mut HostRegistry, shader: Text) -> ();
            begin_run(registry: *mut HostRegistry) -> ();
            end_run(registry: *mut HostRegistry) -> ();
            on_failure(registry: *mut HostRegistry, hook: HookFn, given: *mut c_void) -> Status;
            set_sink(registry: *mut HostRegistry, sink: SinkFn, given: *mut c_void) -> Status;

            write(out: *mut Writer, data: *const c_void, size: usize) -> ();
            cannot_print(out: *mut Writer, cause: Text) -> ();
            context(out: *mut Writer) -> *const c_void;

            begin(registry: *mut HostRegistry, shader: Text, extension: Text, data: *const c_void, size: usize, variant: Text, file: Text, line: c_uint) -> Handle;
            part(sh: Handle, label: Text) -> Handle;
            finish(sh: Handle) -> ();
            drop(sh: Handle) -> ();
            current(possible: *mut FlagAddress) -> Handle;
            bind(sh: Handle, ir: *const c_void, possible: *mut FlagAddress) -> ();
            of(ir: *const c_void, possible: *mut FlagAddress) -> Handle;
            fail(sh: Handle, printer: *const Printer, ir: *const c_void, offset: Offset, file: Text, line: c_uint, error: Text) -> ();
            recover(sh: Handle) -> ();

            open_stage(sh: Handle, printer: *const Printer, label: Text, ir: *const c_void, file: Text, line: c_uint) -> Step;
            open_pass(sh: Handle, printer: *const Printer, label: Text, ir: *const c_void, is_optional: bool, file: Text, line: c_uint) -> Step;
            enter(sh: Handle) -> Step;
            close(step: Step, ir: *const c_void, ending: StepEnding) -> ();
            close_failed(step: Step, ir: *const c_void, file: Text, line: c_uint, error: Text) -> ();
            guard(step: Step) -> ();
            unwind(sh: Handle) -> ();

            wants(sh: Handle, ty: Text) -> bool;
            dump(sh: Handle, ty: Text, label: Text, extension: Text, data: *const c_void, size: usize) -> ();
            dump_ir(sh: Handle, printer: *const Printer, ty: Text, label: Text, ir: *const c_void) -> ();
            wants_attachments(sh: Handle) -> bool;
            attach(sh: Handle, label: Text, extension: Text, data: *const c_void, size: usize) -> ();
            message(sh: Handle, is_warning: bool, text: Text) -> ();
            wants_numbers(sh: Handle, are_metrics: bool) -> bool;
            count(sh: Handle, is_metric: bool, label: Text, value: f64) -> ();

            flag(sh: Handle, key: Text) -> bool;
            number_option(sh: Handle, option: *const Declaration) -> i64;
            text_option(sh: Handle, option: *const Declaration) -> Text;
            shader_cache_key(sh: Handle) -> u64;
            folder(sh: Handle) -> Text;
            failure_folder(sh: Handle) -> Text;
            override_data(sh: Handle, label: Text, extension: Text, size: *mut usize) -> *const c_void;
            override_text(sh: Handle, label: Text, extension: Text) -> Text;
        }
    };
}
