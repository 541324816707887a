//! Times ways of compiling Vello's shaders against each other.

use crate::compiler::{self, Source};
use shaderdump::{MemorySink, Registry};
use std::hint::black_box;
use std::time::Instant;
use tempfile::TempDir;

const ROUNDS: usize = 41;

pub type Shader = (&'static str, String);

/// The example compiler's registry with these settings, and a scratch folder that `{}` stands for.
pub struct Mode {
    pub registry: Registry,
    pub folder: TempDir,
}

impl Mode {
    pub fn new(settings: &[(&str, &str)]) -> Self {
        let (registry, folder) = (
            compiler::registry().without_environment(),
            tempfile::tempdir().expect("a temp folder"),
        );
        registry.set_sink(MemorySink::default());
        for (name, value) in settings {
            registry
                .set(name, value.replace("{}", &folder.path().to_string_lossy()))
                .expect("a good setting");
        }
        Self { registry, folder }
    }

    pub fn compile(&self, (name, wgsl): &Shader) {
        black_box(
            compiler::compile(&self.registry, name, Source::Wgsl(wgsl))
                .expect("Vello's shaders compile"),
        );
    }
}

/// The median seconds of each way over all `items`. The ways take turns on each item, and in a
/// changing order, so that drift and warm caches favour none.
pub fn race<T, const N: usize>(items: &[T], ways: [&dyn Fn(&T); N]) -> [f64; N] {
    let mut totals = [0.0; N];
    for item in items {
        let mut times = [(); N].map(|()| Vec::new());
        for round in 0..ROUNDS {
            for way in (0..N).map(|turn| (turn + round) % N) {
                let start = Instant::now();
                ways[way](item);
                times[way].push(start.elapsed().as_secs_f64());
            }
        }
        for (total, mut times) in totals.iter_mut().zip(times) {
            times.sort_by(f64::total_cmp);
            *total += times[ROUNDS / 2];
        }
    }
    totals
}
