#ifndef GRADE_HLSLI
#define GRADE_HLSLI
#include "color.hlsli"

cbuffer Grade : register(b3) {
    float3x3 mixer;
    float3 lift;
    float saturation;
};

// The gain of each channel by itself.
float3 gains() {
    return mixer._m00_m11_m22;
}

float3 grade(float3 light) {
    float3 mixed = QUALITY > 1 ? mul(mixer, light) : light * gains();
    return lerp(luminance(mixed).xxx, mixed, saturation) + lift;
}

#endif
