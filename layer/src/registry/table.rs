//! Reads `table.txt`, and lays each structure out as a C compiler does.

use ash::vk;
use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

const TEXT: &str = include_str!("table.txt");

pub(super) struct Structure {
    pub(super) name: &'static str,
    pub(super) s_type: Option<vk::StructureType>,
    pub(super) size: usize,
    align: usize,
    /// Without `sType` and `pNext`.
    pub(super) members: Vec<Member>,
}

pub(super) struct Member {
    pub(super) name: &'static str,
    pub(super) offset: usize,
    pub(super) kind: Kind,
    /// In a union, the value of the selector that chooses this member.
    pub(super) selection: Option<u64>,
}

pub(super) enum Kind {
    /// Holds the size in bytes.
    Unsigned(usize),
    Signed,
    Float,
    Handle,
    Text,
    Opaque,
    Inline(&'static Structure),
    /// `selector` is a member of the structure around the union. With none, the union holds only numbers.
    Union {
        of: &'static Structure,
        selector: Option<&'static str>,
    },
    Array(Box<Kind>, usize),
    Pointer {
        to: Box<Kind>,
        count: Option<Count>,
        may_dangle: bool,
    },
}

/// The length of an array is the value of `member`, divided by `divisor` and rounded up.
#[derive(Clone, Copy)]
pub(super) struct Count {
    pub(super) member: &'static str,
    pub(super) divisor: u64,
}

impl Kind {
    pub(super) fn size(&self) -> usize {
        self.size_and_align().0
    }

    fn size_and_align(&self) -> (usize, usize) {
        match self {
            Self::Unsigned(8) | Self::Handle => (8, align_of::<u64>()),
            Self::Unsigned(size) => (*size, *size),
            Self::Signed | Self::Float => (4, 4),
            Self::Text | Self::Opaque | Self::Pointer { .. } => {
                (size_of::<usize>(), align_of::<usize>())
            }
            Self::Inline(of) | Self::Union { of, .. } => (of.size, of.align),
            Self::Array(item, length) => (item.size() * length, item.size_and_align().1),
        }
    }
}

impl Structure {
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        TABLE.by_name.get(name).map(|entry| entry.structure())
    }

    pub(super) fn of(s_type: vk::StructureType) -> Option<&'static Self> {
        TABLE.by_type.get(&s_type).map(|entry| entry.structure())
    }

    pub(super) fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }
}

/// The size of a structure in a `pNext` chain, if the table has it.
pub(crate) fn size_of_link(s_type: vk::StructureType) -> Option<usize> {
    Structure::of(s_type).map(|structure| structure.size)
}

/// The name and the further words of each line that begins with `kind`.
pub(crate) fn lines_of(kind: &str) -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    TEXT.lines().filter_map(move |line| {
        let mut words = line.strip_prefix(kind)?.split_whitespace();
        Some((words.next()?, words.collect()))
    })
}

/// The line of one structure. It is read on first use, since an application uses few, and waits while it starts.
struct Entry {
    /// What follows the keyword.
    line: &'static str,
    is_union: bool,
    structure: OnceLock<Structure>,
}

#[derive(Default)]
struct Table {
    by_name: HashMap<&'static str, &'static Entry>,
    by_type: HashMap<vk::StructureType, &'static Entry>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    let lines = TEXT.lines().filter_map(|line| line.split_once(' ')).skip_while(|it| it.0 == "#");
    for (keyword, line) in lines.take_while(|it| ["struct", "union"].contains(&it.0)) {
        let entry = Entry { line, is_union: keyword == "union", structure: OnceLock::new() };
        let entry = &*Box::leak(Box::new(entry));
        let (name, s_type) = numbered(line.split(' ').next().unwrap_or_default());
        table.by_name.insert(name, entry);
        table.by_type.extend(s_type.map(|it| (vk::StructureType::from_raw(it), entry)));
    }
    table
});

/// Splits `NAME` or `NAME=NUMBER`.
fn numbered<T: std::str::FromStr>(word: &'static str) -> (&'static str, Option<T>) {
    word.split_once('=').map_or((word, None), |(name, number)| (name, number.parse().ok()))
}

impl Entry {
    fn structure(&self) -> &Structure {
        self.structure.get_or_init(|| self.read())
    }

