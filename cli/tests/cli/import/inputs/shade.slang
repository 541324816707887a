RWStructuredBuffer<float> data;

float scale(float x, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) {
        if ((i & 1) != 0) sum += x * i;
        else sum -= x;
    }
    return sum;
}

[shader("compute")] [numthreads(1, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    switch (id.y) {
    case 1: data[0] = 1; break;
    default: data[id.x] = scale(data[id.x], int(id.z));
    }
}
