//! What the command reads.

use crate::scratch_file;
use shaderdump_locate::{MapDialect, ShaderPosition, SourceMap};
use shaderdump_store::analysis::totals::{metric_changes, step_totals};
use shaderdump_store::{Index, select};
use std::hint::black_box;

/// Places to ask about. They are not part of the input, so that a real file is a good seed.
pub fn offsets(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let length = bytes.len();
    [0, length / 2, length - length / 4, length.saturating_sub(9), length, usize::MAX].into_iter()
}

pub fn index(bytes: &[u8]) {
    let Ok(Index { shaders, .. }) = Index::read(bytes) else { return };
    black_box(step_totals(&shaders));
    black_box(metric_changes(&shaders.iter().zip(shaders.iter().rev()).collect::<Vec<_>>()));
    for shader in &shaders {
        black_box((shader.title(), shader.folder(), shader.failure.as_ref().map(|f| f.place())));
        if let Some(step) = shader.steps.last()
            && let Ok(at) = select::step(shader, &step.title())
        {
            black_box(shader.dump_before(at, "ir"));
        }
    }
}

pub fn source_map(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    for dialect in [None, Some(MapDialect::Slang)] {
        let Ok(map) = SourceMap::parse(text, dialect) else { return };
        black_box((map.guess_shift(text), map.leads_to("a.slang")));
        for (line, column) in [(0, None), (1, Some(4)), (2, Some(0)), (u32::MAX, Some(u32::MAX))] {
            black_box(map.lookup(line, column));
        }
    }
}

pub fn directives(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let claimed = shaderdump_locate::numbered_lines(&text).map(|claim| claim.text);
    assert!(claimed.eq(shaderdump_format::text::lines(&text)));
}

/// The whole way from a file to its source: a shader, and after a form feed the map beside it.
pub fn locate(bytes: &[u8]) {
    let split = bytes.windows(2).position(|pair| pair == b"\x0c{");
    let (shader, map) = split.map_or((bytes, &[][..]), |at| (&bytes[..at], &bytes[at + 1..]));
    let maps = split.map(|_| scratch_file("given.map", map)).into_iter().collect();
    // By default no file outside the shader's folder is opened.
    let options =
        shaderdump_locate::LocateOptions { maps, accept_damage: true, ..Default::default() };
    let file = scratch_file("shader.glsl", shader);
    let places =
        offsets(shader).skip(1).take(3).map(|offset| ShaderPosition::Offset(offset as u64));
    for at in places.chain([ShaderPosition::Line(2), ShaderPosition::Line(u32::MAX)]) {
        black_box(shaderdump_locate::locate(&file, at, &options)).ok();
    }
}
