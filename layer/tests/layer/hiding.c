/* The driver DRIVER, less one extension. Debian's ffmpeg takes that for a promise that timeline
 * semaphores can be exported, and so fails on a new lavapipe, with or without our layer. */
#include <dlfcn.h>
#include <string.h>

typedef struct { char name[256]; unsigned version; } extension;
typedef void *(*lookup)(void *, const char *);

static int (*list)(void *, const char *, unsigned *, extension *);

static int list_without_it(void *device, const char *layer, unsigned *count, extension *all) {
    int result = list(device, layer, count, all);
    for (unsigned at = 0; all && at < *count; at++)
        if (!strcmp(all[at].name, "VK_KHR_external_semaphore_fd")) strcpy(all[at].name, "VK_TEST_hidden");
    return result;
}

static void *real(const char *name) { return dlsym(dlopen(DRIVER, RTLD_NOW), name); }

int vk_icdNegotiateLoaderICDInterfaceVersion(unsigned *version) {
    return ((int (*)(unsigned *))real(__func__))(version);
}

void *vk_icdGetPhysicalDeviceProcAddr(void *instance, const char *name) { return ((lookup)real(__func__))(instance, name); }

void *vk_icdGetInstanceProcAddr(void *instance, const char *name) {
    void *found = ((lookup)real(__func__))(instance, name);
    if (!found || strcmp(name, "vkEnumerateDeviceExtensionProperties")) return found;
    list = found;
    return list_without_it;
}
