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

#define KERNEL_TABLE(kernel_name)                                                                  \
    {                                                                                              \
        .name = (kernel_name), .pack = pack, .round = round_board, .place = place_probe,           \
        .try_groups = try_groups, .measure = measure, .reopen = reopen,                            \
        .find_rivals = find_rivals, .conclude = conclude, .loosen = loosen, .encode = encode,      \
        .score = score, .rank = rank, .select = select_rows, .judge = judge, .spend = spend,       \
        .sweep = sweep, .to_doubles = to_doubles, .to_floats = to_floats, .to_bytes = to_bytes,    \
        .squared_distance = squared_distance, .dot = dot, .rescale = rescale, .pull = pull,        \
        .screen = screen, .sparse_distances = sparse_distances, .divide_groups = divide_groups,    \
        .survey = survey, .add_row = add_row, .add_entries = add_entries, .carry = carry,          \
        .divide = divide, .gower = gower,                                                          \
    }
