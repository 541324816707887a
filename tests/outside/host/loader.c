/* Loads the driver, steers it through shaderdump.h and unloads it, twice. */
#include "shaderdump.h"
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPECT(call, wanted) \
    if ((got = (call)) != (wanted)) printf("line %d gave %d\n", __LINE__, got), exit(1)
#define LOAD(name) __typeof__(shaderdump_##name) *name = dlsym(library, "shaderdump_" #name)

static int (*compile)(int);
static pthread_barrier_t turn;

/* Ends only after the library is closed, so any thread-local destructor must still be there. */
static void *outlive(void *result) {
    *(int *)result = compile(5);
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    return NULL;
}

int main(int argc, char **argv) {
    int got, from_thread, ends[2];
    /* With a third argument, stderr is a pipe that nobody reads: SIGPIPE must not kill us. */
    if (argc > 3 && (pipe(ends) || close(ends[0]) || dup2(ends[1], 2) < 0)) return 2;
    pthread_barrier_init(&turn, NULL, 2);
    for (int round = 0; round < 2; round++) {
        void *library = dlopen(argv[1], RTLD_NOW);
        if (!library) return puts(dlerror()), 2;
        LOAD(set_option); LOAD(set_flag); LOAD(set_dump_location); LOAD(set_corpus); LOAD(set_output_folder);
        compile = dlsym(library, "driver_compile");
        if (set_corpus("nightly") == SHADERDUMP_STRIPPED) {
            EXPECT(set_option("scale", "2"), SHADERDUMP_STRIPPED);
            EXPECT(compile(7), 7);
            return puts("stripped"), 0;
        }
        EXPECT(set_option(NULL, "1"), SHADERDUMP_NULL_ARGUMENT);
        EXPECT(set_option("scale", NULL), SHADERDUMP_NULL_ARGUMENT);
        EXPECT(set_flag(NULL, 1), SHADERDUMP_NULL_ARGUMENT);
        EXPECT(set_dump_location(NULL, 0), SHADERDUMP_NULL_ARGUMENT);
        EXPECT(set_corpus(NULL), SHADERDUMP_NULL_ARGUMENT);
        EXPECT(set_output_folder(NULL), SHADERDUMP_NULL_ARGUMENT);
        EXPECT(set_option("scael", "1"), SHADERDUMP_UNKNOWN_NAME);
        EXPECT(set_flag("\xff", 1), SHADERDUMP_UNKNOWN_NAME);
        EXPECT(set_dump_location("isa_txet", 0), SHADERDUMP_UNKNOWN_NAME);
        EXPECT(set_option("scale", "fast"), SHADERDUMP_BAD_VALUE);
        EXPECT(set_option("scale", "99999999999"), SHADERDUMP_BAD_VALUE);
        EXPECT(set_dump_location("isa_text", 256 | SHADERDUMP_LOC_FILE), SHADERDUMP_BAD_VALUE);
        EXPECT(set_corpus("\xff"), SHADERDUMP_BAD_VALUE);

        EXPECT(set_option("SCALE", "0x3"), SHADERDUMP_OK);
        EXPECT(set_flag("negate", 1), SHADERDUMP_OK);
        EXPECT(set_flag("time-stats-sum", 1), SHADERDUMP_OK);
        EXPECT(set_dump_location("isa_text", SHADERDUMP_LOC_FILE | SHADERDUMP_LOC_ODS), SHADERDUMP_OK);
        EXPECT(set_output_folder(argv[2]), SHADERDUMP_OK);

        pthread_t thread;
        pthread_create(&thread, NULL, outlive, &from_thread);
        pthread_barrier_wait(&turn);
        EXPECT(dlclose(library), 0);
        pthread_barrier_wait(&turn);
        pthread_join(thread, NULL);
        EXPECT(from_thread, -15);
    }
    return puts("steered"), 0;
}
