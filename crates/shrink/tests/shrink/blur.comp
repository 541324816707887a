#version 450
#extension GL_EXT_control_flow_attributes : enable
#define RADIUS 3
#define WEIGHT(d) \
    (1.0 / (1.0 + float((d) * (d))))

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, rgba8) uniform image2D picture;
layout(std140, binding = 1) uniform Settings {
    vec2 direction;
    float gain;
} settings;
layout(std430, binding = 2) buffer Counts {
    uint bright;
    uint dark;
};

/* Comments do /* not nest here. */
#if RADIUS > 2
vec4 fetch(ivec2 at, int distance) {
#else
vec4 fetch(ivec2 at, const int distance) {
#endif
    ivec2 offset = ivec2(settings.direction * float(distance));
    return imageLoad(picture, at + offset) * WEIGHT(distance);
}

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    vec4 sum = vec4(0.0);
    [[unroll]] for (int i = -RADIUS; i <= RADIUS; ++i)
        sum += fetch(at, i);
    float level = sum.r > sum.g ? sum.r : sum.g;
    do {
        if (level > 0.5) atomicAdd(bright, 1u);
        else atomicAdd(dark, 1u);
        level *= 0.5;
    } while (level > 1.0);
    imageStore(picture, at, sum * settings.gain);
}
