//! Reads a registry's settings on first use, replaces them whole on each change, and begins shaders.

use super::declaration::Registry;
use super::function_list::FunctionList;
use super::process::Process;
use crate::compile::{Artifact, CompileRequest, Site, Unit, current};
use crate::context::{Context, Setup};
use crate::gate::FAILURES;
use crate::host_call::host_call;
use crate::os::locks::{Mutex, RwLock};
use crate::output::{Reporter, host};
use crate::settings::{self, Change, Layers, Remarks};
use crate::shader::Shader;
use crate::stats::Overhead;
use std::fmt::Display;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

impl Registry {
    /// Begins a compile. [`shader!`](crate::shader!) does the same, but evaluates its arguments
    /// only when something is switched on.
    #[inline(always)]
    #[track_caller]
    pub fn shader(&self, name: &str, input: Artifact<'_>, variant: Option<&dyn Display>) -> Shader {
        Shader::new(if self.is_on() {
            Some(self.begin(name, input, variant, Location::caller()))
        } else {
            None
        })
    }

    /// Whether anything is switched on.
    #[doc(hidden)]
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        FAILURES && !self.is_idle.load(Relaxed) && self.wake()
    }

    #[cold]
    fn begin(
        &self,
        name: &str,
        input: Artifact<'_>,
        variant: Option<&dyn Display>,
        site: &'static Location<'static>,
    ) -> Arc<Unit> {
        let _overhead = Overhead::begin();
        current::begin(CompileRequest { variant, ..self.beginning(name, input, site.into()) })
    }

    pub(crate) fn beginning<'a>(
        &self,
        name: &'a str,
        input: Artifact<'a>,
        site: Site,
    ) -> CompileRequest<'a> {
        let process = self.process();
        let (context, setup) = (process.context.clone(), process.setup());
        CompileRequest {
            context,
            setup,
            name,
            input,
            variant: None,
            site,
            is_only_for_failures: false,
        }
    }

    #[cold]
    pub(super) fn process(&self) -> &Process {
        self.process.get_or_init(|parent| {
            let _overhead = Overhead::begin();
            let mut remarks = Remarks::default();
            let inherited = parent.and_then(|parent| Some(parent.setup.try_read()?.clone()));
            let setup = inherited.unwrap_or_else(|| {
                let layers = Layers::load(
                    settings::process_variables(),
                    self.catalog,
                    self.prefixes,
                    host::is_one_of(self.deny_list),
                    &mut remarks,
                );
                Arc::new(Setup {
                    layers,
                    hooks: Vec::new(),
                    build_id: self.build_id.into(),
                    higher_is_better: self.higher_is_better,
                    command_line: None,
                    trackers: 0,
                })
            });
            let first_context = || Arc::new(Context::new(Reporter::default()));
            Process {
                context: parent
                    .map_or_else(first_context, |parent| parent.context.in_this_process()),
                function_list: FunctionList::default(),
                setup: RwLock::new(setup),
                unsaid: Mutex::new(Some(remarks)),
                is_busy: AtomicBool::new(false),
            }
        })
    }

    /// Reads the settings if that is still to do, and says whether anything is on.
    #[cold]
    pub(super) fn wake(&self) -> bool {
        let _overhead = Overhead::begin();
        let process = self.process();
        if process.is_busy.load(Relaxed) {
            return true;
        }
        let unsaid = process.unsaid.lock().take();
        self.say(unsaid.unwrap_or_default());
        // Stored under the lock, so that a change cannot come in between.
        let setup = process.setup.read();
        let is_idle = setup.layers.is_idle() && setup.hooks.is_empty() && setup.trackers == 0;
        self.is_idle.store(is_idle, Relaxed);
        process.is_busy.store(!is_idle, Relaxed);
        !is_idle
    }

    /// The setup, once what was wrong with the settings has been said.
    #[cold]
    pub(crate) fn setup(&self) -> Arc<Setup> {
        self.wake();
        self.process().setup()
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.process().context
    }

    fn say(&self, remarks: Remarks) {
        let reporter = &self.context().reporter;
        remarks.warnings.iter().for_each(|warning| reporter.notice(warning));
        if remarks.wants_help {
            reporter.help(&settings::help(&self.catalog, self.prefixes.own()));
        }
    }

    /// `change` may run the host's code, so it runs outside the lock, and again if it lost a race.
    #[cold]
    pub(crate) fn update(&self, mut change: impl FnMut(&mut Setup)) {
        let _overhead = Overhead::begin();
        let process = self.process();
        loop {
            let before = process.setup();
            let mut after = Setup::clone(&before);
            change(&mut after);
            let mut current = process.setup.write();
            if Arc::ptr_eq(&current, &before) {
                *current = Arc::new(after);
                self.is_idle.store(false, Relaxed);
                process.is_busy.store(false, Relaxed);
                drop(current);
                _ = host_call(|| drop(before));
                return;
            }
        }
    }

    #[cold]
    pub(super) fn apply(&self, changes: Vec<Change>) {
        let _overhead = Overhead::begin();
        let mut remarks = Remarks::default();
        self.update(|setup| {
            remarks = Remarks::default();
            setup.layers = setup.layers.with(changes.clone(), &mut remarks);
        });
        self.say(remarks);
    }
}
