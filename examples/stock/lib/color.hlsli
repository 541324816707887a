#ifndef COLOR_HLSLI
#define COLOR_HLSLI

static const float WHITE_POINT = 11.2;

float luminance(float3 color) {
    return dot(color, float3(0.2126, 0.7152, 0.0722));
}

float3 compress(float3 light) {
    float before = luminance(light);
    float after = before * (1.0 + before / (WHITE_POINT * WHITE_POINT)) / (1.0 + before);
    return light * (after / max(before, 0.0001));
}

float3 toDisplay(float3 color) {
    return pow(saturate(color), 1.0 / 2.2);
}

#endif
