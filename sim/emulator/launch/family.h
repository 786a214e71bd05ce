/* Kernel families. Each is one file, family_NAME.c, with a table wt_NAME_rules that ends in an empty row. */
#ifndef WT_SIM_EMULATOR_LAUNCH_FAMILY_H
#define WT_SIM_EMULATOR_LAUNCH_FAMILY_H

#include "sim/emulator/device/work.h"
#include "sim/emulator/launch/bridge.h"
#include "sim/emulator/launch/launch.h"

/* The first rule that matches wins. The last family takes any kernel of CUTLASS. */
/* clang-format off */
#define WT_FAMILIES(X) \
    X(collective) X(attention) X(latent) X(ragged) X(sparse) X(linear) X(routing) X(moe) X(grouped) \
    X(skinny) X(sampling) X(grammar) X(speculation) X(lora) X(offload) X(deepseek) X(layer) X(ggml) X(aten) X(quant)
/* clang-format on */

#define WT_TRITON "triton::"
#define WT_OP "op::"
/* How the name starts of a kernel that was compiled without its body. Its module and its own name follow. */
#define WT_OUTLINE "outline_"

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the members that most rules give come first. */
struct wt_rule {
    /* A part of the kernel's mangled name. Or WT_TRITON and the whole name of a Triton kernel, whose
     * arguments are then the current bracket, by the names in its source. A '*' follows the name of one whose
     * compiled forms have more to their names. Or WT_OP and a framework op, for all the launches in it: the
     * first has the price of them all. */
    const char *pattern;
    /* NULL if this launch is not understood after all. */
    struct wt_work *(*build)(const struct wt_kernel_launch *launch, const struct wt_rule *rule);
    int variant; /* For `build` to interpret. */
    /* Optional: "FILE:FUNCTION", the Python function whose variables are the current bracket. The first
     * launch of each of its calls has the price of them all. */
    const char *caller;
    bool outlined; /* A kernel of Triton or TileLang that may be compiled without its body, so its PTX says
                      nothing. */
};

const struct wt_rule *wt_rule_for(const char *kernel_name);

/* The framework op that the calling thread is in. */
struct wt_bracket {
    const char *op;
    const struct wt_operand *operands;
    size_t count;
    struct {
        int64_t time_ns;
        CUstream stream;       /* Of the last. */
        bool any_own;          /* There was one outside the ops inside it. */
        bool has_product;      /* One was priced as a GEMM, attention or experts. */
        bool guessed;          /* One of the op's own was unknown... */
        int64_t guessed_bytes; /* ...and this is the most that such a one seemed to work on. */
    } launched;                /* So far, with the launches of the ops inside it. */
};

/* Adds a launch to the current one's, if there is one. */
void wt_bracket_count(const struct wt_work *work, CUstream stream);
/* Begins the bracket that was announced for a launch of this rule's kernel. False if there is none. */
bool wt_bracket_begin_launch(const struct wt_rule *rule);
/* Likewise for a rule with a caller, if this is its first launch. It lets go of the device's lock meanwhile.
 */
enum wt_caller wt_bracket_begin_caller(const struct wt_rule *rule);
/* The innermost one, or NULL. */
const struct wt_bracket *wt_bracket_current(void);
/* The innermost one for `op`, or NULL. */
const struct wt_bracket *wt_bracket_named(const char *op);
/* NULL unless there is such an operand and it is a tensor. */
const struct wt_operand *wt_bracket_tensor(const struct wt_bracket *bracket, const char *name);
int64_t wt_bracket_integer(const struct wt_bracket *bracket, const char *name, int64_t otherwise);

/* Of 32 or 64 bits, in device memory. */
struct wt_integers {
    void *data;
    int64_t count, stride;
    int bytes;
};

/* The first of each row of a tensor. There are none unless it is one of such integers. */
struct wt_integers wt_bracket_integers(const struct wt_bracket *bracket, const char *name);
/* Faults if they are no longer in memory. */
bool wt_integers_are_there(const struct wt_integers *integers);
void *wt_integer_place(const struct wt_integers *integers, int64_t index);
int64_t wt_integer_at(const struct wt_integers *integers, int64_t index);
void wt_integer_set(const struct wt_integers *integers, int64_t index, int64_t value);

/* Ranges up to this size are choices among experts or beams, and not vocabularies. */
enum { WT_SMALL_RANGE = 512 };
/* Uniform, from the sequence of wt_control_pick. */
int64_t wt_draw_below(int64_t range);

/* Elements that a broadcast repeats count once. Both give 0 for NULL and for what is not a tensor. */
int64_t wt_operand_elements(const struct wt_operand *operand);
int64_t wt_operand_bytes(const struct wt_operand *operand);

/* Any tensor of bytes counts as fp8. */
enum wt_dtype wt_operand_dtype(const struct wt_operand *tensor);

/* An element-wise op, counted under the name of the framework op around it, or else the kernel's. */
struct wt_work *wt_streaming_work(const struct wt_kernel_launch *launch, int64_t read_bytes,
                                  int64_t write_bytes);

/* A rule for a kernel that plans another's work or merges its parts. The cost model counts their traffic with
 * the main kernel's, which leaves the cost of a launch. */
struct wt_work *wt_empty_launch(const struct wt_kernel_launch *launch, const struct wt_rule *rule);

#endif
