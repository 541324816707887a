//! How ids are written.

use super::instruction::Id;
use super::module::Module;
use rspirv::spirv::Op;
use std::collections::HashMap;

/// A name is repeated at every use, so a long one would swamp the listing.
const LONGEST_NAME: usize = 40;

/// By default every id is bare, as `%12`.
#[derive(Clone, Debug, Default)]
pub struct Names(HashMap<Id, String>);

impl Names {
    /// Ids with an `OpName` become `%color.12`. The number stays, since names repeat and since
    /// validators cite it.
    pub fn of(module: &Module) -> Self {
        let mut names = HashMap::new();
        for instruction in module.instructions.iter().filter(|i| i.op() == Some(Op::Name)) {
            let Some((id, name)) = instruction.id(0).zip(instruction.text(1)) else { continue };
            // glslang appends a function's signature, as in `scale(u1;`.
            let name: String = String::from_utf8_lossy(name)
                .chars()
                .take_while(|c| *c != '(')
                .map(|c| if c.is_alphanumeric() { c } else { '_' })
                .take(LONGEST_NAME)
                .collect();
            if !name.is_empty() {
                names.entry(id).or_insert(name);
            }
        }
        Self(names)
    }

    pub fn spell(&self, id: Id) -> String {
        self.0.get(&id).map_or_else(|| id.to_string(), |name| format!("%{name}.{}", id.0))
    }
}
