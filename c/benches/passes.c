/* The host of benches/cost/passes.rs, in C: 120 passes in about 3 ms. Prints the median time of a
 * compile with nothing set, with FAIL_DUMP_PATH, and with fail_reuse_files too, in milliseconds. */
#define _POSIX_C_SOURCE 200809L
#include <shaderdump.h>
#include <string.h>
#include <time.h>

enum { PASSES = 120, NAMES = 40, INSTRUCTIONS = 3000, VISITS = 2, MODES = 3, ROUNDS = 501 };

typedef struct instruction {
    size_t next;
    uint64_t value, rest_of_the_cache_line[6];
} instruction;

static instruction ir[INSTRUCTIONS];
static char names[NAMES][32], source[20000];
static volatile uint64_t observed;

static bool visit(bool changes) {
    size_t at = 0;
    uint64_t sum = 0;
    for (int count = 0; count < VISITS * INSTRUCTIONS; count++) {
        sum = (sum << 5 | sum >> 59) ^ ir[at].value;
        at = ir[at].next;
    }
    observed = sum;
    ir[0].value += changes;
    return changes;
}

/* Failure capture alone prints no IR. */
static void print(const void *lent, shaderdump_writer *out) { (void)lent, (void)out, abort(); }
static const shaderdump_printer printer = SHADERDUMP_TEXT_PRINTER("nir", print);

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double time_a_compile(shaderdump_registry *registry, size_t input_size) {
    const double start = now_ms();
    shaderdump_shader *sh = SHADERDUMP_BEGIN_IN(registry, "shader", "glsl", source, input_size);
    bool progress = false;
    for (int pass = 0; pass < PASSES; pass++)
        SHADERDUMP_OPT_PASS(sh, &printer, names[pass % NAMES], ir, progress, visit(pass % 15 < 2));
    SHADERDUMP_FINISH(sh);
    observed = progress;
    return now_ms() - start;
}

static int by_size(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void) {
    static shaderdump_registry modes[MODES] = {
        SHADERDUMP_REGISTRY("PLAIN", NULL, SHADERDUMP_WITHOUT_ENVIRONMENT),
        SHADERDUMP_REGISTRY("CAPTURE", NULL, SHADERDUMP_WITHOUT_ENVIRONMENT),
        SHADERDUMP_REGISTRY("REUSE", NULL, SHADERDUMP_WITHOUT_ENVIRONMENT)};
    static double times[MODES][ROUNDS];
    if (shaderdump_set(&modes[1], "FAIL_DUMP_PATH", "capture") || shaderdump_set(&modes[2], "FAIL_DUMP_PATH", "reuse") ||
        shaderdump_set(&modes[2], "FLAGS", "fail_reuse_files"))
        return 1;
    memset(source, 'x', sizeof source);
    for (int name = 0; name < NAMES; name++) snprintf(names[name], sizeof *names, "nir_opt_number_%d", name);
    /* Sattolo's shuffle gives one cycle through all instructions. */
    for (size_t at = 0; at < INSTRUCTIONS; at++) ir[at].next = at;
    for (size_t at = INSTRUCTIONS - 1; at > 0; at--) {
        const size_t other = (size_t)rand() % at, next = ir[at].next;
        ir[at].next = ir[other].next;
        ir[other].next = next;
    }
    for (int round = 0; round < ROUNDS; round++) {
        const size_t input_size = 2000 + (size_t)rand() % (sizeof source - 2000);
        const int first = rand() % MODES;
        for (int turn = first; turn < first + MODES; turn++)
            times[turn % MODES][round] = time_a_compile(&modes[turn % MODES], input_size);
    }
    for (int mode = 0; mode < MODES; mode++) {
        qsort(times[mode], ROUNDS, sizeof(double), by_size);
        printf("%f ", times[mode][ROUNDS / 2]);
    }
    return 0;
}
