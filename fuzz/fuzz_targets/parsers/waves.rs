//! umr's captures, from the parser to the terminal.

use shaderdump_waves::groups::Summary;
use shaderdump_waves::parse;
use shaderdump_waves::record::WavesAnswer;
use shaderdump_waves::series::Series;
use shaderdump_cli::term::waves::{View, write_summary, write_wave};
use std::hint::black_box;
use std::io::sink;

/// A capture, and after a form feed a later one.
pub fn captures(bytes: &[u8]) {
    let parts = bytes.splitn(2, |byte| *byte == b'\x0c');
    let captures = parts.filter_map(|part| parse::read(part).ok()).collect();
    // With no chip named, no disassembler is started.
    let Some(series) = Series::new(captures, None) else { return };
    write_summary(&mut sink(), &Summary::new(&series), 40).unwrap();
    for seen in series.sightings(series.last_index()).take(2) {
        write_wave(&mut sink(), &series, seen, View::Hex).unwrap();
        black_box(WavesAnswer::new(&series, Some(seen)));
    }
}
