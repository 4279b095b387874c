/* The shared source of the kernels, and the entries of a kernel's table. A kernel's file defines
 * ROW_ZERO and ROW_LEVELS (see dot_bytes), and BLOCK_VECTORS and BLOCK_PROBES to suit its
 * registers, before it includes this. */

#include "engine/kernels/exact.h"
#include "engine/kernels/filter.h"
#include "engine/kernels/framing.h"
#include "engine/kernels/gower.h"
#include "engine/kernels/limbs.h"
#include "engine/kernels/sweep.h"

/* Each block builds on those above it. */
#include "engine/kernels/panels.h"
#include "engine/kernels/rounding.h"
#include "engine/kernels/sparse.h"

#include "engine/kernels/levels.h"
#include "engine/kernels/packing.h"

/* clang-format off */
#define KERNEL_TABLE(kernel_name) {                                                                \
    .name = (kernel_name),                                                                         \
    /* tiles */                                                                                    \
    .pack = pack, .encode = encode, .score = score, .rank = rank, .select = select_rows,           \
    .judge = judge, .spend = spend,                                                                \
    /* boards */                                                                                   \
    .place = place_probe, .loosen = loosen, .measure = measure, .reopen = reopen,                  \
    .round = round_board, .try_groups = try_groups, .find_rivals = find_rivals,                    \
    .conclude = conclude,                                                                          \
    /* sparse rows, and pairs of rows */                                                           \
    .screen = screen, .sparse_distances = sparse_distances, .sweep = sweep, .gower = gower,        \
    /* conversions, and arithmetic in double */                                                    \
    .to_doubles = to_doubles, .to_floats = to_floats, .to_bytes = to_bytes,                        \
    .squared_distance = squared_distance, .dot = dot, .rescale = rescale, .pull = pull,            \
    /* exact sums */                                                                               \
    .survey = survey, .add_row = add_row, .add_entries = add_entries, .carry = carry,              \
    .divide = divide, .divide_groups = divide_groups,                                              \
}
/* clang-format on */
