/* The C interface of a compiler that calls shaderdump::export_c_api!.
 *
 * Any thread may call these at any time. A change holds for shaders that begin after it.
 * Strings end in NUL, are UTF-8 (paths on Unix may be any bytes) and are copied.
 *
 * For a compiler that exports under its own prefix, define this first:
 *     #define SHADERDUMP_NAME(function) mycc_##function
 */
#ifndef SHADERDUMP_H
#define SHADERDUMP_H

#ifndef SHADERDUMP_NAME
#define SHADERDUMP_NAME(function) shaderdump_##function
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* What every function returns. After an error nothing has changed. */
enum {
    SHADERDUMP_OK = 0,
    SHADERDUMP_NULL_ARGUMENT = 1,
    SHADERDUMP_UNKNOWN_NAME = 2,
    SHADERDUMP_BAD_VALUE = 3,
    /* The compiler is a release build without the feature `release`. */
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

#endif
