//! `Shader::current()` on threads and in async tasks. `tests/hosts` has real thread pools.

use crate::support::*;
use shaderdump::{Registry, Shader, check};
use std::pin::pin;
use std::task::{Context, Poll, Waker};

fn current() -> String {
    format!("{:?}", Shader::current())
}

async fn let_others_run() {
    let mut has_yielded = false;
    let poll = |_: &mut Context<'_>| {
        if std::mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending }
    };
    std::future::poll_fn(poll).await
}

/// Polls two tasks in turns on this thread.
fn interleave(a: impl Future<Output = ()>, b: impl Future<Output = ()>) {
    let mut tasks: [Option<std::pin::Pin<&mut dyn Future<Output = ()>>>; 2] =
        [Some(pin!(a)), Some(pin!(b))];
    while tasks.iter().any(Option::is_some) {
        for task in &mut tasks {
            task.take_if(|task| {
                task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()
            });
        }
    }
}

/// A library that is not given the shader.
async fn library(name: &str) {
    let_others_run().await;
    _ = check!(Shader::current(), "validate", Err::<(), _>(format!("{name} is broken")));
    let_others_run().await;
}

fn saved_errors(rig: &Rig) -> Vec<String> {
    let errors = |folder: std::path::PathBuf| {
        let record = json(folder.join("failure.json"));
        let later = record["later_errors"].as_array().unwrap().iter();
        let all =
            std::iter::once(&record).chain(later).map(|error| error["errors"][0].as_str().unwrap());
        format!("{}: {}", record["name"].as_str().unwrap(), Vec::from_iter(all).join(", "))
    };
    entries(rig.path("fails")).into_iter().map(errors).collect()
}

#[test]
fn instrumented_tasks_on_one_thread_keep_their_errors_apart() {
    async fn task(registry: &Registry, name: &str) {
        let sh = begin(registry, name);
        sh.instrument(library(name)).await;
        sh.finish();
    }
    let rig = Rig::capturing(&[]);
    interleave(task(&rig, "a"), task(&rig, "b"));
    assert_eq!(saved_errors(&rig), ["a: a is broken", "b: b is broken"]);
    assert!(!rig.sink.notices().concat().contains("sh.instrument"));
}

#[test]
fn other_tasks_lose_no_error_and_get_a_notice() {
    async fn task(registry: &Registry, name: &str) {
        let sh = begin(registry, name);
        library(name).await;
        sh.finish();
    }
    let rig = Rig::capturing(&[]);
    interleave(task(&rig, "a"), task(&rig, "b"));
    assert_eq!(saved_errors(&rig), ["b: a is broken, b is broken"]);
    rig.said("sh.instrument");
}

#[test]
fn an_error_through_a_guess_keeps_the_input_of_every_candidate() {
    let rig = Rig::capturing(&["DUMP=isa_text"]);
    let open = |name| shaderdump::shader!(in *rig, name, shaderdump::text("src", name));
    let [ended, vertex, geometry, fragment] = ["ended", "vertex", "geometry", "fragment"].map(open);
    vertex.attach("options", shaderdump::text("txt", "-O2"));
    let guessed = Shader::current();
    ended.finish();
    guessed.fail("no");
    [vertex, geometry, fragment].iter().for_each(Shader::finish);

    let (folder, record) = rig.failure();
    for doubt in [&record, &only(index(rig.run(), "failure"))].map(|it| &it["may_belong_to"]) {
        assert_eq!(fields(doubt.as_array().unwrap(), &["name"]), ["geometry", "vertex"]);
    }
    assert_has(&read(folder.join("error.txt")), "may be the wrong shader");
    let [geometry, vertex] = &folders(&folder)[..] else { panic!("{:?}", names(&folder)) };
    assert_eq!(
        [&folder, geometry, vertex].map(|it| read(it.join("input.src"))),
        ["fragment", "geometry", "vertex"]
    );
    assert_eq!(read(vertex.join("attachment-options.txt")), "-O2");
    assert_eq!(json(vertex.join("failure.json"))["errors"][0], "no");
}

#[test]
fn an_error_is_in_no_doubt_where_the_host_has_named_the_shader() {
    let scenes: [fn(&Shader); 3] = [
        |sh| sh.fail("no"),
        |sh| (sh.enter(), Shader::current().fail("no")).1,
        |sh| {
            let passes = sh.passes(shaderdump::Printer::debug("ir"));
            shaderdump::pass!(passes, "lower", ir = lent(()), Shader::current().fail("no"));
        },
    ];
    for scene in scenes {
        let rig = Rig::capturing(&[]);
        let (a, b) = (begin(&rig, "a"), begin(&rig, "b"));
        scene(&a);
        b.finish();
        assert_eq!(fields(&[rig.failure().1], &["name", "may_belong_to"]), ["a null"]);
    }
}

#[test]
fn a_mix_up_shows_without_any_error() {
    let rig = Rig::capturing(&[]);
    let (a, _b) = (begin(&rig, "a"), begin(&rig, "b"));
    Shader::current().stage("meant for a").end();
    a.finish();
    rig.said("sh.instrument");
}

#[test]
fn a_compile_within_a_compile_is_no_mix_up() {
    let rig = Rig::capturing(&[]);
    let outer = begin(&rig, "outer");
    let inner = begin(&rig, "inner");
    Shader::current().stage("parse").end();
    Shader::current().fail("no");
    drop(inner);
    Shader::current().stage("emit").end();
    outer.finish();
    assert_eq!(saved_errors(&rig), ["inner: no"]);
    assert!(!rig.sink.notices().concat().contains("sh.instrument"));
}

#[test]
fn a_stage_around_an_await_stays_with_its_task() {
    let rig = Rig::capturing(&[]);
    let mut handles = Vec::new();
    std::thread::scope(|scope| _ = scope.spawn(|| handles.push(begin(&rig, "a"))));
    let (sh, mut seen) = (&handles[0], Vec::new());
    let with_stage = sh.instrument(async {
        let stage = sh.part("f").stage("link");
        let_others_run().await;
        Shader::current().fail("no");
        stage.end();
    });
    interleave(with_stage, async { seen.push(current()) });
    assert_eq!(seen, ["Shader(None)"]);
    assert_eq!(fields(&[rig.failure().1], &["stage", "part"]), ["link f"]);
}

#[test]
fn the_last_guard_that_lives_decides() {
    let rig = Rig::capturing(&[]);
    let (a, b) = (begin(&rig, "a"), begin(&rig, "b"));
    on_threads(1, |_| {
        let (first, second) = (a.enter(), b.enter());
        drop(first);
        assert_eq!(current(), r#"Shader(Some("b"))"#);
        let none = Shader::default().enter();
        assert_eq!(current(), "Shader(None)");
        drop((none, second));
        assert_eq!(current(), "Shader(None)");
        let _part = a.part("f").enter();
        Shader::current().fail("no");
    });
    b.finish();
    assert_eq!(fields(&[rig.failure().1], &["name", "part"]), ["a f"]);
}

#[test]
fn a_stage_that_ends_on_another_thread_is_current_nowhere() {
    let rig = Rig::capturing(&[]);
    let sh = begin(&rig, "a");
    on_threads(1, |_| {
        let stage = sh.stage("link");
        assert_eq!(current(), r#"Shader(Some("a"))"#);
        std::thread::spawn(|| stage.end()).join().unwrap();
        assert_eq!(current(), "Shader(None)");
    });
}
