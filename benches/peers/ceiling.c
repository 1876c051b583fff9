// What this machine allows: a bare sampler and row gather with no checks, in one process for each core.
// It is a yardstick for x86-64, and reads the reference workload. Its last line is a JSON object.
//
//   cc -O3 -march=native ceiling.c -o ceiling && ./ceiling WORKLOAD PROCESSES [--no-features]
#define _GNU_SOURCE
#include <err.h>
#include <immintrin.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, COLLAPSE = 25, ROW = 400, BATCH = 1024, MOST = 1200000, WARM_UP = 3, SECONDS = 4 };

static size_t nodes;
static uint32_t *indptr, *sources, *edge_ids, *local, *pick;
static int64_t *n_id, *row, *col, *e_id;
static uint64_t state;

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

// Zeroed shared memory on huge pages.
static void *segment(size_t bytes) {
    bytes = (bytes + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    int fd = memfd_create("ceiling", 0);
    if (ftruncate(fd, bytes)) err(1, "ftruncate");
    uintptr_t room = (uintptr_t)mmap(0, bytes + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *start = (char *)((room + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE);
    if (mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) err(1, "mmap");
    for (size_t i = 0; i < bytes; i += HUGE_PAGE) start[i] = 0;
    if (madvise(start, bytes, COLLAPSE)) err(1, "huge pages");
    return start;
}

static void *load(const char *name, size_t *bytes) {
    FILE *file = fopen(name, "rb");
    uint16_t head[5];
    if (!file || fread(head, 10, 1, file) != 1 || fseek(file, 0, SEEK_END)) err(1, "%s", name);
    *bytes = ftell(file) - 10 - head[4];
    void *data = segment(*bytes);
    if (fseek(file, 10 + head[4], SEEK_SET) || fread(data, *bytes, 1, file) != 1) err(1, "%s", name);
    return data;
}

static inline uint32_t below(uint32_t n) {
    state += 0xa0761d6478bd642full;
    __uint128_t m = (__uint128_t)state * (state ^ 0xe7037ed1a0b428dbull);
    return (uint64_t)(uint32_t)(m ^ (m >> 64)) * n >> 32;
}

// Gives the number of nodes.
static size_t sample(void) {
    static const uint32_t fanout[] = {15, 10, 5};
    size_t n = 0, e = 0, expanded = 0;
    while (n < BATCH) {
        uint32_t seed = below(nodes);
        if (!local[seed]) n_id[n] = seed, local[seed] = ++n;
    }
    for (int hop = 0; hop < 3; hop++) {
        size_t first = e;
        uint32_t k = fanout[hop];
        for (size_t i = expanded; i < n; i++) {
            __builtin_prefetch(indptr + n_id[i + 16]);
            uint32_t start = indptr[n_id[i]], degree = indptr[n_id[i] + 1] - start;
            if (degree <= k) {
                for (uint32_t j = 0; j < degree; j++) pick[e] = start + j, col[e++] = i;
                continue;
            }
            size_t own = e;
            for (uint32_t j = degree - k; j < degree; j++) {  // Floyd's algorithm
                uint32_t at = start + below(j + 1), seen = 0;
                for (size_t q = own; q < e; q++) seen |= pick[q] == at;
                pick[e] = seen ? start + j : at, col[e++] = i;
            }
        }
        expanded = n;
        for (size_t j = first; j < e; j++) {
            __builtin_prefetch(sources + pick[j + 32]);
            __builtin_prefetch(edge_ids + pick[j + 32]);
            row[j] = sources[pick[j]], e_id[j] = edge_ids[pick[j]];
        }
        for (size_t j = first; j < e; j++) {
            __builtin_prefetch(local + (uint32_t)row[j + 24], 1);
            uint32_t node = row[j], place = local[node];
            n_id[n] = node, n += !place, place = place ? place : n;
            local[node] = place, row[j] = place - 1;
        }
    }
    for (size_t i = 0; i < n; i++) local[n_id[i]] = 0;
    return n;
}

static void gather(char *out, const char *x, size_t n) {
    for (size_t i = 0; i < n; i++, out += ROW) {
        const char *ahead = x + n_id[i + 8] * ROW, *from = x + n_id[i] * ROW;
        for (int b = 0; b < ROW + 63; b += 64) __builtin_prefetch(ahead + b);
        for (int b = 0; b < ROW; b += 16)
            _mm_stream_si128((__m128i *)(out + b), _mm_load_si128((const __m128i *)(from + b)));
    }
    _mm_sfence();
}

int main(int argc, char **argv) {
    if (argc < 3 || chdir(argv[1])) errx(2, "usage: ceiling WORKLOAD PROCESSES [--no-features]");
    size_t bytes, processes = atoi(argv[2]);
    int64_t *offsets = load("csc/indptr.npy", &bytes);
    nodes = bytes / 8 - 1, indptr = segment(bytes / 2);
    for (size_t i = 0; i <= nodes; i++) indptr[i] = offsets[i];
    sources = load("csc/indices.npy", &bytes), edge_ids = segment(bytes);
    for (size_t i = 0; i < bytes / 4; i++) edge_ids[i] = i;
    char *x = argc > 3 ? NULL : load("arrays/x.npy", &bytes);
    struct { _Atomic size_t ready, batches, nodes, per_hour; } *shared = segment(sizeof *shared);

    int is_first = 1;
    for (state = 1; state < processes && (is_first = fork() != 0);) state++;
    char *out = x ? segment((size_t)MOST * ROW) : NULL;
    local = segment(4 * nodes), pick = segment(4 * MOST);
    n_id = segment(8 * MOST), row = segment(8 * MOST), col = segment(8 * MOST), e_id = segment(8 * MOST);
    for (int batch = 0; batch < WARM_UP; batch++) {
        size_t n = sample();
        if (x) gather(out, x, n);
    }
    alarm(600);
    for (shared->ready++; shared->ready < processes;) _mm_pause();
    double start = now(), seconds = 0;
    size_t batches = 0;
    for (; seconds < SECONDS; batches++, seconds = now() - start) {
        size_t n = sample();
        if (x) gather(out, x, n);
        shared->nodes += n;
    }
    shared->batches += batches, shared->per_hour += (size_t)(3600 * batches / seconds);
    if (!is_first) return 0;
    for (int status; wait(&status) > 0;)
        if (status) errx(1, "a process has failed");
    printf("{\"batches_per_s\": %.2f, \"nodes_per_batch\": %zu}\n", shared->per_hour / 3600.0,
           shared->nodes / shared->batches);
}
