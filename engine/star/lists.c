/* Reading the lists. graph.c writes them. */
#include "engine/star/lists.h"

void sm_take_lists(sm_plan *plan, sm_lists *lists, const sm_star_job *star)
{
    uint64_t bytes = sm_min(star->list_bytes, plan->room / SM_BLOCK_BYTES * SM_BLOCK_BYTES);
    *lists = (sm_lists){star, sm_take(plan, "graph", bytes, 1), bytes};
}

void sm_take_list(sm_plan *plan, sm_list *list, const sm_lists *lists)
{
    *list = (sm_list){.lists = lists};
    sm_take_window(plan, 0, &list->offsets.window, SM_BLOCK_BYTES);
    sm_take_window(plan, 0, &list->entries.window, sm_stream_for(plan, lists->star->list_bytes));
}

sm_status sm_load_lists(sm_list *list)
{
    const sm_lists *lists = list->lists;
    return sm_window_copy(&list->entries.window, sm_star_array(lists->star, SM_LISTS), 0,
                          lists->resident, lists->resident_bytes);
}

/* Shows the blocks around a range, or as many as fit if the last fetch led up to it. */
static sm_status fetch(const sm_lists *lists, sm_list_view *view, sm_range wanted)
{
    uint64_t begin = wanted.first / SM_BLOCK_BYTES * SM_BLOCK_BYTES;
    uint64_t end = sm_min(begin + view->window.capacity, lists->star->list_bytes);
    if (wanted.first != view->end)
        end = sm_min(end, sm_round_up(wanted.end, SM_BLOCK_BYTES));
    const void *data = NULL;
    SM_TRY(sm_window_fetch(&view->window, sm_star_array(lists->star, SM_LISTS), begin, end - begin,
                           &data));
    view->data = data;
    view->begin = begin;
    view->end = end;
    return SM_OK;
}

/* Shows a range from its start, and cuts it down to what is shown. */
static inline sm_status show(const sm_lists *lists, sm_list_view *view, sm_range *range,
                             const void **data)
{
    if (range->first < lists->resident_bytes) {
        *data = lists->resident + range->first;
        range->end = sm_min(range->end, lists->resident_bytes);
        return SM_OK;
    }
    if (range->first < view->begin || range->first >= view->end)
        SM_TRY(fetch(lists, view, *range));
    *data = view->data + (range->first - view->begin);
    range->end = sm_min(range->end, view->end);
    return SM_OK;
}

static inline sm_status read_offset(sm_list *list, uint64_t index, uint64_t *offset)
{
    sm_range range = {index * sizeof *offset, (index + 1) * sizeof *offset};
    const void *data = NULL;
    SM_TRY(show(list->lists, &list->offsets, &range, &data));
    *offset = *(const uint64_t *)data;
    return SM_OK;
}

sm_status sm_list_length(sm_list *list, uint32_t vertex, uint64_t *length)
{
    SM_TRY(read_offset(list, vertex, &list->at));
    SM_TRY(read_offset(list, (uint64_t)vertex + 1, &list->end));
    *length = (list->end - list->at) / sizeof *list->places;
    return SM_OK;
}

void sm_prefetch_lists(const sm_lists *lists, const uint32_t *vertices, size_t count)
{
    const uint64_t *offsets = (const uint64_t *)lists->resident;
    const uint64_t resident = lists->resident_bytes;
    for (const uint32_t *vertex = vertices; vertex < vertices + count; vertex++)
        if (*vertex < resident / sizeof *offsets && offsets[*vertex] < resident)
            __builtin_prefetch(lists->resident + offsets[*vertex]);
}

sm_status sm_list_open(sm_list *list, uint32_t vertex)
{
    SM_TRY(sm_list_length(list, vertex, &(uint64_t){0}));
    return sm_list_next(list);
}

sm_status sm_list_next(sm_list *list)
{
    sm_range range = {list->at, list->end};
    const void *data = NULL;
    if (range.first < range.end)
        SM_TRY(show(list->lists, &list->entries, &range, &data));
    list->places = data;
    list->count = (range.end - range.first) / sizeof *list->places;
    list->at = range.end;
    return SM_OK;
}
