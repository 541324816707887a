/* A stand-in for a Vulkan driver with NV checkpoints and VK_EXT_device_fault. Commands run as they
 * are recorded, until double_hang. The fault is filled in by another thread. Defines: INCOMPLETE,
 * CRASH, and BUFFER_MARKER, with which a barrier or a fill aborts. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef uint32_t u32;
typedef uint64_t u64;
#define HEAD u32 type; void *next
typedef struct { HEAD; u32 addresses, vendors; u64 binary; } Counts;
typedef struct { u32 type; u64 address, precision; } Address;
typedef struct { char text[256]; u64 code, data; } Vendor;
typedef struct { HEAD; char text[256]; Address *addresses; Vendor *vendors; char *binary; } Fault;
typedef struct { HEAD; u32 stage; void *marker; } Checkpoint;
typedef struct { HEAD; u32 fault, binary; } Features;
typedef struct { HEAD; u64 size; u32 index; } Allocation;

static u32 memory[1 << 15], hung;
static void *reached;
static const char report[] = "========== umr_waves ==========\nNo active waves!\n";

void double_hang(void) { hung = 1; }

static int succeed(void) { return 0; }
static int extensions(void *device, void *layer, u32 *count, char (*out)[260]) {
    const char *names[] = {"VK_EXT_device_fault", "VK_NV_device_diagnostic_checkpoints", "VK_NV_device_diagnostics_config",
#ifdef BUFFER_MARKER
        "VK_AMD_buffer_marker",
#endif
    };
    for (*count = 0; *count < sizeof names / sizeof *names; ++*count) if (out) strcpy(out[*count], names[*count]);
    return 0;
}
static void features(void *device, Features *out) { out = out->next, out->fault = out->binary = 1; }
static void memory_types(void *device, u32 *out) { out[0] = 2, out[1] = 1, out[3] = 6; }
static void requirements(void *device, u64 buffer, u64 *out) { out[0] = sizeof memory, out[2] = 3; }
static int allocate(void *device, Allocation *info, void *a, u64 *out) { return *out = 1, info->index == 1 ? 0 : -2; }
static int map(void *device, u64 m, u64 offset, u64 size, u32 flags, void **out) { return *out = memset(memory, 0xEE, sizeof memory), 0; }
static void fill(void *commands, u64 buffer, u64 offset, u64 size, u32 value) { if (!hung) memory[offset / 4] = value; }
void double_write_marker(void *commands, u32 stage, u64 buffer, u64 offset, u32 value) {
    /* The top of the pipe at a start, and the bottom at an end. */
    if (stage != (value & 1 ? 0x2000 : 1)) abort();
    fill(commands, buffer, offset, 4, value);
}
static void set_checkpoint(void *commands, void *marker) { if (!hung) reached = marker; }
static void checkpoints(void *queue, u32 *count, Checkpoint *out) {
    *count = 1;
    if (out) out->stage = 1, out->marker = reached;
}

static void *describe(void *to) {
    Fault *out = to;
    u32 header[14] = {56, 1, 0x1002, 0x73bf, 7};
    strcpy(out->text, "page fault");
    out->addresses[0] = (Address){2, 0xFFFF800012345678u, 0x1000};
    out->addresses[1] = (Address){6, 0x4000, 0};
    /* No NUL ends this one. */
    memset(out->vendors->text, 'v', 256), out->vendors->code = 0x11, out->vendors->data = 0x22;
    memcpy(out->binary, header, 56), memcpy(out->binary + 56, report, sizeof report);
    return NULL;
}
static int fault(void *device, Counts *counts, Fault *out) {
    pthread_t thread;
#ifdef CRASH
    abort();
#endif
    if (out) pthread_create(&thread, NULL, describe, out), pthread_join(thread, NULL);
    counts->addresses = 2, counts->vendors = 1, counts->binary = 56 + sizeof report;
#ifdef INCOMPLETE
    return 5;
#endif
    return 0;
}

void *double_address(void *owner, const char *name) {
    const struct { const char *name; void *function; } all[] = {
#ifdef BUFFER_MARKER
        {"vkCmdWriteBufferMarkerAMD", double_write_marker}, {"vkCmdPipelineBarrier", abort},
        {"vkCmdFillBuffer", abort}, {"vkCmdSetCheckpointNV", abort},
#endif
        {"vkGetDeviceProcAddr", double_address}, {"vkEnumerateDeviceExtensionProperties", extensions},
        {"vkGetPhysicalDeviceFeatures2", features}, {"vkGetPhysicalDeviceMemoryProperties", memory_types},
        {"vkGetBufferMemoryRequirements", requirements}, {"vkAllocateMemory", allocate}, {"vkMapMemory", map},
        {"vkCmdFillBuffer", fill}, {"vkCmdSetCheckpointNV", set_checkpoint},
        {"vkGetQueueCheckpointDataNV", checkpoints}, {"vkGetDeviceFaultInfoEXT", fault},
    };
    for (u32 at = 0; at < sizeof all / sizeof *all; at++) if (!strcmp(all[at].name, name)) return all[at].function;
    return succeed;
}
