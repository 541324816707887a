//! What `list`, the page, `log`, `grep`, `check` and `replay` say of one job.

use super::plan::{self, Compile, Fault, INVALID};
use super::scenario::{Mode, NEEDLE};
use super::truth::{Compiled, Event, compiled, title_of};
use super::{FOLDERS, Played, answer_of, demand, example, list_of, text_of, title_in};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The title of the step in the fields of an error.
fn step_in(error: &Value) -> String {
    let run = error["run"].as_u64().map(|run| format!(":{run}")).unwrap_or_default();
    let part = error["part"].as_str().map(|part| format!("@{part}")).unwrap_or_default();
    format!("{}{run}{part}", text_of(&error["stage"]))
}

fn has_line(ir: &str, line: &str) -> bool {
    ir.lines().any(|it| it == line)
}

/// Whether `title` is the step that an answer names, or one of the `others` that it offers.
fn is_named(title: &str, step: &Value, others: &Value) -> bool {
    step == title || list_of(others).contains(&json!(title))
}

impl Played {
    pub fn ask_about_one(&mut self, side: usize, seed: u64) {
        let (listed, ending) = self.list(side);
        self.single_page(side, &listed, &ending);
        let titles = Vec::from_iter(self.truths[side].all_recorded().map(|it| it.0.clone()));
        if !titles.is_empty() {
            self.log(side, &titles[seed as usize % titles.len()]);
        }
        self.grep(side);
        self.check(side);
        // An older job has left failures in the same folder.
        if side == 0 || !self.scenario.has_older_job {
            self.replay(side, if seed.is_multiple_of(3) { side } else { 1 - side });
        }
    }

    /// Returns the status of each shader, and the ending of the job.
    fn list(&mut self, side: usize) -> (BTreeMap<String, String>, Value) {
        let (json, _) = self.ask(&["list", FOLDERS[side]]);
        let (truth, mut listed) = (&self.truths[side], BTreeMap::new());
        let indexed = list_of(&json["shaders"]).iter();
        let indexed =
            indexed.map(|it| (it, text_of(&it["status"]), &it["failure"], &it["in_flight"]));
        let saved = list_of(&json["failures"]).iter().map(|it| (it, "failed", it, &Value::Null));
        let open = list_of(&json["in_flight"])
            .iter()
            .map(|it| (it, text_of(&it["state"]), &Value::Null, it));
        for (shader, status, failure, in_flight) in indexed.chain(saved).chain(open) {
            let title = title_in(shader);
            demand!(
                self,
                listed.insert(title.clone(), status.to_owned()).is_none(),
                "list: {title} twice"
            );
            let it = truth.compiles.get(&title);
            demand!(self, it.map(Compiled::status) == Some(status), "list: {title} is {status}");
            let Some((it, stop)) = it.and_then(|it| Some((it, it.stop.as_ref()?))) else {
                continue;
            };
            if status == "failed" {
                let is_after = stop.fault == Some(Fault::ErrorAfter);
                let step =
                    if is_after { text_of(&failure["after"]).to_owned() } else { step_in(failure) };
                let has_error = failure.to_string().contains(&plan::error(stop.place));
                demand!(self, step == stop.title && has_error, "list: {title} fails as {failure}");
            } else if let Some((place, fault)) = it.death {
                demand!(
                    self,
                    in_flight["stage"] == stop.title,
                    "list: {title} crashes as {in_flight}"
                );
                let is_alone = in_flight["other_compiles"] == 0;
                let may_be_innocent = stop.fault.is_none() && place != plan::EMIT;
                demand!(
                    self,
                    !(is_alone && may_be_innocent),
                    "list: the bystander {title} is blamed"
                );
                let (death, message) = match fault {
                    Fault::Assert => (json!({ "signal": 6 }), json!(plan::assertion(place))),
                    Fault::Segfault => (json!({ "signal": 11 }), Value::Null),
                    _ => (json!("timed_out"), Value::Null),
                };
                let must_tell =
                    truth.is_under_run && self.scenario.sides[side].plan.processes.len() == 1;
                for (said, truth) in
                    [(&in_flight["death"], death), (&in_flight["crash_message"], message)]
                {
                    demand!(
                        self,
                        *said == truth || (said.is_null() && !must_tell),
                        "list: {title} dies of {said}"
                    );
                }
            }
        }
        for (title, _) in truth.all_recorded() {
            demand!(self, listed.contains_key(title), "list lacks {title}");
        }
        let ending = json["job"]["ending"].clone();
        if let Some(code) = ending.get("exited") {
            let is_true = !truth.shows_death && (code.is_null() || *code == truth.exit_code);
            demand!(self, is_true, "list: the job has {ending}");
        }
        demand!(self, ending.get("died").is_none() || truth.has_died, "list: the job has {ending}");
        let must_tell = truth.is_under_run && !truth.has_died;
        self.count("list: ending", ending.is_object(), must_tell);
        (listed, ending)
    }

