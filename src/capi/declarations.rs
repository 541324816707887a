//! Builds a `Registry` from what C declares. Both last as long as the process.

use super::abi::{Declaration, HostRegistry, Kind, Marks, c_void};
use super::arguments::{self, Checked, Refusal};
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
struct Declared {
    flags: Vec<DebugFlag>,
    dump_types: Vec<DumpType>,
    options: Vec<OptionInfo>,
    higher_is_better: Vec<&'static str>,
    denied: Vec<&'static str>,
}

fn forever(text: &str) -> &'static str {
    Box::leak(text.into())
}

fn check_name(name: &str) -> Checked<()> {
    let is_word =
        !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
    let cause = || format!("`{}` is no name; use letters, digits and underscores", excerpt(name));
    is_word.then_some(()).ok_or_else(|| Refusal::bad(cause()))
}

/// A name that is free among `taken`, and its help.
fn claim<'a>(
    (name, help): (&str, &str),
    mut taken: impl Iterator<Item = &'a str>,
) -> Checked<(&'static str, &'static str)> {
    check_name(name)?;
    if taken.any(|other| same_name(other, name)) {
        return Err(Refusal::bad(format!("`{name}` is declared twice, or is built in")));
    }
    Ok((forever(name), forever(help)))
}

impl Declared {
    /// # Safety
    /// `given` is a declaration.
    unsafe fn add(&mut self, given: *const Declaration) -> Checked<()> {
        // SAFETY: by this function's contract.
        let (given, name, help, default) = unsafe {
            let given = arguments::copy_of(given, "a declaration")?;
            let name = arguments::words(given.name, "the name of a declaration")?;
            let help = arguments::words(given.help, "").unwrap_or_default();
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
            Kind::KIND_HIGHER_IS_BETTER => self.higher_is_better.push(forever(&name)),
            Kind::KIND_DENIED_PROGRAM => self.denied.push(forever(&name)),
            Kind(kind) => {
                return Err(Refusal::bad(format!("`{name}` is of the unknown kind {kind}")));
            }
        }
        Ok(())
    }

    fn add_flag(&mut self, named: (&str, &str), marks: Marks) -> Checked<()> {
        let taken = DebugFlag::BUILT_IN.iter().chain(&self.flags).map(DebugFlag::name);
        let (name, help) = claim(named, taken)?;
        let mut flag = DebugFlag::new(name, help);
        if marks.has(Marks::CHANGES_CODE) {
            flag = flag.changing_code();
        }
        self.flags.push(if marks.has(Marks::CAUSES_DUMPS) { flag.causing_dumps() } else { flag });
        Ok(())
    }

    fn add_dump_type(&mut self, named: (&str, &str), marks: Marks) -> Checked<()> {
        let taken = DumpType::BUILT_IN.iter().chain(&self.dump_types).map(DumpType::name);
        let (name, help) = claim(named, taken)?;
        let ty = DumpType::new(name, help);
        self.dump_types.push(if marks.has(Marks::PER_PASS) { ty.per_pass() } else { ty });
        Ok(())
    }

    fn add_option<T: OptionValue>(
        &mut self,
        named: (&str, &str),
        marks: Marks,
        default: &OsStr,
    ) -> Checked<()> {
        let (name, help) = claim(named, self.options.iter().map(OptionInfo::name))?;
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
        let mut registry = Registry::new(forever(prefix))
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

/// Builds it once, whichever threads ask. A bad declaration costs only itself.
///
/// # Safety
/// `given` is a whole registry with a prefix.
unsafe fn build(call: &Call, given: *mut HostRegistry, state: &AtomicPtr<c_void>) -> Checked<()> {
    static BUILDING: PerProcess<Mutex<()>> = PerProcess::new();
    let building = BUILDING.get_or_init(|_| Mutex::new(())).lock();
    if !state.load(Ordering::Acquire).is_null() {
        return Ok(());
    }
    let (mut declared, mut refusals) = (Declared::default(), Vec::new());
    // SAFETY: by this function's contract.
    let (prefix, marks) = unsafe {
        let prefix = arguments::words((*given).prefix, "the prefix")?;
        check_name(&prefix)?;
        if !(*given).declarations.is_null() {
            let all = arguments::until_null((*given).declarations);
            refusals.extend(all.filter_map(|one| declared.add(one).err()));
        }
        (prefix, (*given).marks)
    };
    let registry = Box::new(declared.into_registry(&prefix, marks));
    registry.remark(
        refusals.iter().map(|it| format!("{prefix} leaves out a declaration: {}", it.cause)),
    );
    call.is_about(registry.context());
    state.store(Box::into_raw(registry).cast(), Ordering::Release);
    drop(building);
    Ok(())
}

/// The registry that `given` stands for. From now on its call sites test that one's idle flag.
///
/// # Safety
/// `given` is null, or as long as its first field says.
pub(super) unsafe fn resolve(call: &Call, given: *mut HostRegistry) -> Checked<&'static Registry> {
    if given.is_null() {
        return Err(Refusal::null("the registry"));
    }
    // SAFETY: by this function's contract. Only `build` sets the state, to a registry that it leaks.
    unsafe {
        arguments::check_size((*given).size, size_of::<HostRegistry>(), "the registry")?;
        let registry = if (*given).prefix.is_null() && (*given).declarations.is_null() {
            if (*given).marks.has(Marks::WAS_STRIPPED_) && call.home.is_on() {
                call.notice("its registry was built with NDEBUG, so the default one stands in");
            }
            call.home
        } else {
            let state = AtomicPtr::from_ptr(&raw mut (*given).state_);
            if state.load(Ordering::Acquire).is_null() {
                build(call, given, state)?;
            }
            &*state.load(Ordering::Acquire).cast::<Registry>()
        };
        arguments::publish(registry.idle_flag(), &raw mut (*given).idle_);
        call.is_about(registry.context());
        Ok(registry)
    }
}
