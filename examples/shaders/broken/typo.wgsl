// Fails in parse: `colour` is not declared.

@fragment
fn main(@location(0) color: vec4<f32>) -> @location(0) vec4<f32> {
    return colour * 0.5;
}