    fn single_page(&mut self, side: usize, listed: &BTreeMap<String, String>, ending: &Value) {
        let page = self.page(&[FOLDERS[side]]);
        let rows = list_of(&page["shaders"]);
        let status = |row: &Value| (title_in(row), text_of(&row["status"]).to_owned());
        let shown = BTreeMap::from_iter(rows.iter().map(status));
        demand!(self, shown == *listed, "the page has {shown:?}, and list {listed:?}");
        let failed = listed.values().filter(|status| *status != "ok").count();
        demand!(
            self,
            page.is_null() || page["failed"] == failed,
            "the page counts {}",
            page["failed"]
        );
        let is_bad = ending.get("died").is_some() || ending == "exit_missing";
        let says_so = !list_of(&page["troubles"]).is_empty();
        demand!(self, is_bad == says_so, "the page has {}, and list {ending}", page["troubles"]);
        for row in rows {
            let stop =
                self.truths[side].compiles.get(&title_in(row)).and_then(|it| it.stop.as_ref());
            let phrase = text_of(&row["failure"]["phrase"]);
            let is_true = stop
                .map_or(phrase.is_empty(), |stop| phrase.ends_with(&format!(" {}", stop.title)));
            demand!(self, is_true, "the page has {} stop {phrase}", row["name"]);
            let steps = list_of(&row["detail"]["sides"][0]["steps"]).iter();
            for step in steps.filter(|step| step["state"] == "failed") {
                let is_true = stop.is_some_and(|it| {
                    step["title"] == it.title || step["title"] == it.open || step["kind"] == "stage"
                });
                demand!(self, is_true, "the page marks {} of {}", step["title"], row["name"]);
            }
        }
        self.count("page", !page.is_null(), !listed.is_empty());
    }

    fn log(&mut self, side: usize, title: &str) {
        let (json, _) = self.ask(&["log", title, "-r", FOLDERS[side]]);
        let truth = &self.truths[side];
        let it = &truth.compiles[title];
        demand!(
            self,
            json["shader"]["status"] == it.status(),
            "log: {title} is {}",
            json["shader"]
        );
        let steps = list_of(&json["steps"]);
        let is_misled =
            truth.is_misled(title) && json["warnings"].to_string().contains("trust_progress");
        let mut is_told = true;
        for event in it.events().filter(|event| !event.title.starts_with("before-first-pass")) {
            let Some(step) = steps.iter().find(|step| step["title"] == event.title) else {
                demand!(
                    self,
                    event.is_edit || !truth.mode.indexes(&it.name),
                    "log lacks {}",
                    event.title
                );
                is_told = false;
                continue;
            };
            let is_unchanged = step["outcome"] == "unchanged" && step["believed"] == false;
            let is_change = step["outcome"] == "misreported" || step["kind"] == "edit";
            demand!(
                self,
                !(is_unchanged && event.changes()) || is_misled,
                "log: {step} changed the IR"
            );
            demand!(self, !is_change || event.changes(), "log: {step} changed nothing");
            let (Some(diff), []) = (step["diff"].as_str(), list_of(&step["unseen"])) else {
                is_told &= !event.changes();
                continue;
            };
            let growth = |sign| diff.lines().filter(|line| line.starts_with(sign)).count() as isize;
            let grew = event.after.lines().count() as isize - event.before.lines().count() as isize;
            let is_true = growth('+') - growth('-') == grew && diff.is_empty() != event.changes();
            demand!(
                self,
                is_true || is_misled,
                "log: {} of {title} has the diff {diff:?}",
                event.title
            );
        }
        let passes = steps.iter().filter(|step| step["kind"] == "pass" || step["kind"] == "edit");
        for step in passes.map(|step| text_of(&step["title"])) {
            let is_stop = it.stop.as_ref().is_some_and(|stop| stop.title == step);
            demand!(self, is_stop || it.events().any(|it| it.title == step), "log invents {step}");
        }
        self.count("log", is_told, truth.mode == Mode::Dumps);
    }

