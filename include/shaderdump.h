/* shaderdump for C99: dumps, failing shaders and settings for a shader compiler.
 *
 * This file is the reference, and docs/c.md is the guide. C++17 can use shaderdump.hpp.
 *
 * A compiler calls the macros in capitals. With NDEBUG, they expand to just the bodies of passes
 * and stages, and the program needs no library, unless SHADERDUMP_RELEASE is defined. In other
 * builds, a macro tests one pointer when no setting is on. So, as with assert, an argument may not
 * be evaluated, and only a body may have side effects.
 *
 * Any thread may call any function at any time. Strings end in NUL and are UTF-8, except that paths
 * on Unix may hold any bytes. The library copies every string. A null shader is an idle one, for
 * which calls do nothing. Any other null or ill-formed argument causes an error code if the function
 * returns one, and otherwise a notice to the user. Every call preserves errno.
 *
 * A callback must return: it may neither longjmp nor throw.
 *
 * With SHADERDUMP_DYNAMIC defined, the program links nothing of ours. This header then loads the
 * shared library once a setting asks for it. That needs Linux, and gcc or clang.
 *
 * For a compiler that exports these functions under its own prefix, define this first:
 *     #define SHADERDUMP_NAME(function) mycc_##function
 *
 * Names that end in an underscore are private to this file.
 */
#ifndef SHADERDUMP_H
#define SHADERDUMP_H

#ifndef SHADERDUMP_NAME
#define SHADERDUMP_NAME(function) shaderdump_##function
#endif

#ifdef SHADERDUMP_DYNAMIC
#define SHADERDUMP_SETTER_ static inline
#else
#define SHADERDUMP_SETTER_
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Settings of the default registry ---------------------------------------------------------
 *
 * Except with SHADERDUMP_DYNAMIC, these five are real functions in every build, because a tool may
 * call them in another program's library. A change applies to the shaders that begin after it.
 */

/* Error codes. After an error nothing has changed, except that the good items of a list take
 * effect. */
enum {
    SHADERDUMP_OK = 0,
    SHADERDUMP_NULL_ARGUMENT = 1,
    SHADERDUMP_UNKNOWN_NAME = 2,
    SHADERDUMP_BAD_VALUE = 3,
    /* This build does not hold the setting, or SHADERDUMP_DYNAMIC has not loaded the library. */
    SHADERDUMP_STRIPPED = 4
};

/* Dump locations. Combine them with |; 0 switches a type off. */
enum {
    SHADERDUMP_LOC_ODS = 1,
    SHADERDUMP_LOC_FILE = 2
};

/* Sets one of the compiler's options from text, such as ("unroll", "0x10"). */
SHADERDUMP_SETTER_ int SHADERDUMP_NAME(set_option)(const char *name, const char *value);

/* Switches a debug flag on, or off with 0. */
SHADERDUMP_SETTER_ int SHADERDUMP_NAME(set_flag)(const char *name, int on);

/* Sends a dump type, such as "isa_bc", to the given locations. */
SHADERDUMP_SETTER_ int SHADERDUMP_NAME(set_dump_location)(const char *name, unsigned locations);

/* Labels the run's statistics. */
SHADERDUMP_SETTER_ int SHADERDUMP_NAME(set_corpus)(const char *name);

/* Uses exactly this folder for the run. "" restores the default. */
SHADERDUMP_SETTER_ int SHADERDUMP_NAME(set_output_folder)(const char *path);

#ifdef __cplusplus
}
#endif

/* C89 and C++98 get only the declarations above. */
#if defined(_MSC_VER) || (defined(__cplusplus) && __cplusplus >= 201103L) || \
    (defined(__STDC_VERSION__) && __STDC_VERSION__ >= 199901L)

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(SHADERDUMP_RELEASE) || !defined(NDEBUG)
#define SHADERDUMP_ENABLED 1
#else
#define SHADERDUMP_ENABLED 0
#endif

/* A BODY follows each prototype below. With no library, the function returns `idle`. With
 * SHADERDUMP_DYNAMIC, it loads and calls the library if `is_needed`. A handle always needs the
 * library, since another module of the program may have made it. */
