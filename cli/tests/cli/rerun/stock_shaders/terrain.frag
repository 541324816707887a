#version 460
#extension GL_GOOGLE_include_directive : require
#include "layers.glsl"
#include "sky.glsl"
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 0) out vec4 color;

void main() {
    vec3 ground = vec3(0.0);
    for (int layer = 0; layer < LAYERS; layer++) {
        ground += weight(layer, position.y, normal) * texture(layers[layer], position.xz * 0.1).rgb;
    }
#ifdef DECALS
    ground = blend(decal, ground, position.xz);
#endif
    color = vec4(hazy(ground * skyLight(normalize(normal)), length(position)), 1.0);
}
