float scale(float x, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) sum += i & 1 ? x * i : -x;
    return sum;
}

kernel void add(global float *a, global const float *b, int n) {
    int i = get_global_id(0);
    a[i] = n == 1 ? a[i] + b[i] : scale(b[i], n);
}

kernel void raise(global int *a, int n) {
    for (int i = 0; i < n; i++) a[i] += n * n;
}
