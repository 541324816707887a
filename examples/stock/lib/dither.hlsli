#ifndef DITHER_HLSLI
#define DITHER_HLSLI

#define LEVELS ((1 << DITHER_BITS) - 1)

uint scramble(uint2 pixel) {
    uint bits = pixel.x * 73856093u ^ pixel.y * 19349663u;
    for (int round = 0; round < 2; round++) {
        bits = (bits ^ (bits >> 15)) * 2654435761u;
    }
    return bits;
}

float3 dither(float3 color, uint2 pixel) {
    float offset = float(scramble(pixel) & 255u) / 255.0;
    return floor(color * LEVELS + offset) / LEVELS;
}

#endif
