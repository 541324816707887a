//! Makes and finds SPIR-V modules for tests.
//!
//! The tests of `shaderdump-shrink` and of the command include this file by its path.

#![allow(dead_code, reason = "each test binary uses only a part of this file")]

use crate::shared;
use naga::back::spv::Options;
use naga::valid::{ModuleInfo, Validator};
use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::Op;
use shaderdump_format::spirv::MAGIC;
use shaderdump_spirv::{Module, Names};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The words of a module that is written out in a test.
#[derive(Clone)]
pub struct Words(pub Vec<u32>);

impl Words {
    pub fn new(generator: u32) -> Self {
        Self(vec![MAGIC, 0x0001_0000, generator << 16, 100, 0])
    }

    /// Appends an instruction, and returns its byte offset.
    pub fn op(&mut self, op: impl Into<u32>, operands: &[u32]) -> usize {
        let offset = self.0.len() * 4;
        self.0.push((operands.len() as u32 + 1) << 16 | op.into());
        self.0.extend(operands);
        offset
    }

    pub fn op_with_text(&mut self, op: Op, operands: &[u32], text: impl AsRef<[u8]>) {
        let mut bytes = text.as_ref().to_vec();
        bytes.resize(bytes.len() / 4 * 4 + 4, 0);
        let words = bytes.chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap()));
        self.op(op, &operands.iter().copied().chain(words).collect::<Vec<_>>());
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|word| word.to_le_bytes()).collect()
    }
}

/// Assembles instructions such as `%sum = IAdd %int %a %b`, which end at a `;` or with their line.
/// An operand is an id, or else a number for one word.
pub fn assemble(text: &str) -> Words {
    let (mut module, mut names) = (Words::new(0), Vec::new());
    for line in text.split([';', '\n']).filter(|line| !line.trim().is_empty()) {
        let mut tokens = Vec::from_iter(line.split_whitespace());
        let result = (tokens.get(1) == Some(&"=")).then(|| tokens.drain(..2).next().unwrap());
        let name = tokens.remove(0);
        let entry = INSTRUCTION_TABLE.iter().find(|entry| entry.opname == name).expect(name);
        if let Some(result) = result {
            tokens.insert(usize::from(entry.operands[0].kind == OperandKind::IdResultType), result);
        }
        let words = tokens.into_iter().map(|token| {
            if !token.starts_with('%') {
                return token.parse::<i64>().expect(token) as u32;
            }
            if !names.contains(&token) {
                names.push(token);
            }
            names.iter().position(|name| *name == token).unwrap() as u32 + 1
        });
        module.op(entry.opcode, &Vec::from_iter(words));
    }
    module.0[3] = names.len() as u32 + 1;
    module
}

/// A compute shader whose first block starts with `body`. `%n` and `%c` are an integer and a
/// condition that are not known, and `%out` points into a buffer. `rest` follows the function.
pub fn compute_shader(body: &str, rest: &str) -> Vec<u8> {
    let text = format!(
        "Capability 1; MemoryModel 0 1; EntryPoint 5 %main 1852399981 0; ExecutionMode %main 17 1 1 1
        Decorate %block 3; MemberDecorate %block 0 35 0; Decorate %buffer 33 0; Decorate %buffer 34 0
        %void = TypeVoid; %bool = TypeBool; %int = TypeInt 32 1; %vec = TypeVector %int 2
        %block = TypeStruct %int; %block* = TypePointer 2 %block; %shared* = TypePointer 2 %int
        %int* = TypePointer 7 %int; %vec* = TypePointer 7 %vec; %private* = TypePointer 6 %int
        %plain = TypeFunction %void; %takes = TypeFunction %void %int*
        %0 = Constant %int 0; %1 = Constant %int 1; %-1 = Constant %int -1; %40 = Constant %int 40
        %true = ConstantTrue %bool; %undef = Undef %vec
        %buffer = Variable %block* 2; %global = Variable %private* 6
        %main = Function %void 0 %plain; %entry = Label
        %x = Variable %int* 7; %v = Variable %vec* 7
        %out = AccessChain %shared* %buffer %0; %n = Load %int %out; %c = SLessThan %bool %n %40
        {body}; Return; FunctionEnd; {rest}"
    );
    assemble(&text).bytes()
}

/// The listing of `bytes`, with bare ids.
pub fn listing(bytes: &[u8]) -> String {
    shaderdump_spirv::listing::print(&Module::read(bytes), &Names::default()).text
}

/// The lines of the listing after the header.
pub fn lines(module: &Words) -> Vec<String> {
    listing(&module.bytes()).lines().skip(3).map(|line| line.trim().to_owned()).collect()
}

pub fn validated(module: &naga::Module) -> Option<ModuleInfo> {
    Validator::new(Default::default(), Default::default()).validate(module).ok()
}

pub fn compile_wgsl(source: &str, options: &Options<'_>) -> Words {
    let module = naga::front::wgsl::parse_str(source).unwrap();
    Words(naga::back::spv::write_vec(&module, &validated(&module).unwrap(), options, None).unwrap())
}

/// A shader with functions, branches, a loop and names, as naga writes it.
pub fn compiled() -> Words {
    let source = "
        @group(0) @binding(0) var<storage, read_write> data: array<f32>;
        fn scale(x: f32) -> f32 { return sqrt(x) * 2.5; }
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) at: u32) {
            var sum = 0.0;
            for (var i = 0; i < 4; i++) { sum += scale(data[i]) - data[at]; }
            switch i32(at) { case -3: { sum = -sum; } default: { sum *= sum; } }
            data[at] = sum;
        }";
    compile_wgsl(source, &Options::default())
}

pub const SAMPLES: &str = "data/vulkan-samples";

/// The modules in a folder of `shared` and below it, sorted by path.
pub fn modules(folder: &str) -> Vec<PathBuf> {
    let mut folders = vec![shared::path(folder)];
    let mut found = Vec::new();
    while let Some(folder) = folders.pop() {
        let entries = fs::read_dir(&folder).unwrap_or_else(|error| panic!("{folder:?}: {error}"));
        for path in entries.map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "spv") {
                found.push(path);
            }
        }
    }
    assert!(!found.is_empty(), "no modules in {folder}");
    found.sort();
    found
}

/// Runs the command `line` on `files`. Returns its standard output, or its standard error if it
/// fails.
pub fn tool(line: &str, files: &[&Path]) -> Result<Vec<u8>, String> {
    let mut words = line.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).args(files).output().unwrap();
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
    }
}
