// Moves particles under gravity and a few attractors, and bounces them off the walls of a box.
// It is valid WGSL, on which naga 31 panics. docs/reducing.md finds out why.

struct Particle {
    position: vec3f,
    age: f32,
    velocity: vec3f,
    mass: f32,
}

struct Attractor {
    position: vec3f,
    strength: f32,
}

struct Scene {
    gravity: vec3f,
    time_step: f32,
    half_size: vec3f,
    lifetime: f32,
    drag: f32,
    restitution: f32,
    seed: u32,
    attractor_count: u32,
    attractors: array<Attractor, 4>,
}

@group(0) @binding(0) var<uniform> scene: Scene;
@group(0) @binding(1) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(2) var<storage, read_write> bounces: atomic<u32>;

fn hash(value: u32) -> u32 {
    var mixed = (value ^ (value >> 15u)) * 0x2c1b3c6du;
    mixed = (mixed ^ (mixed >> 12u)) * 0x297a2d39u;
    return mixed ^ (mixed >> 15u);
}

fn random(state: ptr<function, u32>) -> f32 {
    *state = hash(*state);
    return f32(*state >> 8u) / 8388608.0 - 1.0;
}

fn spawn(index: u32) -> Particle {
    var state = index ^ scene.seed;
    let direction = vec3f(random(&state), 1.0, random(&state));
    return Particle(vec3f(0.0), 0.0, normalize(direction) * 4.0, 1.5 + random(&state));
}

fn force_on(particle: Particle) -> vec3f {
    var force = scene.gravity * particle.mass - particle.velocity * scene.drag;
    for (var i = 0u; i < scene.attractor_count; i++) {
        let offset = scene.attractors[i].position - particle.position;
        let distance_squared = max(dot(offset, offset), 0.01);
        force += normalize(offset) * scene.attractors[i].strength / distance_squared;
    }
    return force;
}

fn bounce(position: vec3f, velocity: ptr<function, vec3f>) {
    let is_outside = abs(position) > scene.half_size;
    if any(is_outside) {
        *velocity = select(*velocity, -*velocity * scene.restitution, is_outside);
        atomicAdd(&bounces, 1u);
    }
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&particles) {
        return;
    }
    var particle = particles[id.x];
    particle.age += scene.time_step;
    if particle.age > scene.lifetime {
        particle = spawn(id.x);
    }
    particle.velocity += force_on(particle) / particle.mass * scene.time_step;
    particle.position += particle.velocity * scene.time_step;
    bounce(particle.position, &particle.velocity);
    particle.position = clamp(particle.position, -scene.half_size, scene.half_size);
    particles[id.x] = particle;
}
