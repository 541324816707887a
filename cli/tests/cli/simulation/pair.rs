//! What `diff`, `stats A B` with its gate, and the page say of two jobs.

use super::scenario::Mode;
use super::truth::{Compiled, Divergence};
use super::{FOLDERS, Played, demand, list_of, text_of, title_in};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// The keys under `fates` in the JSON of `stats`, with the words of the page for each.
const FATES: [(&str, &str); 7] = [
    ("newly_failing", "newly failing"),
    ("newly_crashing", "newly crashing"),
    ("missing", "missing"),
    ("fixed", "fixed"),
    ("error_changed", "another error"),
    ("added", "new"),
    ("undecided", "not known"),
];

fn by_title(list: &Value) -> BTreeMap<String, &Value> {
    list_of(list).iter().map(|it| (title_in(it), it)).collect()
}

impl Played {
    pub fn ask_about_both(&mut self) {
        let diff = self.diff();
        let stats = self.stats();
        self.pair_page(&diff, &stats);
    }

    /// The titles of the shaders of which either side has a record.
    fn titles(&self) -> BTreeSet<String> {
        self.truths.iter().flat_map(|it| it.all_recorded()).map(|it| it.0.clone()).collect()
    }

    fn compiles(&self, title: &str) -> [Option<&Compiled>; 2] {
        self.truths.each_ref().map(|truth| truth.compiles.get(title))
    }

    fn divergence(&self, title: &str) -> Option<Divergence> {
        let [a, b] = self.compiles(title);
        let sees_edits = self.truths.iter().all(|it| {
            it.mode.is_exact() || it.mode == Mode::SomeShaders && title.starts_with("s0")
        });
        Some(Divergence::of([a?, b?], sees_edits))
    }

    fn is_misled(&self, title: &str, warnings: &Value) -> bool {
        self.truths.iter().any(|it| it.is_misled(title))
            && warnings.to_string().contains("trust_progress")
    }

    /// Whether no answer has an excuse to be "cannot tell", given the modes that `suffices` accepts.
    fn is_all_on_record(&self, suffices: impl Fn(Mode) -> bool) -> bool {
        self.truths.iter().all(|it| suffices(it.mode) && !it.has_died)
    }

    fn diff(&mut self) -> Value {
        let (json, code) = self.ask(&["diff", FOLDERS[0], FOLDERS[1]]);
        let verdict = json["verdict"].as_str().unwrap_or("cannot_tell");
        demand!(
            self,
            verdict == ["same", "different", "cannot_tell"][code as usize],
            "diff exits with {code}"
        );
        let (different, undecided) =
            (by_title(&json["different"]), by_title(&json["not_compared"]));
        let alone = [by_title(&json["only_in_a"]), by_title(&json["only_in_b"])];
        let must_tell = self.is_all_on_record(Mode::is_exact);
        for title in self.titles().iter().filter(|_| !json.is_null()) {
            let (divergence, is_misled) =
                (self.divergence(title), self.is_misled(title, &json["warnings"]));
            let mut is_told = !undecided.contains_key(title);
            if let Some(said) = different.get(title) {
                let first = divergence.map(|it| it.first).unwrap_or_default();
                let unseen = list_of(&said["unseen"]);
                is_told = unseen.is_empty() && said["pass"] != "the end";
                // An edit, or a pass that was not dumped, hides among those that were not compared.
                let is_true = first
                    .iter()
                    .any(|it| said["pass"] == *it || unseen.contains(&it.as_str().into()))
                    || (!is_told && first.iter().any(|it| it.contains("before-")));
                demand!(
                    self,
                    is_true || is_misled,
                    "diff has {title} at {} or {unseen:?}, not {first:?}",
                    said["pass"]
                );
            } else if let Some(side) = alone.iter().position(|it| it.contains_key(title)) {
                // If the other side recorded only failures, it is known only that it did not fail.
                let is_true = self.truths[1 - side].recorded(title).is_none()
                    && self.compiles(title)[1 - side]
                        .is_none_or(|_| self.compiles(title)[side].unwrap().stop.is_some());
                demand!(self, is_true, "diff has {title} on one side only");
            } else if is_told {
                demand!(
                    self,
                    divergence.is_some_and(|it| !it.is_lasting) || is_misled,
                    "diff has {title} the same"
                );
            }
            // Of two compiles that fail, one may have left more undone.
            let is_clean =
                self.compiles(title).iter().flatten().filter(|it| it.stop.is_some()).count() < 2;
            self.count("diff: shader", is_told, must_tell && is_clean);
        }
        let [a, b] = &self.truths;
        let end_alike = a.has_died == b.has_died && !a.has_died && a.exit_code == b.exit_code;
        let has_finding = !different.is_empty() || alone.iter().any(|it| !it.is_empty());
        demand!(
            self,
            verdict != "different" || has_finding || !end_alike,
            "diff differs for no reason"
        );
        demand!(
            self,
            verdict != "same" || a.shows_death == b.shows_death,
            "diff overlooks a death"
        );
        demand!(
            self,
            verdict != "same" || (!has_finding && undecided.is_empty()),
            "diff contradicts itself"
        );
        let have_irs =
            [a, b].iter().all(|it| it.compiles.values().any(|it| !it.sequences.is_empty()));
        self.count("diff", verdict != "cannot_tell", must_tell && undecided.is_empty() && have_irs);
        json
    }

