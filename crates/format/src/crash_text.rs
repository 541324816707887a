//! A crash in words, for `crash.txt` and for the command.

use super::crash::{CrashRecord, Involvement, MarkerRecord};
use crate::text::one_line;

/// A title, and its value. Both may hold any text.
pub type Fact = (String, String);

impl Involvement {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Named => "named by the dump or the application",
            Self::Unfinished => "in unfinished work",
            Self::Recent => "used recently",
            Self::Unknown => "involved",
        }
    }
}

impl CrashRecord {
    pub fn marker_in_words(&self, marker: &MarkerRecord) -> String {
        let Some(name) = &marker.name else {
            let why = if marker.expired {
                "expired: older than the marker history"
            } else {
                "not a marker of ours"
            };
            return format!("#{} ({why})", marker.id);
        };
        let saved = self.shaders.iter().filter(|shader| marker.shaders.contains(&shader.hash));
        let shaders =
            saved.filter_map(|shader| Some(format!(", shader {}", shader.name.as_ref()?)));
        format!(
            "{name} (#{}, frame {}{})",
            marker.id,
            marker.frame.unwrap_or(0),
            shaders.collect::<String>()
        )
    }

    /// What happened and where the GPU stood, most telling first.
    pub fn facts(&self) -> Vec<Fact> {
        let mut facts = Vec::new();
        let mut add = |title: &str, value: String| facts.push((title.to_owned(), value));
        add(
            "reason",
            self.reason.clone().unwrap_or_else(|| "the driver wrote a crash dump".to_owned()),
        );
        let [first, other] = if self.only_in_flight {
            ["in flight"; 2]
        } else {
            ["first unfinished", "also unfinished"]
        };
        self.first_unfinished.iter().for_each(|marker| add(first, self.marker_in_words(marker)));
        self.other_unfinished.iter().for_each(|marker| add(other, self.marker_in_words(marker)));
        self.last_finished
            .iter()
            .for_each(|marker| add("last finished", self.marker_in_words(marker)));
        for checkpoint in &self.checkpoints {
            add(
                "checkpoint",
                format!("{} at {}", self.marker_in_words(&checkpoint.marker), checkpoint.stage),
            );
        }
        if !self.knows_progress() {
            add(
                "progress",
                "unknown: no breadcrumb or checkpoint says how far the GPU got".to_owned(),
            );
            self.recent
                .iter()
                .rev()
                .take(8)
                .for_each(|marker| add("recent marker", self.marker_in_words(marker)));
        }
        if let Some(fault) = &self.fault {
            add(
                "device fault",
                format!(
                    "{}{}",
                    fault.description,
                    if fault.incomplete { " (incomplete)" } else { "" }
                ),
            );
            for address in &fault.addresses {
                add(
                    "fault address",
                    format!("{} in {:#x} to {:#x}", address.kind, address.first.0, address.last.0),
                );
            }
            for vendor in &fault.vendor_faults {
                add(
                    "vendor fault",
                    format!(
                        "{} (code {:#x}, data {:#x})",
                        vendor.description, vendor.code.0, vendor.data.0
                    ),
                );
            }
        }
        self.dump.iter().for_each(|dump| add("raw dump", dump.clone()));
        self.notes.iter().for_each(|note| add("note", note.clone()));
        add(
            "application",
            format!(
                "{} {} (pid {}, frame {})",
                self.application, self.application_version, self.host.pid, self.frame
            ),
        );
        add("time", self.time.clone());
        add("command line", self.host.command_line.join(" "));
        self.description.iter().for_each(|(key, value)| add(key, value.clone()));
        facts
    }

    pub fn knows_progress(&self) -> bool {
        self.first_unfinished.is_some()
            || self.last_finished.is_some()
            || !self.checkpoints.is_empty()
    }

    /// The whole report, safe for a terminal.
    pub fn text(&self) -> String {
        let line = |(title, value): &Fact| {
            format!("{:17} {}\n", format!("{}:", one_line(title)), one_line(value))
        };
        let mut text: String = self.facts().iter().map(line).collect();
        for shader in &self.shaders {
            let name = one_line(shader.name.as_deref().unwrap_or("(not in the shader database)"));
            text +=
                &format!("\nshader {name} {}, {}\n", shader.hash, shader.involvement.in_words());
            shader.files.iter().for_each(|file| text += &format!("  {}\n", one_line(file)));
        }
        text
    }
}
