//! What an idle C call site and failure capture cost, and the example with every pass dumped beside
//! `spirv-opt --print-all`.
//!
//! cargo bench -p shaderdump-c -- FOLDER_OF_MODULES

#[allow(dead_code)]
#[path = "../tests/c/project.rs"]
mod project;

use project::{Project, install};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

const SITES_PER_FUNCTION: f64 = 8.0;
const ROUNDS: usize = 3;

/// For one site and its work. Two loop lengths cancel the start-up.
fn instructions(project: &Project, site: &str) -> f64 {
    let count = |loops: u32| -> f64 {
        project.run(&format!(
            "valgrind -q --tool=callgrind --callgrind-out-file=out ./host {site} {loops}"
        ));
        let out = project.read("out");
        out.lines().find_map(|line| line.strip_prefix("totals: ")?.parse().ok()).expect("a total")
    };
    (count(20_000) - count(10_000)) / 10_000.0 / SITES_PER_FUNCTION
}

fn idle(prefix: &Path) {
    let hosts = ["gcc", "clang"]
        .map(|cc| Project::of("benches", prefix).build(&format!("{cc} -O2"), "idle.c"));
    println!("{:24} {:>6} {:>6}   instructions for each idle site (at most 4)", "", "gcc", "clang");
    for line in hosts[0].run("./host").lines() {
        let [site, calls, baseline] = Vec::from_iter(line.split(' '))[..] else { continue };
        let calls: f64 = calls.parse().expect("a count");
        if calls > 0.0 {
            let each = |host| (instructions(host, site) - instructions(host, baseline)) / calls;
            println!("{site:24} {:6.1} {:6.1}", each(&hosts[0]), each(&hosts[1]));
        }
    }
}

fn capture(prefix: &Path) {
    let printed = Project::of("benches", prefix).build("gcc -O2", "passes.c").run("./host");
    let times = Vec::from_iter(printed.split(' ').map(|ms| ms.parse::<f64>().expect("a time")));
    let [plain, capture, reuse] = times[..] else { panic!("three times, not {printed}") };
    println!("120 passes in {plain:.2} ms, FAIL_DUMP_PATH set: {:.3}x", capture / plain);
    println!("and fail_reuse_files: {:.3}x (at most 1.06x)", reuse / plain);
}

/// `None` if it failed. What it prints goes to a file, as our dumps do.
fn seconds(project: &Project, command: &mut Command) -> Option<f64> {
    let printed = File::create(project.path("printed")).expect("a scratch file");
    let start = Instant::now();
    let status = command.stderr(printed).status().expect("the program starts");
    status.success().then(|| start.elapsed().as_secs_f64())
}

fn example(prefix: &Path, modules: &[PathBuf]) {
    let project = Project::of("examples/spirv-passes", prefix);
    project.run("cmake -B build -DCMAKE_PREFIX_PATH=$PREFIX -DCMAKE_BUILD_TYPE=Release && cmake --build build");
    // The one of the library that the example is linked with.
    let spirv_opt = project.run("pkg-config --variable=prefix SPIRV-Tools") + "/bin/spirv-opt";
    let ways = |module: &Path| {
        let [mut dumping, mut plain] =
            [(); 2].map(|()| project.command(project.path("build/spirv-passes")));
        dumping.env("SHADERDUMP_DUMP", "all").env("SHADERDUMP_DIR", "dumps");
        for ours in [&mut dumping, &mut plain] {
            ours.arg(module).args(["-o", "ours.spv"]);
        }
        let [mut printing, mut silent] = [(); 2].map(|()| project.command(&spirv_opt));
        printing.arg("--print-all");
        for theirs in [&mut printing, &mut silent] {
            theirs.arg("-O").arg(module).args(["-o", "theirs.spv"]);
        }
        [dumping, printing, plain, silent]
    };
    let (mut totals, mut counted, mut same) = ([0.0; 4], 0, 0);
    for module in modules {
        let round = |_| {
            ways(module).iter_mut().map(|way| seconds(&project, way)).collect::<Option<Vec<_>>>()
        };
        let Some(rounds) = (0..ROUNDS).map(round).collect::<Option<Vec<_>>>() else { continue };
        for (way, total) in totals.iter_mut().enumerate() {
            *total += rounds.iter().map(|times| times[way]).fold(f64::MAX, f64::min);
        }
        counted += 1;
        same += usize::from(project.shell("cmp ours.spv theirs.spv").status.success());
    }
    let [dumping, printing, plain, silent] = totals;
    println!("{counted} of {} modules are accepted; {same} give the same bytes", modules.len());
    println!(
        "every pass dumped: {dumping:.2} s against {printing:.2} s, {:.2}x (under 1x)",
        dumping / printing
    );
    println!("nothing dumped:    {plain:.2} s against {silent:.2} s, {:.2}x", plain / silent);
}

fn main() {
    let prefix = install(&[]);
    idle(&prefix);
    capture(&prefix);
    let Some(folder) = std::env::args().skip(1).find(|it| !it.starts_with('-')) else {
        return println!(
            "give the full path of a folder of SPIR-V modules to time the example too"
        );
    };
    let files = fs::read_dir(folder).expect("the folder is there").flatten().map(|it| it.path());
    example(
        &prefix,
        &Vec::from_iter(files.filter(|it| it.extension().is_some_and(|it| it == "spv"))),
    );
}
