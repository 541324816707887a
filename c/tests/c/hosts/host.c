/* Each scene is one way in which a C compiler uses the library. The argument chooses one. */
#define _POSIX_C_SOURCE 200809L
#include "toy.h"
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static shaderdump_shader *begin(const char *name) { return SHADERDUMP_BEGIN(name, "txt", "1\n", 2); }

/* parity.rs does the same in Rust. */
static void whole(void) {
    static const uint32_t words[] = {0x07230203, 0x10000, 0, 1, 0};
    shaderdump_shader *sh = SHADERDUMP_BEGIN_VARIANT(SHADERDUMP_DEFAULT, "whole", "txt", "1\n", 2, "simd%d", 16);
    shaderdump_shader *part;
    shaderdump_step step;
    toy ir = {0};
    bool progress = false;
    SHADERDUMP_STAGE(sh, "parse", ir.value = 1);
    SHADERDUMP_DUMP_IR(sh, &printer, "translated_ir_text", "translated", &ir);
    step = SHADERDUMP_OPEN_STAGE(sh, "optimize");
    SHADERDUMP_OPT_PASS(sh, &printer, "add", &ir, progress, add(&ir, 10));
    SHADERDUMP_OPT_PASS(sh, &printer, "add", &ir, progress, add(&ir, 100));
    SHADERDUMP_PASS(sh, &printer, "idle", &ir, progress, add(&ir, 0));
    SHADERDUMP_OPT_PASS_V(sh, &printer, "double", &ir, ir.value *= 2);
    SHADERDUMP_WARNING(sh, "spilled %d", 3);
    SHADERDUMP_CLOSE(step);
    step = SHADERDUMP_OPEN_PASS(sh, &printer, "try", &ir);
    SHADERDUMP_CLOSE_PASS(step, &printer, NULL, SHADERDUMP_ABANDONED);
    part = SHADERDUMP_PART(sh, "shade");
    step = SHADERDUMP_ENTER(part);
    SHADERDUMP_PASS_V(SHADERDUMP_CURRENT(), &printer, "add", &ir, add(&ir, 1000));
    SHADERDUMP_CLOSE(step);
    SHADERDUMP_FINISH(part);
    SHADERDUMP_COUNT(sh, "inlined", 2);
    SHADERDUMP_METRIC(sh, "size", ir.value);
    SHADERDUMP_DUMP(sh, "isa_bc", "code", "spv", words, sizeof words);
    SHADERDUMP_DUMP(sh, "isa_text", "code", "asm", "mov\n", 4);
    SHADERDUMP_FINISH(sh);
    printf("%d %d\n", ir.value, progress);
}

static jmp_buf way_out;

/* As in Mesa, the IR is gone when the handler runs. */
static bool jump(toy *ir, bool reports) {
    ir->value = 7;
    if (reports) SHADERDUMP_FAIL_WITH_IR_FROM(SHADERDUMP_CURRENT(), &printer, ir, __FILE__, __LINE__, 1, "unhandled opcode %u\n", 99u);
    free(ir);
    longjmp(way_out, 1);
}

static void lower(shaderdump_shader *sh, bool reports) {
    const shaderdump_printer on_the_stack = printer;
    toy *ir = calloc(1, sizeof *ir);
    bool progress = false;
    (void)SHADERDUMP_OPEN_STAGE(sh, "optimize");
    SHADERDUMP_PASS(sh, &on_the_stack, "lower", ir, progress, jump(ir, reports));
    exit(8 + progress);
}

static shaderdump_shader *jump_out_of(const char *name, bool reports) {
    shaderdump_shader *volatile sh = begin(name);
    SHADERDUMP_ATTACH(sh, "options", "txt", "-O2", 3);
    if (!setjmp(way_out)) lower(sh, reports);
    return sh;
}

