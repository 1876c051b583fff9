// Assertions for the ranks of a test in C. Each returns from the rank's function if it fails, so that hivemem_test_run
// gives HIVEMEM_ERROR_ASSERTION with the rank, the file, the line and the values. The manual is docs/testing.md.
#pragma once

#include <stdio.h>
#include <string.h>

#include "../hivemem.h"

#define HIVEMEM_ASSERT(condition)                                                                                      \
    do {                                                                                                               \
        if (!(condition)) return hivemem_assertion_failed(__FILE__, __LINE__, #condition, "", "");                     \
    } while (0)

// For integers and floats of any type.
#define HIVEMEM_ASSERT_EQ(left, right)                                                                                 \
    do {                                                                                                               \
        long double hivemem_left = (left), hivemem_right = (right);                                                    \
        if (hivemem_left != hivemem_right)                                                                             \
            return hivemem_numbers_differ(__FILE__, __LINE__, #left " == " #right, hivemem_left, hivemem_right);       \
    } while (0)

#define HIVEMEM_ASSERT_STREQ(left, right)                                                                              \
    do {                                                                                                               \
        const char *hivemem_left = (left), *hivemem_right = (right);                                                   \
        if (!hivemem_left || !hivemem_right || strcmp(hivemem_left, hivemem_right) != 0)                               \
            return hivemem_assertion_failed(__FILE__, __LINE__, #left " == " #right, hivemem_left, hivemem_right);     \
    } while (0)

// Passes on the status of a call of hivemem's that fails, and prints where that was.
#define HIVEMEM_TRY(call)                                                                                              \
    do {                                                                                                               \
        hivemem_status hivemem_tried = (call);                                                                         \
        if (hivemem_tried != HIVEMEM_OK) {                                                                             \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, hivemem_last_error());                                  \
            return hivemem_tried;                                                                                      \
        }                                                                                                              \
    } while (0)

// What `main` returns for the status of hivemem_test_run: 0, 1 for a failure, or 77, which is a skip to Automake, Meson
// and CTest's SKIP_RETURN_CODE. It prints the error or the reason to skip.
static inline int hivemem_test_exit_status(hivemem_status status) {
    if (status == HIVEMEM_OK) return 0;
    fprintf(stderr, "%s: %s\n", status == HIVEMEM_ERROR_SKIPPED ? "skipped" : "failed", hivemem_last_error());
    return status == HIVEMEM_ERROR_SKIPPED ? 77 : 1;
}

// The rest is for the macros.

static inline hivemem_status hivemem_assertion_failed(const char *file, int line, const char *claim, const char *left,
                                                      const char *right) {
    char message[2048];
    left = left ? left : "NULL", right = right ? right : "NULL";
    const char *form = *left || *right ? "%s:%d: %s is false: %.700s is not %.700s" : "%s:%d: %s is false";
    snprintf(message, sizeof message, form, file, line, claim, left, right);
    return hivemem_test_fail(message);
}

static inline hivemem_status hivemem_numbers_differ(const char *file, int line, const char *claim, long double left,
                                                    long double right) {
    char texts[2][48];
    snprintf(texts[0], sizeof texts[0], "%.20Lg", left);
    snprintf(texts[1], sizeof texts[1], "%.20Lg", right);
    return hivemem_assertion_failed(file, line, claim, texts[0], texts[1]);
}
