/* An IR of one number, for C and C++. */
#include <shaderdump.h>
#include <string.h>

#define EXPECT(condition) \
    ((condition) ? (void)0 : ((void)fprintf(stderr, "line %d: not %s\n", __LINE__, #condition), exit(9)))

typedef struct toy {
    int value;
} toy;

static inline int value_of(const void *ir) {
    toy copy;
    memcpy(&copy, ir, sizeof copy);
    return copy.value;
}

static inline void print_toy(const void *ir, shaderdump_writer *out) {
    shaderdump_printf(out, "%d\n", value_of(ir));
}

static inline bool verify_toy(const void *ir, shaderdump_writer *why) {
    if (value_of(ir) < 0) shaderdump_printf(why, "%d is negative", value_of(ir));
    return value_of(ir) >= 0;
}

static inline bool add(toy *ir, int amount) {
    ir->value += amount;
    return amount != 0;
}

static const shaderdump_printer printer = SHADERDUMP_VERIFIED_TEXT_PRINTER("toy", print_toy, verify_toy);

/* LeakSanitizer cannot see what stays in a table that is still reachable, so this weighs the heap. */
#ifdef WEIGHED
#ifdef __cplusplus
extern "C"
#endif
size_t __sanitizer_get_current_allocated_bytes(void);

static inline int play(void (*scene)(void)) {
    size_t before = 0;
    for (int round = 0; round < 60; round++) {
        if (round == 10) before = __sanitizer_get_current_allocated_bytes();
        scene();
    }
    EXPECT(__sanitizer_get_current_allocated_bytes() < before + 400);
    return 0;
}
#else
static inline int play(void (*scene)(void)) { return scene(), 0; }
#endif

#define SCENE(name) if (argc == 2 && !strcmp(argv[1], #name)) return play(name)
