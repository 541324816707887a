//! What is fixed when a compile begins.

use super::artifact::Artifact;
use super::plan::{Plan, Work};
use super::site::Site;
use crate::catalog::DumpType;
use crate::context::{Context, Setup};
use crate::host_call::display;
use crate::output::Reporter;
use crate::settings::Settings;
use shaderdump_format::hash::Hash;
use shaderdump_format::names::shader_folder;
use std::fmt::Display;
use std::sync::Arc;

/// What a compile is begun with.
pub(crate) struct CompileRequest<'a> {
    pub(crate) context: Arc<Context>,
    pub(crate) setup: Arc<Setup>,
    pub(crate) name: &'a str,
    pub(crate) input: Artifact<'a>,
    pub(crate) variant: Option<&'a dyn Display>,
    pub(crate) site: Site,
    /// It is saved if it fails, and is otherwise in no run and no count.
    pub(crate) is_only_for_failures: bool,
}

/// The shader, its settings, and what they ask for. Every piece of a compile reads it.
#[derive(Clone)]
pub(super) struct Subject {
    pub(super) name: String,
    pub(super) hash: Hash,
    pub(super) variant: Option<String>,
    pub(super) site: Site,
    pub(super) settings: Arc<Settings>,
    pub(super) plan: Plan,
    pub(super) is_only_for_failures: bool,
    pub(super) setup: Arc<Setup>,
    pub(super) context: Arc<Context>,
}

impl Subject {
    /// `input` is the bytes of the beginning's input.
    pub(super) fn new(beginning: CompileRequest<'_>, input: &[u8]) -> Self {
        let CompileRequest { context, setup, name, variant, site, is_only_for_failures, .. } =
            beginning;
        let variant = variant.map(display);
        let hash = Hash::of_shader(input, variant.as_deref());
        let settings = setup.layers.for_shader(name, hash);
        let plan =
            Plan::new(&setup, &settings, !is_only_for_failures && settings.chooses(name, hash));
        Self {
            name: name.to_owned(),
            hash,
            variant,
            site,
            settings,
            plan,
            is_only_for_failures,
            setup,
            context,
        }
    }

    pub(super) fn after_fork(&self) -> Self {
        Self { context: self.context.in_this_process(), ..self.clone() }
    }

    /// Whether dumps of this type are asked for.
    pub(super) fn wants(&self, ty: DumpType) -> bool {
        self.plan.has(Work::CHOSEN) && !self.settings.location(ty).is_empty()
    }

    pub(super) fn reporter(&self) -> &Reporter {
        &self.context.reporter
    }

    /// The name of its dump folder, without what tells a second compile of it apart.
    pub(super) fn folder_stem(&self) -> String {
        shader_folder(&self.settings.output_name, &self.name, self.hash)
    }
}
