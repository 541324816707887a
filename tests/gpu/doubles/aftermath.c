/* A stand-in for NVIDIA's library, written from its public interface. It calls back from threads
 * of its own. Defines choose a fault: OLD_MARKERS, NO_DUMP, BAD_DECODER. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef uint32_t u32;
typedef uint64_t u64;
typedef void (*SetData)(const void *, u32);
typedef void (*OnData)(const void *, u32, void *);
typedef void (*Lookup)(const void *, SetData, void *);
typedef struct { const char *data; u32 size; } Code;
enum { OK = 1 };
#define BAD(code) (0xBAD00000u | (code))
#define API(name) u32 GFSDK_Aftermath_##name

static OnData on_dump, on_debug_info;
static void (*on_description)(void (*)(u32, const char *), void *);
static void *on_marker, *user;
static atomic_uint status, enabled;
static u64 marker;
static char dump[4096], json[4096];

API(EnableGpuCrashDumps)(u32 version, u32 apis, u32 flags, OnData d, OnData i, void *describe, void *m, void *u) {
#ifndef VERSION
#define VERSION 0x217
#endif
    if (version != VERSION) return BAD(1);
    if (!(apis & 2) || !d) return BAD(4);
    if (atomic_exchange(&enabled, 1)) return BAD(9);
    on_dump = d, on_debug_info = i, on_description = describe, on_marker = m, user = u;
    return OK;
}
API(DisableGpuCrashDumps)(void) { enabled = 0; return OK; }
API(GetCrashDumpStatus)(u32 *out) { return *out = status, OK; }
API(GetShaderDebugInfoIdentifier)(u32 v, const void *data, u32 size, u64 *id) { return id[0] = 0xAB, id[1] = size, OK; }
API(GetShaderHashSpirv)(u32 v, const Code *code, u64 *hash) { return *hash = 0xFFFFFFFFFFFFFF00u | code->size, OK; }
API(GetShaderDebugNameSpirv)(u32 v, const Code *full, const Code *stripped, char *name) {
    return snprintf(name, 128, "name-%u-%u", full->size, stripped->size), OK;
}

static void add_description(u32 key, const char *text) { sprintf(dump + strlen(dump), "%x=%.40s;", key, text); }
static void add_marker(const void *text, u32 size) { sprintf(dump + strlen(dump), "marker=%.*s;", (int)size, (const char *)text); }

static void *hand_over_debug_info(void *unused) { return on_debug_info("debug info", 10, user), unused; }

static void *collect(void *unused) {
    pthread_t other;
    status = 3;
    on_description(add_description, user);
#ifdef OLD_MARKERS
    const void *text = NULL;
    u32 size = 0;
    ((void (*)(const void *, u32, void *, const void **, u32 *))on_marker)((void *)marker, 0, user, &text, &size);
    add_marker(text, size);
#else
    if (on_marker) ((void (*)(const void *, u32, void *, SetData))on_marker)((void *)marker, 0, user, add_marker);
#endif
    pthread_create(&other, NULL, hand_over_debug_info, NULL);
    on_dump(dump, strlen(dump), user);
    pthread_join(other, NULL);
    status = 4;
    return unused;
}

/* For the test: the GPU crashes at a marker. */
void double_crash(u64 at) {
    pthread_t thread;
    marker = at;
#ifdef NO_DUMP
    return;
#endif
    pthread_create(&thread, NULL, collect, NULL);
    pthread_detach(thread);
}
u32 double_is_enabled(void) { return enabled; }

static void add_found(const void *data, u32 size) { sprintf(json + strlen(json), ", \"%.*s\"", (int)size, (const char *)data); }

API(GpuCrashDump_CreateDecoder)(u32 v, const void *data, u32 size, void **decoder) {
    return size == strlen(dump) && !memcmp(data, dump, size) ? (*decoder = dump, OK) : BAD(4);
}
API(GpuCrashDump_DestroyDecoder)(void *decoder) { return OK; }
API(GpuCrashDump_GenerateJSON)(void *decoder, u32 flags, u32 format, Lookup info, Lookup shader, Lookup source, void *u, u32 *size) {
#ifdef BAD_DECODER
    return BAD(4);
#endif
    u64 id[2] = {0xAB, 10}, hash = 0xFFFFFFFFFFFFFF08u, unknown = 3;
    char name[128] = "name-4-8";
    strcpy(json, "[\"found\"");
    info(id, add_found, u);
    shader(&hash, add_found, u);
    shader(&unknown, add_found, u);
    source(name, add_found, u);
    return *size = strlen(strcat(json, "]")) + 1, OK;
}
API(GpuCrashDump_GetJSON)(void *decoder, u32 size, char *buffer) { return memcpy(buffer, json, size), OK; }
