/* A host that links nothing of ours. It is linked with loading_pass.c, as a file or a shared object. */
#define _POSIX_C_SOURCE 200809L
#include "toy.h"
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#ifndef MARKS
#define MARKS 0
#endif

static const shaderdump_declaration fast = SHADERDUMP_DECLARE_FLAG("fast", "", 0),
                                    unroll = SHADERDUMP_DECLARE_INT("unroll", 8, "", 0);
static const shaderdump_declaration *const declarations[] = {&fast, &unroll, NULL};
static shaderdump_registry dumps = SHADERDUMP_REGISTRY("MYCC_", declarations, MARKS);

bool lower(toy *ir);
void switch_on(void);

/* Prints the IR, the flag, the option, and whether the other file found the shader. */
static void compile(void) {
    toy ir = {1};
    shaderdump_shader *sh;
    bool is_found;
    errno = EDOM;
    sh = SHADERDUMP_BEGIN_IN(&dumps, "blur", "txt", "1", 1);
    SHADERDUMP_BIND(sh, &ir);
    is_found = lower(&ir);
    EXPECT(errno == EDOM && !dlerror());
    printf("%d %d %d %d\n", ir.value, SHADERDUMP_FLAG(sh, "fast"), (int)SHADERDUMP_INT_OPTION(sh, &unroll), is_found);
    SHADERDUMP_FINISH(sh);
}

static pthread_barrier_t start;

static void *race(void *unused) {
    pthread_barrier_wait(&start);
    compile();
    return unused;
}

static void threads(void) {
    pthread_t all[8];
    pthread_barrier_init(&start, NULL, 8);
    for (int at = 0; at < 8; at++) EXPECT(!pthread_create(&all[at], NULL, race, NULL));
    for (int at = 0; at < 8; at++) pthread_join(all[at], NULL);
}

/* Each registry has been found idle before code switches it on. */
static void from_code(void) {
    compile();
    EXPECT(!SHADERDUMP_IS_ON(SHADERDUMP_DEFAULT));
    switch_on();
    printf("%d\n", SHADERDUMP_IS_ON(SHADERDUMP_DEFAULT));
    printf("%d\n", shaderdump_set(&dumps, "OPT_UNROLL", "2"));
    compile();
}

/* Any call of dlopen would replace or clear the pending error. */
static void pending_error(void) {
    toy ir = {1};
    const char *error;
    EXPECT(!dlopen("/absent.so", RTLD_NOW));
    shaderdump_set_build_id(&dumps, "abc");
    shaderdump_begin_run(&dumps);
    EXPECT(!SHADERDUMP_IS_ON(&dumps) && !SHADERDUMP_CURRENT() && !shaderdump_cache_key(&dumps) && !lower(&ir));
    error = dlerror();
    EXPECT(error && strstr(error, "absent.so"));
}

static void only_registry(void) {
    EXPECT(!dlopen("/absent.so", RTLD_NOW) && !SHADERDUMP_IS_ON(&dumps) && dlerror());
}

static void unread_stderr(void) {
    int ends[2];
    EXPECT(!pipe(ends) && !close(ends[0]) && dup2(ends[1], 2) == 2);
    compile();
}

int main(int argc, char **argv) {
    SCENE(compile); SCENE(threads); SCENE(from_code); SCENE(pending_error);
    SCENE(only_registry); SCENE(unread_stderr);
    return 2;
}