    /// What became of the shader, as a key of [`FATES`].
    fn fate(&self, title: &str) -> &'static str {
        match self.compiles(title).map(|it| it.map(Compiled::status)) {
            [Some("ok"), Some("ok")] => "",
            [_, None] => "missing",
            [None, Some("ok")] => "added",
            [_, Some("ok")] => "fixed",
            [None | Some("ok"), Some("failed")] => "newly_failing",
            [None | Some("ok" | "failed"), Some("crashed")] => "newly_crashing",
            _ => "error_changed",
        }
    }

    fn stats(&mut self) -> Value {
        let arguments = ["stats", FOLDERS[0], FOLDERS[1], "--gate", "--limit", "size=0%"];
        let (mut json, code) = self.ask(&arguments);
        if json.is_null() {
            json = self.ask(&arguments[..3]).0;
        }
        let has_index = |mode: Mode| mode.indexes("any");
        let must_tell = self.is_all_on_record(has_index);
        let fates = FATES.map(|(key, _)| (key, by_title(&json["fates"][key])));
        let (mut sizes, mut is_broken) = (BTreeMap::new(), false);
        for title in &self.titles() {
            let truth = self.fate(title);
            let said =
                fates.iter().find(|(_, list)| list.contains_key(title)).map_or("", |it| it.0);
            let pair = self.truths.each_ref().map(|it| it.recorded(title));
            if let [Some(a), Some(b)] = pair
                && truth.is_empty()
            {
                sizes.insert(title.clone(), [a.size(), b.size()]);
            }
            is_broken |= ["newly_failing", "newly_crashing", "missing"].contains(&truth);
            let is_true = match said {
                "undecided" => true,
                "error_changed" => {
                    truth == said && !self.divergence(title).unwrap().first.is_empty()
                }
                "" if truth == "error_changed" => {
                    let [a, b] = pair.map(|it| it.unwrap());
                    a.status() == b.status()
                        && (a.status() == "crashed"
                            || a.stop.as_ref().unwrap().place == b.stop.as_ref().unwrap().place)
                }
                // A side that has only failures says nothing of a shader that the other compiles.
                "" if pair.iter().any(Option::is_none) => {
                    json.is_null()
                        || (!self.truths.iter().all(|it| has_index(it.mode))
                            && pair.iter().flatten().all(|it| it.stop.is_none()))
                }
                _ => said == truth,
            };
            demand!(self, is_true, "stats has {title} as `{said}`, not `{truth}`");
            self.count("stats: shader", said != "undecided" && !json.is_null(), must_tell);
        }

        let quality = &json["quality"]["size"];
        let hurt = Vec::from_iter(sizes.iter().filter(|(_, [a, b])| b > a).map(|it| it.0.clone()));
        let said = Vec::from_iter(by_title(&quality["hurt"]["shaders"]).into_keys());
        demand!(self, said == hurt, "stats has {said:?} hurt, not {hurt:?}");
        for cause in list_of(&quality["causes"]) {
            for title in list_of(&cause["shaders"]).iter().map(text_of) {
                let first = self.divergence(title).unwrap().first;
                let is_true = first.iter().any(|it| {
                    cause["pass"] == *it || cause["pass"] == it.split('@').next().unwrap()
                });
                let is_told = cause["is_certain"] == true;
                demand!(
                    self,
                    is_true || !is_told || self.is_misled(title, &json["warnings"]),
                    "stats has {title} hurt from {}, not {first:?}",
                    cause["pass"]
                );
                self.count("stats: cause", is_told, self.is_all_on_record(Mode::is_exact));
            }
        }

        let [a, b] = &self.truths;
        let total = |side: usize| sizes.values().map(|size| size[side]).sum::<usize>();
        is_broken |= total(1) > total(0);
        demand!(self, code != 0 || !(is_broken || b.shows_death), "the gate passes");
        // With `SHADERS`, the exit code may tell of a shader that is in neither run.
        let ends_worse = (b.has_died && !a.shows_death) || b.exit_code > a.exit_code;
        demand!(self, code != 1 || is_broken || ends_worse, "the gate fails: {}", json["gate"]);
        self.count("gate", code != 2, must_tell && !sizes.is_empty());
        json
    }

    fn pair_page(&mut self, diff: &Value, stats: &Value) {
        let page = self.page(&FOLDERS);
        demand!(self, page.is_null() == stats.is_null(), "only one of stats and the page opens");
        let (different, undecided) =
            (by_title(&diff["different"]), by_title(&diff["not_compared"]));
        let rows = by_title(&page["shaders"]);
        demand!(
            self,
            page.is_null() || rows.keys().eq(&self.titles()),
            "the page has other shaders"
        );
        for (title, row) in &rows {
            let (standing, words) = (&row["standing"], text_of(&row["standing"]["words"]));
            for (key, of_page) in FATES {
                let is_in_stats = by_title(&stats["fates"][key]).contains_key(title);
                demand!(self, is_in_stats == (words == of_page), "the page has {title} as {words}");
            }
            let is_hurt =
                by_title(&stats["quality"]["size"]["hurt"]["shaders"]).contains_key(title);
            demand!(self, is_hurt == (words == "hurt"), "the page has {title} as {words}");
            let divergence = self.divergence(title);
            let is_misled = self.is_misled(title, &stats["warnings"]);
            if words == "same" {
                demand!(
                    self,
                    divergence.as_ref().is_some_and(|it| !it.is_lasting) || is_misled,
                    "the page has {title} the same"
                );
                demand!(
                    self,
                    !undecided.contains_key(title),
                    "the page has {title} the same, and diff cannot tell"
                );
            }
            if standing["is_certain"] == true {
                let first = divergence.map(|it| it.first).unwrap_or_default();
                let is_true =
                    first.iter().any(|it| standing["from"] == *it) || standing["from"] == "the end";
                demand!(
                    self,
                    is_true || is_misled,
                    "the page has {title} from {}, not {first:?}",
                    standing["from"]
                );
            }
            if !diff.is_null() {
                let in_diff = different.get(title).map_or(&Value::Null, |it| &it["pass"]);
                demand!(
                    self,
                    standing["from"] == *in_diff,
                    "the page has {title} from {}, and diff from {in_diff}",
                    standing["from"]
                );
            }
            self.check_rows(title, &row["detail"], text_of(&standing["from"]));
            self.count(
                "pair page",
                !["not known", "not all compared"].contains(&words),
                self.is_all_on_record(Mode::is_exact),
            );
        }
        let causes = list_of(&stats["quality"]["size"]["causes"]).iter();
        for (cause, title) in causes
            .flat_map(|it| list_of(&it["shaders"]).iter().map(move |title| (it, text_of(title))))
        {
            let from = text_of(&rows[title]["standing"]["from"]);
            let do_agree =
                [from, from.split('@').next().unwrap()].contains(&text_of(&cause["pass"]));
            demand!(
                self,
                do_agree,
                "the page has {title} from {from}, and stats from {}",
                cause["pass"]
            );
        }
    }

    /// The table of steps must lead to the step that the shader's row names.
    fn check_rows(&mut self, title: &str, detail: &Value, from: &str) {
        let step = |row: &Value, side: usize| {
            Some(&detail["sides"][side]["steps"][row["steps"][side].as_u64()? as usize])
        };
        let rows = list_of(&detail["rungs"]);
        if from.contains(':') {
            let first = detail["first"].as_u64().map(|at| &rows[at as usize]);
            let is_named = first.is_some_and(|row| {
                (0..2).any(|side| step(row, side).is_some_and(|it| it["title"] == from))
            });
            demand!(self, is_named, "the table of {title} does not lead to {from}");
        }
        // The rows of a step that both sides ran say what the IR really was.
        let [Some(a), Some(b)] = self.compiles(title) else { return };
        let ir_after = |it: &Compiled, step: Option<&Value>| {
            it.events()
                .find(|event| step.is_some_and(|step| step["title"] == event.title))
                .map(|event| event.after.clone())
        };
        let is_misled = self.truths.iter().any(|it| it.is_misled(title));
        let is_wrong = |row: &&Value| {
            let irs = ir_after(a, step(row, 0)).zip(ir_after(b, step(row, 1)));
            irs.zip(row["is_same"].as_bool()).is_some_and(|((a, b), is_same)| is_same != (a == b))
        };
        let wrong = rows.iter().find(is_wrong).filter(|_| !is_misled);
        demand!(self, wrong.is_none(), "the table of {title} has {}", wrong.unwrap());
    }
}
