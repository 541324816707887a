/* shaderdump for C99: dumps, failing shaders and settings for a shader compiler.
 *
 * This file is the reference, and docs/c.md is the guide. C++17 can use shaderdump.hpp.
 *
 * The macros in capitals are the call sites. With NDEBUG they leave only the bodies of passes and
 * stages, and the program needs no library, unless SHADERDUMP_RELEASE is defined. Otherwise an idle
 * site tests one pointer. So, as with assert, no argument but a body may have a side effect.
 *
 * Any thread may call anything at any time. Strings end in NUL, are UTF-8 (paths on Unix may be any
 * bytes) and are copied. A null shader is an idle one. Any other null or ill-formed argument gets
 * an error code where the function returns one, and otherwise a notice. errno is kept.
 *
 * A callback must return: it may neither longjmp nor throw.
 *
 * For a compiler that exports these functions under its own prefix, define this first:
 *     #define SHADERDUMP_NAME(function) mycc_##function
 *
 * Names that end in an underscore belong to this file.
 */
#ifndef SHADERDUMP_H
#define SHADERDUMP_H

#ifndef SHADERDUMP_NAME
#define SHADERDUMP_NAME(function) shaderdump_##function
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Steering the default registry ------------------------------------------------------------
 *
 * These five are real functions in every build, since a tool may call them in another program's
 * library. A change holds for the shaders that begin after it.
 */

/* Error codes. After an error nothing has changed, but for the good items of a list. */
enum {
    SHADERDUMP_OK = 0,
    SHADERDUMP_NULL_ARGUMENT = 1,
    SHADERDUMP_UNKNOWN_NAME = 2,
    SHADERDUMP_BAD_VALUE = 3,
    /* This build does not hold the setting. */
    SHADERDUMP_STRIPPED = 4
};

/* Dump locations. Combine them with |; 0 switches a type off. */
enum {
    SHADERDUMP_LOC_ODS = 1,
    SHADERDUMP_LOC_FILE = 2
};

/* Sets one of the compiler's options from text, such as ("unroll", "0x10"). */
int SHADERDUMP_NAME(set_option)(const char *name, const char *value);

/* Switches a debug flag on, or off with 0. */
int SHADERDUMP_NAME(set_flag)(const char *name, int on);

/* Sends a dump type, such as "isa_bc", to the given locations. */
int SHADERDUMP_NAME(set_dump_location)(const char *name, unsigned locations);

/* Labels the run's statistics. */
int SHADERDUMP_NAME(set_corpus)(const char *name);

/* Makes exactly this folder the run's. "" restores the default. */
int SHADERDUMP_NAME(set_output_folder)(const char *path);

#ifdef __cplusplus
}
#endif

/* C89 and C++98 get only what stands above. */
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
#define SHADERDUMP_API_
#define SHADERDUMP_STRIPPED_(result) ;
#else
#define SHADERDUMP_ENABLED 0
#define SHADERDUMP_API_ static inline
#define SHADERDUMP_STRIPPED_(result) { return result; }
#endif

#ifdef __cplusplus
#define SHADERDUMP_NULL_ nullptr
#define SHADERDUMP_CAST_(type, value) static_cast<type>(value)
#else
#define SHADERDUMP_NULL_ NULL
#define SHADERDUMP_CAST_(type, value) ((type)(value))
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
#pragma warning(disable : 4100)
#endif

/* A value that a stripped build mentions, so that it counts as used, but does not keep. */
#define SHADERDUMP_KEPT_(value) (SHADERDUMP_ENABLED ? (value) : SHADERDUMP_NULL_)
/* Without the comma, clang at -O0 keeps both arms where the result is only tested. */
#define SHADERDUMP_WHEN_(condition, live, idle) ((void)0, (condition) ? (live) : (idle))
#define SHADERDUMP_IF_(sh, live, idle) SHADERDUMP_WHEN_(SHADERDUMP_IS_LIVE(sh), live, idle)
#define SHADERDUMP_DO_(sh, call) SHADERDUMP_IF_(sh, call, (void)0)

