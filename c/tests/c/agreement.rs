//! The header and the library agree: on names, signatures, layouts and constants.

use crate::project::{PREFIX, Project, STRICT};
use object::Object;
use shaderdump::capi::abi::*;
use std::collections::BTreeSet;
use std::mem::offset_of;

/// A Rust type, as C writes it.
trait InC {
    fn spelled() -> String;
}

macro_rules! in_c {
    ($($ty:ty = $name:literal,)*) => {$(
        impl InC for $ty {
            fn spelled() -> String {
                $name.to_owned()
            }
        }
    )*};
}

in_c! {
    () = "void", c_void = "void", bool = "bool", c_char = "char", c_int = "int", c_uint = "unsigned",
    usize = "size_t", u64 = "uint64_t", i64 = "int64_t", f64 = "double",
    Status = "int", StepEnding = "int", Kind = "unsigned", Marks = "unsigned", Offset = "size_t",
    Step = "uint64_t", Handle = "shaderdump_shader *", Writer = "shaderdump_writer",
    Printer = "shaderdump_printer", Declaration = "shaderdump_declaration",
    HostRegistry = "shaderdump_registry", Failure = "shaderdump_failure",
}

impl<T: InC> InC for *const T {
    fn spelled() -> String {
        format!("{} const *", T::spelled())
    }
}

impl<T: InC> InC for *mut T {
    fn spelled() -> String {
        format!("{} *", T::spelled())
    }
}

macro_rules! callbacks {
    ($(($($argument:ident),*))*) => {$(
        impl<R: InC, $($argument: InC),*> InC for Option<unsafe extern "C" fn($($argument),*) -> R> {
            fn spelled() -> String {
                format!("__typeof__({} (*)({}))", R::spelled(), [$($argument::spelled()),*].join(", "))
            }
        }
    )*};
}

callbacks!((A, B)(A, B, C));

/// Gives each function's name, and a prototype that conflicts with the header's if they differ.
macro_rules! prototypes {
    ([] $($function:ident($($argument:ident: $ty:ty),*) -> $answer:ty;)*) => {
        [$({
            let (name, arguments) = (concat!("shaderdump_", stringify!($function)), [$(<$ty>::spelled()),*]);
            (name, format!("{} {name}({});\n", <$answer>::spelled(), arguments.join(", ")))
        }),*].to_vec()
    };
}

fn functions() -> Vec<(&'static str, String)> {
    [shaderdump::__c_setters!([prototypes]), shaderdump::__c_functions!([prototypes])].concat()
}

fn assertion(claim: String) -> String {
    format!("_Static_assert({claim}, \"{claim}\");\n")
}

macro_rules! layout {
    ($ty:ident: $($field:ident)*) => {{
        let name = $ty::spelled();
        // With no `..`, this pattern does not compile unless every field is listed.
        let _ = |$ty { $($field: _),* }: $ty| ();
        let fields = [$(field_claim(stringify!($field), offset_of!($ty, $field), |it: &$ty| it.$field)),*];
        let zeros = vec!["0"; fields.len()].join(", ");
        // A field that only the header has is left out here, which -Wextra refuses.
        format!("{name} all_of_{name} = {{{zeros}}};\n")
            + &assertion(format!("sizeof({name}) == {}", size_of::<$ty>()))
            + &fields.concat()
    }};
}

fn field_claim<S: InC, F: InC>(field: &str, offset: usize, _: fn(&S) -> F) -> String {
    let (name, ty) = (S::spelled(), F::spelled());
    let has_type =
        format!("__builtin_types_compatible_p(__typeof__((({name} *)0)->{field}), {ty})");
    assertion(format!("offsetof({name}, {field}) == {offset} && {has_type}"))
}

fn claims() -> String {
    let constant =
        |(name, value): &(&str, u64)| assertion(format!("SHADERDUMP_{name} == {value}u"));
    let locations =
        [("LOC_ODS", shaderdump::DumpLoc::ODS), ("LOC_FILE", shaderdump::DumpLoc::FILE)];
    let locations = locations.map(|(name, location)| (name, location.bits().into()));
    // `volatile` has no place in Rust's types, and changes no layout.
    "#define volatile\n#include \"shaderdump.h\"\n".to_owned()
        + &String::from_iter(functions().into_iter().map(|(_, prototype)| prototype))
        + &String::from_iter(CONSTANTS.iter().chain(&locations).map(constant))
        + &layout!(Printer: size extension print verify context is_text)
        + &layout!(Declaration: size kind marks name help default_text default_number)
        + &layout!(HostRegistry: size idle_ state_ prefix declarations marks)
        + &layout!(Failure: size shader stage error folder hash)
}

#[test]
fn signatures_layouts_and_constants_agree_and_any_slip_would_show() {
    let (project, header) = (Project::hosts(), shaderdump::capi::HEADER);
    std::fs::write(project.path("claims.c"), claims()).unwrap();
    let compile = |header: &str| {
        std::fs::write(project.path("shaderdump.h"), header).unwrap();
        project.shell(&format!("cc -std=c11 {STRICT} -c claims.c"))
    };
    crate::project::succeed(compile(header));
    for (right, slip) in [
        (
            "bool is_metric, const char *name,\n    double value",
            "bool is_metric, const char *name, float value",
        ),
        ("    unsigned kind;\n    unsigned marks;", "    unsigned marks;\n    unsigned kind;"),
        ("    uint64_t hash;", "    double hash;"),
        ("    bool is_text;", "    bool is_text;\n    bool fits_in_the_padding;"),
        ("SHADERDUMP_ABANDONED = 3", "SHADERDUMP_ABANDONED = 5"),
    ] {
        assert!(!compile(&header.replace(right, slip)).status.success(), "{slip}");
    }
}

#[test]
fn the_header_declares_just_what_the_library_exports() {
    let listed = BTreeSet::from_iter(functions().into_iter().map(|(name, _)| name.to_owned()));
    let named = shaderdump::capi::HEADER.split("SHADERDUMP_NAME(").skip(1);
    let named =
        named.map(|rest| rest.split_once(')').unwrap().0).filter(|name| *name != "function");
    assert_eq!(BTreeSet::from_iter(named.map(|name| format!("shaderdump_{name}"))), listed);
    let loader = format!("#define SHADERDUMP_LIBRARY_ shaderdump_library_{}_\n", listed.len());
    assert!(shaderdump::capi::HEADER.contains(&loader), "a table of another size needs {loader}");
    let library = std::fs::read(PREFIX.join("lib/libshaderdump_c.so")).unwrap();
    let exports = object::File::parse(&*library).unwrap().exports().unwrap();
    let exported = exports.iter().map(|it| String::from_utf8_lossy(it.name()).into_owned());
    assert_eq!(BTreeSet::from_iter(exported), listed);
}
