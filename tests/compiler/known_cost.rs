//! The statistics of a pass whose cost is known, on Vello's shaders and 8 threads.

use crate::workbench::index_lines;
use shaderdump::{Printer, Registry, TrackingAllocator, pass, shader, text};
use std::hint::black_box;
use std::time::{Duration, Instant};

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator::new(std::alloc::System);

const PAUSE: Duration = Duration::from_millis(3);

/// Makes ten allocations of `size` bytes, two at a time, and times itself.
fn known_pass(size: usize) -> Duration {
    let start = Instant::now();
    for _ in 0..5 {
        black_box([vec![1_u8; size], vec![2_u8; size]]);
    }
    std::thread::sleep(PAUSE);
    start.elapsed()
}

/// Clocks are only compared with each other, so a slow machine changes nothing.
#[test]
fn times_and_allocations_match_and_leave_out_dumping() {
    let folder = tempfile::tempdir().unwrap();
    let dumps = Registry::new("TEST").without_environment();
    dumps.set_sink(shaderdump::MemorySink::default());
    dumps.set_output_folder(&folder);
    dumps.set("FLAGS", "dump_after_passes,time_stats_per_pass,mem_stats_detail").unwrap();

    let compile = |(name, wgsl): &(&'static str, String)| {
        let sh = shader!(in dumps, name, text("wgsl", wgsl));
        let mut module = naga::front::wgsl::parse_str(wgsl).unwrap();
        let printing = std::cell::Cell::new(Duration::ZERO);
        let passes = sh.passes(Printer::text("txt", |module: &naga::Module| {
            printing.set(known_pass(1 << 20));
            format!("{:?}", module.types)
        }));
        let (start, stage, inside);
        (start, stage) = (Instant::now(), sh.stage("optimize"));
        pass!(passes, "known", _ir = &mut module, inside = known_pass(wgsl.len()));
        stage.end();
        let at_most = start.elapsed() - printing.get();
        sh.finish();
        (*name, wgsl.len() as u64, inside, at_most)
    };
    let shaders = crate::vello::shaders();
    let measured: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = shaders
            .chunks(3)
            .map(|chunk| scope.spawn(|| Vec::from_iter(chunk.iter().map(compile))))
            .collect();
        assert_eq!(threads.len(), 8);
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });

    let [begun, passes, stages] =
        ["shader", "pass", "stage"].map(|kind| index_lines(folder.path(), kind));
    for (name, size, at_least, at_most) in &measured {
        let id = &begun.iter().find(|line| line["name"] == *name).unwrap()["id"];
        for lines in [&passes, &stages] {
            let line = lines.iter().find(|line| line["id"] == *id).unwrap();
            let numbers = ["allocations", "allocated_bytes", "peak_bytes"]
                .map(|key| line[key].as_u64().unwrap());
            assert_eq!(numbers, [10, 10 * size, 2 * size], "{line}");
            let time = Duration::from_nanos(line["ns"].as_u64().unwrap());
            assert!(
                (*at_least..=*at_most).contains(&time),
                "{time:?} is not in {at_least:?}..{at_most:?}"
            );
        }
    }
    let sums = std::fs::read_to_string(folder.path().join("memory-stats-sum.csv")).unwrap();
    let bytes: u64 = measured.iter().map(|(_, size, ..)| 10 * size).sum();
    assert!(sums.contains(&format!(",optimize/known,23,230,{bytes},")), "{sums}");
}
