#include "io/format/zip.h"

#include <unzip.h>
#include <zip.h>

static voidpf open_stream(voidpf opaque, const void *name, int mode)
{
    (void)name;
    (void)mode;
    return opaque;
}

/* minizip reads a byte at a time, so the range that the window shows is remembered. */
static uLong read_stream(voidpf opaque, voidpf handle, void *buffer, uLong bytes)
{
    (void)handle;
    sm_zip_stream *stream = opaque;
    uLong done = 0;
    while (done < bytes && stream->position < stream->size) {
        if (stream->position - stream->shown_begin >= stream->shown_bytes) {
            uint64_t left = stream->size - stream->position;
            size_t wanted = left < SM_BLOCK_BYTES ? left : SM_BLOCK_BYTES;
            const void *data = NULL;
            if (sm_window_fetch(stream->window, (sm_array){stream->file, 0}, stream->position,
                                wanted, &data) != SM_OK)
                break;
            stream->shown = data;
            stream->shown_begin = stream->position;
            stream->shown_bytes = wanted;
        }
        ((char *)buffer)[done++] = stream->shown[stream->position++ - stream->shown_begin];
    }
    return done;
}

static uLong write_stream(voidpf opaque, voidpf handle, const void *data, uLong bytes)
{
    (void)handle;
    sm_zip_stream *stream = opaque;
    sm_array array = {stream->file, 0};
    if (sm_channel_write(stream->channel, array, stream->position, data, bytes) != SM_OK)
        return 0;
    stream->position += bytes;
    if (stream->position > stream->size)
        stream->size = stream->position;
    return bytes;
}

static ZPOS64_T tell_stream(voidpf opaque, voidpf handle)
{
    (void)handle;
    return ((const sm_zip_stream *)opaque)->position;
}

static long seek_stream(voidpf opaque, voidpf handle, ZPOS64_T offset, int origin)
{
    (void)handle;
    sm_zip_stream *stream = opaque;
    if (origin != ZLIB_FILEFUNC_SEEK_SET)
        offset += origin == ZLIB_FILEFUNC_SEEK_END ? stream->size : stream->position;
    stream->position = offset;
    return 0;
}

static int stream_failed(voidpf opaque, voidpf handle)
{
    (void)handle;
    return sm_failure(((const sm_zip_stream *)opaque)->channel->error) != SM_OK;
}

static zlib_filefunc64_def operations(sm_zip_stream *stream)
{
    return (zlib_filefunc64_def){
        .zopen64_file = open_stream,
        .zread_file = read_stream,
        .zwrite_file = write_stream,
        .ztell64_file = tell_stream,
        .zseek64_file = seek_stream,
        .zclose_file = stream_failed,
        .zerror_file = stream_failed,
        .opaque = stream,
    };
}

static bool locate_member(unzFile archive, const sm_file *file, sm_member *member)
{
    unz_file_info64 info;
    int method = 0;
    if (unzGetCurrentFileInfo64(archive, &info, member->name, sizeof member->name - 1, NULL, 0,
                                NULL, 0) != UNZ_OK ||
        unzOpenCurrentFile2(archive, &method, NULL, 1) != UNZ_OK)
        return false;
    uint64_t offset = unzGetCurrentFileZStreamPos64(archive);
    unzCloseCurrentFile(archive);
    member->packed = (sm_packed){
        .array = {file, offset},
        .bytes = info.compressed_size,
        .packing = method == Z_DEFLATED ? SM_ZIP_DEFLATED : SM_ZIP_STORED,
        .checksum = (uint32_t)info.crc,
    };
    bool encrypted = info.flag & 1;
    return (method == 0 || method == Z_DEFLATED) && !encrypted && offset <= file->size &&
           info.compressed_size <= file->size - offset;
}

static bool list_members(unzFile archive, const sm_file *file, sm_zip_catalog *catalog)
{
    unz_global_info64 info;
    if (unzGetGlobalInfo64(archive, &info) != UNZ_OK)
        return false;
    catalog->count = info.number_entry;
    for (; catalog->listed < catalog->count && catalog->listed < SM_MOST_MEMBERS; catalog->listed++)
        if ((catalog->listed ? unzGoToNextFile : unzGoToFirstFile)(archive) != UNZ_OK ||
            !locate_member(archive, file, &catalog->members[catalog->listed]))
            return false;
    return true;
}

sm_status sm_read_zip_catalog(sm_window *window, const sm_file *file, sm_zip_catalog *catalog)
{
    *catalog = (sm_zip_catalog){.count = 0};
    sm_zip_stream stream = {window->channel, file, .size = file->size, .window = window};
    zlib_filefunc64_def functions = operations(&stream);
    unzFile archive = unzOpen2_64(file->name, &functions);
    bool listed = archive && list_members(archive, file, catalog);
    if (archive)
        unzClose(archive);
    SM_TRY(sm_failure(window->channel->error));
    if (listed)
        return SM_OK;
    return sm_fail(window->channel->error, SM_BAD_INPUT,
                   "%s: the .npz file is cut short, damaged, encrypted or not made by NumPy; "
                   "save or copy it again",
                   file->name);
}

static sm_status check_written(const sm_zip_writer *writer, bool written)
{
    sm_error *error = writer->stream.channel->error;
    SM_TRY(sm_failure(error));
    if (written)
        return SM_OK;
    return sm_fail(error, SM_IO_FAILED, "%s: cannot write the archive", writer->stream.file->name);
}

sm_status sm_zip_open(sm_zip_writer *writer, sm_channel *channel, const sm_file *file)
{
    writer->stream = (sm_zip_stream){.channel = channel, .file = file};
    zlib_filefunc64_def functions = operations(&writer->stream);
    writer->archive = zipOpen2_64(file->name, APPEND_STATUS_CREATE, NULL, &functions);
    return check_written(writer, writer->archive != NULL);
}

sm_status sm_zip_begin_member(sm_zip_writer *writer, const char *name)
{
    zip_fileinfo info = {.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
    int code = zipOpenNewFileInZip64(writer->archive, name, &info, NULL, 0, NULL, 0, NULL, 0, 0, 1);
    return check_written(writer, code == ZIP_OK);
}

sm_status sm_zip_write(sm_zip_writer *writer, const void *data, size_t bytes)
{
    return check_written(writer,
                         zipWriteInFileInZip(writer->archive, data, (unsigned)bytes) == ZIP_OK);
}

sm_status sm_zip_close(sm_zip_writer *writer)
{
    return check_written(writer, writer->archive && zipClose(writer->archive, NULL) == ZIP_OK);
}
