/* What a framework's bridge (intercept/torch) may ask of the core. The bridge is compiled on the user's
 * machine against this header, and links libwarptime-device.so. */
#ifndef WT_SIM_EMULATOR_LAUNCH_BRIDGE_H
#define WT_SIM_EMULATOR_LAUNCH_BRIDGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum wt_operand_kind { WT_OPERAND_NONE, WT_OPERAND_TENSOR, WT_OPERAND_INTEGER, WT_OPERAND_REAL };

enum wt_element { WT_ELEMENT_INTEGER, WT_ELEMENT_FLOAT, WT_ELEMENT_BFLOAT };

/* One argument of a framework op. A list of tensors is one operand each, under one name; a bool is an
 * integer. */
struct wt_operand {
    const char *name; /* As in the op's schema. */
    enum wt_operand_kind kind;
    int64_t integer;
    double real;
    void *data;
    const int64_t *sizes, *strides; /* In elements. */
    int rank;
    int element_bytes;
    enum wt_element element;
    bool written; /* The schema says that the op writes it. */
};

/* Tells the core which op the calling thread's next launches belong to, so that it can price them from
 * shapes. `op` is like "aten::add" (no overload). Everything must stay valid until the end. Brackets nest. */
void wt_bracket_begin(const char *op, const struct wt_operand *operands, size_t count);
void wt_bracket_end(void);

/* Before a bracket ends: whether its price rests on guesses. If so, give its results, of which those that the
 * op made count as `written`, and the price is raised to what its arithmetic and its tensors need. */
bool wt_bracket_has_guesses(void);
void wt_bracket_settle(const struct wt_operand *results, size_t count);

/* For a Triton kernel, whose `op` is "triton::" and its name: whether a family prices it from its arguments,
 * and a bracket around the thread's next launch of it. Everything must stay valid until the next such call.
 */
bool wt_bracket_is_wanted(const char *op);
void wt_bracket_next_launch(const char *op, const struct wt_operand *operands, size_t count);

/* Whether a family prices the kernel of this name with no use for its body. */
bool wt_outline_is_wanted(const char *name);

/* Given "FILE:FUNCTION", `find` looks for that Python function on the thread's stack. At the first launch of
 * each call, it gives its variables to wt_bracket_next_launch, with that text as the op. */
enum wt_caller { WT_CALLER_ABSENT, WT_CALLER_FIRST_LAUNCH, WT_CALLER_LATER_LAUNCH };
void wt_bracket_set_caller_finder(enum wt_caller (*find)(const char *caller));

/* Puts `run` on a CUDA stream as work that takes no GPU time. It runs in stream order: before this returns if
 * wt_control_is_immediate, and at every replay if the stream is capturing. It must not call CUDA, take the
 * GIL or throw. `release` is called when it will not run again. */
void wt_control_enqueue(void *stream, void (*run)(void *), void (*release)(void *), void *argument);

/* For an op whose kernels the bridge leaves out: puts the time of one pass over its input on the stream. */
void wt_control_price_reading(void *stream, const char *op, size_t bytes);

/* True if the stream is not capturing and the values of all its earlier work are already in memory. */
bool wt_control_is_immediate(void *stream);

/* Zeroes device memory without committing host memory for it. */
void wt_control_zero(void *data, size_t bytes);

/* True only if this device memory holds nothing but zeros now. It commits no host memory either. */
bool wt_control_is_blank(const void *data, size_t bytes);

/* A made-up index below `range`, for one that would have come from floats. It is seeded, follows the same
 * sequence in every process, and avoids both ends of a large range, where vocabularies keep their stop
 * tokens. */
int64_t wt_control_pick(int64_t range);

/* The token that was chosen within a grammar's mask for this row of the logits, once. Otherwise -1. */
int64_t wt_control_allowed_token(int64_t row, int64_t range);

/* Each names an op in the run's result: its integers were made up; they were left stale; the run cannot go
 * on. */
void wt_control_note_synthesised(const char *op);
void wt_control_note_uncomputed(const char *op);
void wt_control_fatal(const char *sentence);

#ifdef __cplusplus
}
#endif

#endif
