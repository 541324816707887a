//! Builds a [`Registry`] from the declarations in a C `shaderdump_registry`, on its first use. Both
//! last as long as the process, so the names and lists are leaked.

use super::abi::{Declaration, HostRegistry, Kind, Marks, c_void};
use super::arguments::{self, CallError, CallResult};
use super::boundary::Call;
use crate::catalog::{Catalog, DebugFlag, DumpType, OptionInfo, OptionValue};
use crate::os::locks::Mutex;
use crate::per_process::PerProcess;
use crate::registry::Registry;
use shaderdump_format::text::{excerpt, same_name};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::atomic::{AtomicPtr, Ordering};

#[derive(Default)]
struct RegistryBuilder {
    flags: Vec<DebugFlag>,
    dump_types: Vec<DumpType>,
    options: Vec<OptionInfo>,
    higher_is_better: Vec<&'static str>,
    denied: Vec<&'static str>,
}

fn leak(text: &str) -> &'static str {
    Box::leak(text.into())
}

fn check_name(name: &str) -> CallResult<()> {
    let is_word =
        !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
    if !is_word {
        let name = excerpt(name);
        return Err(CallError::bad(format!(
            "`{name}` is no name; use letters, digits and underscores"
        )));
    }
    Ok(())
}

/// Checks that `name` is valid and not among `taken`. Returns leaked copies of the name and the
/// help text.
fn new_name<'a>(
    (name, help): (&str, &str),
    mut taken: impl Iterator<Item = &'a str>,
) -> CallResult<(&'static str, &'static str)> {
    check_name(name)?;
    if taken.any(|other| same_name(other, name)) {
        return Err(CallError::bad(format!("`{name}` is declared twice, or is built in")));
    }
    Ok((leak(name), leak(help)))
}

impl RegistryBuilder {
    /// # Safety
    /// `given` points to a declaration, whose strings are null or C strings.
    unsafe fn add(&mut self, given: *const Declaration) -> CallResult<()> {
        // SAFETY: the caller upholds this function's `# Safety` section.
        let (given, name, help, default) = unsafe {
            let given = arguments::copy_of(given, "a declaration")?;
            let name = arguments::lossy_text(given.name, "the name of a declaration")?;
            let help = arguments::lossy_text(given.help, "").unwrap_or_default();
            (given, name, help, arguments::os_text(given.default_text, "").unwrap_or_default())
        };
        let (named, marks, number) = ((&*name, &*help), given.marks, given.default_number);
        match given.kind {
            Kind::KIND_FLAG => self.add_flag(named, marks)?,
            Kind::KIND_DUMP_TYPE => self.add_dump_type(named, marks)?,
            Kind::KIND_BOOL_OPTION => {
                self.add_option::<bool>(named, marks, &(number != 0).spell())?
            }
            Kind::KIND_INT_OPTION => self.add_option::<i64>(named, marks, &number.spell())?,
            Kind::KIND_TEXT_OPTION => self.add_option::<String>(named, marks, default)?,
            Kind::KIND_PATH_OPTION => self.add_option::<PathBuf>(named, marks, default)?,
            Kind::KIND_HIGHER_IS_BETTER => self.higher_is_better.push(leak(&name)),
            Kind::KIND_DENIED_PROGRAM => self.denied.push(leak(&name)),
            Kind(kind) => {
                return Err(CallError::bad(format!("`{name}` is of the unknown kind {kind}")));
            }
        }
        Ok(())
    }

    fn add_flag(&mut self, named: (&str, &str), marks: Marks) -> CallResult<()> {
        let taken = DebugFlag::BUILT_IN.iter().chain(&self.flags).map(DebugFlag::name);
        let (name, help) = new_name(named, taken)?;
        let mut flag = DebugFlag::new(name, help);
        if marks.has(Marks::CHANGES_CODE) {
            flag = flag.changing_code();
        }
        self.flags.push(if marks.has(Marks::CAUSES_DUMPS) { flag.causing_dumps() } else { flag });
        Ok(())
    }

    fn add_dump_type(&mut self, named: (&str, &str), marks: Marks) -> CallResult<()> {
        let taken = DumpType::BUILT_IN.iter().chain(&self.dump_types).map(DumpType::name);
        let (name, help) = new_name(named, taken)?;
        let ty = DumpType::new(name, help);
        self.dump_types.push(if marks.has(Marks::PER_PASS) { ty.per_pass() } else { ty });
        Ok(())
    }

