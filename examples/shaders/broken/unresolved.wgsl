// Fails in emit: nothing gives the pipeline constant a value.

override gain: f32;

@fragment
fn main() -> @location(0) vec4<f32> {
    return vec4(gain);
}
