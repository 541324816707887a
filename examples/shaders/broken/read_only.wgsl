// Fails in validate: it writes to a read-only buffer.

@group(0) @binding(0) var<storage, read> counts: array<u32>;

@compute @workgroup_size(1)
fn main() {
    counts[0] = 1u;
}
