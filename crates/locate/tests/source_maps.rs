//! Standard source maps, read by us and by the `sourcemap` crate.

use fastrand::Rng;
use serde_json::{Value, json};
use shaderdump_locate::SourceMap;
use sourcemap::SourceMapBuilder;

const LINES: u32 = 12;
const COLUMNS: u32 = 40;

fn random_map(rng: &mut Rng) -> Value {
    let mut builder = SourceMapBuilder::new(Some("out.glsl"));
    builder.set_source_root(rng.choice([None, Some("src"), Some("/a/b/")]).flatten());
    let sources = ["a.slang", "lib/b.slang", "/absolute/c.slang"];
    for source in sources {
        let id = builder.add_source(source);
        builder.set_source_contents(id, Some(&*format!("text of {source}")).filter(|_| rng.bool()));
    }
    for line in 0..LINES {
        for column in 0..COLUMNS {
            if rng.u8(..14) == 0 {
                let source = rng.choice(sources).filter(|_| rng.u8(..5) != 0);
                let name = Some("name").filter(|_| source.is_some() && rng.bool());
                let (to_line, to_column) = (rng.u32(..) >> rng.u32(2..32), rng.u32(..500));
                builder.add(line, column, to_line, to_column, source, name, false);
            }
        }
    }
    let mut text = Vec::new();
    builder.into_sourcemap().to_writer(&mut text).unwrap();
    serde_json::from_slice(&text).unwrap()
}

/// Gives how many mapped places were compared.
fn compare(json: &Value, lines: u32) -> usize {
    let text = json.to_string();
    let ours = SourceMap::parse(&text, None).unwrap();
    let theirs = sourcemap::decode_slice(text.as_bytes()).unwrap();
    let flat = match theirs {
        sourcemap::DecodedMap::Index(index) => index.flatten().unwrap(),
        sourcemap::DecodedMap::Regular(map) => map,
        sourcemap::DecodedMap::Hermes(_) => unreachable!(),
    };
    let mut mapped = 0;
    for line in 0..lines {
        let first = flat.tokens().find(|token| token.get_dst_line() == line && token.has_source());
        for column in (0..COLUMNS).step_by(3).map(Some).chain([None]) {
            // Where the crate reaches back to an earlier line, we take this line's first segment.
            let covering = column.and_then(|column| flat.lookup_token(line, column));
            let token = covering.filter(|token| token.get_dst_line() == line).or(first);
            let expected = token.and_then(|token| {
                let content = flat.get_source_contents(token.get_src_id());
                Some((token.get_source()?.to_owned(), token.get_src(), content))
            });
            let found = ours.lookup(line, column);
            let found =
                found.map(|found| (found.source, (found.line, found.column), found.content));
            assert_eq!(found, expected, "line {line}, column {column:?} of {text}");
            mapped += usize::from(found.is_some());
        }
    }
    mapped
}

#[test]
fn plain_maps_agree_with_the_sourcemap_crate() {
    let mapped: usize =
        (0..200).map(|seed| compare(&random_map(&mut Rng::with_seed(seed)), LINES + 1)).sum();
    assert!(mapped > 10_000, "{mapped}");
}

#[test]
fn index_maps_agree_with_the_sourcemap_crate() {
    let index = |seed| {
        let mut rng = Rng::with_seed(seed);
        let section = |number: u32| {
            let mut map = random_map(&mut rng);
            // Flattening merges the sources of one name, and their contents with them.
            map["sources"] = json!(["a", "b", "c"].map(|name| format!("{name}{number}")));
            let offset = json!({ "line": number * (LINES + 1), "column": rng.u32(..9) });
            json!({ "offset": offset, "map": map })
        };
        json!({ "version": 3, "sections": (0..3).map(section).collect::<Vec<_>>() })
    };
    let mapped: usize = (0..40).map(|seed| compare(&index(seed), 3 * (LINES + 1))).sum();
    assert!(mapped > 5_000, "{mapped}");
}
