#ifndef SKY_GLSL
#define SKY_GLSL
const vec3 HORIZON = vec3(0.7, 0.8, 0.9);

vec3 skyLight(vec3 normal) { return mix(HORIZON, vec3(0.3, 0.5, 1.0), max(normal.y, 0.0)); }

vec3 hazy(vec3 color, float depth) { return mix(HORIZON, color, exp(-depth * 0.002)); }
#endif
