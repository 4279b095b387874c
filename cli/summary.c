#include "cli/summary.h"

#include "cli/terminal.h"
#include "io/result_files.h"

#include <errno.h>
#include <float.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DELETE_CHARACTER = 0x7f
};

enum summary_list {
    SUMMARY_NOTES,
    SUMMARY_INPUTS,
    SUMMARY_PASSES,
    SUMMARY_LISTS
};

static const char *const list_names[SUMMARY_LISTS] = {"notes", "inputs", "passes"};

FILE *open_stream_on(const sm_file *file, const char *mode)
{
    int descriptor = dup(file->descriptor);
    return descriptor < 0 ? NULL : fdopen(descriptor, mode);
}

sm_status open_summary(summary *summary, sm_volume *scratch, sm_error *error)
{
    sm_file file;
    int code = scratch->create(scratch, NULL, &file);
    if (code < 0)
        return sm_fail_io(error, SM_SCRATCH_NAME, "create", code);
    summary->spool = open_stream_on(&file, "w+");
    code = -errno;
    (void)scratch->close(scratch, &file);
    return summary->spool ? SM_OK : sm_fail_io(error, SM_SCRATCH_NAME, "open", code);
}

void close_summary(summary *summary)
{
    if (summary->spool)
        fclose(summary->spool);
    summary->spool = NULL;
}

/* The summary may go to a terminal, and this is the one control that jansson does not escape. */
static int put_json(const char *text, size_t bytes, void *stream)
{
    for (size_t index = 0; index < bytes; index++)
        if (text[index] == DELETE_CHARACTER)
            fputs("\\u007F", stream);
        else
            putc_unlocked(text[index], stream);
    return 0;
}

/* 0.1 stays 0.1, and a number that needs every digit gets them. */
static void print_json(const json_t *value, FILE *stream)
{
    char brief[32];
    snprintf(brief, sizeof brief, "%.*g", DBL_DIG, json_real_value(value));
    int digits = strtod(brief, NULL) == json_real_value(value) ? DBL_DIG : DBL_DECIMAL_DIG;
    size_t flags = JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(digits);
    if (json_dump_callback(value, put_json, stream, flags) != 0)
        fputs("null", stream);
}

json_t *json_of_text(const char *text)
{
    size_t capacity = 3 * strlen(text) + 16;
    char *mended = malloc(capacity);
    if (!mended)
        return NULL;
    excerpt(mended, capacity, text, SIZE_MAX);
    json_t *string = json_string(mended);
    free(mended);
    return string;
}

static void record(summary *summary, enum summary_list list, json_t *item)
{
    if (summary->spool) {
        putc('0' + (int)list, summary->spool);
        print_json(item, summary->spool);
        putc('\n', summary->spool);
    }
    json_decref(item);
}

void record_note(summary *summary, const char *text)
{
    record(summary, SUMMARY_NOTES, json_of_text(text));
}

void record_input(summary *summary, const sm_input *input)
{
    record(summary, SUMMARY_INPUTS,
           json_pack("{so sI sI}", "path", json_of_text(input->path), "first_row",
                     (json_int_t)input->first_row, "rows", (json_int_t)input->rows));
}

double to_microseconds(double seconds)
{
    return (double)(int64_t)(seconds * 1e6) / 1e6;
}

void record_pass(summary *summary, const sm_pass *pass)
{
    record(summary, SUMMARY_PASSES,
           json_pack("{ss si si si sI sI sI sI sI sI sf sf sf}", "name", pass->name, "number",
                     (int)pass->number, "rank", pass->rank, "threads", (int)pass->threads, "rows",
                     (json_int_t)pass->rows, "moved", (json_int_t)pass->moved, "bytes",
                     (json_int_t)pass->bytes, "requests", (json_int_t)pass->requests, "messages",
                     (json_int_t)pass->messages, "message_bytes", (json_int_t)pass->message_bytes,
                     "compute_seconds", to_microseconds(pass->compute_seconds), "io_seconds",
                     to_microseconds(pass->io_seconds), "communication_seconds",
                     to_microseconds(pass->communication_seconds)));
}

/* Null where the option was left to a default that depends on the data or the machine. */
static json_t *json_of_option(const option_spec *option)
{
    if (option->otherwise && !option->given)
        return json_null();
    if (option->flag)
        return json_boolean(*option->flag);
    if (option->text)
        return *option->text ? json_of_text(*option->text) : json_null();
    if (option->number)
        return json_real(*option->number);
    if (option->count)
        return json_integer(*option->count);
    if (option->choice)
        return json_string(chosen_word(option).text);
    return json_integer((json_int_t)(option->size ? *option->size : *option->large_count));
}

