// Each number of four digits is used once, so that a test can tell where generated code came from.
#include "tone.slang"

RWStructuredBuffer<uint> cells;

uint scramble(uint seed)
{
    // A gap, so that lines here and in the output drift apart.

    return (seed * 7001u) ^ 7002u;
}

[shader("compute")]
[numthreads(8, 1, 1)]
void main(uint3 thread : SV_DispatchThreadID)
{
    uint value = cells[thread.x] + 7003u;
    if (value > 7004u)
    {
        cells[thread.z] = scramble(value) - 7005u;
    }
    for (uint round = 0; round < thread.y; round++)
    {
        value = tone(value) * 7006u;
    }
    cells[thread.x] = value | 7007u;
}
