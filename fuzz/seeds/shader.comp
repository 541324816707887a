#version 450
#extension GL_GOOGLE_cpp_style_line_directive : enable
layout(binding = 0) buffer Data { int mode; double value; };
void main() {
#line 7 "tone.glsl"
    switch (mode) { case -1: value = sqrt(value) * 0.5; }
}
