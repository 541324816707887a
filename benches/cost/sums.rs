//! Summed statistics, when every shader has pass names of its own.

use crate::timing::{Mode, race};
use crate::verdict;
use shaderdump::{Printer, pass, shader, text};

const PASSES: u32 = 10;

fn compile_many(shaders: u32) {
    let mode = Mode::new(&[("DIR", "{}"), ("FLAGS", "time_stats_per_pass")]);
    for shader in 0..shaders {
        let sh = shader!(in mode.registry, &shader.to_string(), text("txt", ""));
        let passes = sh.passes(Printer::debug("ir"));
        (0..PASSES).for_each(|pass| pass!(passes, &format!("{shader}-{pass}"), ir = &mut (), ()));
        sh.finish();
    }
}

pub fn report() {
    let [few, many] = race(&[()], [&|()| compile_many(40), &|()| compile_many(400)]);
    let what = "times of 400 shaders with their own pass names, against 40";
    verdict(what, format!("{:.1}x", many / few), "about 10x, at most 12x", many / few <= 12.0);
}
