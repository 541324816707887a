//! What the layer costs beside GFXReconstruct, on Debian's lavapipe: for two applications, for
//! recording commands, and for one pipeline.
//!
//! cargo bench -p shaderdump-layer
#![allow(dead_code, unsafe_code, clippy::undocumented_unsafe_blocks)]

#[path = "../tests/layer/app.rs"]
mod app;

use app::App;
use ash::vk;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const ROUNDS: usize = 61;
const DISPATCHES: u32 = 10_000;
const PIPELINES: usize = 200;
const DRIVER: &str = "/usr/share/vulkan/icd.d/lvp_icd.x86_64.json";
const FFMPEG: &str = "ffmpeg -nostdin -v error -init_hw_device vulkan=vk:0 -filter_hw_device vk -f lavfi \
    -i testsrc=s=64x64:d=0.1 -vf format=yuv420p,hwupload,avgblur_vulkan,hwdownload,format=yuv420p -f null -";

const WAYS: [(&str, &[(&str, &str)]); 4] = [
    ("plain", &[]),
    ("ours, nothing set", &[("ENABLE_SHADERDUMP_LAYER", "1")]),
    ("ours, FAIL_DUMP_PATH", &[("ENABLE_SHADERDUMP_LAYER", "1"), ("FAIL_DUMP_PATH", "failures")]),
    (
        "GFXReconstruct",
        &[
            ("VK_INSTANCE_LAYERS", "VK_LAYER_LUNARG_gfxreconstruct"),
            ("GFXRECON_CAPTURE_FILE_TIMESTAMP", "false"),
        ],
    ),
];

fn median(mut all: Vec<f64>) -> f64 {
    let middle = all.len() / 2;
    *all.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// In a child: the seconds for each recorded command, or for each pipeline with its module.
fn measure(what: &str) -> f64 {
    let app = App::on_lavapipe();
    let code = ash::util::read_spv(&mut std::fs::File::open("comp.spv").expect("it was compiled"))
        .expect("words");
    let build = || app.compute(c"timed", &code).expect("it builds");
    let (pipelines, timed) = ([build(), build()], |work: &dyn Fn()| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    });
    if what == "pipeline" {
        return median(Vec::from_iter((0..PIPELINES).map(|_| timed(&|| _ = build()))));
    }
    let record = || unsafe {
        let commands = app.primary(|it| {
            for at in 0..DISPATCHES {
                app.device.cmd_push_constants(
                    it,
                    app.layout,
                    vk::ShaderStageFlags::ALL,
                    0,
                    &at.to_ne_bytes(),
                );
                app.dispatch(it, pipelines[at as usize % 2], 1);
            }
        });
        app.device.free_command_buffers(app.pool, &[commands]);
    };
    median(Vec::from_iter((0..9).map(|_| timed(&record)))) / f64::from(3 * DISPATCHES)
}

/// Returns the median time of `words` for each of `WAYS`. The ways take turns, in another order in
/// each round. If the child prints a time, that time counts in place of its whole run.
fn race(home: &Path, words: &[&str], rounds: usize) -> [f64; 4] {
    let mut times = [const { Vec::new() }; 4];
    for way in (0..rounds)
        .flat_map(|round| (0..4).map(move |turn| (round + turn * (1 + round / 4 % 2 * 2)) % 4))
    {
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .current_dir(home)
            .envs(WAYS[way].1.iter().copied())
            .stderr(Stdio::null());
        command
            .env("VK_DRIVER_FILES", DRIVER)
            .env("XDG_DATA_HOME", home.join("share"))
            .env("XDG_RUNTIME_DIR", home);
        let start = Instant::now();
        let output = command.output().expect("the program starts");
        let took = start.elapsed().as_secs_f64();
        assert!(output.status.success(), "{words:?} fails as {}", WAYS[way].0);
        let said = String::from_utf8_lossy(&output.stdout).into_owned();
        times[way].push(
            said.lines()
                .find_map(|line| line.strip_prefix("seconds ")?.parse().ok())
                .unwrap_or(took),
        );
    }
    times.map(median)
}

fn main() {
    let (arguments, own) =
        (Vec::from_iter(std::env::args()), std::env::current_exe().expect("this program"));
    if let [_, option, what] = &arguments[..]
        && option == "--measure"
    {
        return println!("seconds {}", measure(what));
    }
    if std::env::var_os("DISPLAY").is_none() {
        return assert!(
            Command::new("xvfb-run")
                .arg("-a")
                .arg(own)
                .status()
                .expect("xvfb-run starts")
                .success()
        );
    }
    let home = tempfile::tempdir().expect("a temp folder");
    let setup = format!(
        "mkdir -p lib share/vulkan/implicit_layer.d && cp '{}' lib && cp '{}/shaderdump_layer.json' share/vulkan/implicit_layer.d &&
        printf '#version 450\\nvoid main() {{}}\\n' >empty.comp && glslangValidator -V --quiet empty.comp",
        own.with_file_name("libshaderdump_layer.so").display(),
        env!("CARGO_MANIFEST_DIR")
    );
    assert!(
        Command::new("sh")
            .args(["-c", &setup])
            .current_dir(&home)
            .status()
            .expect("sh starts")
            .success()
    );
    let own = own.to_string_lossy();
    let rows = [
        ("vkcube --c 5, ms", vec!["vkcube", "--c", "5"], 5 * ROUNDS, 1e3),
        ("vkcube --c 100, ms", vec!["vkcube", "--c", "100"], ROUNDS, 1e3),
        ("ffmpeg, ms", FFMPEG.split_whitespace().collect(), ROUNDS, 1e3),
        ("a recorded command, ns", vec![&own, "--measure", "recording"], 9, 1e9),
        ("a module and its pipeline, us", vec![&own, "--measure", "pipeline"], 9, 1e6),
    ];
    println!("{:30}{}", "", String::from_iter(WAYS.map(|(name, _)| format!("{name:>24}"))));
    for (title, words, rounds, scale) in rows {
        let times = race(home.path(), &words, rounds);
        println!(
            "{title:30}{}",
            String::from_iter(times.map(|it| format!(
                "{:>16.1} {:6.3}x",
                it * scale,
                it / times[0]
            )))
        );
    }
}
