// A horizontal five-tap blur over a row-major image.

struct Image {
    width: u32,
    height: u32,
}

@group(0) @binding(0) var<uniform> image: Image;
@group(0) @binding(1) var<storage, read> source: array<vec4<f32>>;
@group(0) @binding(2) var<storage, read_write> blurred: array<vec4<f32>>;

const WEIGHTS = array<f32, 5>(0.0625, 0.25, 0.375, 0.25, 0.0625);

fn texel(x: i32, y: u32) -> vec4<f32> {
    let column = u32(clamp(x, 0, i32(image.width) - 1));
    return source[y * image.width + column];
}

// Nothing calls this, so compaction removes it.
fn luminance(color: vec3<f32>) -> f32 {
    return dot(color, vec3(0.2126, 0.7152, 0.0722));
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= image.width || id.y >= image.height {
        return;
    }
    var sum = vec4(0.0);
    for (var tap = 0; tap < 5; tap++) {
        sum += WEIGHTS[tap] * texel(i32(id.x) + tap - 2, id.y);
    }
    blurred[id.y * image.width + id.x] = sum;
}
