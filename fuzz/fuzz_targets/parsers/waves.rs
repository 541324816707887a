//! umr's captures, from the parser to the terminal.

use shaderdump_cli::term::waves::{RegisterView, write_summary, write_wave};
use shaderdump_waves::{CaptureSeries, WaveSummary, WavesJson, parse};
use std::hint::black_box;
use std::io::sink;

/// A capture, and after a form feed a later one.
pub fn captures(bytes: &[u8]) {
    let parts = bytes.splitn(2, |byte| *byte == b'\x0c');
    let captures = parts.filter_map(|part| parse::read(part).ok()).collect();
    // With no chip named, no disassembler is started.
    let Some(series) = CaptureSeries::new(captures, None) else { return };
    write_summary(&mut sink(), &WaveSummary::new(&series), 40).unwrap();
    for seen in series.snapshots(series.last_index()).take(2) {
        write_wave(&mut sink(), &series, seen, RegisterView::Hex).unwrap();
        black_box(WavesJson::new(&series, Some(seen)));
    }
}