static void jumps(void) {
    shaderdump_shader *volatile sh = jump_out_of("reported", true);
    toy ir = {5};
    SHADERDUMP_FAIL(sh, "giving up");
    if (SHADERDUMP_IS_LIVE(sh)) puts(shaderdump_failure_folder(sh));
    SHADERDUMP_FINISH(sh);

    sh = jump_out_of("silent", false);
    SHADERDUMP_FINISH(sh);

    sh = jump_out_of("late", false);
    SHADERDUMP_UNWIND(sh);
    SHADERDUMP_FAIL(sh, "out of memory");
    SHADERDUMP_FINISH(sh);

    sh = jump_out_of("recovered", false);
    SHADERDUMP_UNWIND(sh);
    SHADERDUMP_PASS_V(sh, &printer, "retry", &ir, add(&ir, 1));
    SHADERDUMP_FINISH(sh);

    sh = jump_out_of("withdrawn", true);
    SHADERDUMP_RECOVER(sh);
    SHADERDUMP_PASS_V(sh, &printer, "retry", &ir, add(&ir, 1));
    SHADERDUMP_FINISH(sh);

    /* Nobody finishes this part. */
    sh = begin("in-part");
    if (!setjmp(way_out)) lower(SHADERDUMP_PART(sh, "shade"), true);
    SHADERDUMP_FINISH(sh);
    EXPECT(!SHADERDUMP_CURRENT());
}

static void caught_within(void) {
    shaderdump_shader *volatile sh = begin("caught");
    volatile shaderdump_step attempt = SHADERDUMP_OPEN_STAGE(sh, "attempt");
    if (!setjmp(way_out)) lower(sh, false);
    SHADERDUMP_CLOSE(attempt);
    SHADERDUMP_FINISH(sh);
}

static toy *cloned(toy *old) {
    toy *copy = malloc(sizeof *copy);
    copy->value = old->value + 1;
    free(old);
    return copy;
}

static void fail_after_a_clone(void) {
    shaderdump_shader *sh = begin("cloned");
    toy *ir = calloc(1, sizeof *ir);
    shaderdump_step outer = SHADERDUMP_OPEN_PASS(sh, &printer, "outer", ir);
    SHADERDUMP_PASS_V(sh, &printer, "clone", ir, ir = cloned(ir));
    SHADERDUMP_FAIL_WITH_IR(sh, &printer, ir, "no");
    SHADERDUMP_CLOSE_PASS(outer, &printer, ir, SHADERDUMP_DONE);
    SHADERDUMP_FINISH(sh);
    free(ir);
}

/* Reading a page that is gone is fatal, where reading freed memory may go unnoticed. */
static bool give_up(shaderdump_shader *sh, toy *ir) {
    EXPECT(!mprotect(ir, 4096, PROT_NONE));
    SHADERDUMP_FAIL(sh, "out of registers");
    return true;
}

static void lend_to_give_up(shaderdump_shader *sh, toy *ir, bool *progress) {
    SHADERDUMP_PASS(sh, &printer, "ra", ir, *progress, give_up(sh, ir));
}

static shaderdump_shader *delegating;

static void *give_up_on_a_worker(void *ir) {
    give_up(delegating, ir);
    return NULL;
}

static void delegate(void *ir) {
    pthread_t worker;
    EXPECT(!pthread_create(&worker, NULL, give_up_on_a_worker, ir) && !pthread_join(worker, NULL));
}

static void fail_after_free(void) {
    shaderdump_shader *sh = begin("freed");
    bool progress = false;
    void *ir;
    EXPECT(!posix_memalign(&ir, 4096, 4096));
    memset(ir, 0, 4096);
    SHADERDUMP_PASS_V(sh, &printer, "outer", ir, lend_to_give_up(sh, ir, &progress));
    SHADERDUMP_FAIL(sh, "and again");
    SHADERDUMP_FINISH(sh);
    EXPECT(progress && !mprotect(ir, 4096, PROT_READ | PROT_WRITE));

    delegating = begin("delegating");
    SHADERDUMP_PASS_V(delegating, &printer, "ra", ir, delegate(ir));
    SHADERDUMP_FINISH(delegating);
    EXPECT(!mprotect(ir, 4096, PROT_READ | PROT_WRITE));
    free(ir);
}

