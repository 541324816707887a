@group(0) @binding(0) var<storage, read_write> state: array<u32>;

@compute @workgroup_size(8)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    state[id.x % 8u] = id.x;
}
