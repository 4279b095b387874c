/* The backend of plain reads. The kernel prefetches once it sees them follow each other. */
#include "io/descriptor.h"

const sm_backend sm_read_backend = {
    .name = "read",
    .read = sm_descriptor_read,
    .write = sm_descriptor_write,
    .passed = sm_descriptor_passed,
};
