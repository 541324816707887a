// Adds up the lights that reach each cell of a grid.

struct Grid {
    size: vec2<u32>,
    light_count: u32,
    falloff: f32,
}

struct Light {
    position: vec2<f32>,
    power: f32,
    kind: u32,
}

struct Cell {
    colour: vec4<f32>,
    hits: u32,
}

@group(0) @binding(0) var<uniform> grid: Grid;
@group(0) @binding(1) var<storage> lights: array<Light>;
@group(0) @binding(2) var<storage, read_write> cells: array<Cell>;

const NEAREST: f32 = 1e-3;
const CORNERS = array<vec2<f32>, 2>(vec2(-0.5, -0.5), vec2(0.5, 0.5));

/* The strength of a light /* of any kind */ at a point. */
fn strength(light: Light, point: vec2<f32>, falloff: f32) -> f32 {
    let offset = light.position - point;
    let reach = max(length(offset), NEAREST);
    return light.power / pow(reach, falloff);
}

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= grid.size.x || id.y >= grid.size.y {
        return;
    }
    let index = id.y * grid.size.x + id.x;
    let centre = vec2<f32>(id.xy) + 0.5;
    var total = 0.0;
    for (var i = 0u; i < grid.light_count; i++) {
        let light = lights[i];
        switch light.kind >> 1u {
            case 0u, 1u: {
                let corner = centre + CORNERS[i & 1u];
                total += strength(light, corner, grid.falloff) * corner.x;
            }
            default: {
                if light.power < 0.0 {
                    continue;
                } else if light.power > 1.0 {
                    cells[index].hits += 1u;
                } else {
                    total -= light.power;
                }
            }
        }
    }
    cells[index].colour = vec4(vec3(total), 1.0);
}
