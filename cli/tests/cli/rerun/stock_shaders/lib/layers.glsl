#ifndef LAYERS_GLSL
#define LAYERS_GLSL
#include "./sky.glsl"
layout(binding = 0) uniform sampler2D layers[LAYERS];

float weight(int layer, float height, vec3 normal) {
    float band = 1.0 - abs(height / 100.0 - float(layer));
    if (layer == 0) {
        return max(band, 1.0 - normal.y);
    }
    return clamp(band, 0.0, 1.0) * normal.y;
}

#ifdef DECALS
struct Decal { sampler2D image; vec2 origin; float opacity; };
uniform Decal decal;

vec3 blend(Decal over, vec3 under, vec2 at) {
    vec4 texel = texture(over.image, at - over.origin);
    return mix(under, texel.rgb, texel.a * over.opacity);
}
#endif
#endif
