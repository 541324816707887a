/* Call sites with nothing switched on. `idle SITE COUNT` runs one, and `idle` lists them. */
#include <shaderdump.h>
#include <string.h>

/* It comes from outside each function, as in a real compiler. */
typedef struct given {
    shaderdump_shader *sh;
    int ir;
    bool progress;
} given;

/* Keeps the optimiser from serving all the sites of a function with one test. */
#define FORGET(value) __asm__ volatile("" : "+r"(value) : : "memory")

__attribute__((noinline)) bool work(given *g) {
    FORGET(g);
    return g->ir == 1;
}

static void print(const void *ir, shaderdump_writer *out) { shaderdump_write(out, ir, sizeof(int)); }
static const shaderdump_printer printer = SHADERDUMP_BINARY_PRINTER("ir", print);
static const shaderdump_declaration unroll = SHADERDUMP_DECLARE_INT("unroll", 8, "", 0);

/* A function, how many call sites its code holds, the function without them, and that code. */
#define SITES(X) \
    X(bare, 0, bare, work(g)) \
    X(tested, 0, bare, if (work(g)) g->progress = true) \
    X(constant, 0, bare, work(g); int64_t value = 8; FORGET(value)) \
    X(BEGIN_and_FINISH, 2, bare, shaderdump_shader *sh = SHADERDUMP_BEGIN("name", "bin", &g->ir, 4); work(g); SHADERDUMP_FINISH(sh)) \
    X(PART_and_FINISH, 2, bare, shaderdump_shader *part = SHADERDUMP_PART(g->sh, "main"); work(g); SHADERDUMP_FINISH(part)) \
    X(OPEN_STAGE_and_CLOSE, 2, bare, shaderdump_step step = SHADERDUMP_OPEN_STAGE(g->sh, "parse"); work(g); SHADERDUMP_CLOSE(step)) \
    X(ENTER_and_CLOSE, 2, bare, shaderdump_step step = SHADERDUMP_ENTER(g->sh); work(g); SHADERDUMP_CLOSE(step)) \
    X(CURRENT_and_COUNT, 2, bare, work(g); SHADERDUMP_COUNT(SHADERDUMP_CURRENT(), "removed", g->ir)) \
    X(STAGE, 1, bare, SHADERDUMP_STAGE(g->sh, "parse", work(g))) \
    X(PASS, 1, tested, SHADERDUMP_PASS(g->sh, &printer, "lower", &g->ir, g->progress, work(g))) \
    X(OPT_PASS, 1, tested, SHADERDUMP_OPT_PASS(g->sh, &printer, "dce", &g->ir, g->progress, work(g))) \
    X(DUMP, 1, bare, work(g); SHADERDUMP_DUMP(g->sh, "isa_bc", "code", "bin", &g->ir, 4)) \
    X(MESSAGE, 1, bare, work(g); SHADERDUMP_MESSAGE(g->sh, "now %d", g->ir)) \
    X(COUNT, 1, bare, work(g); SHADERDUMP_COUNT(g->sh, "removed", g->ir)) \
    X(FAIL, 1, bare, work(g); SHADERDUMP_FAIL(g->sh, "bad %d", g->ir)) \
    X(INT_OPTION, 1, constant, work(g); int64_t value = SHADERDUMP_INT_OPTION(g->sh, &unroll); FORGET(value))

/* Each function holds eight, which share its prologue as in real code. */
#define ONCE(...) { FORGET(g); __VA_ARGS__; }
#define DEFINE(name, sites, baseline, ...) \
    __attribute__((noinline)) void site_##name(given *g) { \
        ONCE(__VA_ARGS__) ONCE(__VA_ARGS__) ONCE(__VA_ARGS__) ONCE(__VA_ARGS__) \
        ONCE(__VA_ARGS__) ONCE(__VA_ARGS__) ONCE(__VA_ARGS__) ONCE(__VA_ARGS__) \
    }
SITES(DEFINE)

int main(int argc, char **argv) {
    given g = {SHADERDUMP_BEGIN("name", "bin", "", 0), 0, false};
#define RUN(name, sites, baseline, ...) \
    if (argc != 3) printf("%s %d %s\n", #name, sites, #baseline); \
    else if (!strcmp(argv[1], #name)) for (int left = atoi(argv[2]); left > 0; left--) site_##name(&g);
    SITES(RUN)
    return SHADERDUMP_IS_LIVE(g.sh);
}
