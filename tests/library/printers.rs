//! Printers chosen at run time, and passes that return another crate's types.

use crate::support::*;
use shaderdump::style::Boxed;
use shaderdump::{Passes, Printer, opt_pass, pass};
use std::cmp::Ordering;
use std::rc::Rc;

#[test]
fn one_pipeline_serves_printers_of_any_style() {
    fn pipeline(passes: &Passes<Boxed<u32>>) {
        pass!(passes, "grow", ir = lent(9), *ir += 1);
    }
    let radix = Rc::new(16);
    for (choice, file, printed) in [
        ("plain", "0001-grow.ir", "10"),
        ("hex", "0001-grow.hex", "a/16"),
        ("raw", "0001-grow.bin", "\n"),
    ] {
        let printer = match choice {
            "plain" => Printer::display("ir").keeping_clones().boxed(),
            "hex" => Printer::text("hex", |ir: &u32| format!("{ir:x}/{radix}")).boxed(),
            _ => Printer::bytes("bin", |ir: &u32| vec![*ir as u8]).boxed(),
        };
        let rig = Rig::new(&["DUMP=pass_ir"]);
        pipeline(&begin(&rig, "a").passes(printer));
        assert_eq!(read(rig.run().join(stem("a")).join(file)), printed);
    }
}

#[test]
fn a_foreign_result_says_whether_it_changed_and_what_a_skip_gives() {
    let rig = Rig::capturing(&["DUMP=pass_ir", "SKIP=step:3"]);
    let sh = begin(&rig, "a");
    let (passes, mut value) = (sh.passes(Printer::display("ir")), 0);
    let step = |ir: &mut i32, text: &str| {
        let old = std::mem::replace(ir, text.parse()?);
        Ok::<_, std::num::ParseIntError>((*ir).cmp(&old))
    };
    let results = ["1", "1", "2", "x"].map(|text| {
        opt_pass!(
            passes,
            "step",
            ir = &mut value,
            step(ir, text),
            changed = |order| order.is_ne(),
            skipped = Ok(Ordering::Less)
        )
        .ok()
    });
    assert_eq!(
        results,
        [Some(Ordering::Greater), Some(Ordering::Equal), Some(Ordering::Less), None]
    );
    let name =
        pass!(passes, "name", ir = &mut value, cx = lent(()), format!("v{ir}"), changed = |_| None);
    assert_eq!(name, "v1");
    let outcomes = fields(&index(rig.run(), "pass"), &["outcome"]);
    assert_eq!(outcomes, ["changed", "unchanged", "skipped", "failed", "unchanged"]);
    assert_eq!(json(only(folders(rig.path("fails"))).join("failure.json"))["run"], 4);
}
