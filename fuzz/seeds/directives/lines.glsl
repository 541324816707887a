#version 150
#line 3 1
float a; /* #line 9
*/ # 4294967295 "dir\\a \"b\".h" 2
#line 20 "tone.slang" // é
void main() {}
