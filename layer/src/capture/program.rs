//! A pipeline, a shader object or a lone module: its description with its code.

use super::code::{Code, stage_kind};
use ash::vk;
use shaderdump_format::hash::Hash;
use shaderdump_format::pipeline::{Call, Description, DeviceInfo, Layout, StageInfo};
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone, Default)]
pub(crate) struct Stage {
    pub(crate) info: StageInfo,
    pub(crate) code: Option<Arc<Code>>,
}

#[derive(Clone)]
pub(crate) struct Program {
    pub(crate) description: Description,
    /// One for each stage.
    pub(crate) codes: Vec<Option<Arc<Code>>>,
}

impl Program {
    /// `input` is the place of the stage that it is named after. By default that is the fragment
    /// stage, or else the first that has code.
    pub(crate) fn new(
        call: Call,
        stages: Vec<Stage>,
        input: Option<usize>,
        (layout, flags): (Arc<Layout>, u64),
        device: &Arc<DeviceInfo>,
    ) -> Self {
        let (mut stages, codes): (Vec<_>, Vec<_>) =
            stages.into_iter().map(|it| (it.info, it.code)).unzip();
        label(&mut stages);
        let is_fragment = |at: &usize| stages[*at].stage == vk::ShaderStageFlags::FRAGMENT.as_raw();
        let with_code = || (0..stages.len()).filter(|at| codes[*at].is_some());
        let input = input.or_else(|| with_code().find(is_fragment)).or_else(|| with_code().next());
        let main = stages.get(input.unwrap_or(0)).cloned().unwrap_or_default();
        let description = Description {
            format: shaderdump_format::VERSION,
            name: shown_name(&main),
            variant: (call != Call::Module).then(|| variant(call, &stages, &layout)),
            call,
            input: main.label,
            stages,
            flags,
            layout,
            batch: 1,
            unsaved: Vec::new(),
            device: device.clone(),
        };
        Self { description, codes }
    }

    pub(crate) fn stages(&self) -> impl Iterator<Item = (&StageInfo, Option<&Arc<Code>>)> {
        self.description.stages.iter().zip(self.codes.iter().map(Option::as_ref))
    }

    pub(crate) fn json(&self) -> String {
        serde_json::to_string_pretty(&self.description).unwrap_or_default() + "\n"
    }
}

/// The stage's debug name, or else its kind and the start of its hash, such as `compute-1a2b3c4d`.
pub(crate) fn shown_name(stage: &StageInfo) -> String {
    match (stage.name.as_str(), stage_kind(stage.stage).0, stage.hash) {
        ("", kind, Some(hash)) => format!("{kind}-{:08x}", hash.0 >> 32),
        ("", kind, None) => kind.to_owned(),
        (name, ..) => name.to_owned(),
    }
}

fn label(stages: &mut [StageInfo]) {
    let mut seen = BTreeMap::<&str, u32>::new();
    for stage in stages {
        let (kind, _) = stage_kind(stage.stage);
        stage.label = match *seen.entry(kind).and_modify(|count| *count += 1).or_insert(1) {
            1 => kind.to_owned(),
            count => format!("{kind}-{count}"),
        };
    }
}

/// Tells pipelines with one input apart. It holds no handle and no debug name, so it is the same in
/// every run of the application.
fn variant(call: Call, stages: &[StageInfo], layout: &Layout) -> String {
    let stages = Vec::from_iter(
        stages.iter().map(|stage| StageInfo { name: String::new(), ..stage.clone() }),
    );
    let sets = Vec::from_iter(layout.sets.iter().map(|set| Some(&set.as_ref()?.bindings)));
    let all = serde_json::to_vec(&(call, stages, sets, &layout.push_constants)).unwrap_or_default();
    format!("{:08x}", Hash::of(&all).0 >> 32)
}
