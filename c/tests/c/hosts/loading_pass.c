/* The part of loading.c that knows neither its registry nor its shaders. */
#include "toy.h"

bool lower(toy *ir) {
    SHADERDUMP_PASS_V(SHADERDUMP_OF(ir), &printer, "lower", ir, add(ir, 1));
    return SHADERDUMP_OF(ir) && SHADERDUMP_OF(ir) == SHADERDUMP_CURRENT();
}

void switch_on(void) { shaderdump_set_flag("dumps", 1); }
