struct Particle
{
    float3 position;
    float3 velocity;
    float age;
};

cbuffer Frame : register(b0)
{
    float4x4 view;
    float3 gravity;
    float elapsed;
};

RWStructuredBuffer<Particle> particles : register(u1);
static const float bounces[3] = { 0.9, 0.5, 0.1 };

float3 advance(float3 value, float3 rate, float time)
{
    return value + rate * time;
}

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID)
{
    Particle particle = particles[id.x];
    particle.velocity = advance(particle.velocity, gravity, elapsed);
    [loop]
    for (int i = 0; i < 3; i++)
    {
        if (particle.position.y < 0.0)
        {
            particle.velocity.y *= -bounces[i];
        }
    }
    particle.position = mul(view, float4(particle.position, 1.0)).xyz;
    particles[id.x] = particle;
}
