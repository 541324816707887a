int bias = 3;
struct Pair { int count; float sum; };

static float scale(float x, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) {
        if (i & 1) sum += x * i;
        else sum -= x;
    }
    return sum;
}

int pick(struct Pair *pair, int n) {
    switch (n) {
    case 1: case 5: return bias;
    case 2: pair->count++; break;
    default: pair->sum = scale(pair->sum, n);
    }
    return 0;
}

void fill(float *out, int n) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < i; j++) out[i * n + j] = scale(out[i], n);
}
