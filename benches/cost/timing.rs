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
/// shuffled order, so that drift and warm caches favour none. Each round goes through all items,
/// so that no way gains from meeting the same one twice in a row.
pub fn race<T, const N: usize>(items: &[T], ways: [&dyn Fn(&T); N]) -> [f64; N] {
    let mut times = vec![[(); N].map(|()| Vec::new()); items.len()];
    let (mut order, mut random) = (Vec::from_iter(0..N), fastrand::Rng::with_seed(1));
    for _ in 0..ROUNDS {
        for (item, times) in items.iter().zip(&mut times) {
            random.shuffle(&mut order);
            for &way in &order {
                let start = Instant::now();
                ways[way](item);
                times[way].push(start.elapsed().as_secs_f64());
            }
        }
    }
    let median = |times: &mut Vec<f64>| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1;
    std::array::from_fn(|way| times.iter_mut().map(|times| median(&mut times[way])).sum())
}
