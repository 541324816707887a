//! All that a wgpu application needs. Copy this file.

use pollster::block_on;
use shaderdump::gpu::{CrashTracker, MarkerId, Progress, ShaderId};
use shaderdump::{shader, text};
use std::sync::{Arc, Mutex};
use wgpu::{
    CompilationMessage, CompilationMessageType, ComputePipeline, Device, DeviceLostReason,
    ErrorFilter,
};

/// Saves the source under `FAIL_DUMP_PATH` if wgpu refuses it, or if the driver dies on it.
pub fn pipeline(
    device: &Device,
    tracker: &CrashTracker,
    name: &str,
    source: &str,
) -> Result<(ComputePipeline, ShaderId), wgpu::Error> {
    let sh = shader!(name, text("wgsl", source));
    let stage = sh.stage("module");
    let (module, error) = scoped(device, || {
        let source = wgpu::ShaderSource::Wgsl(source.into());
        device.create_shader_module(wgpu::ShaderModuleDescriptor { label: Some(name), source })
    });
    if let Some(error) = error {
        // The error itself says neither what is wrong nor where.
        let messages = block_on(module.get_compilation_info()).messages;
        match messages.iter().find(|it| it.message_type == CompilationMessageType::Error) {
            Some(CompilationMessage { message, location: Some(at), .. }) => {
                sh.fail_at(at.offset as usize, message.trim())
            }
            Some(CompilationMessage { message, .. }) => sh.fail(message.trim()),
            None => sh.fail(&error),
        }
        return Err(error);
    }
    stage.end();

    // The driver compiles only now, so the shader is not finished before.
    let pipeline = wgpu::ComputePipelineDescriptor {
        label: Some(name),
        layout: None,
        module: &module,
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    };
    let stage = sh.stage("pipeline");
    let (pipeline, error) = scoped(device, || device.create_compute_pipeline(&pipeline));
    if let Some(error) = error {
        stage.fail(&error);
        return Err(error);
    }
    stage.end();
    sh.finish();
    // wgpu keeps the binary to itself, so the source stands in for it.
    Ok((pipeline, tracker.add_shader(name, "compute-0", text("wgsl", source))))
}

/// Catches the error that wgpu would panic on. A driver's refusal is an internal error.
fn scoped<T>(device: &Device, create: impl FnOnce() -> T) -> (T, Option<wgpu::Error>) {
    let internal = device.push_error_scope(ErrorFilter::Internal);
    let validation = device.push_error_scope(ErrorFilter::Validation);
    let created = create();
    let errors = [validation.pop(), internal.pop()].map(block_on);
    (created, errors.into_iter().flatten().next())
}

/// wgpu has no breadcrumbs, so progress is known only by the submission.
#[derive(Default)]
struct Submissions {
    finished: Option<MarkerId>,
    unfinished: Vec<MarkerId>,
}

/// Saves a crash folder when its device is lost.
pub struct Watch(Arc<Mutex<Submissions>>);

impl Watch {
    pub fn new(device: &Device, tracker: &CrashTracker) -> Self {
        let submissions = Arc::<Mutex<Submissions>>::default();
        let (tracker, seen) = (tracker.clone(), submissions.clone());
        device.set_device_lost_callback(move |reason, message| {
            // The application's own `destroy` is no crash.
            if reason != DeviceLostReason::Destroyed {
                let seen = seen.lock().unwrap();
                let progress =
                    seen.finished.into_iter().fold(Progress::default(), Progress::finished);
                let progress = seen.unfinished.iter().copied().fold(progress, Progress::unfinished);
                tracker.device_lost(message, progress);
            }
        });
        Self(submissions)
    }

    pub fn submit(&self, queue: &wgpu::Queue, marker: MarkerId, commands: wgpu::CommandBuffer) {
        self.0.lock().unwrap().unfinished.push(marker);
        queue.submit([commands]);
        let submissions = self.0.clone();
        queue.on_submitted_work_done(move || {
            let mut submissions = submissions.lock().unwrap();
            submissions.unfinished.retain(|other| *other != marker);
            submissions.finished = Some(marker);
        });
    }
}
