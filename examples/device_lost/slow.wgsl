@group(0) @binding(0) var<storage, read_write> state: array<u32>;

// Long but finite. Two loops, since lavapipe cuts any one loop short.
@compute @workgroup_size(8)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    var value = state[id.x % 8u];
    for (var outer = 0u; outer < 200u; outer++) {
        for (var inner = 0u; inner < 200u; inner++) {
            value = (value ^ (value >> 7u)) * 1664525u + inner;
        }
    }
    state[id.x % 8u] = value;
}