#ifdef __cplusplus
extern "C" {
#endif

/* Each struct starts with its size, so that later versions can add fields at its end. Fill them in
 * with the macros beside them. */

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

/* Marks. Combine them with |, or give 0. */
enum {
    /* A flag or option that enters the cache key. FLAGS=all leaves such a flag off. */
    SHADERDUMP_CHANGES_CODE = 1,
    /* A flag that causes dumps. */
    SHADERDUMP_CAUSES_DUMPS = 2,
    /* A dump type that FLAGS=dump_after_passes switches on, and FLAGS=dumps does not. */
    SHADERDUMP_PER_PASS = 4,
    /* A registry that ignores SHADERDUMP_* and plain FAIL_DUMP_PATH. */
    SHADERDUMP_OWN_PREFIX_ONLY = 8,
    /* A registry that heeds no variable at all, for tests. */
    SHADERDUMP_WITHOUT_ENVIRONMENT = 16,
    SHADERDUMP_WAS_STRIPPED_ = 32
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
/* The default of these two may be NULL. An option that names a file or a program must be a PATH, so
 * that `shaderdump replay` never takes it from a stranger's failure. */
#define SHADERDUMP_DECLARE_TEXT(name, value, help, marks) \
    SHADERDUMP_DECLARE_(SHADERDUMP_KIND_TEXT_OPTION, name, help, marks, value, 0)
#define SHADERDUMP_DECLARE_PATH(name, value, help, marks) \
    SHADERDUMP_DECLARE_(SHADERDUMP_KIND_PATH_OPTION, name, help, marks, value, 0)
/* A metric of which more is better, for `shaderdump stats`. */
#define SHADERDUMP_DECLARE_HIGHER_IS_BETTER(metric) \
    SHADERDUMP_DECLARE_(SHADERDUMP_KIND_HIGHER_IS_BETTER, metric, "", 0, SHADERDUMP_NULL_, 0)
/* A program in which nothing is dumped. Those declared replace dwm.exe and explorer.exe. */
#define SHADERDUMP_DECLARE_DENIED_PROGRAM(program) \
    SHADERDUMP_DECLARE_(SHADERDUMP_KIND_DENIED_PROGRAM, program, "", 0, SHADERDUMP_NULL_, 0)

/* A compiler's own settings, under its own prefix. Define it once, as a global that is not const.
 * It is read on first use, and lasts as long as the process. */
typedef struct shaderdump_registry {
    size_t size;
    const volatile char *volatile idle_;
    void *state_;
    const char *prefix;
    /* Ends with NULL, or is NULL. */
    const shaderdump_declaration *const *declarations;
    unsigned marks;
} shaderdump_registry;

static const char shaderdump_no_and_yes_[2] = {0, 1};

#define SHADERDUMP_REGISTRY(prefix, declarations, marks)                                   \
    { sizeof(shaderdump_registry), &shaderdump_no_and_yes_[0], SHADERDUMP_NULL_,           \
      SHADERDUMP_KEPT_(prefix), SHADERDUMP_KEPT_(declarations),                            \
      (marks) | (SHADERDUMP_ENABLED ? 0 : SHADERDUMP_WAS_STRIPPED_) }

static inline shaderdump_registry *shaderdump_default_(void) {
    static shaderdump_registry registry = {sizeof registry, &shaderdump_no_and_yes_[0],
                                           SHADERDUMP_NULL_, SHADERDUMP_NULL_, SHADERDUMP_NULL_, 0};
    return &registry;
}

/* The library's own registry, with the prefix SHADERDUMP, or the one that a Rust driver exports. */
#define SHADERDUMP_DEFAULT shaderdump_default_()

/* Whether anything is switched on. */
SHADERDUMP_API_ bool SHADERDUMP_NAME(is_on)(shaderdump_registry *registry) SHADERDUMP_STRIPPED_(false)

static inline bool shaderdump_is_on_(shaderdump_registry *registry) {
    return SHADERDUMP_RARELY_(!registry || !SHADERDUMP_LOAD_(SHADERDUMP_LOAD_(&registry->idle_))) &&
           SHADERDUMP_NAME(is_on)(registry);
}

#define SHADERDUMP_IS_ON(registry) (SHADERDUMP_ENABLED && shaderdump_is_on_(registry))

/* Sets anything as a variable would: ("DUMP", "all"), ("FLAGS", "a,-b"), ("OPT_UNROLL", "4"). */
SHADERDUMP_API_ int SHADERDUMP_NAME(set)(shaderdump_registry *registry, const char *name,
    const char *value) SHADERDUMP_STRIPPED_(SHADERDUMP_STRIPPED)

/* Makes exactly this folder the run's. "" restores the default. */
SHADERDUMP_API_ int SHADERDUMP_NAME(set_run_folder)(shaderdump_registry *registry, const char *path)
    SHADERDUMP_STRIPPED_(SHADERDUMP_STRIPPED)

/* Names the compiler's build, such as by its commit, in every run and failure. */
SHADERDUMP_API_ int SHADERDUMP_NAME(set_build_id)(shaderdump_registry *registry, const char *id)
    SHADERDUMP_STRIPPED_(SHADERDUMP_STRIPPED)

/* Records these arguments, which end with NULL, in place of the process's own command line. */
SHADERDUMP_API_ int SHADERDUMP_NAME(set_command_line)(shaderdump_registry *registry,
    const char *const *arguments) SHADERDUMP_STRIPPED_(SHADERDUMP_STRIPPED)

/* These three read what holds for all shaders, and write their result only with SHADERDUMP_OK. An
 * option comes as text, which is cut to fit `size`; `length` then gets its whole length. */
SHADERDUMP_API_ int SHADERDUMP_NAME(get_flag)(shaderdump_registry *registry, const char *name,
    bool *on) SHADERDUMP_STRIPPED_(SHADERDUMP_STRIPPED)
SHADERDUMP_API_ int SHADERDUMP_NAME(get_dump_location)(shaderdump_registry *registry,
    const char *name, unsigned *locations) SHADERDUMP_STRIPPED_(SHADERDUMP_STRIPPED)
SHADERDUMP_API_ int SHADERDUMP_NAME(get_option)(shaderdump_registry *registry, const char *name,
    char *text, size_t size, size_t *length) SHADERDUMP_STRIPPED_(SHADERDUMP_STRIPPED)

/* For a compiler with a shader cache. The key is 0 while nothing that changes code is set. */
SHADERDUMP_API_ uint64_t SHADERDUMP_NAME(cache_key)(shaderdump_registry *registry)
    SHADERDUMP_STRIPPED_(0)
SHADERDUMP_API_ bool SHADERDUMP_NAME(should_bypass_cache)(shaderdump_registry *registry)
    SHADERDUMP_STRIPPED_(false)
SHADERDUMP_API_ void SHADERDUMP_NAME(note_cache_hit)(shaderdump_registry *registry,
    const char *shader) SHADERDUMP_STRIPPED_()

/* Optional, for a `main` with an end. There, filters that matched nothing are reported. */
SHADERDUMP_API_ void SHADERDUMP_NAME(begin_run)(shaderdump_registry *registry) SHADERDUMP_STRIPPED_()
SHADERDUMP_API_ void SHADERDUMP_NAME(end_run)(shaderdump_registry *registry) SHADERDUMP_STRIPPED_()

/* A shader's first failure. It lasts for the call of the hook. */
typedef struct shaderdump_failure {
    size_t size;
    const char *shader;
    /* The stage or pass; "" outside of any. */
    const char *stage;
    const char *error;
    /* NULL without FAIL_DUMP_PATH. */
    const char *folder;
    uint64_t hash;
} shaderdump_failure;

typedef void (*shaderdump_hook)(const shaderdump_failure *failure, void *context);

/* Calls `hook` on the failing thread, once for each shader that fails, after it was saved. With a
 * hook, call sites are no longer idle. It cannot be removed. */
SHADERDUMP_API_ int SHADERDUMP_NAME(on_failure)(shaderdump_registry *registry, shaderdump_hook hook,
    void *context) SHADERDUMP_STRIPPED_(SHADERDUMP_STRIPPED)

typedef void (*shaderdump_sink)(const char *text, bool is_dump, void *context);

/* Takes notices and ODS dumps in place of stderr, on any thread. Call it first. */
SHADERDUMP_API_ int SHADERDUMP_NAME(set_sink)(shaderdump_registry *registry, shaderdump_sink sink,
    void *context) SHADERDUMP_STRIPPED_(SHADERDUMP_STRIPPED)

/* ---- Printers ----------------------------------------------------------------------------- */

/* Takes what a printer or a verifier writes. It lasts for that call. */
typedef struct shaderdump_writer shaderdump_writer;

typedef struct shaderdump_printer {
    size_t size;
    /* Of the files, without a dot. Binary "spv" counts as SPIR-V. */
    const char *extension;
    void (*print)(const void *ir, shaderdump_writer *out);
    /* May be NULL. It runs under FLAGS=verify_each. For an invalid IR it writes why and gives false. */
    bool (*verify)(const void *ir, shaderdump_writer *why);
    /* What shaderdump_context gives to those two. */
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
    SHADERDUMP_STRIPPED_()

/* Leaves a note with this cause in place of the IR. */
SHADERDUMP_API_ void SHADERDUMP_NAME(cannot_print)(shaderdump_writer *out, const char *cause)
    SHADERDUMP_STRIPPED_()

SHADERDUMP_API_ const void *SHADERDUMP_NAME(context)(shaderdump_writer *out)
    SHADERDUMP_STRIPPED_(SHADERDUMP_NULL_)

/* Rust cannot define a function with `...`, so formatting happens here. */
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

/* ---- Shaders ------------------------------------------------------------------------------ */

/* One compile of one shader, or one part of it. It is NULL when nothing is switched on. */
typedef struct shaderdump_shader shaderdump_shader;

#define SHADERDUMP_IS_LIVE(sh) (SHADERDUMP_ENABLED && SHADERDUMP_RARELY_((sh) != SHADERDUMP_NO_SHADER))
#define SHADERDUMP_NO_SHADER SHADERDUMP_CAST_(shaderdump_shader *, SHADERDUMP_NULL_)

/* `variant` may be NULL. Data counts as text if it is UTF-8 with no NUL and is not "spv". */
SHADERDUMP_API_ shaderdump_shader *SHADERDUMP_NAME(begin)(shaderdump_registry *registry,
    const char *name, const char *extension, const void *data, size_t size, const char *variant,
    const char *file, unsigned line) SHADERDUMP_STRIPPED_(SHADERDUMP_NULL_)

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
/* The variant, a printf format with its arguments, tells compiles of one input apart. */
#define SHADERDUMP_BEGIN_VARIANT(registry, name, extension, data, size, ...)                        \
    SHADERDUMP_WHEN_(SHADERDUMP_IS_ON(registry),                                                    \
        shaderdump_begin_variant_(registry, name, extension, data, size, __FILE__, __LINE__, __VA_ARGS__), \
        SHADERDUMP_NO_SHADER)

/* A handle for one function or entry point, which counts its own passes: `dce:2@name`. */
SHADERDUMP_API_ shaderdump_shader *SHADERDUMP_NAME(part)(shaderdump_shader *sh, const char *name)
    SHADERDUMP_STRIPPED_(SHADERDUMP_NULL_)
#define SHADERDUMP_PART(sh, name) SHADERDUMP_IF_(sh, SHADERDUMP_NAME(part)(sh, name), SHADERDUMP_NO_SHADER)

/* Ends a compile or a part, and frees the handle with those of its parts. The compile has succeeded,
 * unless it failed before or a stage or pass is still open. */
SHADERDUMP_API_ void SHADERDUMP_NAME(finish)(shaderdump_shader *sh) SHADERDUMP_STRIPPED_()
#define SHADERDUMP_FINISH(sh) SHADERDUMP_DO_(sh, SHADERDUMP_NAME(finish)(sh))

/* The same for a compile that did not succeed. It is saved even if no error was reported. To drop a
 * part fails nothing, and to drop a handle that has ended does nothing. */
SHADERDUMP_API_ void SHADERDUMP_NAME(drop)(shaderdump_shader *sh) SHADERDUMP_STRIPPED_()
#define SHADERDUMP_DROP(sh) SHADERDUMP_DO_(sh, SHADERDUMP_NAME(drop)(sh))

/* `possible` may be NULL. It gets the address of a byte that is 0 until any shader has begun. */
SHADERDUMP_API_ shaderdump_shader *SHADERDUMP_NAME(current)(const volatile char *volatile *possible)
    SHADERDUMP_STRIPPED_(SHADERDUMP_NULL_)

static inline shaderdump_shader *shaderdump_current_(void) {
    static const volatile char *volatile possible = &shaderdump_no_and_yes_[1];
    return SHADERDUMP_RARELY_(SHADERDUMP_LOAD_(SHADERDUMP_LOAD_(&possible)))
               ? SHADERDUMP_NAME(current)(&possible) : SHADERDUMP_NULL_;
}

/* The shader or part that this thread last entered, opened a step of, or began, or else NULL. The
 * handle is borrowed: only the code that began it finishes it. */
#define SHADERDUMP_CURRENT() SHADERDUMP_WHEN_(SHADERDUMP_ENABLED, shaderdump_current_(), SHADERDUMP_NO_SHADER)

/* ---- Failures ----------------------------------------------------------------------------- */

#define SHADERDUMP_NO_OFFSET SIZE_MAX

/* Saves the input and the error. With no `printer`, the IR is that of the stage or pass that this
 * thread has open, and it is printed at once. So the caller may longjmp next. A body that has freed
 * the IR that it began with must use SHADERDUMP_FAIL_WITH_IR instead. */
SHADERDUMP_API_ void SHADERDUMP_NAME(fail)(shaderdump_shader *sh, const shaderdump_printer *printer,
    const void *ir, size_t offset, const char *file, unsigned line, const char *error)
    SHADERDUMP_STRIPPED_()

SHADERDUMP_FORMATS_(7, 8)
static inline void shaderdump_fail_(shaderdump_shader *sh, const shaderdump_printer *printer,
    const void *ir, size_t offset, const char *file, unsigned line, const char *format, ...) {
    SHADERDUMP_FORMATTED_(made, format,
        SHADERDUMP_NAME(fail)(sh, printer, ir, offset, file, line, made.text));
}

/* Each ends with a printf format and its arguments. The offset counts bytes of the input. */
#define SHADERDUMP_FAIL(sh, ...) SHADERDUMP_FAIL_AT(sh, SHADERDUMP_NO_OFFSET, __VA_ARGS__)
#define SHADERDUMP_FAIL_AT(sh, offset, ...) \
    SHADERDUMP_FAIL_FROM(sh, __FILE__, __LINE__, offset, __VA_ARGS__)
/* For a compiler's own error function, which is told where it was called. */
#define SHADERDUMP_FAIL_FROM(sh, file, line, offset, ...)                                    \
    SHADERDUMP_DO_(sh, shaderdump_fail_(sh, SHADERDUMP_NULL_, SHADERDUMP_NULL_, offset, file, \
                                        SHADERDUMP_CAST_(unsigned, line), __VA_ARGS__))
#define SHADERDUMP_FAIL_WITH_IR(sh, printer, ir, ...)                                        \
    SHADERDUMP_DO_(sh, shaderdump_fail_(sh, printer, SHADERDUMP_IR_(printer, ir),            \
                                        SHADERDUMP_NO_OFFSET, __FILE__, __LINE__, __VA_ARGS__))

/* For an error that is reported only after its longjmp, when the IR may be gone. This ends all steps
 * that the thread has open in `sh`, and the next error is filed under the innermost. */
SHADERDUMP_API_ void SHADERDUMP_NAME(unwind)(shaderdump_shader *sh) SHADERDUMP_STRIPPED_()
#define SHADERDUMP_UNWIND(sh) SHADERDUMP_DO_(sh, SHADERDUMP_NAME(unwind)(sh))

/* Keeps data to be saved if the shader fails, such as the options or a pipeline layout. */
SHADERDUMP_API_ bool SHADERDUMP_NAME(wants_attachments)(shaderdump_shader *sh) SHADERDUMP_STRIPPED_(false)
SHADERDUMP_API_ void SHADERDUMP_NAME(attach)(shaderdump_shader *sh, const char *label,
    const char *extension, const void *data, size_t size) SHADERDUMP_STRIPPED_()
#define SHADERDUMP_ATTACH(sh, label, extension, data, size)                     \
    (SHADERDUMP_IS_LIVE(sh) && SHADERDUMP_NAME(wants_attachments)(sh)           \
         ? SHADERDUMP_NAME(attach)(sh, label, extension, data, size) : (void)0)

/* Where the failure was saved, or NULL. Like all text from a shader, it lasts as long as the handle. */
SHADERDUMP_API_ const char *SHADERDUMP_NAME(failure_folder)(shaderdump_shader *sh)
    SHADERDUMP_STRIPPED_(SHADERDUMP_NULL_)
#define SHADERDUMP_FAILURE_FOLDER(sh) \
    SHADERDUMP_IF_(sh, SHADERDUMP_NAME(failure_folder)(sh), SHADERDUMP_NULL_)

/* ---- Stages and passes -------------------------------------------------------------------- */

/* An open stage or pass, or an entered shader. Steps nest: to end one also ends those that its
 * thread left open within it. To end one twice does nothing. */
typedef uint64_t shaderdump_step;

#define SHADERDUMP_NO_STEP UINT64_C(0)
/* An optional pass that must not run. It needs no ending. */
#define SHADERDUMP_SKIPPED UINT64_MAX

/* How a step ended. */
enum {
    /* It does not say whether it changed the IR. */
    SHADERDUMP_DONE = 0,
    SHADERDUMP_CHANGED = 1,
    /* This is trusted, so the IR is not printed. FLAGS=verify_progress checks it. */
    SHADERDUMP_UNCHANGED = 2,
    /* An attempt that came to nothing and left the IR as it was. */
    SHADERDUMP_ABANDONED = 3,
    /* It was left early. That fails nothing, but if the shader fails next, this step is named. */
    SHADERDUMP_LEFT = 4
};

/* A stage may do without a printer and an IR. The printer is copied. */
SHADERDUMP_API_ shaderdump_step SHADERDUMP_NAME(open_stage)(shaderdump_shader *sh,
    const shaderdump_printer *printer, const char *name, const void *ir, const char *file,
    unsigned line) SHADERDUMP_STRIPPED_(SHADERDUMP_NO_STEP)
SHADERDUMP_API_ shaderdump_step SHADERDUMP_NAME(open_pass)(shaderdump_shader *sh,
    const shaderdump_printer *printer, const char *name, const void *ir, bool is_optional,
    const char *file, unsigned line) SHADERDUMP_STRIPPED_(SHADERDUMP_NO_STEP)
SHADERDUMP_API_ shaderdump_step SHADERDUMP_NAME(enter)(shaderdump_shader *sh)
    SHADERDUMP_STRIPPED_(SHADERDUMP_NO_STEP)
/* `ir` is the IR after the step, or NULL if there is none. */
SHADERDUMP_API_ void SHADERDUMP_NAME(close)(shaderdump_step step, const void *ir, int ending)
    SHADERDUMP_STRIPPED_()
SHADERDUMP_API_ void SHADERDUMP_NAME(close_failed)(shaderdump_step step, const void *ir,
    const char *file, unsigned line, const char *error) SHADERDUMP_STRIPPED_()

/* Says that a destructor will close this step, so that it is no fault if FINISH comes first. */
SHADERDUMP_API_ void SHADERDUMP_NAME(guard)(shaderdump_step step) SHADERDUMP_STRIPPED_()

/* A step within a body does not shadow the variables of the one around it. */
#define SHADERDUMP_PASTE_(name, line) shaderdump_##name##line
#define SHADERDUMP_JOIN_(name, line) SHADERDUMP_PASTE_(name, line)
#define SHADERDUMP_LOCAL_(name) SHADERDUMP_JOIN_(name, __LINE__)

/* shaderdump.hpp replaces these four, to check types and to hear of exceptions. */
#define SHADERDUMP_IR_(printer, ir) ((void)(printer), ir)
#define SHADERDUMP_AS_PASS_(step) step
#define SHADERDUMP_TRY_
#define SHADERDUMP_CATCH_(step, ir)

/* No frame of the library lies around a body. It stands twice so that the idle one is bare. */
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

/* Runs a pass. The last argument, its body, is an expression that says whether the IR changed. If so,
 * `progress` is set to true; otherwise it is left alone. `ir` is read again after the body.
 * SKIP, PASS_LIMIT and `shaderdump bisect` may skip an OPT pass. */
#define SHADERDUMP_PASS(sh, printer, name, ir, progress, ...) \
    SHADERDUMP_PASS_(false, sh, printer, name, ir, progress, (__VA_ARGS__))
#define SHADERDUMP_OPT_PASS(sh, printer, name, ir, progress, ...) \
    SHADERDUMP_PASS_(true, sh, printer, name, ir, progress, (__VA_ARGS__))

/* The same for a body that does not say. */
#define SHADERDUMP_PASS_V(sh, printer, name, ir, ...) \
    SHADERDUMP_STEP_(sh, SHADERDUMP_OPEN_(sh, printer, name, ir, false), SHADERDUMP_IR_(printer, ir), (__VA_ARGS__))
#define SHADERDUMP_OPT_PASS_V(sh, printer, name, ir, ...) \
    SHADERDUMP_STEP_(sh, SHADERDUMP_OPEN_(sh, printer, name, ir, true), SHADERDUMP_IR_(printer, ir), (__VA_ARGS__))

/* Runs an expression as a timed stage. One that reads an IR saves it if it fails. */
#define SHADERDUMP_STAGE(sh, name, ...) \
    SHADERDUMP_STEP_(sh, SHADERDUMP_OPEN_STAGE(sh, name), SHADERDUMP_NULL_, (__VA_ARGS__))
#define SHADERDUMP_STAGE_WITH_IR(sh, printer, name, ir, ...)                                        \
    SHADERDUMP_STEP_(sh, SHADERDUMP_NAME(open_stage)(sh, printer, name, SHADERDUMP_IR_(printer, ir), \
                                                     __FILE__, __LINE__),                           \
                     SHADERDUMP_IR_(printer, ir), (__VA_ARGS__))

/* For steps of several statements. Each gives a shaderdump_step. ENTER makes `sh` current. */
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

/* Whether a dump type, such as "isa_text", would go anywhere. SHADERDUMP_DUMP asks by itself. */
SHADERDUMP_API_ bool SHADERDUMP_NAME(wants)(shaderdump_shader *sh, const char *type)
    SHADERDUMP_STRIPPED_(false)
#define SHADERDUMP_WANTS(sh, type) (SHADERDUMP_IS_LIVE(sh) && SHADERDUMP_NAME(wants)(sh, type))

SHADERDUMP_API_ void SHADERDUMP_NAME(dump)(shaderdump_shader *sh, const char *type, const char *label,
    const char *extension, const void *data, size_t size) SHADERDUMP_STRIPPED_()
#define SHADERDUMP_DUMP(sh, type, label, extension, data, size) \
    (SHADERDUMP_WANTS(sh, type) ? SHADERDUMP_NAME(dump)(sh, type, label, extension, data, size) : (void)0)

/* Dumps an IR outside a pass. FLAGS=fail_history keeps it too. */
SHADERDUMP_API_ void SHADERDUMP_NAME(dump_ir)(shaderdump_shader *sh, const shaderdump_printer *printer,
    const char *type, const char *label, const void *ir) SHADERDUMP_STRIPPED_()
#define SHADERDUMP_DUMP_IR(sh, printer, type, label, ir) \
    SHADERDUMP_DO_(sh, SHADERDUMP_NAME(dump_ir)(sh, printer, type, label, SHADERDUMP_IR_(printer, ir)))

/* The shader's dump folder, for a tool that writes its own files. NULL unless dumps go to files. */
SHADERDUMP_API_ const char *SHADERDUMP_NAME(folder)(shaderdump_shader *sh)
    SHADERDUMP_STRIPPED_(SHADERDUMP_NULL_)
#define SHADERDUMP_FOLDER(sh) SHADERDUMP_IF_(sh, SHADERDUMP_NAME(folder)(sh), SHADERDUMP_NULL_)

SHADERDUMP_API_ void SHADERDUMP_NAME(message)(shaderdump_shader *sh, bool is_warning, const char *text)
    SHADERDUMP_STRIPPED_()

SHADERDUMP_FORMATS_(3, 4)
static inline void shaderdump_message_(shaderdump_shader *sh, bool is_warning, const char *format, ...) {
    SHADERDUMP_FORMATTED_(made, format, SHADERDUMP_NAME(message)(sh, is_warning, made.text));
}

/* A printf format and its arguments, for the dump type dbg_msg_text. */
#define SHADERDUMP_MESSAGE(sh, ...) \
    (SHADERDUMP_WANTS(sh, "dbg_msg_text") ? shaderdump_message_(sh, false, __VA_ARGS__) : (void)0)
#define SHADERDUMP_WARNING(sh, ...) \
    (SHADERDUMP_WANTS(sh, "dbg_msg_text") ? shaderdump_message_(sh, true, __VA_ARGS__) : (void)0)

SHADERDUMP_API_ bool SHADERDUMP_NAME(wants_numbers)(shaderdump_shader *sh, bool are_metrics)
    SHADERDUMP_STRIPPED_(false)
SHADERDUMP_API_ void SHADERDUMP_NAME(count)(shaderdump_shader *sh, bool is_metric, const char *name,
    double value) SHADERDUMP_STRIPPED_()
#define SHADERDUMP_NUMBER_(sh, is_metric, name, value)                          \
    (SHADERDUMP_IS_LIVE(sh) && SHADERDUMP_NAME(wants_numbers)(sh, is_metric)    \
         ? SHADERDUMP_NAME(count)(sh, is_metric, name, SHADERDUMP_CAST_(double, value)) : (void)0)

/* An optimisation counter adds up, and a quality metric is set. */
#define SHADERDUMP_COUNT(sh, name, amount) SHADERDUMP_NUMBER_(sh, false, name, amount)
#define SHADERDUMP_METRIC(sh, name, value) SHADERDUMP_NUMBER_(sh, true, name, value)

/* ---- What holds for one shader ------------------------------------------------------------ */

/* A flag by its name. False when idle or stripped. */
SHADERDUMP_API_ bool SHADERDUMP_NAME(flag)(shaderdump_shader *sh, const char *name)
    SHADERDUMP_STRIPPED_(false)
#define SHADERDUMP_FLAG(sh, name) (SHADERDUMP_IS_LIVE(sh) && SHADERDUMP_NAME(flag)(sh, name))

/* An option by the address of its declaration, which gives the default when idle or stripped. */
SHADERDUMP_API_ int64_t SHADERDUMP_NAME(number_option)(shaderdump_shader *sh,
    const shaderdump_declaration *option) SHADERDUMP_STRIPPED_(option->default_number)
SHADERDUMP_API_ const char *SHADERDUMP_NAME(text_option)(shaderdump_shader *sh,
    const shaderdump_declaration *option) SHADERDUMP_STRIPPED_(option->default_text)
#define SHADERDUMP_INT_OPTION(sh, option) \
    SHADERDUMP_IF_(sh, SHADERDUMP_NAME(number_option)(sh, option), (option)->default_number)
#define SHADERDUMP_BOOL_OPTION(sh, option) (SHADERDUMP_INT_OPTION(sh, option) != 0)
/* For a PATH too. */
#define SHADERDUMP_TEXT_OPTION(sh, option) \
    SHADERDUMP_IF_(sh, SHADERDUMP_NAME(text_option)(sh, option), (option)->default_text)

SHADERDUMP_API_ uint64_t SHADERDUMP_NAME(shader_cache_key)(shaderdump_shader *sh) SHADERDUMP_STRIPPED_(0)
#define SHADERDUMP_CACHE_KEY(sh) SHADERDUMP_IF_(sh, SHADERDUMP_NAME(shader_cache_key)(sh), UINT64_C(0))

/* What OVERRIDE_PATH holds in place of `label`, or NULL. The input's label is "input". The data is
 * aligned for words, and lasts as long as the handle. `size` is written only if there is some. */
SHADERDUMP_API_ const void *SHADERDUMP_NAME(override_data)(shaderdump_shader *sh, const char *label,
    const char *extension, size_t *size) SHADERDUMP_STRIPPED_(SHADERDUMP_NULL_)
#define SHADERDUMP_OVERRIDE(sh, label, extension, size) \
    SHADERDUMP_IF_(sh, SHADERDUMP_NAME(override_data)(sh, label, extension, size), SHADERDUMP_NULL_)

/* The same as a string, without the byte order mark that an editor may have added. */
SHADERDUMP_API_ const char *SHADERDUMP_NAME(override_text)(shaderdump_shader *sh, const char *label,
    const char *extension) SHADERDUMP_STRIPPED_(SHADERDUMP_NULL_)
#define SHADERDUMP_OVERRIDE_TEXT(sh, label, extension) \
    SHADERDUMP_IF_(sh, SHADERDUMP_NAME(override_text)(sh, label, extension), SHADERDUMP_NULL_)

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
