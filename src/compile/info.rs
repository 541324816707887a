//! What is fixed when a compile begins: the shader, its settings, and the work that they ask for.

use super::artifact::{Artifact, IrRef};
use super::error::Site;
use crate::catalog::DumpType;
use crate::context::{CompilePlan, Context, Setup, Work};
use crate::host_call::display;
use crate::output::Reporter;
use crate::settings::Settings;
use shaderdump_format::hash::{Hash, ShaderId};
use shaderdump_format::names::shader_folder;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The wrapping sum of the hashes of all shaders that have begun, apart from those that appear in no run.
static BEGUN: AtomicU64 = AtomicU64::new(0);

/// The arguments of `shader!`, with the registry's state at that moment.
pub(crate) struct CompileRequest<'a> {
    pub(crate) context: Arc<Context>,
    pub(crate) setup: Arc<Setup>,
    pub(crate) name: &'a str,
    pub(crate) input: Artifact<'a>,
    pub(crate) variant: Option<&'a dyn Display>,
    pub(crate) site: Site,
    /// The compile is saved if it fails. Otherwise it appears in no run and in no count.
    pub(crate) is_only_for_failures: bool,
}

/// The facts about a compile that never change. Every component of the compile shares them.
#[derive(Clone)]
pub(super) struct CompileInfo {
    pub(super) name: String,
    pub(super) hash: Hash,
    pub(super) variant: Option<String>,
    pub(super) site: Site,
    /// The settings for this shader, with any `[shader]` sections applied.
    pub(super) settings: Arc<Settings>,
    pub(super) plan: Arc<CompilePlan>,
    /// The shader was built in memory, so `hash` does not tell it from others of its name.
    pub(super) has_no_input: bool,
    pub(super) is_only_for_failures: bool,
    pub(super) setup: Arc<Setup>,
    pub(super) context: Arc<Context>,
}

impl CompileInfo {
    /// `input` is the bytes of `request.input`, which the caller has converted already.
    pub(super) fn new(request: CompileRequest<'_>, input: &[u8]) -> Self {
        let CompileRequest { context, setup, name, variant, site, is_only_for_failures, .. } =
            request;
        let variant = variant.map(display);
        let hash = Hash::of_shader(input, variant.as_deref());
        if !is_only_for_failures {
            BEGUN.fetch_add(hash.0, Relaxed);
        }
        let plan = context.plans.get(&setup, name, hash, !is_only_for_failures);
        Self {
            name: name.to_owned(),
            hash,
            variant,
            site,
            settings: plan.settings.clone(),
            plan,
            has_no_input: input.is_empty(),
            is_only_for_failures,
            setup,
            context,
        }
    }

    pub(super) fn after_fork(&self) -> Self {
        let plan = Arc::new(self.plan.after_fork());
        Self { context: self.context.in_this_process(), plan, ..self.clone() }
    }

    pub(super) fn id(&self) -> ShaderId {
        ShaderId { name: self.name.clone(), hash: self.hash }
    }

    /// See `FailureRecord::other_shaders`.
    pub(super) fn other_shaders(&self) -> Hash {
        let own = if self.is_only_for_failures { 0 } else { self.hash.0 };
        Hash(BEGUN.load(Relaxed).wrapping_sub(own))
    }

    /// Whether `ir` is hashed before and after each pass.
    #[inline(always)]
    pub(super) fn hashes(&self, ir: IrRef<'_>) -> bool {
        self.plan.has(if ir.is_text { Work::HASHES_TEXT } else { Work::HASHES_BINARY })
            || (self.plan.has(Work::HASHES_HISTORY) && !ir.keeps_clones)
    }

    /// Whether dumps of this type are asked for.
    pub(super) fn wants(&self, ty: DumpType) -> bool {
        self.plan.has(Work::CHOSEN) && !self.settings.location(ty).is_empty()
    }

    /// Whether the flag `pass_digests` asks for the hash of dumps of this type. Without a hash of the
    /// generated code, a change after the last pass would go unnoticed.
    pub(super) fn digests(&self, ty: DumpType) -> bool {
        self.plan.has(Work::DIGESTS) && (ty == DumpType::ISA_TEXT || ty == DumpType::ISA_BC)
    }

    pub(super) fn reporter(&self) -> &Reporter {
        &self.context.reporter
    }

    /// Tells the user that `Shader::current()` had to choose between interleaved compiles.
    pub(super) fn report_mixed_up_shaders(&self) {
        self.reporter().notice("Shader::current() was called on a thread that has several shaders in progress, so errors and dumps may be filed under the wrong one; the compiler should wrap each task in `sh.instrument(..)`, or call `sh.enter()` (in C, SHADERDUMP_ENTER)");
    }

    /// The name of the shader's dump folder, without the suffix that a second compile of the same
    /// shader gets.
    pub(super) fn folder_stem(&self) -> String {
        shader_folder(&self.settings.output_name, &self.name, self.hash)
    }
}
