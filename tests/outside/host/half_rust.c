/* The C half of a driver whose other half is half_rust.rs. */
#define SHADERDUMP_NAME(function) half_##function
#include "shaderdump.h"

void rust_pass(int *value);
void rust_compile(void (*c_pass)(int *));

static void print(const void *ir, shaderdump_writer *out) { shaderdump_printf(out, "%d", *(const int *)ir); }
static const shaderdump_printer printer = SHADERDUMP_TEXT_PRINTER("ir", print);

static void c_pass(int *value) { SHADERDUMP_PASS_V(SHADERDUMP_CURRENT(), &printer, "in-c", value, ++*value); }

static void ends_what_it_borrowed(int *value) {
    SHADERDUMP_FINISH(SHADERDUMP_CURRENT());
    c_pass(value);
}

static int compile(const char *name, int value) {
    shaderdump_shader *sh = SHADERDUMP_BEGIN(name, "txt", "", 0);
    c_pass(&value);
    rust_pass(&value);
    c_pass(&value);
    SHADERDUMP_FINISH(sh);
    return value;
}

int main(void) {
    printf("%d ", compile("small", 1));
    printf("%d\n", compile("large", 100));
    rust_compile(ends_what_it_borrowed);
    return 0;
}