static void failures(void) {
    shaderdump_shader *sh = begin("emit");
    toy ir = {3};
    fail_after_a_clone();
    SHADERDUMP_STAGE_WITH_IR(sh, &printer, "emit", &ir, SHADERDUMP_FAIL_FROM(sh, "emit.c", 12, 0, "%0300d", 1));
    SHADERDUMP_FINISH(sh);
    sh = begin("given");
    SHADERDUMP_FAIL_WITH_IR(sh, &printer, &ir, "caf\xe9");
    SHADERDUMP_FINISH(sh);
    sh = begin("dropped");
    SHADERDUMP_DROP(sh);
    sh = begin("invalid");
    SHADERDUMP_PASS_V(sh, &printer, "good", &ir, add(&ir, 1));
    SHADERDUMP_PASS_V(sh, &printer, "bad", &ir, add(&ir, -5));
    SHADERDUMP_FINISH(sh);
}

static void crash(void) {
    shaderdump_shader *sh = begin("crash");
    toy ir = {1};
    SHADERDUMP_PASS_V(sh, &printer, "schedule", &ir, raise(SIGKILL));
}

static const shaderdump_declaration no_schedule = SHADERDUMP_DECLARE_FLAG("no_schedule", "Keep the order.", SHADERDUMP_CHANGES_CODE);
static const shaderdump_declaration cfg = SHADERDUMP_DECLARE_DUMP_TYPE("cfg", "The graph.", 0);
static const shaderdump_declaration unroll = SHADERDUMP_DECLARE_INT("unroll", 8, "The most iterations.", SHADERDUMP_CHANGES_CODE);
static const shaderdump_declaration fast = SHADERDUMP_DECLARE_BOOL("fast", true, "Cut corners.", 0);
static const shaderdump_declaration target = SHADERDUMP_DECLARE_TEXT("target", "gfx9", "The chip.", 0);
static const shaderdump_declaration linker = SHADERDUMP_DECLARE_PATH("linker", NULL, "The linker.", 0);
static const shaderdump_declaration occupancy = SHADERDUMP_DECLARE_HIGHER_IS_BETTER("occupancy");
static const shaderdump_declaration *const declared[] = {&no_schedule, &cfg, &unroll, &fast, &target, &linker, &occupancy, NULL};
static shaderdump_registry dumps = SHADERDUMP_REGISTRY("MYCC", declared, 0);

static void settings(void) {
    shaderdump_shader *sh = SHADERDUMP_BEGIN_IN(&dumps, "blur", "txt", "1\n", 2);
    const char *path = SHADERDUMP_TEXT_OPTION(sh, &linker);
    printf("%d %d %d %s %s %d\n", SHADERDUMP_FLAG(sh, "no_schedule"), (int)SHADERDUMP_INT_OPTION(sh, &unroll),
           SHADERDUMP_BOOL_OPTION(sh, &fast), SHADERDUMP_TEXT_OPTION(sh, &target), path ? path : "-",
           SHADERDUMP_CACHE_KEY(sh) != 0);
    SHADERDUMP_DUMP(sh, "cfg", "graph", "dot", "a -> b", 6);
    SHADERDUMP_METRIC(sh, "occupancy", 4);
    SHADERDUMP_FINISH(sh);
}

static void hook(const shaderdump_failure *failure, void *context) {
    printf("%s %s %s: %s %d\n", (char *)context, failure->shader, failure->stage, failure->error, !!failure->folder);
}

static void sink(const char *text, bool is_dump, void *context) {
    printf("%s %d %s\n", (char *)context, is_dump, text);
}

