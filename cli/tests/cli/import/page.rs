//! The report of text IRs.

use super::{NIR_LOG, import, log_of, with_llvm_ir};
use crate::browser::drive;
use crate::shared;
use crate::support::{Scratch, compile};

fn report(scratch: &Scratch, runs: &[&str]) {
    scratch.shaderdump(&[&["report", "-o", "page.html"], runs].concat()).expect(0, &[]);
}

/// Gives a script `idsInSight(text)`, which finds an id in the last pane.
const HELPERS: &str = r#"
    const idsInSight = (text) => all(".pane:last-child .t-id").filter((id) => id.textContent === text && inSight(id));
"#;

fn nir_page() -> Option<Scratch> {
    if shared::lacks(&["data/logs"]) {
        return None;
    }
    let scratch = Scratch::new();
    import(&scratch, "run", std::fs::read(shared::path(NIR_LOG)).unwrap()).expect(0, &[]);
    report(&scratch, &["run"]);
    Some(scratch)
}

#[test]
#[ignore = "needs chromium"]
fn nir_has_definitions_colours_and_a_graph() {
    let Some(scratch) = nir_page() else { return };
    let script = r##"
        holds("#step-title", "changed here or earlier");
        holds("#function", "main · 20 blocks");
        same(texts("#blocks .block b").slice(0, 2), ["b0", "b1"]);
        same(all('#paths [data-from="main b0"]').map((edge) => edge.dataset.to + edge.textContent), ["main b1T", "main b2F"]);
        check(texts(".t-keyword").includes("load_const"), "no opcode is coloured");
        const used = idsInSight("%14").at(-1);
        await click(used);
        holds("#id-bar", " is defined on line ");
    "##;
    drive(
        &scratch,
        "page.html",
        "#shader=compute-5a4f3af0&pass=nir_opt_dce:1&view=graph",
        &format!("{HELPERS}{script}"),
    );
}

#[test]
#[ignore = "needs chromium"]
fn the_switch_for_white_space_hides_what_nesting_moved() {
    let Some(scratch) = nir_page() else { return };
    let script = r##"
        const removed = () => Number(one("#step-title .bad").textContent.slice(1));
        const before = removed();
        await press("w");
        check(removed() * 3 < before, `${removed()} of ${before} lines are left`);
        check(location.hash.includes("space=ignore"), location.hash);
        await click("#ignore-space");
        same(removed(), before);
        await press("w");
    "##;
    drive(&scratch, "page.html", "#shader=fragment-6f5451d0&pass=nir_opt_loop:1&match=off", script);
}

#[test]
#[ignore = "needs chromium, clang and LLVM 19"]
fn llvm_ir_has_labels_that_lead_to_blocks_and_loops_that_say_what_they_are() {
    let scratch = with_llvm_ir();
    import(&scratch, "run", log_of(&scratch, "opt-19 -O2 -print-after-all raw.ll -o /dev/null"))
        .expect(0, &[]);
    report(&scratch, &["run"]);
    let script = r##"
        holds("#step-note", "The log has only this piece of the IR.");
        same(all(".pane").length, 1);
        await visit("#shader=kernels.c&pass=SimplifyCFGPass:1@pick&view=graph");
        holds("main", "same text, but its metadata and attributes are not printed");
        same(all('#paths [data-from="pick (entry)"] text').map((it) => it.textContent), ["default", "1, 5", "2"]);
        check(texts("#steps .part").includes("@pick"), "the part has no heading");
        const label = all("#blocks .block b")[1].textContent;
        await click(idsInSight(`%${label}`)[0]);
        holds("#id-bar", `%${label} is defined on line`);
        same(texts(".definition"), [`${label}:`]);
    "##;
    drive(
        &scratch,
        "page.html",
        "#shader=kernels.c&pass=LoopInstSimplifyPass:1@fill",
        &format!("{HELPERS}{script}"),
    );
}

#[test]
#[ignore = "needs chromium, clang and LLVM 19"]
fn the_page_of_two_llc_logs_opens_at_the_first_difference() {
    let scratch = with_llvm_ir();
    for (run, option) in [("a", ""), ("b", "-enable-misched=0")] {
        let log =
            log_of(&scratch, &format!("llc-19 -mcpu=gfx1100 gpu.ll -print-after-all {option}"));
        import(&scratch, run, log).expect(0, &[]);
    }
    report(&scratch, &["a", "b"]);
    let script = r##"
        holds("#step-title", "machine-scheduler:1@pick");
        check(texts(".t-keyword").includes("S_BRANCH"), "no opcode is coloured");
        check(!one("#view-graph").disabled, "there is no graph");
    "##;
    drive(&scratch, "page.html", "#shader=kernels.c", script);
}

#[test]
#[ignore = "needs chromium"]
fn an_instrumented_compilers_ir_is_known_by_its_text() {
    let scratch = Scratch::new();
    let function = |name: &str| {
        format!(
            "define i32 @{name}(i32 %0) {{\n  br label %2\n2:\n  %3 = phi i32 [ %4, %2 ]\n  %4 = add i32 %3, 1\n  br label %2\n}}\n"
        )
    };
    compile(
        &scratch.registry("run", &[]),
        "s",
        &(function("f") + &function("g")),
        &[("fold", ", 1", ", 2")],
    );
    report(&scratch, &["run"]);
    let script = r##"
        holds("#function", "f · 2 blocks, 1 markedg · 2 blocks, 1 marked");
        await click(idsInSight("%4").at(-3));
        holds("#id-bar", "%4 is defined on line 12, and used on 1 line");
    "##;
    drive(&scratch, "page.html", "#shader=s&pass=fold:1&view=graph", &format!("{HELPERS}{script}"));
}

#[test]
#[ignore = "needs chromium"]
fn the_page_of_a_crashed_log_opens_on_the_last_ir() {
    let scratch = Scratch::new();
    import(
        &scratch,
        "run",
        super::written::nir("a_b:1:5 a_c:1:6 a_d") + "ra.c:7: ra: Assertion `n' failed.\n",
    )
    .expect(0, &[]);
    report(&scratch, &["run"]);
    let script = r##"
        holds("#failure", "Crashed in a_d:1");
        holds("#failure", "Assertion `n' failed.");
        check(texts(".pane:last-child").join().includes("load_const (6)"), "the last IR is not shown");
    "##;
    drive(&scratch, "page.html", "", script);
}