    /// The events of each variant of the shader `name`.
    fn events_of<'a>(
        &'a self,
        side: usize,
        name: &'a Value,
    ) -> impl Iterator<Item = (&'a String, &'a Event)> {
        let named = self.truths[side].compiles.iter().filter(move |(_, it)| *name == *it.name);
        named.flat_map(|(title, it)| it.events().map(move |event| (title, event)))
    }

    fn grep(&mut self, side: usize) {
        let (json, code) = self.ask(&["grep", NEEDLE, "-r", FOLDERS[side]]);
        let truth = &self.truths[side];
        let change_of =
            |event: &Event| match [&event.before, &event.after].map(|ir| has_line(ir, NEEDLE)) {
                [false, true] => "appears",
                [true, false] => "disappears",
                _ => "",
            };
        let found = list_of(&json["events"]);
        let is_about = |said: &Value, event: &Event| {
            said["change"] == change_of(event)
                && is_named(&event.title, &said["pass"], &said["unseen"])
        };
        let is_misled = truth.compiles.keys().any(|title| truth.is_misled(title))
            && json["warnings"].to_string().contains("trust_progress");
        for said in found.iter().filter(|said| said["change"] != "present") {
            let is_true =
                self.events_of(side, &said["shader"]).any(|(_, event)| is_about(said, event));
            demand!(self, is_true || is_misled, "grep says {said}");
        }
        let is_named_surely = |it: &Compiled, event: &Event| {
            found.iter().any(|said| {
                said["shader"] == it.name && is_about(said, event) && said["unseen"] == json!([])
            })
        };
        let is_told = truth.all_recorded().all(|(_, it)| {
            it.events().all(|event| change_of(event).is_empty() || is_named_surely(it, event))
        });
        let has_gaps = code == 2 || json["not_searched"] != json!({ "passes": 0, "shaders": 0 });
        demand!(
            self,
            is_told
                || has_gaps
                || is_misled
                || json.to_string().contains("believed")
                || found.iter().any(|it| it["unseen"] != json!([])),
            "grep misses a change in silence"
        );
        self.count("grep", is_told, truth.mode == Mode::Dumps);
    }

    fn check(&mut self, side: usize) {
        let checker = example("simulated");
        let arguments = ["check", FOLDERS[side], "-j1", "--", checker.to_str().unwrap(), "--check"];
        let (json, code) = self.ask(&arguments);
        let truth = &self.truths[side];
        let is_guilty =
            |event: &Event| !has_line(&event.before, INVALID) && has_line(&event.after, INVALID);
        let guilty =
            Vec::from_iter(truth.all_recorded().filter(|(_, it)| it.events().any(is_guilty)));
        let is_misled = guilty.iter().any(|(title, _)| truth.is_misled(title))
            && json["warnings"].to_string().contains("trust_progress");
        demand!(self, code != 0 || guilty.is_empty() || is_misled, "check accepts {}", guilty[0].0);
        demand!(self, code != 0 || !truth.shows_death, "check accepts a job that died");
        let findings = list_of(&json["findings"]);
        for said in findings {
            let it = truth.compiles.get(&title_in(said));
            let mut events =
                it.into_iter().flat_map(Compiled::events).filter(|event| is_guilty(event));
            let is_true = events.any(|event| {
                said["turn"] != "in_pass"
                    || is_named(&event.title, &said["step"], &said["suspects"])
            });
            demand!(self, is_true || is_misled, "check says {said}");
        }
        let is_sure = |said: &&Value| said["turn"] == "in_pass" && said["suspects"] == json!([]);
        let is_told = code != 2
            && guilty.iter().all(|(title, _)| {
                findings.iter().filter(is_sure).any(|said| title_in(said) == **title)
            });
        let has_dump = truth
            .compiles
            .values()
            .flat_map(Compiled::events)
            .any(|it| it.changes() && !it.is_edit);
        self.count("check", is_told, truth.mode == Mode::Dumps && !truth.has_died && has_dump);
    }

    /// Replays the failures of `side` with the compiler of `compiler`.
    fn replay(&mut self, side: usize, compiler: usize) {
        let truth = &self.truths[side];
        if truth.compiles.values().all(|it| it.stop.is_none()) {
            return;
        }
        let plan = &self.scenario.sides[compiler].plan;
        let all = Vec::from_iter(plan.processes.iter().flat_map(|process| &process.compiles));
        let may_hang = all.iter().any(|it| it.fault.is_some_and(|it| it.1 == Fault::Hang));
        let (failures, simulated) = (format!("{}/failures", FOLDERS[side]), example("simulated"));
        let timeout = if may_hang { "3s" } else { "60s" };
        let options = ["replay", "--json", "-j1", "-r1", "-t", timeout, &failures, "--"];
        let mut command = self.command(&options);
        let plan_file = self.scratch.path(&format!("{}.json", FOLDERS[compiler]));
        let (json, code) =
            answer_of(command.arg(simulated).arg("{}").env(plan::PLAN_VARIABLE, plan_file));
        let (results, mut told) = (list_of(&json["results"]), Vec::new());
        demand!(
            self,
            (code == 0) == results.iter().all(|it| it["verdict"] == "fixed"),
            "replay exits with {code}"
        );
        for said in results {
            let title = title_in(said);
            let (then, stop) =
                truth.compiles.get(&title).and_then(|it| Some((it, it.stop.as_ref()?))).unwrap();
            let skip_for = |it: &Compiled| self.scenario.sides[side].skip_for(&it.name);
            let is_it = |it: &&&Compile| title_of(&it.name, it.variant.as_deref()) == title;
            let now = all.iter().find(is_it).map(|it| compiled(it, skip_for(then)));
            // The command compiles every variant of the file, and another one may end the process.
            let is_deadly =
                |it: &&Compile| it.name == then.name && compiled(it, None).status() == "crashed";
            let has_rival = then.name != title && all.iter().any(is_deadly);
            let now_stop = now.as_ref().and_then(|it| it.stop.as_ref());
            let is_same =
                now_stop.is_some_and(|now| (now.place, now.fault) == (stop.place, stop.fault));
            // With no message and no debugger, two crashes in passes of one name look alike.
            let looks_same = now_stop.is_some_and(|now| {
                now.fault.is_some_and(Fault::ends_process)
                    && then.status() == "crashed"
                    && now.title.split([':', '@']).next() == stop.title.split([':', '@']).next()
            });
            // A bystander is fixed along with the compile that ended its process.
            let is_cause_fixed = stop.fault.is_some()
                || truth.compiles.iter().all(|(title, cause)| {
                    let is_cause = cause.process == then.process && cause.status() == "crashed";
                    let now =
                        all.iter().find(|it| title_of(&it.name, it.variant.as_deref()) == *title);
                    !is_cause || now.is_some_and(|it| compiled(it, skip_for(cause)).stop.is_none())
                });
            let is_true = match text_of(&said["verdict"]) {
                "fixed" => now.is_some() && now_stop.is_none() && is_cause_fixed,
                "same" => is_same || looks_same,
                "changed" => {
                    has_rival
                        || (now_stop.is_some()
                            && (!is_same
                                || now_stop.unwrap().title != stop.title
                                || now_stop.unwrap().open != stop.open))
                }
                "bystander" => stop.fault.is_none() || now_stop.is_none(),
                _ => true,
            };
            demand!(self, is_true, "replay says {said}");
            told.push((
                said["verdict"] != "not_compiled",
                compiler == side && !has_rival && stop.fault.is_some(),
            ));
        }
        let troubled = truth.compiles.values().filter(|it| it.stop.is_some()).count();
        demand!(self, results.len() == troubled, "replay has {} results", results.len());
        for (is_told, must_tell) in told {
            self.count("replay", is_told, must_tell);
        }
    }
}
