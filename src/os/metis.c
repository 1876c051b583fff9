// What METIS needs from GKlib's error.c and random.c, with all state in the calling thread.
//
// GKlib reports an error by raising SIGTERM or SIGABRT, which it handles for the whole process meanwhile, and it draws
// from the C library's `rand`. A linker takes a file from an archive only for a symbol that is still undefined, so with
// these definitions it leaves both files out. METIS is reached through this file alone, which is therefore linked
// first.

#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

// GKlib's names for the two kinds of error.
enum { SIGMEM = SIGABRT, SIGERR = SIGTERM };

// METIS calls `setjmp` on the current one. Its k-way method calls the recursive one, so two are ever in use.
enum { MOST_TRAPS = 8 };
_Thread_local jmp_buf gk_jbufs[MOST_TRAPS];
_Thread_local int gk_cur_jbufs = -1;

// The k-way method reports any error of the recursive one as SIGERR.
static _Thread_local bool ran_out_of_memory;

int gk_sigtrap(void) {
    if (++gk_cur_jbufs == MOST_TRAPS) abort();
    return 1;
}

int gk_siguntrap(void) {
    --gk_cur_jbufs;
    return 1;
}

void gk_errexit(int kind, char *format, ...) {
    (void)format;
    ran_out_of_memory |= kind == SIGMEM;
    if (gk_cur_jbufs < 0) abort();
    longjmp(gk_jbufs[gk_cur_jbufs], kind);
}

void errexit(char *format, ...) { gk_errexit(SIGERR, format); }

// The additive generator behind glibc's `rand`, so that a seed gives the cut that METIS usually gives for it.
enum { WORDS = 31, LAG = 3 };
static _Thread_local uint32_t words[WORDS];
static _Thread_local int next_word;

uint32_t gk_randint32(void) {
    uint32_t sum = words[(next_word + LAG) % WORDS] += words[next_word];
    next_word = (next_word + 1) % WORDS;
    return sum >> 1;
}

uint64_t gk_randint64(void) {
    uint64_t upper = gk_randint32();
    return upper << 32 | gk_randint32();
}

void gk_randinit(uint64_t seed) {
    words[0] = seed == 0 ? 1 : (uint32_t)seed;
    for (int i = 1; i < WORDS; ++i) words[i] = (uint32_t)(16807 * (uint64_t)words[i - 1] % INT32_MAX);
    next_word = 0;
    for (int i = 0; i < 10 * WORDS; ++i) gk_randint32();
}

// As in metis.h, with integers and floats of 32 bits.
enum { METIS_ERROR_MEMORY = -3 };
typedef int method(int32_t *nodes, int32_t *kinds, int32_t *offsets, int32_t *neighbours, int32_t *node_weights,
                   int32_t *node_sizes, int32_t *edge_weights, int32_t *parts, float *targets, float *tolerances,
                   int32_t *options, int32_t *cut, int32_t *owners);
method METIS_PartGraphRecursive, METIS_PartGraphKway;

int hivemem_metis_partition(int32_t nodes, int32_t kinds, int32_t parts, int32_t *offsets, int32_t *neighbours,
                            int32_t *node_weights, int32_t *edge_weights, float *targets, int32_t *options,
                            int32_t *owners) {
    method *partition = parts == 2 ? METIS_PartGraphRecursive : METIS_PartGraphKway;
    int32_t cut;
    ran_out_of_memory = false;
    int status = partition(&nodes, &kinds, offsets, neighbours, node_weights, NULL, edge_weights, &parts, targets, NULL,
                           options, &cut, owners);
    return ran_out_of_memory ? METIS_ERROR_MEMORY : status;
}