    fn add_option<T: OptionValue>(
        &mut self,
        named: (&str, &str),
        marks: Marks,
        default: &OsStr,
    ) -> CallResult<()> {
        let (name, help) = new_name(named, self.options.iter().map(OptionInfo::name))?;
        let option =
            OptionInfo::new::<T>(name, help, OsString::new).spelled(Box::leak(default.into()));
        self.options.push(if marks.has(Marks::CHANGES_CODE) {
            option.changing_code()
        } else {
            option
        });
        Ok(())
    }

    fn into_registry(self, prefix: &str, marks: Marks) -> Registry {
        let mut catalog = Catalog::BUILT_IN;
        catalog.flags.push(self.flags.leak());
        catalog.dump_types.push(self.dump_types.leak());
        catalog.options.push(self.options.leak());
        let mut registry = Registry::new(leak(prefix))
            .with_catalog(catalog)
            .with_higher_is_better(self.higher_is_better.leak());
        if !self.denied.is_empty() {
            registry = registry.with_deny_list(self.denied.leak());
        }
        if marks.has(Marks::OWN_PREFIX_ONLY) {
            registry = registry.own_prefix_only();
        }
        if marks.has(Marks::WITHOUT_ENVIRONMENT) {
            registry.without_environment()
        } else {
            registry
        }
    }
}

/// Builds the registry and stores it in `state`, unless another thread did so first. A bad
/// declaration is left out with a warning, and does not affect the others.
///
/// # Safety
/// `given` points to a complete `HostRegistry`, as the header describes it.
unsafe fn build(
    call: &Call,
    given: *mut HostRegistry,
    state: &AtomicPtr<c_void>,
) -> CallResult<()> {
    static BUILDING: PerProcess<Mutex<()>> = PerProcess::new();
    let building = BUILDING.get_or_init(|_| Mutex::new(())).lock();
    if !state.load(Ordering::Acquire).is_null() {
        return Ok(());
    }
    let (mut builder, mut errors) = (RegistryBuilder::default(), Vec::new());
    // SAFETY: the caller upholds this function's `# Safety` section.
    let (prefix, marks) = unsafe {
        let prefix = arguments::lossy_text((*given).prefix, "the prefix")?;
        check_name(&prefix)?;
        if !(*given).declarations.is_null() {
            for declaration in arguments::until_null((*given).declarations) {
                if let Err(error) = builder.add(declaration) {
                    errors.push(error);
                }
            }
        }
        (prefix, (*given).marks)
    };
    let registry = Box::new(builder.into_registry(&prefix, marks));
    registry.defer_warnings(
        errors.iter().map(|it| format!("{prefix} leaves out a declaration: {}", it.cause)),
    );
    call.set_context(registry.context());
    state.store(Box::into_raw(registry).cast(), Ordering::Release);
    drop(building);
    Ok(())
}

/// Returns the registry that `given` stands for, which is the default one if `given` declares
/// nothing. Also points `given.idle_` at that registry's idle flag, so that later idle call sites
/// make no call.
///
/// # Safety
/// `given` is null, or as long as its first field says.
pub(super) unsafe fn resolve(
    call: &Call,
    given: *mut HostRegistry,
) -> CallResult<&'static Registry> {
    if given.is_null() {
        return Err(CallError::null("the registry"));
    }
    // SAFETY: the caller upholds this function's `# Safety` section. Only `build` sets the state, to a registry that it leaks.
    unsafe {
        arguments::check_size((*given).size, size_of::<HostRegistry>(), "the registry")?;
        let registry = if (*given).prefix.is_null() && (*given).declarations.is_null() {
            if (*given).marks.has(Marks::WAS_STRIPPED_) && call.default_registry.is_on() {
                call.notice("its registry was built with NDEBUG, so the default one stands in");
            }
            call.default_registry
        } else {
            let state = AtomicPtr::from_ptr(&raw mut (*given).state_);
            if state.load(Ordering::Acquire).is_null() {
                build(call, given, state)?;
            }
            &*state.load(Ordering::Acquire).cast::<Registry>()
        };
        arguments::publish_flag(registry.idle_flag(), &raw mut (*given).idle_);
        call.set_context(registry.context());
        Ok(registry)
    }
}