static void print_options(const command *command, FILE *stream)
{
    fputs("  \"options\": {", stream);
    const option_spec *option = NULL;
    for (size_t index = 0; (option = nth_option(command, index)); index++) {
        json_t *value = json_of_option(option);
        fprintf(stream, "%s\n    \"%s\": ", index ? "," : "", option->name);
        print_json(value, stream);
        json_decref(value);
    }
    fputs("\n  }", stream);
}

/* `spool` must have been flushed. */
static void print_list(FILE *spool, enum summary_list list, FILE *stream)
{
    fprintf(stream, ",\n  \"%s\": [", list_names[list]);
    char *line = NULL;
    size_t capacity = 0;
    bool any = false;
    fseek(spool, 0, SEEK_SET);
    for (ssize_t length; (length = getline(&line, &capacity, spool)) > 0;) {
        if (*line != '0' + (int)list)
            continue;
        fprintf(stream, "%s\n    %.*s", any ? "," : "", (int)length - 2, line + 1);
        any = true;
    }
    free(line);
    fputs(any ? "\n  ]" : "]", stream);
}

static sm_status check_spool(FILE *spool, sm_error *error)
{
    if (spool && (fflush(spool) != 0 || ferror(spool)))
        return sm_fail_io(error, SM_SCRATCH_NAME, "keep the summary", errno ? -errno : -EIO);
    return SM_OK;
}

sm_status print_summary(const summary *summary, json_t *head, const command *command, FILE *stream,
                        sm_error *error)
{
    SM_TRY(check_spool(summary->spool, error));
    fputs("{\n", stream);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(head, key, value)
    {
        fprintf(stream, "  \"%s\": ", key);
        print_json(value, stream);
        fputs(",\n", stream);
    }
    print_options(command, stream);
    for (enum summary_list list = 0; summary->spool && list < SUMMARY_LISTS; list++)
        print_list(summary->spool, list, stream);
    fputs("\n}\n", stream);
    return check_spool(summary->spool, error);
}

sm_status open_in_folder(const char *folder, const char *name, const char *mode, FILE **file,
                         sm_error *error)
{
    char path[PATH_MAX];
    SM_TRY(sm_join_path(path, folder, name, error));
    *file = fopen(path, mode);
    return *file ? SM_OK : sm_fail_io(error, path, "open", -errno);
}

sm_status close_durably(FILE *file, const char *name, sm_error *error)
{
    sm_status status = SM_OK;
    if (fflush(file) != 0 || ferror(file) || fdatasync(fileno(file)) != 0)
        status = sm_fail_io(error, name, "write", errno ? -errno : -EIO);
    if (fclose(file) != 0)
        status = sm_fail_io(error, name, "write", -errno);
    return status;
}

sm_status save_summary(const summary *summary, json_t *head, const command *command,
                       const char *folder, sm_error *error)
{
    FILE *file = NULL;
    SM_TRY(open_in_folder(folder, SM_SUMMARY_NAME, "we", &file, error));
    sm_status status = print_summary(summary, head, command, file, error);
    sm_status closed = close_durably(file, SM_SUMMARY_NAME, error);
    return status == SM_OK ? closed : status;
}

/* Inside a string the key's quotes would be escaped. */
bool seek_summary_key(FILE *summary, const char *key)
{
    phrase sought = make_phrase("\"%s\":", key);
    const char *next = sought.text;
    fseek(summary, 0, SEEK_SET);
    for (int byte; *next && (byte = getc_unlocked(summary)) != EOF;)
        next = byte == *next ? next + 1 : sought.text + (byte == '"');
    return !*next;
}

/* What comes before the options, closed as an object. */
static json_t *load_head(FILE *file)
{
    long bytes = seek_summary_key(file, "options") ? ftell(file) : 0;
    char *text =
        bytes > 0 && bytes <= SM_MOST_HEAD_BYTES ? malloc((size_t)bytes + sizeof "0}") : NULL;
    if (!text)
        return NULL;
    fseek(file, 0, SEEK_SET);
    memcpy(text + fread(text, 1, (size_t)bytes, file), "0}", sizeof "0}");
    json_t *head = json_loads(text, 0, NULL);
    free(text);
    return head;
}

sm_status load_summary_head(const char *folder, json_t **head, sm_error *error)
{
    FILE *file = NULL;
    SM_TRY(open_in_folder(folder, SM_SUMMARY_NAME, "re", &file, error));
    *head = load_head(file);
    fclose(file);
    if (json_integer_value(json_object_get(*head, "format")) == SUMMARY_FORMAT)
        return SM_OK;
    json_decref(*head);
    *head = NULL;
    return sm_fail(error, SM_BAD_INPUT, "%s/summary.json: not a summary that this version wrote",
                   folder);
}