    fn read(&self) -> Structure {
        let mut words = self.line.split(' ');
        let (name, s_type) = numbered(words.next().unwrap_or_default());
        let (mut size, mut align) = match s_type {
            Some(_) => (size_of::<vk::BaseInStructure<'_>>(), align_of::<usize>()),
            None => (0, 1),
        };
        let mut members = Vec::new();
        for word in words {
            let (name, kind) = word.split_once(':').unwrap_or((word, "u32"));
            let ((name, selection), kind) = (numbered(name), TABLE.kind(kind));
            let (own_size, own_align) = kind.size_and_align();
            let offset = if self.is_union { 0 } else { size.next_multiple_of(own_align) };
            (size, align) = (size.max(offset + own_size), align.max(own_align));
            members.push(Member { name, offset, kind, selection });
        }
        let (s_type, size) =
            (s_type.map(vk::StructureType::from_raw), size.next_multiple_of(align));
        Structure { name, s_type, size, align, members }
    }
}

impl Table {
    fn kind(&self, text: &'static str) -> Kind {
        let split = |text: &'static str, open: char| match text.split_once(open) {
            Some((before, within)) => (before, Some(&within[..within.len() - 1])),
            None => (text, None),
        };
        if let Some(pointee) = text.trim_start_matches('?').strip_prefix('*') {
            let (to, count) = split(pointee, '[');
            let count = count.map(|count| match count.strip_suffix("/32") {
                Some(member) => Count { member, divisor: 32 },
                None => Count { member: count, divisor: 1 },
            });
            return Kind::Pointer {
                to: self.kind(to).into(),
                count,
                may_dangle: text.starts_with('?'),
            };
        }
        if let (item, Some(length)) = split(text, '[') {
            return Kind::Array(
                self.kind(item).into(),
                length.parse().expect("a length is a number"),
            );
        }
        match split(text, '<') {
            ("u8", _) => Kind::Unsigned(1),
            ("u16", _) => Kind::Unsigned(2),
            ("u32", _) => Kind::Unsigned(4),
            ("u64", _) => Kind::Unsigned(8),
            ("usize", _) => Kind::Unsigned(size_of::<usize>()),
            ("i32", _) => Kind::Signed,
            ("f32", _) => Kind::Float,
            ("handle", _) => Kind::Handle,
            ("text", _) => Kind::Text,
            ("opaque", _) => Kind::Opaque,
            (name, selector) if self.by_name[name].is_union => {
                Kind::Union { of: self.by_name[name].structure(), selector }
            }
            (name, _) => Kind::Inline(self.by_name[name].structure()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{TABLE, TEXT};
    use std::path::PathBuf;
    use std::process::Command;

    fn headers() -> PathBuf {
        PathBuf::from(std::env::var_os("CI_TOOLS").expect("source .ci/install")).join("vulkan")
    }

    #[test]
    #[ignore = "needs the Vulkan headers and Python"]
    fn the_table_is_that_of_the_registry_and_has_the_offsets_of_the_c_compiler() {
        let mut generate = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/generate-table"));
        let generated =
            generate.arg(headers().join("share/vulkan/registry/vk.xml")).output().unwrap();
        assert!(generated.stdout == TEXT.as_bytes(), "run layer/generate-table");

        let header =
            std::fs::read_to_string(headers().join("include/vulkan/vulkan_core.h")).unwrap();
        let (mut program, mut count) =
            ("#include <vulkan/vulkan_core.h>\n#include <stddef.h>\n".to_owned(), 0);
        for (name, it) in
            TABLE.by_name.iter().filter(|(name, _)| header.contains(&format!("}} {name};")))
        {
            let it = it.structure();
            program += &format!("_Static_assert(sizeof({name}) == {}, \"\");\n", it.size);
            for member in &it.members {
                program += &format!(
                    "_Static_assert(offsetof({name}, {}) == {}, \"\");\n",
                    member.name, member.offset
                );
            }
            count += 1;
        }
        let source = tempfile::NamedTempFile::with_suffix(".c").unwrap();
        std::fs::write(&source, program).unwrap();
        let mut compile = Command::new("cc");
        compile.arg("-fsyntax-only").arg("-I").arg(headers().join("include")).arg(source.path());
        assert!(compile.status().unwrap().success() && count > 380, "{count}");
    }
}
