/* The .fvecs, .bvecs and .ivecs of the TEXMEX corpus: each row begins with its length. */
#include "io/format/dense.h"

sm_status sm_read_vecs_header(sm_source *source, sm_dtype dtype, sm_dense_header *header)
{
    *header = (sm_dense_header){.dtype = dtype, .prefixed = true, .rows = SM_UNTIL_END};
    char *bytes = NULL;
    size_t count = 0;
    int32_t columns = 0;
    SM_TRY(sm_source_peek(source, sizeof columns, &bytes, &count));
    if (count >= sizeof columns)
        memcpy(&columns, bytes, sizeof columns);
    if (columns <= 0)
        return sm_fail(source->error, SM_BAD_INPUT, "%s: the file %s", source->name,
                       count ? "does not begin with the length of a row" : "is empty");
    header->columns = (uint32_t)columns;
    return SM_OK;
}
