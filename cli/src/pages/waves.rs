//! The page that `shaderdump waves -o` writes. `assets/waves/data.js` reads the data that is written here.
//!
//! Every wave is listed. Registers and shader listings are far larger, so they are added, the most
//! useful first, only until they reach [`MAX_DETAIL_BYTES`].

use super::shell::{ByteBudget, Page};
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

const MAX_DETAIL_BYTES: u64 = 32 << 20;

#[derive(Serialize)]
struct WavesData<'a> {
    captures: Vec<CaptureData<'a>>,
    notices: Vec<String>,
    /// The wave to show first.
    wave: Option<WaveId>,
    /// How to show VGPRs at first.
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

impl<'a> CaptureData<'a> {
    /// The capture at `index`, with no shaders or registers yet.
    fn new(series: &'a CaptureSeries, index: usize) -> Self {
        let (capture, groups) = (&series.captures()[index], groups(series, index));
        Self {
            name: &capture.name,
            headline: headline(capture, &groups),
            fault_page: capture.fault_page,
            why_no_waves: capture.why_no_waves.as_ref().map(NoWavesReason::to_string),
            groups,
            waves: series.snapshots(index).map(WaveJson::new).collect(),
            shaders: BTreeMap::new(),
            registers: BTreeMap::new(),
        }
    }
}

pub struct WavesPage {
    pub html: String,
    /// A sentence on what did not fit. The page shows that sentence too.
    pub left_out: Option<String>,
}

/// A budget that closes at the first value that does not fit, so that later ones need not be built.
struct DetailBudget {
    bytes: ByteBudget,
    is_closed: bool,
}

impl DetailBudget {
    fn build_if_fits<T: Serialize>(&mut self, build: impl FnOnce() -> T) -> Option<T> {
        if self.is_closed {
            return None;
        }
        let value = build();
        if !self.bytes.take_for(&value) {
            self.is_closed = true;
            return None;
        }
        Some(value)
    }
}

/// Returns each wave with the index of its capture, in the order in which they get their details: the
/// `chosen` wave, the first wave of each group, the other waves that trapped or faulted, and then the
/// rest, with the groups taking turns.
fn by_priority(captures: &[CaptureData<'_>], chosen: Option<WaveId>) -> Vec<(usize, WaveId)> {
    let mut ranked = Vec::new();
    for (index, capture) in captures.iter().enumerate() {
        for group in capture.groups.iter().filter(|group| group.change != Some(WaveChange::Gone)) {
            for (position, &id) in group.waves.iter().enumerate() {
                let rank = (Some(id) != chosen, position > 0, group.fault.is_none(), position);
                ranked.push((rank, index, id));
            }
        }
    }
    ranked.sort_by_key(|&(rank, ..)| rank);
    ranked.into_iter().map(|(_, index, id)| (index, id)).collect()
}

/// Adds the registers and listings that fit to `captures`. Returns a notice if any did not fit.
fn add_details<'a>(
    series: &'a CaptureSeries,
    captures: &mut [CaptureData<'a>],
    chosen: Option<WaveId>,
) -> Option<String> {
    let waves = by_priority(captures, chosen);
    let mut budget = DetailBudget { bytes: ByteBudget::new(MAX_DETAIL_BYTES), is_closed: false };
    let mut without_registers = 0;
    let progress = term::progress("writing", waves.len() as u64);
    for (index, id) in progress.wrap_iter(waves.into_iter()) {
        let (capture, data) = (&series.captures()[index], &mut captures[index]);
        let wave = &capture.waves[&id];
        if let Some(registers) = budget.build_if_fits(|| RegistersJson::new(wave)) {
            data.registers.insert(id, registers);
        } else {
            without_registers += 1;
        }
        let Some(key) = wave.shader else { continue };
        let Some(shader) = capture.shaders.get(&key) else { continue };
        data.shaders.entry(key).or_insert_with(|| {
            let with_listing = budget.build_if_fits(|| ShaderJson::new(key, shader, true));
            with_listing.unwrap_or_else(|| ShaderJson::new(key, shader, false))
        });
    }
    if !budget.is_closed {
        return None;
    }
    Some(format!(
        "To keep within {}, the page leaves out the registers of {}, and any listing that only \
         they need. `shaderdump waves --wave ID` shows any wave whole.",
        units::size(MAX_DETAIL_BYTES),
        counted(without_registers, "wave"),
    ))
}

/// Renders all captures of `series`. The page opens at the `chosen` wave.
pub fn build(
    series: &CaptureSeries,
    chosen: Option<WaveId>,
    view: RegisterView,
) -> Result<WavesPage> {
    let indices = 0..series.captures().len();
    let mut captures = Vec::from_iter(indices.map(|index| CaptureData::new(series, index)));
    let left_out = add_details(series, &mut captures, chosen);
    let page = Page {
        kind: "waves",
        title: &series.captures()[series.last_index()].name,
        body: include_str!("../../assets/waves/body.html"),
        styles: &[include_str!("../../assets/waves/waves.css")],
        script: "waves/main.js",
    };
    let notices = series.warnings().into_iter().chain(series.hint.clone()).chain(left_out.clone());
    let data = WavesData { captures, notices: notices.collect(), wave: chosen, view };
    Ok(WavesPage { html: page.render(&data, &[])?, left_out })
}