#if !SHADERDUMP_ENABLED
#define SHADERDUMP_API_ static inline
#define SHADERDUMP_BODY_(is_needed, function, arguments, idle) { return idle; }
#define SHADERDUMP_VOID_BODY_(is_needed, function, arguments) {}
#elif defined(SHADERDUMP_DYNAMIC)
#if !defined(__linux__) || !defined(__GNUC__)
#error "SHADERDUMP_DYNAMIC needs Linux, and gcc or clang. Elsewhere, link the library or define NDEBUG."
#endif
#include <dlfcn.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>
#define SHADERDUMP_API_ static inline
#define SHADERDUMP_LOADED_(function)                           \
    SHADERDUMP_RECAST_(__typeof__(&SHADERDUMP_NAME(function)), \
                       SHADERDUMP_LOAD_(&SHADERDUMP_LIBRARY_.functions[shaderdump_at_##function##_]))
#define SHADERDUMP_BODY_(is_needed, function, arguments, idle) \
    { if ((is_needed) && shaderdump_load_()) return SHADERDUMP_LOADED_(function) arguments; return idle; }
#define SHADERDUMP_VOID_BODY_(is_needed, function, arguments) \
    { if ((is_needed) && shaderdump_load_()) SHADERDUMP_LOADED_(function) arguments; }
#else
#define SHADERDUMP_API_
#define SHADERDUMP_BODY_(is_needed, function, arguments, idle) ;
#define SHADERDUMP_VOID_BODY_(is_needed, function, arguments) ;
#endif

/* The mark by which a registry tells the library how the compiler was built. */
#ifndef NDEBUG
#define SHADERDUMP_BUILD_ SHADERDUMP_DEBUG_BUILD_
#elif SHADERDUMP_ENABLED
#define SHADERDUMP_BUILD_ SHADERDUMP_RELEASE_BUILD_
#else
#define SHADERDUMP_BUILD_ SHADERDUMP_WAS_STRIPPED_
#endif

#ifdef __cplusplus
#define SHADERDUMP_NULL_ nullptr
#define SHADERDUMP_CAST_(type, value) static_cast<type>(value)
#define SHADERDUMP_RECAST_(type, value) reinterpret_cast<type>(value)
#else
#define SHADERDUMP_NULL_ NULL
#define SHADERDUMP_CAST_(type, value) ((type)(value))
/* Converts between pointers to functions and to data, which POSIX and Windows allow. */
#ifdef __GNUC__
#define SHADERDUMP_RECAST_(type, value) (__extension__(type)(value))
#else
#define SHADERDUMP_RECAST_(type, value) ((type)(value))
#endif
#endif

#ifdef __GNUC__
#define SHADERDUMP_RARELY_(condition) __builtin_expect(!!(condition), 0)
#define SHADERDUMP_LOAD_(place) __atomic_load_n(place, __ATOMIC_RELAXED)
#define SHADERDUMP_FORMATS_(at, first) __attribute__((format(printf, at, first)))
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#else
#define SHADERDUMP_RARELY_(condition) (condition)
#define SHADERDUMP_LOAD_(place) (*(place))
#define SHADERDUMP_FORMATS_(at, first)
#endif

#ifdef _MSC_VER
#pragma warning(push)
#pragma warning(disable : 4054 4055 4100 4996)
#endif

/* Yields `value`, or NULL in a stripped build. The value still counts as used there, but is left
 * out of the program. */
#define SHADERDUMP_KEPT_(value) (SHADERDUMP_ENABLED ? (value) : SHADERDUMP_NULL_)
/* Without the comma, clang at -O0 keeps both arms where the result is only tested. */
#define SHADERDUMP_WHEN_(condition, live, idle) ((void)0, (condition) ? (live) : (idle))
#define SHADERDUMP_IF_(sh, live, idle) SHADERDUMP_WHEN_(SHADERDUMP_IS_LIVE(sh), live, idle)
#define SHADERDUMP_DO_(sh, call) SHADERDUMP_IF_(sh, call, (void)0)

#ifdef __cplusplus
extern "C" {
#endif

#if SHADERDUMP_ENABLED && defined(SHADERDUMP_DYNAMIC)
#define SHADERDUMP_FUNCTIONS_(X) \
    X(set_option) X(set_flag) X(set_dump_location) X(set_corpus) X(set_output_folder) X(is_on) \
    X(set) X(set_run_folder) X(set_build_id) X(set_command_line) X(get_flag) X(get_dump_location) \
    X(get_option) X(cache_key) X(should_bypass_cache) X(note_cache_hit) X(begin_run) X(end_run) \
    X(on_failure) X(set_sink) X(write) X(cannot_print) X(context) X(begin) X(part) X(finish) X(drop) \
    X(current) X(bind) X(of) X(fail) X(recover) X(unwind) X(wants_attachments) X(attach) \
    X(failure_folder) X(open_stage) X(open_pass) X(enter) X(close) X(close_failed) X(guard) X(wants) \
    X(dump) X(dump_ir) X(folder) X(message) X(wants_numbers) X(count) X(flag) X(number_option) \
    X(text_option) X(shader_cache_key) X(override_data) X(override_text)
#define SHADERDUMP_INDEX_(function) shaderdump_at_##function##_,
enum { SHADERDUMP_FUNCTIONS_(SHADERDUMP_INDEX_) shaderdump_function_count_ };

/* Every file defines this, and the linkers keep one. Its name holds the number of functions, so that
 * files with different versions of this header do not share it. */
#define SHADERDUMP_LIBRARY_ shaderdump_library_55_
struct shaderdump_loader_ {
    /* Idle call sites read one of these two bytes, in place of a flag of the library's. */
    char is_loaded, is_absent;
    char has_failed;
    void *functions[shaderdump_function_count_];
};
extern __attribute__((weak, visibility("default"))) struct shaderdump_loader_ SHADERDUMP_LIBRARY_;
struct shaderdump_loader_ SHADERDUMP_LIBRARY_ = {0, 1, 0, {SHADERDUMP_NULL_}};

/* The end of this file defines these. */
struct shaderdump_registry;
static inline bool shaderdump_load_(void);
static inline bool shaderdump_asks_(struct shaderdump_registry *registry);
static inline bool shaderdump_may_have_shaders_(const volatile char *volatile *possible);
#endif

/* Each struct starts with its size, so that later versions can add fields at its end. Always
 * initialise a struct with the macros that follow it. */

/* ---- Registries --------------------------------------------------------------------------- */

enum {
    SHADERDUMP_KIND_FLAG = 1,
    SHADERDUMP_KIND_DUMP_TYPE = 2,
    SHADERDUMP_KIND_BOOL_OPTION = 3,
    SHADERDUMP_KIND_INT_OPTION = 4,
    SHADERDUMP_KIND_TEXT_OPTION = 5,
    SHADERDUMP_KIND_PATH_OPTION = 6,
    SHADERDUMP_KIND_HIGHER_IS_BETTER = 7,
    SHADERDUMP_KIND_DENIED_PROGRAM = 8
};

/* Marks for a declaration or a registry. Combine them with |, or pass 0. */
enum {
    /* A flag or option that is part of the cache key. FLAGS=all leaves such a flag off. */
    SHADERDUMP_CHANGES_CODE = 1,
    /* A flag that causes dumps. */
    SHADERDUMP_CAUSES_DUMPS = 2,
    /* A dump type that FLAGS=dump_after_passes switches on, and FLAGS=dumps does not. */
    SHADERDUMP_PER_PASS = 4,
    /* A registry that ignores SHADERDUMP_* and plain FAIL_DUMP_PATH. */
    SHADERDUMP_OWN_PREFIX_ONLY = 8,
    /* A registry that reads no environment variables, for tests. */
    SHADERDUMP_WITHOUT_ENVIRONMENT = 16,
    SHADERDUMP_WAS_STRIPPED_ = 32,
    SHADERDUMP_DEBUG_BUILD_ = 64,
    SHADERDUMP_RELEASE_BUILD_ = 128
};

/* One flag, dump type or option of a compiler. Names hold letters, digits and underscores. */
typedef struct shaderdump_declaration {
    size_t size;
    unsigned kind;
    unsigned marks;
    const char *name;
    const char *help;
    const char *default_text;
    int64_t default_number;
} shaderdump_declaration;

#define SHADERDUMP_DECLARE_(kind, name, help, marks, text, number)                            \
    { sizeof(shaderdump_declaration), kind, marks, SHADERDUMP_KEPT_(name), SHADERDUMP_KEPT_(help), \
      text, number }
#define SHADERDUMP_DECLARE_FLAG(name, help, marks) \
    SHADERDUMP_DECLARE_(SHADERDUMP_KIND_FLAG, name, help, marks, SHADERDUMP_NULL_, 0)
#define SHADERDUMP_DECLARE_DUMP_TYPE(name, help, marks) \
    SHADERDUMP_DECLARE_(SHADERDUMP_KIND_DUMP_TYPE, name, help, marks, SHADERDUMP_NULL_, 0)
#define SHADERDUMP_DECLARE_BOOL(name, value, help, marks) \
    SHADERDUMP_DECLARE_(SHADERDUMP_KIND_BOOL_OPTION, name, help, marks, SHADERDUMP_NULL_, value)
#define SHADERDUMP_DECLARE_INT(name, value, help, marks) \
    SHADERDUMP_DECLARE_(SHADERDUMP_KIND_INT_OPTION, name, help, marks, SHADERDUMP_NULL_, value)
/* The default of a TEXT or PATH option may be NULL. An option that names a file or a program must
 * be a PATH, so that `shaderdump replay` never takes its value from a stranger's failure. */
#define SHADERDUMP_DECLARE_TEXT(name, value, help, marks) \
    SHADERDUMP_DECLARE_(SHADERDUMP_KIND_TEXT_OPTION, name, help, marks, value, 0)
#define SHADERDUMP_DECLARE_PATH(name, value, help, marks) \
    SHADERDUMP_DECLARE_(SHADERDUMP_KIND_PATH_OPTION, name, help, marks, value, 0)
/* A metric for which a higher value is better, for `shaderdump stats`. */
#define SHADERDUMP_DECLARE_HIGHER_IS_BETTER(metric) \
    SHADERDUMP_DECLARE_(SHADERDUMP_KIND_HIGHER_IS_BETTER, metric, "", 0, SHADERDUMP_NULL_, 0)
/* A program in which nothing is dumped. Declaring any replaces the default list, which is dwm.exe
 * and explorer.exe. */
#define SHADERDUMP_DECLARE_DENIED_PROGRAM(program) \
    SHADERDUMP_DECLARE_(SHADERDUMP_KIND_DENIED_PROGRAM, program, "", 0, SHADERDUMP_NULL_, 0)

/* A compiler's own settings, under its own prefix. Define the registry once, as a global that is
 * not const. The library reads it on first use, and it must last as long as the process. */
typedef struct shaderdump_registry {
    size_t size;
    const volatile char *volatile idle_;
    void *state_;
    const char *prefix;
    /* A list that ends with NULL. The pointer itself may be NULL. */
    const shaderdump_declaration *const *declarations;
    unsigned marks;
} shaderdump_registry;

static const char shaderdump_no_and_yes_[2] = {0, 1};

#define SHADERDUMP_REGISTRY(prefix, declarations, marks)                                   \
    { sizeof(shaderdump_registry), &shaderdump_no_and_yes_[0], SHADERDUMP_NULL_,           \
      SHADERDUMP_KEPT_(prefix), SHADERDUMP_KEPT_(declarations), (marks) | SHADERDUMP_BUILD_ }

static inline shaderdump_registry *shaderdump_default_(void) {
    static shaderdump_registry registry = {
        sizeof registry, &shaderdump_no_and_yes_[0], SHADERDUMP_NULL_, SHADERDUMP_NULL_,
        SHADERDUMP_NULL_, SHADERDUMP_ENABLED ? SHADERDUMP_BUILD_ : 0};
    return &registry;
}

/* The library's own registry, with the prefix SHADERDUMP, or the one that a Rust driver exports. */
#define SHADERDUMP_DEFAULT shaderdump_default_()

/* Whether anything is switched on. */
SHADERDUMP_API_ bool SHADERDUMP_NAME(is_on)(shaderdump_registry *registry)
    SHADERDUMP_BODY_(shaderdump_asks_(registry), is_on, (registry), false)

static inline bool shaderdump_is_on_(shaderdump_registry *registry) {
    return SHADERDUMP_RARELY_(!registry || !SHADERDUMP_LOAD_(SHADERDUMP_LOAD_(&registry->idle_))) &&
           SHADERDUMP_NAME(is_on)(registry);
}

#define SHADERDUMP_IS_ON(registry) (SHADERDUMP_ENABLED && shaderdump_is_on_(registry))

/* Sets any setting as a variable would: ("DUMP", "all"), ("FLAGS", "a,-b"), ("OPT_UNROLL", "4"). */
SHADERDUMP_API_ int SHADERDUMP_NAME(set)(shaderdump_registry *registry, const char *name,
    const char *value)
    SHADERDUMP_BODY_(true, set, (registry, name, value), SHADERDUMP_STRIPPED)

/* Uses exactly this folder for the run. "" restores the default. */
SHADERDUMP_API_ int SHADERDUMP_NAME(set_run_folder)(shaderdump_registry *registry, const char *path)
    SHADERDUMP_BODY_(true, set_run_folder, (registry, path), SHADERDUMP_STRIPPED)

/* Sets the id of the compiler's build, such as its commit, to record with every run and failure. */
SHADERDUMP_API_ int SHADERDUMP_NAME(set_build_id)(shaderdump_registry *registry, const char *id)
    SHADERDUMP_BODY_(shaderdump_asks_(registry), set_build_id, (registry, id), SHADERDUMP_STRIPPED)

/* Records these arguments, which end with NULL, in place of the process's own command line. */
SHADERDUMP_API_ int SHADERDUMP_NAME(set_command_line)(shaderdump_registry *registry,
    const char *const *arguments)
    SHADERDUMP_BODY_(shaderdump_asks_(registry), set_command_line, (registry, arguments), SHADERDUMP_STRIPPED)

/* These three read the settings that all shaders share, and write their result only if they return
 * SHADERDUMP_OK. get_option writes the value as text, cut to fit `size`, and stores the uncut
 * length in `length`. */
SHADERDUMP_API_ int SHADERDUMP_NAME(get_flag)(shaderdump_registry *registry, const char *name,
    bool *on)
    SHADERDUMP_BODY_(shaderdump_asks_(registry), get_flag, (registry, name, on), SHADERDUMP_STRIPPED)
SHADERDUMP_API_ int SHADERDUMP_NAME(get_dump_location)(shaderdump_registry *registry,
    const char *name, unsigned *locations)
    SHADERDUMP_BODY_(shaderdump_asks_(registry), get_dump_location,
        (registry, name, locations), SHADERDUMP_STRIPPED)
SHADERDUMP_API_ int SHADERDUMP_NAME(get_option)(shaderdump_registry *registry, const char *name,
    char *text, size_t size, size_t *length)
    SHADERDUMP_BODY_(shaderdump_asks_(registry), get_option,
        (registry, name, text, size, length), SHADERDUMP_STRIPPED)

/* These three are for a compiler with a shader cache. Mix cache_key into the cache's key: it is 0
 * while nothing that changes code is set. Do not use the cache while should_bypass_cache is true.
 * Call note_cache_hit for a shader that came from the cache, so that the user learns why it was not
 * dumped. */
SHADERDUMP_API_ uint64_t SHADERDUMP_NAME(cache_key)(shaderdump_registry *registry)
    SHADERDUMP_BODY_(shaderdump_asks_(registry), cache_key, (registry), 0)
SHADERDUMP_API_ bool SHADERDUMP_NAME(should_bypass_cache)(shaderdump_registry *registry)
    SHADERDUMP_BODY_(shaderdump_asks_(registry), should_bypass_cache, (registry), false)
SHADERDUMP_API_ void SHADERDUMP_NAME(note_cache_hit)(shaderdump_registry *registry,
    const char *shader)
    SHADERDUMP_VOID_BODY_(shaderdump_asks_(registry), note_cache_hit, (registry, shader))

/* These two are optional, and suit a program whose `main` returns. end_run reports the filters that
 * matched nothing. */
SHADERDUMP_API_ void SHADERDUMP_NAME(begin_run)(shaderdump_registry *registry)
    SHADERDUMP_VOID_BODY_(shaderdump_asks_(registry), begin_run, (registry))
SHADERDUMP_API_ void SHADERDUMP_NAME(end_run)(shaderdump_registry *registry)
    SHADERDUMP_VOID_BODY_(shaderdump_asks_(registry), end_run, (registry))

/* A shader's first failure. The struct and its strings are valid only during the call of the
 * hook. */
typedef struct shaderdump_failure {
    size_t size;
    const char *shader;
    /* The stage or pass that failed, or "" if the error was outside of any. */
    const char *stage;
    const char *error;
    /* The folder in which the failure was saved. It is NULL without FAIL_DUMP_PATH. */
    const char *folder;
    uint64_t hash;
} shaderdump_failure;

typedef void (*shaderdump_hook)(const shaderdump_failure *failure, void *context);

/* Calls `hook` at each shader's first error, on the failing thread and after the failure is saved.
 * After SHADERDUMP_RECOVER, the next error is a first one again. A registry with a hook is never
 * idle. A hook cannot be removed. */
SHADERDUMP_API_ int SHADERDUMP_NAME(on_failure)(shaderdump_registry *registry, shaderdump_hook hook,
    void *context)
    SHADERDUMP_BODY_(true, on_failure, (registry, hook, context), SHADERDUMP_STRIPPED)

typedef void (*shaderdump_sink)(const char *text, bool is_dump, void *context);

/* Sends notices and ODS dumps to `sink` in place of stderr. The sink may be called on any thread.
 * Call this before any other function, so that the sink also gets the notices about bad
 * settings. */
SHADERDUMP_API_ int SHADERDUMP_NAME(set_sink)(shaderdump_registry *registry, shaderdump_sink sink,
    void *context)
    SHADERDUMP_BODY_(shaderdump_asks_(registry), set_sink, (registry, sink, context), SHADERDUMP_STRIPPED)

/* ---- Printers ----------------------------------------------------------------------------- */

/* Collects what a printer or a verifier writes. It is valid only during that callback. */
typedef struct shaderdump_writer shaderdump_writer;

typedef struct shaderdump_printer {
    size_t size;
    /* The extension of the dumps, without a dot. A binary printer with "spv" prints SPIR-V. */
    const char *extension;
    void (*print)(const void *ir, shaderdump_writer *out);
    /* The verifier, which may be NULL. It runs under FLAGS=verify_each. For an invalid IR, it
     * writes the reason to `why` and returns false. */
    bool (*verify)(const void *ir, shaderdump_writer *why);
    /* The pointer that shaderdump_context returns within `print` and `verify`. */
    const void *context;
    bool is_text;
} shaderdump_printer;

#define SHADERDUMP_PRINTER_(is_text, extension, print, verify)                      \
    { sizeof(shaderdump_printer), SHADERDUMP_KEPT_(extension), SHADERDUMP_KEPT_(print), verify, \
      SHADERDUMP_NULL_, is_text }
#define SHADERDUMP_TEXT_PRINTER(extension, print) \
    SHADERDUMP_PRINTER_(true, extension, print, SHADERDUMP_NULL_)
#define SHADERDUMP_BINARY_PRINTER(extension, print) \
    SHADERDUMP_PRINTER_(false, extension, print, SHADERDUMP_NULL_)
#define SHADERDUMP_VERIFIED_TEXT_PRINTER(extension, print, verify) \
    SHADERDUMP_PRINTER_(true, extension, print, SHADERDUMP_KEPT_(verify))
#define SHADERDUMP_VERIFIED_BINARY_PRINTER(extension, print, verify) \
    SHADERDUMP_PRINTER_(false, extension, print, SHADERDUMP_KEPT_(verify))

SHADERDUMP_API_ void SHADERDUMP_NAME(write)(shaderdump_writer *out, const void *data, size_t size)
    SHADERDUMP_VOID_BODY_(out, write, (out, data, size))

/* Reports that the IR cannot be printed. A note with `cause` is written in place of the IR. */
SHADERDUMP_API_ void SHADERDUMP_NAME(cannot_print)(shaderdump_writer *out, const char *cause)
    SHADERDUMP_VOID_BODY_(out, cannot_print, (out, cause))

SHADERDUMP_API_ const void *SHADERDUMP_NAME(context)(shaderdump_writer *out)
    SHADERDUMP_BODY_(out, context, (out), SHADERDUMP_NULL_)

/* Rust cannot define a variadic function, so printf formats are expanded in this header. */
typedef struct shaderdump_text_ {
    char *text;
    size_t length;
    int errno_before;
    char short_text[256];
} shaderdump_text_;

SHADERDUMP_FORMATS_(2, 0)
static inline void shaderdump_format_(shaderdump_text_ *made, const char *format, va_list arguments) {
    va_list again;
    int length;
    made->errno_before = errno;
    made->text = SHADERDUMP_NULL_;
    made->length = 0;
    if (!SHADERDUMP_ENABLED || !format) return;
    va_copy(again, arguments);
    length = vsnprintf(made->short_text, sizeof made->short_text, format, arguments);
    if (length >= 0) {
        made->length = SHADERDUMP_CAST_(size_t, length);
        made->text = made->short_text;
    }
    if (made->length >= sizeof made->short_text) {
        char *whole = SHADERDUMP_CAST_(char *, malloc(made->length + 1));
        errno = made->errno_before;
        if (whole) vsnprintf(made->text = whole, made->length + 1, format, again);
        else made->length = sizeof made->short_text - 1;
    }
    va_end(again);
}

#define SHADERDUMP_FORMATTED_(made, format, use)                  \
    shaderdump_text_ made;                                        \
    va_list arguments;                                            \
    va_start(arguments, format);                                  \
    shaderdump_format_(&made, format, arguments);                 \
    va_end(arguments);                                            \
    use;                                                          \
    if (made.text != made.short_text) free(made.text);            \
    errno = made.errno_before

SHADERDUMP_FORMATS_(2, 3)
static inline void shaderdump_printf(shaderdump_writer *out, const char *format, ...) {
    SHADERDUMP_FORMATTED_(made, format,
        made.text ? SHADERDUMP_NAME(write)(out, made.text, made.length)
                  : SHADERDUMP_NAME(cannot_print)(out, "its format is null or ill-formed"));
}

typedef void (*shaderdump_file_print_)(const void *ir, FILE *file);

/* The stream is made here, and not in the library, so that it belongs to the host's C runtime. */
#if defined(__linux__) && defined(__GNUC__)
/* <stdio.h> hides this function under -std=c99. */
FILE *shaderdump_open_memstream_(char **text, size_t *size) __asm__("open_memstream");

static inline bool shaderdump_collect_(shaderdump_file_print_ print, const void *ir, shaderdump_writer *out) {
    char *text = SHADERDUMP_NULL_;
    size_t size = 0;
    bool is_whole;
    FILE *file = shaderdump_open_memstream_(&text, &size);
    if (!file) return false;
    print(ir, file);
    is_whole = !ferror(file);
    if (fclose(file) != 0 || !text) is_whole = false;
    if (is_whole) SHADERDUMP_NAME(write)(out, text, size);
    free(text);
    return is_whole;
}
#else
static inline bool shaderdump_collect_(shaderdump_file_print_ print, const void *ir, shaderdump_writer *out) {
    char text[4096];
    size_t size;
    bool is_whole;
    FILE *file = tmpfile();
    if (!file) return false;
    print(ir, file);
    is_whole = fseek(file, 0, SEEK_SET) == 0;
    while ((size = fread(text, 1, sizeof text, file)) > 0) SHADERDUMP_NAME(write)(out, text, size);
    if (ferror(file)) is_whole = false;
    fclose(file);
    return is_whole;
}
#endif

static inline void shaderdump_print_file_(const void *ir, shaderdump_writer *out) {
    const uintptr_t print = SHADERDUMP_RECAST_(uintptr_t, SHADERDUMP_NAME(context)(out));
    if (!print)
        SHADERDUMP_NAME(cannot_print)(out, "the printer's function is null");
    else if (!shaderdump_collect_(SHADERDUMP_RECAST_(shaderdump_file_print_, print), ir, out))
        SHADERDUMP_NAME(cannot_print)(out, "its FILE could not be opened or written");
}

/* A printer of text, for a function `void print(const void *ir, FILE *file)`. The function must not
 * close the file, keep it, or ask for its descriptor. */
#define SHADERDUMP_FILE_PRINTER(extension, print)                                                    \
    { sizeof(shaderdump_printer), SHADERDUMP_KEPT_(extension), SHADERDUMP_KEPT_(shaderdump_print_file_), \
      SHADERDUMP_NULL_,                                                                              \
      SHADERDUMP_RECAST_(void *, SHADERDUMP_ENABLED ? (print)                                        \
                                     : SHADERDUMP_CAST_(shaderdump_file_print_, SHADERDUMP_NULL_)),  \
      true }

/* ---- Shaders ------------------------------------------------------------------------------ */

/* One compile of one shader, or one part of it. It is NULL when nothing is switched on. */
typedef struct shaderdump_shader shaderdump_shader;

#define SHADERDUMP_IS_LIVE(sh) (SHADERDUMP_ENABLED && SHADERDUMP_RARELY_((sh) != SHADERDUMP_NO_SHADER))
#define SHADERDUMP_NO_SHADER SHADERDUMP_CAST_(shaderdump_shader *, SHADERDUMP_NULL_)

/* `variant` may be NULL. `data` counts as text if it is UTF-8 with no NUL, and `extension` is not
 * "spv". */
SHADERDUMP_API_ shaderdump_shader *SHADERDUMP_NAME(begin)(shaderdump_registry *registry,
    const char *name, const char *extension, const void *data, size_t size, const char *variant,
    const char *file, unsigned line)
    SHADERDUMP_BODY_(shaderdump_asks_(registry), begin,
        (registry, name, extension, data, size, variant, file, line), SHADERDUMP_NULL_)

SHADERDUMP_FORMATS_(8, 9)
static inline shaderdump_shader *shaderdump_begin_variant_(shaderdump_registry *registry,
    const char *name, const char *extension, const void *data, size_t size, const char *file,
    unsigned line, const char *format, ...) {
    shaderdump_shader *sh;
    SHADERDUMP_FORMATTED_(made, format,
        sh = SHADERDUMP_NAME(begin)(registry, name, extension, data, size, made.text, file, line));
    return sh;
}

/* Begins a compile, and makes it current on this thread. The input is on disk when this returns. */
#define SHADERDUMP_BEGIN(name, extension, data, size) \
    SHADERDUMP_BEGIN_IN(SHADERDUMP_DEFAULT, name, extension, data, size)
#define SHADERDUMP_BEGIN_IN(registry, name, extension, data, size)                                  \
    SHADERDUMP_WHEN_(SHADERDUMP_IS_ON(registry),                                                    \
        SHADERDUMP_NAME(begin)(registry, name, extension, data, size, SHADERDUMP_NULL_, __FILE__, __LINE__), \
        SHADERDUMP_NO_SHADER)
/* The last arguments are a printf format and its values. They give the variant, which tells apart
 * several compiles of the same input. */
#define SHADERDUMP_BEGIN_VARIANT(registry, name, extension, data, size, ...)                        \
    SHADERDUMP_WHEN_(SHADERDUMP_IS_ON(registry),                                                    \
        shaderdump_begin_variant_(registry, name, extension, data, size, __FILE__, __LINE__, __VA_ARGS__), \
        SHADERDUMP_NO_SHADER)

/* Returns a handle for one function or entry point, which counts its own runs of each pass:
 * `dce:2@name`. */
SHADERDUMP_API_ shaderdump_shader *SHADERDUMP_NAME(part)(shaderdump_shader *sh, const char *name)
    SHADERDUMP_BODY_(sh, part, (sh, name), SHADERDUMP_NULL_)
#define SHADERDUMP_PART(sh, name) SHADERDUMP_IF_(sh, SHADERDUMP_NAME(part)(sh, name), SHADERDUMP_NO_SHADER)

/* Ends a compile or a part, and frees its handle and those of its parts. The compile has succeeded,
 * unless it failed earlier or a stage or pass is still open. */
SHADERDUMP_API_ void SHADERDUMP_NAME(finish)(shaderdump_shader *sh)
    SHADERDUMP_VOID_BODY_(sh, finish, (sh))
#define SHADERDUMP_FINISH(sh) SHADERDUMP_DO_(sh, SHADERDUMP_NAME(finish)(sh))

/* Like FINISH, for a compile that did not succeed. The shader is saved even if no error was
 * reported. Dropping a part fails nothing, and dropping a handle that has already ended does
 * nothing. */
SHADERDUMP_API_ void SHADERDUMP_NAME(drop)(shaderdump_shader *sh)
    SHADERDUMP_VOID_BODY_(sh, drop, (sh))
#define SHADERDUMP_DROP(sh) SHADERDUMP_DO_(sh, SHADERDUMP_NAME(drop)(sh))

/* `possible` may be NULL. Otherwise it receives the address of a byte that is 0 until the first
 * shader begins. */
SHADERDUMP_API_ shaderdump_shader *SHADERDUMP_NAME(current)(const volatile char *volatile *possible)
    SHADERDUMP_BODY_(shaderdump_may_have_shaders_(possible), current, (possible), SHADERDUMP_NULL_)

static inline const volatile char *volatile *shaderdump_possible_(void) {
    static const volatile char *volatile possible = &shaderdump_no_and_yes_[1];
    return &possible;
}

#define SHADERDUMP_IS_POSSIBLE_ \
    (SHADERDUMP_ENABLED && SHADERDUMP_RARELY_(SHADERDUMP_LOAD_(SHADERDUMP_LOAD_(shaderdump_possible_()))))

/* Returns the shader or part that this thread most recently began, entered or opened a step of, or
 * else NULL. The handle is borrowed: only the code that began the shader may finish it. If that is a
 * guess between several shaders, a failure says so, and keeps the input of each. */
#define SHADERDUMP_CURRENT() \
    SHADERDUMP_WHEN_(SHADERDUMP_IS_POSSIBLE_, SHADERDUMP_NAME(current)(shaderdump_possible_()), SHADERDUMP_NO_SHADER)

/* Ties the address `ir` to a shader or part, until that ends or the address is bound again. A shader
 * may have many addresses. A null `sh` unties the address, and a null `ir` does nothing. The IR is
 * not read. */
SHADERDUMP_API_ void SHADERDUMP_NAME(bind)(shaderdump_shader *sh, const void *ir,
    const volatile char *volatile *possible)
    SHADERDUMP_VOID_BODY_(sh || shaderdump_may_have_shaders_(possible), bind, (sh, ir, possible))
#define SHADERDUMP_BIND(sh, ir)                                          \
    SHADERDUMP_WHEN_(SHADERDUMP_IS_LIVE(sh) || SHADERDUMP_IS_POSSIBLE_,  \
                     SHADERDUMP_NAME(bind)(sh, ir, shaderdump_possible_()), (void)0)

/* Returns the shader or part that `ir` is tied to, on any thread, or else NULL. The handle is
 * borrowed, as with CURRENT. */
SHADERDUMP_API_ shaderdump_shader *SHADERDUMP_NAME(of)(const void *ir,
    const volatile char *volatile *possible)
    SHADERDUMP_BODY_(shaderdump_may_have_shaders_(possible), of, (ir, possible), SHADERDUMP_NULL_)
#define SHADERDUMP_OF(ir) \
    SHADERDUMP_WHEN_(SHADERDUMP_IS_POSSIBLE_, SHADERDUMP_NAME(of)(ir, shaderdump_possible_()), SHADERDUMP_NO_SHADER)

/* ---- Failures ----------------------------------------------------------------------------- */

#define SHADERDUMP_NO_OFFSET SIZE_MAX

/* Saves the input and the error, and `ir` unless `printer` is NULL. All that is done before this
 * returns, so the caller may free its IR or longjmp next. The passes that are open do not read their
 * IR when they end, unless SHADERDUMP_RECOVER comes first. */
SHADERDUMP_API_ void SHADERDUMP_NAME(fail)(shaderdump_shader *sh, const shaderdump_printer *printer,
    const void *ir, size_t offset, const char *file, unsigned line, const char *error)
    SHADERDUMP_VOID_BODY_(sh, fail, (sh, printer, ir, offset, file, line, error))

SHADERDUMP_FORMATS_(7, 8)
static inline void shaderdump_fail_(shaderdump_shader *sh, const shaderdump_printer *printer,
    const void *ir, size_t offset, const char *file, unsigned line, const char *format, ...) {
    SHADERDUMP_FORMATTED_(made, format,
        SHADERDUMP_NAME(fail)(sh, printer, ir, offset, file, line, made.text));
}

/* Each of these macros ends with a printf format and its arguments. `offset` is a byte offset into
 * the input. Only the two WITH_IR macros save an IR. */
#define SHADERDUMP_FAIL(sh, ...) SHADERDUMP_FAIL_AT(sh, SHADERDUMP_NO_OFFSET, __VA_ARGS__)
#define SHADERDUMP_FAIL_AT(sh, offset, ...) \
    SHADERDUMP_FAIL_FROM(sh, __FILE__, __LINE__, offset, __VA_ARGS__)
/* The two FROM macros are for a compiler's own error function, which is told the file and line of its
 * caller. */
#define SHADERDUMP_FAIL_FROM(sh, file, line, offset, ...)                                    \
    SHADERDUMP_DO_(sh, shaderdump_fail_(sh, SHADERDUMP_NULL_, SHADERDUMP_NULL_, offset, file, \
                                        SHADERDUMP_CAST_(unsigned, line), __VA_ARGS__))
#define SHADERDUMP_FAIL_WITH_IR(sh, printer, ir, ...) \
    SHADERDUMP_FAIL_WITH_IR_FROM(sh, printer, ir, __FILE__, __LINE__, SHADERDUMP_NO_OFFSET, __VA_ARGS__)
#define SHADERDUMP_FAIL_WITH_IR_FROM(sh, printer, ir, file, line, offset, ...)                  \
    SHADERDUMP_DO_(sh, shaderdump_fail_(sh, printer, SHADERDUMP_IR_(printer, ir), offset, file, \
                                        SHADERDUMP_CAST_(unsigned, line), __VA_ARGS__))

/* Withdraws the errors so far, for a compiler that will try another way. The saved failure is removed,
 * and the attempt stays in the run's index. On a part, this withdraws only that part's errors. After a
 * longjmp, call SHADERDUMP_UNWIND too. */
SHADERDUMP_API_ void SHADERDUMP_NAME(recover)(shaderdump_shader *sh)
    SHADERDUMP_VOID_BODY_(sh, recover, (sh))
#define SHADERDUMP_RECOVER(sh) SHADERDUMP_DO_(sh, SHADERDUMP_NAME(recover)(sh))

/* Call this after a longjmp, if the compile goes on. It ends all steps that the thread has open in
 * `sh`. An error that is reported next is attributed to the innermost of them. */
SHADERDUMP_API_ void SHADERDUMP_NAME(unwind)(shaderdump_shader *sh)
    SHADERDUMP_VOID_BODY_(sh, unwind, (sh))
#define SHADERDUMP_UNWIND(sh) SHADERDUMP_DO_(sh, SHADERDUMP_NAME(unwind)(sh))

/* Keeps data to be saved if the shader fails, such as the options or a pipeline layout. */
SHADERDUMP_API_ bool SHADERDUMP_NAME(wants_attachments)(shaderdump_shader *sh)
    SHADERDUMP_BODY_(sh, wants_attachments, (sh), false)
SHADERDUMP_API_ void SHADERDUMP_NAME(attach)(shaderdump_shader *sh, const char *label,
    const char *extension, const void *data, size_t size)
    SHADERDUMP_VOID_BODY_(sh, attach, (sh, label, extension, data, size))
#define SHADERDUMP_ATTACH(sh, label, extension, data, size)                     \
    (SHADERDUMP_IS_LIVE(sh) && SHADERDUMP_NAME(wants_attachments)(sh)           \
         ? SHADERDUMP_NAME(attach)(sh, label, extension, data, size) : (void)0)

/* Returns the folder in which the failure was saved, or NULL. Like all text that a shader returns,
 * the string lasts as long as the handle. */
SHADERDUMP_API_ const char *SHADERDUMP_NAME(failure_folder)(shaderdump_shader *sh)
    SHADERDUMP_BODY_(sh, failure_folder, (sh), SHADERDUMP_NULL_)
#define SHADERDUMP_FAILURE_FOLDER(sh) \
    SHADERDUMP_IF_(sh, SHADERDUMP_NAME(failure_folder)(sh), SHADERDUMP_NULL_)

/* ---- Stages and passes -------------------------------------------------------------------- */

/* An open stage or pass, or an entered shader. Steps nest, so ending a step also ends those that
 * its thread left open within it. Ending a step twice does nothing. */
typedef uint64_t shaderdump_step;

#define SHADERDUMP_NO_STEP UINT64_C(0)
/* Returned for an optional pass that must not run. It need not be closed. */
#define SHADERDUMP_SKIPPED UINT64_MAX

/* How a step ended. */
enum {
    /* The step ended, and does not say whether it changed the IR. */
    SHADERDUMP_DONE = 0,
    SHADERDUMP_CHANGED = 1,
    /* Where the IR is dumped, its hash checks this claim, unless FLAGS=trust_progress. */
    SHADERDUMP_UNCHANGED = 2,
    /* The step was an attempt that had no effect and left the IR as it was. */
    SHADERDUMP_ABANDONED = 3,
    /* The step was left early. That fails nothing, but if the shader fails next, the failure names
     * this step. */
    SHADERDUMP_LEFT = 4
};

/* For a stage, `printer` and `ir` may be NULL. The library copies the printer. */
SHADERDUMP_API_ shaderdump_step SHADERDUMP_NAME(open_stage)(shaderdump_shader *sh,
    const shaderdump_printer *printer, const char *name, const void *ir, const char *file,
    unsigned line)
    SHADERDUMP_BODY_(sh, open_stage, (sh, printer, name, ir, file, line), SHADERDUMP_NO_STEP)
SHADERDUMP_API_ shaderdump_step SHADERDUMP_NAME(open_pass)(shaderdump_shader *sh,
    const shaderdump_printer *printer, const char *name, const void *ir, bool is_optional,
    const char *file, unsigned line)
    SHADERDUMP_BODY_(sh, open_pass, (sh, printer, name, ir, is_optional, file, line), SHADERDUMP_NO_STEP)
SHADERDUMP_API_ shaderdump_step SHADERDUMP_NAME(enter)(shaderdump_shader *sh)
    SHADERDUMP_BODY_(sh, enter, (sh), SHADERDUMP_NO_STEP)
/* `ir` is the IR after the step, or NULL if there is none. */
SHADERDUMP_API_ void SHADERDUMP_NAME(close)(shaderdump_step step, const void *ir, int ending)
    SHADERDUMP_VOID_BODY_(step, close, (step, ir, ending))
SHADERDUMP_API_ void SHADERDUMP_NAME(close_failed)(shaderdump_step step, const void *ir,
    const char *file, unsigned line, const char *error)
    SHADERDUMP_VOID_BODY_(step, close_failed, (step, ir, file, line, error))

/* Declares that a destructor will close this step, so that it is no error if FINISH comes first. */
SHADERDUMP_API_ void SHADERDUMP_NAME(guard)(shaderdump_step step)
    SHADERDUMP_VOID_BODY_(step, guard, (step))

/* Local names include the line number, so that a step within a body does not shadow the variables
 * of the step around it. */
#define SHADERDUMP_PASTE_(name, line) shaderdump_##name##line
#define SHADERDUMP_JOIN_(name, line) SHADERDUMP_PASTE_(name, line)
#define SHADERDUMP_LOCAL_(name) SHADERDUMP_JOIN_(name, __LINE__)

/* shaderdump.hpp redefines these four, to check types and to report exceptions. */
#define SHADERDUMP_IR_(printer, ir) ((void)(printer), ir)
#define SHADERDUMP_AS_PASS_(step) step
#define SHADERDUMP_TRY_
#define SHADERDUMP_CATCH_(step, ir)

/* The body runs inline between `open` and `close`, so a longjmp from it skips no frame of the
 * library. The body appears twice, so that the idle branch holds nothing else. */
#define SHADERDUMP_AROUND_(sh, open, ir, ending, live_body, idle_body)           \
    do {                                                                         \
        if (SHADERDUMP_IS_LIVE(sh)) {                                            \
            const shaderdump_step SHADERDUMP_LOCAL_(step_) = open;               \
            if (SHADERDUMP_LOCAL_(step_) != SHADERDUMP_SKIPPED) {                \
                int SHADERDUMP_LOCAL_(ending_) = ending;                         \
                SHADERDUMP_TRY_ { live_body; } SHADERDUMP_CATCH_(SHADERDUMP_LOCAL_(step_), ir) \
                SHADERDUMP_NAME(close)(SHADERDUMP_LOCAL_(step_), ir, SHADERDUMP_LOCAL_(ending_)); \
            }                                                                    \
        } else {                                                                 \
            idle_body;                                                           \
        }                                                                        \
    } while (0)
#define SHADERDUMP_OPEN_(sh, printer, name, ir, is_optional) \
    SHADERDUMP_NAME(open_pass)(sh, printer, name, SHADERDUMP_IR_(printer, ir), is_optional, __FILE__, __LINE__)
#define SHADERDUMP_PASS_(is_optional, sh, printer, name, ir, progress, body)                        \
    SHADERDUMP_AROUND_(sh, SHADERDUMP_OPEN_(sh, printer, name, ir, is_optional),                    \
                       SHADERDUMP_IR_(printer, ir), SHADERDUMP_UNCHANGED,                           \
                       if (body) { (progress) = true; SHADERDUMP_LOCAL_(ending_) = SHADERDUMP_CHANGED; }, \
                       if (body) (progress) = true)
#define SHADERDUMP_STEP_(sh, open, ir, body) \
    SHADERDUMP_AROUND_(sh, open, ir, SHADERDUMP_DONE, (void)body, (void)body)

/* Runs a pass. The last argument is the body: an expression that is true if the IR changed. In that
 * case `progress` is set to true, and otherwise it is left alone. `ir` is evaluated again after the
 * body, so the pass may replace the IR. SKIP, PASS_LIMIT and `shaderdump bisect` may skip an OPT
 * pass. */
#define SHADERDUMP_PASS(sh, printer, name, ir, progress, ...) \
    SHADERDUMP_PASS_(false, sh, printer, name, ir, progress, (__VA_ARGS__))
#define SHADERDUMP_OPT_PASS(sh, printer, name, ir, progress, ...) \
    SHADERDUMP_PASS_(true, sh, printer, name, ir, progress, (__VA_ARGS__))

/* Like PASS and OPT_PASS, for a body that does not say whether the IR changed. */
#define SHADERDUMP_PASS_V(sh, printer, name, ir, ...) \
    SHADERDUMP_STEP_(sh, SHADERDUMP_OPEN_(sh, printer, name, ir, false), SHADERDUMP_IR_(printer, ir), (__VA_ARGS__))
#define SHADERDUMP_OPT_PASS_V(sh, printer, name, ir, ...) \
    SHADERDUMP_STEP_(sh, SHADERDUMP_OPEN_(sh, printer, name, ir, true), SHADERDUMP_IR_(printer, ir), (__VA_ARGS__))

/* Runs an expression as a timed stage. If it fails and returns, STAGE_WITH_IR also saves the IR, so
 * such a stage must not free its IR. */
#define SHADERDUMP_STAGE(sh, name, ...) \
    SHADERDUMP_STEP_(sh, SHADERDUMP_OPEN_STAGE(sh, name), SHADERDUMP_NULL_, (__VA_ARGS__))
#define SHADERDUMP_STAGE_WITH_IR(sh, printer, name, ir, ...)                                        \
    SHADERDUMP_STEP_(sh, SHADERDUMP_NAME(open_stage)(sh, printer, name, SHADERDUMP_IR_(printer, ir), \
                                                     __FILE__, __LINE__),                           \
                     SHADERDUMP_IR_(printer, ir), (__VA_ARGS__))

/* These macros open and close a step that spans several statements. ENTER and the OPEN macros
 * return a shaderdump_step. ENTER makes `sh` the current shader until that step is closed. */
#define SHADERDUMP_ENTER(sh) SHADERDUMP_IF_(sh, SHADERDUMP_NAME(enter)(sh), SHADERDUMP_NO_STEP)
#define SHADERDUMP_OPEN_STAGE(sh, name)                                                             \
    SHADERDUMP_IF_(sh, SHADERDUMP_NAME(open_stage)(sh, SHADERDUMP_NULL_, name, SHADERDUMP_NULL_,    \
                                                   __FILE__, __LINE__), SHADERDUMP_NO_STEP)
#define SHADERDUMP_OPEN_PASS(sh, printer, name, ir) \
    SHADERDUMP_AS_PASS_(SHADERDUMP_IF_(sh, SHADERDUMP_OPEN_(sh, printer, name, ir, false), SHADERDUMP_NO_STEP))
#define SHADERDUMP_OPEN_OPT_PASS(sh, printer, name, ir) \
    SHADERDUMP_AS_PASS_(SHADERDUMP_IF_(sh, SHADERDUMP_OPEN_(sh, printer, name, ir, true), SHADERDUMP_NO_STEP))
#define SHADERDUMP_CLOSE(step) SHADERDUMP_CLOSE_(step, SHADERDUMP_NULL_, SHADERDUMP_DONE)
/* `printer` is the one that the pass was opened with. */
#define SHADERDUMP_CLOSE_PASS(step, printer, ir, ending) \
    SHADERDUMP_CLOSE_(step, SHADERDUMP_IR_(printer, ir), ending)
#define SHADERDUMP_CLOSE_(step, ir, ending)                                    \
    (SHADERDUMP_ENABLED && SHADERDUMP_RARELY_((step) != SHADERDUMP_NO_STEP)    \
         ? SHADERDUMP_NAME(close)(step, ir, ending) : (void)0)

/* ---- Dumps, messages and numbers ---------------------------------------------------------- */

/* Whether a dump type, such as "isa_text", would be written anywhere. SHADERDUMP_DUMP already
 * checks this. */
SHADERDUMP_API_ bool SHADERDUMP_NAME(wants)(shaderdump_shader *sh, const char *type)
    SHADERDUMP_BODY_(sh, wants, (sh, type), false)
#define SHADERDUMP_WANTS(sh, type) (SHADERDUMP_IS_LIVE(sh) && SHADERDUMP_NAME(wants)(sh, type))

SHADERDUMP_API_ void SHADERDUMP_NAME(dump)(shaderdump_shader *sh, const char *type, const char *label,
    const char *extension, const void *data, size_t size)
    SHADERDUMP_VOID_BODY_(sh, dump, (sh, type, label, extension, data, size))
#define SHADERDUMP_DUMP(sh, type, label, extension, data, size) \
    (SHADERDUMP_WANTS(sh, type) ? SHADERDUMP_NAME(dump)(sh, type, label, extension, data, size) : (void)0)

/* Dumps an IR outside any pass. FLAGS=fail_history also keeps this IR in the history. */
SHADERDUMP_API_ void SHADERDUMP_NAME(dump_ir)(shaderdump_shader *sh, const shaderdump_printer *printer,
    const char *type, const char *label, const void *ir)
    SHADERDUMP_VOID_BODY_(sh, dump_ir, (sh, printer, type, label, ir))
#define SHADERDUMP_DUMP_IR(sh, printer, type, label, ir) \
    SHADERDUMP_DO_(sh, SHADERDUMP_NAME(dump_ir)(sh, printer, type, label, SHADERDUMP_IR_(printer, ir)))

/* The shader's dump folder, for a tool that writes its own files. NULL unless dumps go to files. */
SHADERDUMP_API_ const char *SHADERDUMP_NAME(folder)(shaderdump_shader *sh)
    SHADERDUMP_BODY_(sh, folder, (sh), SHADERDUMP_NULL_)
#define SHADERDUMP_FOLDER(sh) SHADERDUMP_IF_(sh, SHADERDUMP_NAME(folder)(sh), SHADERDUMP_NULL_)

SHADERDUMP_API_ void SHADERDUMP_NAME(message)(shaderdump_shader *sh, bool is_warning, const char *text)
    SHADERDUMP_VOID_BODY_(sh, message, (sh, is_warning, text))

SHADERDUMP_FORMATS_(3, 4)
static inline void shaderdump_message_(shaderdump_shader *sh, bool is_warning, const char *format, ...) {
    SHADERDUMP_FORMATTED_(made, format, SHADERDUMP_NAME(message)(sh, is_warning, made.text));
}

/* Writes a message to the dump type dbg_msg_text, from a printf format and its arguments. */
#define SHADERDUMP_MESSAGE(sh, ...) \
    (SHADERDUMP_WANTS(sh, "dbg_msg_text") ? shaderdump_message_(sh, false, __VA_ARGS__) : (void)0)
#define SHADERDUMP_WARNING(sh, ...) \
    (SHADERDUMP_WANTS(sh, "dbg_msg_text") ? shaderdump_message_(sh, true, __VA_ARGS__) : (void)0)

SHADERDUMP_API_ bool SHADERDUMP_NAME(wants_numbers)(shaderdump_shader *sh, bool are_metrics)
    SHADERDUMP_BODY_(sh, wants_numbers, (sh, are_metrics), false)
SHADERDUMP_API_ void SHADERDUMP_NAME(count)(shaderdump_shader *sh, bool is_metric, const char *name,
    double value)
    SHADERDUMP_VOID_BODY_(sh, count, (sh, is_metric, name, value))
#define SHADERDUMP_NUMBER_(sh, is_metric, name, value)                          \
    (SHADERDUMP_IS_LIVE(sh) && SHADERDUMP_NAME(wants_numbers)(sh, is_metric)    \
         ? SHADERDUMP_NAME(count)(sh, is_metric, name, SHADERDUMP_CAST_(double, value)) : (void)0)

/* COUNT adds to an optimisation counter, and METRIC sets a quality metric. */
#define SHADERDUMP_COUNT(sh, name, amount) SHADERDUMP_NUMBER_(sh, false, name, amount)
#define SHADERDUMP_METRIC(sh, name, value) SHADERDUMP_NUMBER_(sh, true, name, value)

/* ---- The settings of one shader ----------------------------------------------------------- */

/* Whether the flag `name` is on. It is false for an idle shader and in a stripped build. */
SHADERDUMP_API_ bool SHADERDUMP_NAME(flag)(shaderdump_shader *sh, const char *name)
    SHADERDUMP_BODY_(sh, flag, (sh, name), false)
#define SHADERDUMP_FLAG(sh, name) (SHADERDUMP_IS_LIVE(sh) && SHADERDUMP_NAME(flag)(sh, name))

/* Reads an option, given the address of its declaration. An idle shader and a stripped build return
 * the declared default. */
SHADERDUMP_API_ int64_t SHADERDUMP_NAME(number_option)(shaderdump_shader *sh,
    const shaderdump_declaration *option)
    SHADERDUMP_BODY_(sh, number_option, (sh, option), option->default_number)
SHADERDUMP_API_ const char *SHADERDUMP_NAME(text_option)(shaderdump_shader *sh,
    const shaderdump_declaration *option)
    SHADERDUMP_BODY_(sh, text_option, (sh, option), option->default_text)
#define SHADERDUMP_INT_OPTION(sh, option) \
    SHADERDUMP_IF_(sh, SHADERDUMP_NAME(number_option)(sh, option), (option)->default_number)
#define SHADERDUMP_BOOL_OPTION(sh, option) (SHADERDUMP_INT_OPTION(sh, option) != 0)
/* This reads a PATH option too. */
#define SHADERDUMP_TEXT_OPTION(sh, option) \
    SHADERDUMP_IF_(sh, SHADERDUMP_NAME(text_option)(sh, option), (option)->default_text)

SHADERDUMP_API_ uint64_t SHADERDUMP_NAME(shader_cache_key)(shaderdump_shader *sh)
    SHADERDUMP_BODY_(sh, shader_cache_key, (sh), 0)
#define SHADERDUMP_CACHE_KEY(sh) SHADERDUMP_IF_(sh, SHADERDUMP_NAME(shader_cache_key)(sh), UINT64_C(0))

/* Returns the file in OVERRIDE_PATH that replaces `label`, or NULL. The input's label is "input".
 * The data is aligned for SPIR-V words, and lasts as long as the handle. `size` is written only if
 * there is an override. */
SHADERDUMP_API_ const void *SHADERDUMP_NAME(override_data)(shaderdump_shader *sh, const char *label,
    const char *extension, size_t *size)
    SHADERDUMP_BODY_(sh, override_data, (sh, label, extension, size), SHADERDUMP_NULL_)
#define SHADERDUMP_OVERRIDE(sh, label, extension, size) \
    SHADERDUMP_IF_(sh, SHADERDUMP_NAME(override_data)(sh, label, extension, size), SHADERDUMP_NULL_)

/* Like OVERRIDE, but returns a string, without any byte order mark that an editor added. */
SHADERDUMP_API_ const char *SHADERDUMP_NAME(override_text)(shaderdump_shader *sh, const char *label,
    const char *extension)
    SHADERDUMP_BODY_(sh, override_text, (sh, label, extension), SHADERDUMP_NULL_)
#define SHADERDUMP_OVERRIDE_TEXT(sh, label, extension) \
    SHADERDUMP_IF_(sh, SHADERDUMP_NAME(override_text)(sh, label, extension), SHADERDUMP_NULL_)

/* ---- How SHADERDUMP_DYNAMIC loads the library ---------------------------------------------- */

#ifdef SHADERDUMP_DYNAMIC
static inline int SHADERDUMP_NAME(set_option)(const char *name, const char *value)
    SHADERDUMP_BODY_(true, set_option, (name, value), SHADERDUMP_STRIPPED)
static inline int SHADERDUMP_NAME(set_flag)(const char *name, int on)
    SHADERDUMP_BODY_(true, set_flag, (name, on), SHADERDUMP_STRIPPED)
static inline int SHADERDUMP_NAME(set_dump_location)(const char *name, unsigned locations)
    SHADERDUMP_BODY_(true, set_dump_location, (name, locations), SHADERDUMP_STRIPPED)
static inline int SHADERDUMP_NAME(set_corpus)(const char *name)
    SHADERDUMP_BODY_(true, set_corpus, (name), SHADERDUMP_STRIPPED)
static inline int SHADERDUMP_NAME(set_output_folder)(const char *path)
    SHADERDUMP_BODY_(true, set_output_folder, (path), SHADERDUMP_STRIPPED)
#endif

#if SHADERDUMP_ENABLED && defined(SHADERDUMP_DYNAMIC)
/* -std=c99 hides `environ`, and <sys/auxv.h> would bring in every macro of <elf.h>. */
extern char **shaderdump_environ_ __asm__("environ");
unsigned long shaderdump_getauxval_(unsigned long key) __asm__("getauxval");

#define SHADERDUMP_AT_SECURE_ 23
#define SHADERDUMP_SO_ "libshaderdump_c.so"
#define SHADERDUMP_SYMBOL_(function) "shaderdump_" #function "\0"

/* Returns the character after the first `length` of `text` if those match `start` in any letter
 * case, and otherwise 0. strncasecmp would follow the host's locale. */
static inline int shaderdump_after_(const char *text, const char *start, size_t length) {
    size_t at;
    for (at = 0; at < length; at++)
        if (!text[at] || (text[at] | 32) != (start[at] | 32)) return 0;
    return text[length];
}

static inline bool shaderdump_has_prefix_(const char *variable, const char *prefix) {
    size_t length = strlen(prefix);
    int next;
    while (length > 0 && prefix[length - 1] == '_') length--;
    next = shaderdump_after_(variable, prefix, length);
    return next == '_' || next == '-';
}

/* Whether a variable is set that the library would read for `registry`. A settings file counts,
 * because a variable names it. So does a misspelt setting, which the library will report. */
static inline bool shaderdump_has_variable_(const shaderdump_registry *registry) {
    char **each;
    if (registry->marks & SHADERDUMP_WITHOUT_ENVIRONMENT) return false;
    for (each = shaderdump_environ_; each && *each; each++) {
        const char *equals = strchr(*each, '=');
        if (!equals || !equals[1]) continue;
        if (registry->prefix && shaderdump_has_prefix_(*each, registry->prefix)) return true;
        if (registry->prefix && (registry->marks & SHADERDUMP_OWN_PREFIX_ONLY)) continue;
        if (shaderdump_has_prefix_(*each, "SHADERDUMP")) return true;
        if (shaderdump_after_(*each, "FAIL_DUMP_PATH", sizeof "FAIL_DUMP_PATH" - 1) == '=') return true;
    }
    return false;
}

/* Opens the library. An empty or relative entry of LD_LIBRARY_PATH would make dlopen search the
 * current folder, which may hold a stranger's files. So then only the absolute entries are tried. */
static inline void *shaderdump_open_(void) {
    const char *const list = getenv("LD_LIBRARY_PATH"), *entry;
    size_t length;
    bool is_safe = true;
    for (entry = list; entry && *entry; entry++)
        if (*list != '/' || ((*entry == ':' || *entry == ';') && entry[1] != '/')) is_safe = false;
    if (is_safe) return dlopen(SHADERDUMP_SO_, RTLD_NOW | RTLD_LOCAL);
    for (entry = list; *entry; entry += length + (entry[length] != 0)) {
        char path[4096];
        void *library;
        length = strcspn(entry, ":;");
        if (*entry != '/' || length >= sizeof path - sizeof SHADERDUMP_SO_) continue;
        memcpy(path, entry, length);
        memcpy(path + length, "/" SHADERDUMP_SO_, sizeof "/" SHADERDUMP_SO_);
        library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        if (library) return library;
    }
    return SHADERDUMP_NULL_;
}

/* Tells the user, unless another thread has. This takes no lock of the host's stderr, and asks
 * first whether anyone reads it, since SIGPIPE would end the host. */
static inline void shaderdump_cannot_load_(const char *cause, const char *remedy) {
    char line[1024];
    struct pollfd out = {STDERR_FILENO, POLLOUT, 0};
    if (__atomic_exchange_n(&SHADERDUMP_LIBRARY_.has_failed, 1, __ATOMIC_RELAXED)) return;
    snprintf(line, sizeof line, "shaderdump: settings have no effect: %.800s; %.100s\n", cause, remedy);
    if (poll(&out, 1, 1000) == 1 && out.revents == POLLOUT && write(out.fd, line, strlen(line)) < 0) return;
}

/* Threads may run this at once, and then store the same values. A lock could deadlock with the
 * system loader's own, or stay locked in a forked child. The library is never unloaded. */
__attribute__((cold)) static inline void shaderdump_try_to_load_(void) {
    const char *symbol = SHADERDUMP_FUNCTIONS_(SHADERDUMP_SYMBOL_), *cause;
    void *library;
    int at;
    if (shaderdump_getauxval_(SHADERDUMP_AT_SECURE_) || getuid() != geteuid() || getgid() != getegid()) {
        shaderdump_cannot_load_("a set-uid process does not load " SHADERDUMP_SO_, "run a copy without that right");
        return;
    }
    /* A static program would get a second C runtime with the library, and crash. */
    library = dlopen(SHADERDUMP_NULL_, RTLD_NOW);
    if (!library || !dlsym(library, "getenv")) {
        (void)dlerror();
        shaderdump_cannot_load_("a static program cannot load " SHADERDUMP_SO_, "link libshaderdump_c.a instead");
        return;
    }
    library = shaderdump_open_();
    for (at = 0; library && at < shaderdump_function_count_; at++, symbol += strlen(symbol) + 1) {
        void *function = dlsym(library, symbol);
        if (!function) break;
        __atomic_store_n(&SHADERDUMP_LIBRARY_.functions[at], function, __ATOMIC_RELAXED);
    }
    /* This also keeps our error from the host's next call of dlerror. */
    cause = dlerror();
    if (at == shaderdump_function_count_) {
        __atomic_store_n(&SHADERDUMP_LIBRARY_.is_loaded, 1, __ATOMIC_RELEASE);
        __atomic_store_n(&SHADERDUMP_LIBRARY_.is_absent, 0, __ATOMIC_RELEASE);
    } else {
        shaderdump_cannot_load_(cause ? cause : SHADERDUMP_SO_ " is not sought in the current folder",
                                library ? "install a shaderdump that is as new as this program's header"
                                        : "set LD_LIBRARY_PATH to the absolute path of its folder");
    }
}

static inline bool shaderdump_is_loaded_(void) {
    return __atomic_load_n(&SHADERDUMP_LIBRARY_.is_loaded, __ATOMIC_ACQUIRE) != 0;
}

static inline bool shaderdump_load_(void) {
    if (SHADERDUMP_RARELY_(!shaderdump_is_loaded_()) && !SHADERDUMP_LOAD_(&SHADERDUMP_LIBRARY_.has_failed)) {
        const int errno_before = errno;
        shaderdump_try_to_load_();
        errno = errno_before;
    }
    return shaderdump_is_loaded_();
}

/* Whether a call about `registry` goes to the library. If not, this points `idle_` at a byte that is
 * not 0, so that the environment is read only once. */
static inline bool shaderdump_asks_(shaderdump_registry *registry) {
    const volatile char *before, *idle;
    if (shaderdump_is_loaded_()) return true;
    if (!registry) return false;
    before = __atomic_load_n(&registry->idle_, __ATOMIC_ACQUIRE);
    /* Another module has loaded the library for this registry. */
    if (SHADERDUMP_LOAD_(&registry->state_)) return true;
    if (SHADERDUMP_LOAD_(before)) return false;
    if (shaderdump_has_variable_(registry) && shaderdump_load_()) return true;
    /* The byte must outlive the registry, though this module may not. Each file has its own copy of
     * the default registry, and all must notice when a call in one of them loads the library. */
    idle = registry == SHADERDUMP_DEFAULT ? &SHADERDUMP_LIBRARY_.is_absent : registry->prefix;
    if (idle)
        __atomic_compare_exchange_n(&registry->idle_, &before, idle, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return false;
}

/* The same for a call that names neither a registry nor a shader. */
static inline bool shaderdump_may_have_shaders_(const volatile char *volatile *possible) {
    if (shaderdump_asks_(SHADERDUMP_DEFAULT)) return true;
    if (possible) __atomic_store_n(possible, &SHADERDUMP_LIBRARY_.is_loaded, __ATOMIC_RELAXED);
    return false;
}
#endif

#ifdef __cplusplus
}
#endif

#ifdef __GNUC__
#pragma GCC diagnostic pop
#endif
#ifdef _MSC_VER
#pragma warning(pop)
#endif

#endif /* C99 or C++11 */
#endif
