// Counts bytes into 256 bins, first in workgroup memory.

@group(0) @binding(0) var<storage, read> words: array<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 256>;

var<workgroup> local_bins: array<atomic<u32>, 256>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    if id.x < arrayLength(&words) {
        for (var shift = 0u; shift < 32u; shift += 8u) {
            atomicAdd(&local_bins[(words[id.x] >> shift) & 255u], 1u);
        }
    }
    workgroupBarrier();
    atomicAdd(&bins[lane], atomicLoad(&local_bins[lane]));
}
