// One directional light on a textured mesh.

struct Scene {
    view_projection: mat4x4<f32>,
    light: vec3<f32>,
    ambient: f32,
}

struct Varyings {
    @builtin(position) position: vec4<f32>,
    @location(0) normal: vec3<f32>,
    @location(1) uv: vec2<f32>,
}

@group(0) @binding(0) var<uniform> scene: Scene;
@group(0) @binding(1) var albedo: texture_2d<f32>;
@group(0) @binding(2) var linear: sampler;

@vertex
fn vertex(@location(0) position: vec3<f32>, @location(1) normal: vec3<f32>, @location(2) uv: vec2<f32>) -> Varyings {
    return Varyings(scene.view_projection * vec4(position, 1.0), normal, uv);
}

@fragment
fn fragment(in: Varyings) -> @location(0) vec4<f32> {
    let unused_rim = (1.0 - in.normal.z) * (1.0 - in.normal.z) * 0.75;
    let diffuse = max(dot(normalize(in.normal), scene.light), 0.0);
    let color = textureSample(albedo, linear, in.uv);
    return vec4(color.rgb * diffuse + color.rgb * scene.ambient, color.a);
}
