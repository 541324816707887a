// Turns a frame of linear light into the colours of the display.
#include "color.hlsli"
#include "grade.hlsli"
#include "dither.hlsli"

Texture2D<float4> scene : register(t0);
RWTexture2D<float4> frame : register(u1);

cbuffer View : register(b2) {
    uint2 size;
    float exposure;
    float vignette;
};

float darkening(uint2 pixel) {
    float2 fromCentre = float2(pixel) / float2(size) - 0.5;
    return 1.0 - vignette * dot(fromCentre, fromCentre);
}

[numthreads(8, 8, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    if (any(id.xy >= size)) {
        return;
    }
    float3 light = scene[id.xy].rgb * exposure * darkening(id.xy);
    float3 color = toDisplay(compress(grade(light)));
#if DITHER_BITS > 0
    color = dither(color, id.xy);
#endif
#ifdef OPAQUE
    frame[id.xy] = float4(color, 1.0);
#else
    frame[id.xy].rgb = color;
#endif
}