static void steering(void) {
    static const char *const shown[] = {"mycc", "(withheld)", NULL};
    static char for_hook[] = "hook", for_sink[] = "sink";
    shaderdump_shader *sh;
    const char *folder;
    char text[3];
    size_t length = 0;
    unsigned locations = 9;
    bool on = true;
    EXPECT(shaderdump_set_sink(&dumps, sink, for_sink) == SHADERDUMP_OK);
    EXPECT(!SHADERDUMP_BEGIN_IN(&dumps, "idle", "txt", "", 0) && !SHADERDUMP_BEGIN_IN(&dumps, "idle", "txt", "", 0));
    EXPECT(!shaderdump_get_flag(&dumps, "no_schedule", &on) && !on && !shaderdump_cache_key(&dumps));
    EXPECT(!shaderdump_get_option(&dumps, "target", text, sizeof text, &length) && !strcmp(text, "gf") && length == 4);
    EXPECT(!shaderdump_set(&dumps, "FLAGS", "no-schedule") && !shaderdump_get_flag(&dumps, "no_schedule", &on) && on);
    EXPECT(!shaderdump_set(&dumps, "OPT_UNROLL", "0x10") && shaderdump_cache_key(&dumps));
    EXPECT(!shaderdump_get_option(&dumps, "unroll", text, sizeof text, NULL) && !strcmp(text, "16"));
    EXPECT(!shaderdump_should_bypass_cache(&dumps) && !shaderdump_set(&dumps, "DUMP", "cfg:ods"));
    EXPECT(!shaderdump_get_dump_location(&dumps, "cfg", &locations) && locations == SHADERDUMP_LOC_ODS);
    EXPECT(shaderdump_should_bypass_cache(&dumps));
    EXPECT(shaderdump_set(&dumps, "OPT_UNROLL", "many") == SHADERDUMP_BAD_VALUE);
    EXPECT(shaderdump_get_flag(SHADERDUMP_DEFAULT, "no_schedule", &on) == SHADERDUMP_UNKNOWN_NAME);
    EXPECT(!shaderdump_on_failure(&dumps, hook, for_hook) && !shaderdump_set_build_id(&dumps, "abc123"));
    EXPECT(!shaderdump_set_command_line(&dumps, shown) && !shaderdump_set(&dumps, "FAIL_DUMP_PATH", "failures"));
    EXPECT(!shaderdump_set_run_folder(&dumps, "own") && !shaderdump_set(&dumps, "DUMP", "asm_text"));
    EXPECT(!shaderdump_set(&dumps, "SKIP", "absent"));
    shaderdump_begin_run(&dumps);
    sh = SHADERDUMP_BEGIN_IN(&dumps, "blur", "txt", "1\n", 2);
    folder = SHADERDUMP_FOLDER(sh);
    EXPECT(folder && strstr(folder, "/own/blur-"));
    SHADERDUMP_DUMP(sh, "cfg", "graph", "dot", "a -> b", 6);
    SHADERDUMP_STAGE(sh, "parse", SHADERDUMP_FAIL(sh, "no"));
    SHADERDUMP_FINISH(sh);
    shaderdump_note_cache_hit(&dumps, "cached");
    puts("the end");
    shaderdump_end_run(&dumps);
}

static void overrides(void) {
    shaderdump_shader *sh = begin("edited");
    size_t size = 77;
    const char *text = SHADERDUMP_OVERRIDE_TEXT(sh, "input", "txt");
    const uint32_t *words = SHADERDUMP_OVERRIDE(sh, "code", "spv", &size);
    printf("%s %x %zu\n", text ? text : "-", words ? words[0] : 0, size);
    SHADERDUMP_FINISH(sh);
}

static void print_nothing(const void *ir, shaderdump_writer *out) {
    shaderdump_write(out, ir, 1);
    shaderdump_write(out, NULL, 4);
}

