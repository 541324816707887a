//! From the lines of `index.jsonl` to shaders.

use super::files::check_format;
use super::{DumpFile, Failed, Memory, Shader, Status, Step, StepKind};
use anyhow::{Result, bail};
use shaderdump::format::index::{Kind, Line, Outcome};
use std::collections::{HashMap, HashSet};
use std::io::{BufRead, Read};
use std::sync::Arc;

pub const MAX_INDEX_BYTES: u64 = 4 << 30;
const MAX_LINE_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct Index {
    /// In the order in which they began.
    pub shaders: Vec<Shader>,
    /// The budget ran out.
    pub is_cut: bool,
    by_id: HashMap<u64, usize>,
    /// The few names that every shader repeats are held once.
    names: HashSet<Arc<str>>,
}

impl Index {
    /// A last line that a kill cut short is dropped. Any other bad line is an error that names it.
    pub fn read(mut reader: impl BufRead) -> Result<Self> {
        let (mut index, mut bytes) = (Self::default(), Vec::new());
        for number in 1_u64.. {
            bytes.clear();
            if (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            if bytes.len() as u64 == MAX_LINE_BYTES {
                bail!("line {number} is over the limit of 64 MiB");
            }
            let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
            match serde_json::from_slice::<Line<'_>>(text) {
                Ok(line) => index.add(line)?,
                Err(_) if text.is_empty() || !bytes.ends_with(b"\n") => {}
                Err(error) => bail!("line {number} is damaged at column {}", error.column()),
            }
        }
        Ok(index)
    }

    fn add(&mut self, line: Line<'_>) -> Result<()> {
        check_format(line.format.unwrap_or(0))?;
        self.is_cut |= line.kind == Kind::Cut;
        let Some(id) = line.id else { return Ok(()) };
        let at = *self.by_id.entry(id).or_insert(self.shaders.len());
        if at == self.shaders.len() {
            // Its first line is missing if the run's folder was deleted while it compiled.
            self.shaders.push(Shader { id, name: format!("(compile {id})"), ..Shader::default() });
        }
        let (shader, names) = (&mut self.shaders[at], &mut self.names);
        let mut shared = |name: &str| {
            names.get(name).cloned().unwrap_or_else(|| {
                let name = Arc::<str>::from(name);
                names.insert(name.clone());
                name
            })
        };
        // No real time is this long, and sums of such times cannot overflow.
        let time = |ns: Option<u64>| ns.unwrap_or(0).min(1 << 56);
        let (thread, start_ns, ns, dump_ns) =
            (line.thread.unwrap_or(0), time(line.start_ns), time(line.ns), time(line.dump_ns));
        let memory = line.allocations.map(|allocations| Memory {
            allocations,
            allocated_bytes: line.allocated_bytes.unwrap_or(0),
            peak_bytes: line.peak_bytes.unwrap_or(0),
        });
        let kind = match line.kind {
            Kind::Stage => StepKind::Stage,
            Kind::Pass => StepKind::Pass,
            Kind::Dump => StepKind::Dump,
            Kind::Override => StepKind::Override,
            Kind::Message => StepKind::Message,
            Kind::Warning => StepKind::Warning,
            other => {
                match other {
                    Kind::Shader => {
                        (shader.name, shader.hash) =
                            (line.name.into(), line.hash.unwrap_or_default());
                        (shader.variant, shader.corpus) =
                            (line.variant.map(Into::into), line.corpus.map(|c| shared(&c)));
                        (shader.thread, shader.start_ns) = (thread, start_ns);
                    }
                    Kind::Counter => {
                        shader.counters.extend(line.value.map(|value| (shared(&line.name), value)))
                    }
                    Kind::Metric => {
                        shader.metrics.extend(line.value.map(|value| (shared(&line.name), value)))
                    }
                    Kind::Failure => {
                        let (error, folder) =
                            (line.text.unwrap_or_default().into(), line.path.map(Into::into));
                        let failed = Failed {
                            stage: line.name.into(),
                            run: line.run,
                            error,
                            offset: line.offset,
                            folder,
                        };
                        (shader.failure, shader.status) = (Some(Box::new(failed)), Status::Failed);
                    }
                    Kind::End => {
                        let failed =
                            shader.failure.is_some() || line.outcome == Some(Outcome::Failed);
                        shader.status = if failed { Status::Failed } else { Status::Ok };
                        (shader.ns, shader.dump_ns, shader.memory) = (ns, dump_ns, memory);
                        shader.steps.shrink_to_fit();
                    }
                    _ => {}
                }
                return Ok(());
            }
        };
        let file = (!line.file.is_empty()).then(|| DumpFile {
            path: line.file.into(),
            dump_type: shared(line.dump_type.as_deref().unwrap_or_default()),
            bytes: line.bytes.unwrap_or(0),
            digest: line.digest.unwrap_or_default(),
        });
        shader.steps.push(Step {
            kind,
            name: shared(&line.name),
            run: line.run.unwrap_or(1),
            optional: line.optional,
            outcome: line.outcome,
            depth: line.depth.unwrap_or(0),
            thread,
            start_ns,
            ns,
            dump_ns,
            file,
            memory: memory.map(Box::new),
            text: line.text.or(line.path).map(Into::into),
        });
        Ok(())
    }
}
