/* Every call site, in C and in C++. Whatever only a site uses has "marker" in its name. */
#ifdef __cplusplus
#include <shaderdump.hpp>
#define NONE nullptr
#else
#include <shaderdump.h>
#define NONE NULL
#endif

static volatile int result;

static bool work(int amount) {
    result = result + amount;
    return result > 2;
}

#ifdef PLAIN
int main(void) {
    bool progress = false;
    if (work(1)) progress = true;
    if (work(2)) progress = true;
    work(3), work(4), work(5), work(6), work(7);
    work(8);
    printf("%d %d\n", result, progress);
    return 0;
}
#else
static void print(const void *ir, shaderdump_writer *out) { shaderdump_write(out, ir, 1); }
static void print_to_file(const void *ir, FILE *file) { fwrite(ir, 1, 1, file); }
static bool verify(const void *ir, shaderdump_writer *why) { return ir && why; }

static const shaderdump_printer text = SHADERDUMP_TEXT_PRINTER("marker", print);
static const shaderdump_printer to_file = SHADERDUMP_FILE_PRINTER("marker", print_to_file);
static const shaderdump_printer binary = SHADERDUMP_BINARY_PRINTER("marker", print);
static const shaderdump_printer verified_text = SHADERDUMP_VERIFIED_TEXT_PRINTER("marker", print, verify);
static const shaderdump_printer verified_binary = SHADERDUMP_VERIFIED_BINARY_PRINTER("marker", print, verify);

static const shaderdump_declaration flag = SHADERDUMP_DECLARE_FLAG("marker_flag", "marker", 0);
static const shaderdump_declaration type = SHADERDUMP_DECLARE_DUMP_TYPE("marker_type", "marker", SHADERDUMP_PER_PASS);
static const shaderdump_declaration number = SHADERDUMP_DECLARE_INT("marker_number", 8, "marker", 0);
static const shaderdump_declaration choice = SHADERDUMP_DECLARE_BOOL("marker_choice", false, "marker", 0);
static const shaderdump_declaration words = SHADERDUMP_DECLARE_TEXT("marker_words", NONE, "marker", 0);
static const shaderdump_declaration path = SHADERDUMP_DECLARE_PATH("marker_path", NONE, "marker", 0);
static const shaderdump_declaration higher = SHADERDUMP_DECLARE_HIGHER_IS_BETTER("marker");
static const shaderdump_declaration denied = SHADERDUMP_DECLARE_DENIED_PROGRAM("marker");
static const shaderdump_declaration *const all[] = {&flag, &type, &number, &choice, &words, &path, &higher, &denied, NONE};
static shaderdump_registry dumps = SHADERDUMP_REGISTRY("marker", all, SHADERDUMP_OWN_PREFIX_ONLY);

int main(void) {
    const char marker_ir = 0;
    const int marker_count = 3;
    size_t marker_size = 0;
    bool progress = false;
    shaderdump_shader *sh = SHADERDUMP_BEGIN_IN(&dumps, "marker", "marker", &marker_ir, 1);
    shaderdump_shader *second = SHADERDUMP_BEGIN("marker", "marker", &marker_ir, 1);
    shaderdump_shader *third = SHADERDUMP_BEGIN_VARIANT(&dumps, "marker", "marker", &marker_ir, 1, "marker %d", marker_count);
    shaderdump_shader *part = SHADERDUMP_PART(SHADERDUMP_CURRENT(), "marker");
    shaderdump_step entered = SHADERDUMP_ENTER(part), stage = SHADERDUMP_OPEN_STAGE(sh, "marker"), pass;
    SHADERDUMP_PASS(sh, &text, "marker", &marker_ir, progress, work(1));
    SHADERDUMP_OPT_PASS(sh, &binary, "marker", &marker_ir, progress, work(2));
    SHADERDUMP_PASS_V(sh, &verified_text, "marker", &marker_ir, work(3));
    SHADERDUMP_OPT_PASS_V(sh, &verified_binary, "marker", &marker_ir, work(4));
    SHADERDUMP_STAGE(sh, "marker", work(5));
    SHADERDUMP_STAGE_WITH_IR(sh, &text, "marker", &marker_ir, work(6));
    pass = SHADERDUMP_OPEN_OPT_PASS(sh, &text, "marker", &marker_ir);
    if (pass != SHADERDUMP_SKIPPED) work(7);
    SHADERDUMP_CLOSE_PASS(pass, &text, &marker_ir, SHADERDUMP_CHANGED);
    pass = SHADERDUMP_OPEN_PASS(sh, &text, "marker", &marker_ir);
    SHADERDUMP_CLOSE(pass);
    SHADERDUMP_CLOSE(stage);
    SHADERDUMP_CLOSE(entered);
    SHADERDUMP_ATTACH(sh, "marker", "marker", &marker_ir, 1);
    SHADERDUMP_DUMP(sh, "marker_type", "marker", "marker", &marker_ir, 1);
    SHADERDUMP_DUMP_IR(sh, &text, "marker_type", "marker", &marker_ir);
    SHADERDUMP_BIND(sh, &marker_ir);
    SHADERDUMP_DUMP_IR(SHADERDUMP_OF(&marker_ir), &to_file, "marker_type", "marker", &marker_ir);
    SHADERDUMP_MESSAGE(sh, "marker");
    SHADERDUMP_WARNING(sh, "marker %d", marker_count);
    SHADERDUMP_COUNT(sh, "marker", marker_count);
    SHADERDUMP_METRIC(sh, "marker", marker_size);
    SHADERDUMP_FAIL(second, "marker");
    SHADERDUMP_FAIL_AT(second, marker_size, "marker %d", marker_count);
    SHADERDUMP_FAIL_FROM(second, "marker", marker_count, 0, "marker");
    SHADERDUMP_FAIL_WITH_IR(second, &text, &marker_ir, "marker");
    SHADERDUMP_FAIL_WITH_IR_FROM(second, &text, &marker_ir, "marker", marker_count, 0, "marker");
    SHADERDUMP_RECOVER(second);
    SHADERDUMP_UNWIND(second);
    if (SHADERDUMP_FLAG(sh, "marker_flag") || SHADERDUMP_WANTS(sh, "marker_type") || SHADERDUMP_BOOL_OPTION(sh, &choice) ||
        SHADERDUMP_TEXT_OPTION(sh, &words) || SHADERDUMP_CACHE_KEY(sh) || SHADERDUMP_FOLDER(sh) ||
        SHADERDUMP_FAILURE_FOLDER(sh) || SHADERDUMP_OVERRIDE(sh, "marker", "marker", &marker_size) ||
        SHADERDUMP_OVERRIDE_TEXT(sh, "marker", "marker") || SHADERDUMP_IS_ON(&dumps) || SHADERDUMP_IS_LIVE(sh))
        work(100);
    work(SHADERDUMP_INT_OPTION(sh, &number) == 8 ? 8 : 0);
    SHADERDUMP_FINISH(part);
    SHADERDUMP_DROP(third);
    SHADERDUMP_FINISH(second);
    SHADERDUMP_FINISH(sh);
    printf("%d %d\n", result, progress);
    return 0;
}
#endif