static void mistakes(void) {
    static const shaderdump_declaration spaced = SHADERDUMP_DECLARE_FLAG("two words", NULL, 0);
    static const shaderdump_declaration taken = SHADERDUMP_DECLARE_FLAG("DUMPS", NULL, 0);
    static const shaderdump_declaration blank = {0};
    static const shaderdump_declaration *const some_bad[] = {&spaced, &taken, &blank, &fast, NULL};
    static shaderdump_registry sloppy = SHADERDUMP_REGISTRY("SLOPPY", some_bad, 0);
    static const shaderdump_printer zeroed = {0}, partial = SHADERDUMP_TEXT_PRINTER("toy", print_nothing);
    const char *volatile none = NULL;
    shaderdump_shader *sh = SHADERDUMP_BEGIN(none, none, none, 4), *next;
    toy ir = {0};
    char text[4];
    errno = EDOM;
    SHADERDUMP_PASS_V(sh, NULL, "no printer", &ir, add(&ir, 1));
    SHADERDUMP_OPT_PASS_V(sh, &zeroed, "no size", &ir, add(&ir, 1));
    SHADERDUMP_OPT_PASS_V(sh, &printer, none, &ir, add(&ir, 1));
    SHADERDUMP_PASS_V(sh, &printer, "no-ir", NULL, add(&ir, 1));
    SHADERDUMP_PASS_V(sh, &partial, "partial", &ir, add(&ir, 1));
    EXPECT(ir.value == 5);
    SHADERDUMP_DUMP(sh, "isa_txet", "code", "asm", "", 0);
    SHADERDUMP_DUMP(sh, "isa_text", "code", "asm", "", (size_t)-1);
    SHADERDUMP_ATTACH(sh, none, "txt", "", 0);
    SHADERDUMP_COUNT(sh, none, 1);
    EXPECT(!SHADERDUMP_FLAG(sh, "absent") && SHADERDUMP_INT_OPTION(sh, &unroll) == 8);
    EXPECT(!SHADERDUMP_OVERRIDE(sh, "input", "bin", NULL));
    shaderdump_write(NULL, "x", 1);
    shaderdump_close(SHADERDUMP_OPEN_PASS(sh, &printer, "bare", &ir), NULL, SHADERDUMP_DONE);
    shaderdump_close(123456, NULL, SHADERDUMP_DONE);
    shaderdump_close(SHADERDUMP_OPEN_STAGE(sh, "odd"), NULL, 55);
    shaderdump_fail(sh, NULL, NULL, 1000, NULL, 0, NULL);
    SHADERDUMP_FINISH(sh);
    next = begin("next");
    SHADERDUMP_FINISH(sh);
    SHADERDUMP_FAIL(sh, "after the end");
    SHADERDUMP_FAIL((shaderdump_shader *)(void *)&ir, "no handle");
    SHADERDUMP_FINISH(next);
    EXPECT(!SHADERDUMP_BEGIN_IN(NULL, "lost", "txt", "", 0));
    EXPECT(shaderdump_set(NULL, "DUMP", "all") == SHADERDUMP_NULL_ARGUMENT);
    EXPECT(shaderdump_on_failure(&sloppy, NULL, NULL) == SHADERDUMP_NULL_ARGUMENT);
    EXPECT(shaderdump_get_flag(&sloppy, "dumps", NULL) == SHADERDUMP_NULL_ARGUMENT);
    EXPECT(!shaderdump_get_option(&sloppy, "fast", text, sizeof text, NULL) && !strcmp(text, "on"));
    EXPECT(errno == EDOM);
}

static int evaluated;

static const char *noted(const char *text) { return evaluated++, text; }

static void lazy(void) {
    shaderdump_shader *sh = SHADERDUMP_BEGIN(noted("lazy"), "txt", "", 0);
    toy ir = {0};
    SHADERDUMP_OPT_PASS_V(sh, &printer, noted("add"), &ir, add(&ir, 1));
    SHADERDUMP_ATTACH(sh, "options", "txt", noted(""), 0);
    SHADERDUMP_DUMP(sh, "isa_text", "code", "asm", noted(""), 0);
    SHADERDUMP_MESSAGE(sh, "%s", noted(""));
    SHADERDUMP_COUNT(sh, noted("n"), 1);
    SHADERDUMP_METRIC(sh, noted("n"), 1);
    SHADERDUMP_FINISH(sh);
    printf("%d %d\n", evaluated, ir.value);
}

static void *work_on(void *part) {
    toy ir = {0};
    shaderdump_step entered = SHADERDUMP_ENTER(part);
    for (int round = 0; round < 50; round++) SHADERDUMP_PASS_V(SHADERDUMP_CURRENT(), &printer, "add", &ir, add(&ir, 1));
    SHADERDUMP_CLOSE(entered);
    SHADERDUMP_FINISH(part);
    SHADERDUMP_FINISH(NULL);
    return NULL;
}

