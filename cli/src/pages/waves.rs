//! The page that `shaderdump waves -o` writes.

use crate::pages::shell::{Page, embedded_size};
use crate::term::waves::RegisterView;
use crate::term::{self, counted};
use anyhow::Result;
use serde::Serialize;
use shaderdump_format::text::units;
use shaderdump_waves::{
    Address, CaptureSeries, NoWavesReason, RegistersJson, ShaderJson, ShaderKey, WaveChange,
    WaveGroup, WaveId, WaveJson, groups, headline,
};
use std::collections::BTreeMap;

/// The room for listings and registers. Every wave's row comes on top.
const DETAIL_BYTES: u64 = 32 << 20;

const STYLES: &[&str] = &[include_str!("../../assets/waves/waves.css")];

#[derive(Serialize)]
struct Data<'a> {
    captures: Vec<CaptureData<'a>>,
    notices: Vec<String>,
    /// What is shown first.
    wave: Option<WaveId>,
    view: RegisterView,
}

#[derive(Serialize)]
struct CaptureData<'a> {
    name: &'a str,
    headline: String,
    fault_page: Option<Address>,
    why_no_waves: Option<String>,
    groups: Vec<WaveGroup>,
    waves: Vec<WaveJson<'a>>,
    shaders: BTreeMap<ShaderKey, ShaderJson>,
    registers: BTreeMap<WaveId, RegistersJson<'a>>,
}

pub struct Built {
    pub html: String,
    /// What did not fit, which the page says too.
    pub left_out: Option<String>,
}

/// Once one thing does not fit, nothing later is even built.
struct Room(Option<u64>);

impl Room {
    fn admit<T: Serialize>(&mut self, make: impl FnOnce() -> T) -> Option<T> {
        let left = self.0?;
        let value = make();
        self.0 = left.checked_sub(embedded_size(&value));
        self.0.map(|_| value)
    }
}

pub fn build(series: &CaptureSeries, chosen: Option<WaveId>, view: RegisterView) -> Result<Built> {
    let mut captures: Vec<CaptureData<'_>> = Vec::new();
    // Room goes to the chosen wave, then to the troubled, then to each group in turn.
    let mut queue = Vec::new();
    for (index, capture) in series.captures().iter().enumerate() {
        let groups = groups(series, index);
        for group in groups.iter().filter(|group| group.change != Some(WaveChange::Gone)) {
            for (turn, &id) in group.waves.iter().enumerate() {
                let rank = (Some(id) != chosen, turn > 0, group.fault.is_none(), turn);
                queue.push((rank, index, id));
            }
        }
        captures.push(CaptureData {
            name: &capture.name,
            headline: headline(capture, &groups),
            fault_page: capture.fault_page,
            why_no_waves: capture.why_no_waves.as_ref().map(NoWavesReason::to_string),
            groups,
            waves: series.snapshots(index).map(WaveJson::new).collect(),
            shaders: BTreeMap::new(),
            registers: BTreeMap::new(),
        });
    }
    queue.sort_by_key(|&(rank, ..)| rank);

    let (mut room, mut without) = (Room(Some(DETAIL_BYTES)), 0);
    let progress = term::progress("writing", queue.len() as u64);
    for (_, index, id) in progress.wrap_iter(queue.into_iter()) {
        let (capture, data) = (&series.captures()[index], &mut captures[index]);
        let wave = &capture.waves[&id];
        match room.admit(|| RegistersJson::new(wave)) {
            Some(registers) => _ = data.registers.insert(id, registers),
            None => without += 1,
        }
        if let Some((&key, shader)) =
            wave.shader.and_then(|key| capture.shaders.get_key_value(&key))
        {
            data.shaders.entry(key).or_insert_with(|| {
                let listed = room.admit(|| ShaderJson::new(key, shader, true));
                listed.unwrap_or_else(|| ShaderJson::new(key, shader, false))
            });
        }
    }
    let left_out = room.0.is_none().then(|| {
        format!(
            "To keep within {}, the page leaves out the registers of {}, and any listing that only \
             they need. `shaderdump waves --wave ID` shows any wave whole.",
            units::size(DETAIL_BYTES),
            counted(without, "wave"),
        )
    });

    let page = Page {
        kind: "waves",
        title: &series.captures()[series.last_index()].name,
        body: include_str!("../../assets/waves/body.html"),
        styles: STYLES,
        script: "waves/main.js",
    };
    let notices = series.warnings().into_iter().chain(series.hint.clone()).chain(left_out.clone());
    let data = Data { captures, notices: notices.collect(), wave: chosen, view };
    Ok(Built { html: page.render(&data)?, left_out })
}