static void threads(void) {
    static const char *const names[] = {"a", "b", "c", "d"};
    shaderdump_shader *sh = begin("threads");
    pthread_t all[4];
    for (int at = 0; at < 4; at++) EXPECT(!pthread_create(&all[at], NULL, work_on, SHADERDUMP_PART(sh, names[at])));
    for (int at = 0; at < 4; at++) pthread_join(all[at], NULL);
    SHADERDUMP_FINISH(sh);
}

static void forks(void) {
    shaderdump_shader *sh = begin("forked");
    toy ir = {4};
    int status;
    shaderdump_step pass = SHADERDUMP_OPEN_PASS(sh, &printer, "risky", &ir);
    pid_t child = fork();
    if (!child) SHADERDUMP_FAIL_WITH_IR(sh, &printer, &ir, "in the child");
    SHADERDUMP_CLOSE_PASS(pass, &printer, &ir, SHADERDUMP_UNCHANGED);
    SHADERDUMP_FINISH(sh);
    EXPECT(!child || (waitpid(child, &status, 0) == child && status == 0));
}

static void *owner_of(void *ir) { return SHADERDUMP_OF(ir); }

/* This holds with no setting too, where every handle is NULL. */
static void bindings(void) {
    toy ir = {1}, other = {2}, clone = {1};
    shaderdump_shader *none = SHADERDUMP_OF(&ir), *first = begin("first"), *second = begin("second");
    shaderdump_shader *part = SHADERDUMP_PART(second, "main");
    pthread_t thread;
    void *found;
    int status;
    SHADERDUMP_BIND(first, &ir);
    SHADERDUMP_BIND(second, &other);
    SHADERDUMP_BIND(first, NULL);
    EXPECT(SHADERDUMP_OF(&ir) == first && SHADERDUMP_OF(&other) == second);
    EXPECT(!none && !SHADERDUMP_OF(&clone) && !SHADERDUMP_OF(NULL));
    SHADERDUMP_BIND(SHADERDUMP_OF(&ir), &clone);
    EXPECT(SHADERDUMP_OF(&clone) == first && SHADERDUMP_OF(&ir) == first);
    EXPECT(!pthread_create(&thread, NULL, owner_of, &ir) && !pthread_join(thread, &found) && found == first);
    if (!fork()) _exit(SHADERDUMP_OF(&ir) != first);
    EXPECT(wait(&status) > 0 && status == 0);

    SHADERDUMP_BIND(part, &ir);
    SHADERDUMP_FINISH(first);
    EXPECT(SHADERDUMP_OF(&ir) == part && !SHADERDUMP_OF(&clone));
    SHADERDUMP_BIND(SHADERDUMP_NO_SHADER, &other);
    SHADERDUMP_BIND(second, &clone);
    SHADERDUMP_BIND(first, &clone);
    EXPECT(!SHADERDUMP_OF(&other) && !SHADERDUMP_OF(&clone));
    SHADERDUMP_FINISH(second);
    EXPECT(!SHADERDUMP_OF(&ir));
}

static void print_lines(const void *ir, FILE *file) {
    for (int line = 0; line < value_of(ir); line++) fprintf(file, "%d\n", line);
}

static void file_printer(void) {
    static const shaderdump_printer lines = SHADERDUMP_FILE_PRINTER("toy", print_lines);
    const toy empty = {0}, large = {5000};
    shaderdump_shader *sh = begin("printed");
    SHADERDUMP_DUMP_IR(sh, &lines, "translated_ir_text", "empty", &empty);
    SHADERDUMP_DUMP_IR(sh, &lines, "translated_ir_text", "large", &large);
    SHADERDUMP_FINISH(sh);
}

int main(int argc, char **argv) {
    SCENE(whole); SCENE(jumps); SCENE(caught_within); SCENE(failures); SCENE(crash); SCENE(settings);
    SCENE(steering); SCENE(overrides); SCENE(mistakes); SCENE(lazy); SCENE(threads); SCENE(forks);
    SCENE(fail_after_free); SCENE(bindings); SCENE(file_printer);
    return 2;
}
