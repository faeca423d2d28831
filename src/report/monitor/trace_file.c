#include "trace_file.h"

#include <errno.h>
#include <stdio.h>

struct trace_file {
    const options *opts;
    FILE *stream;
    int64_t origin_ns;
    bool failed;
};

trace_file *trace_file_open(const options *opts, int64_t origin_ns, GError **error)
{
    FILE *stream = output_open(opts->trace, TRACE_MARK, error);
    if (!stream)
        return NULL;
    fputs("[{\"ph\":\"M\",\"name\":\"process_labels\",\"pid\":1,\"tid\":1,\"args\":{\"labels\":\"" TRACE_MARK "\"}}",
          stream);
    trace_file *file = g_new(trace_file, 1);
    *file = (trace_file){ .opts = opts, .stream = stream, .origin_ns = origin_ns };
    return file;
}

static void check(trace_file *file, bool written)
{
    if (written || file->failed)
        return;
    file->failed = true;
    options_log(file->opts, "cannot write the trace to %s: %s", file->opts->trace, g_strerror(errno));
}

void trace_file_close(trace_file *file)
{
    if (!file->failed)
        check(file, fputs("\n]\n", file->stream) >= 0);
    check(file, fclose(file->stream) == 0);
    g_free(file);
}

bool trace_file_flush(trace_file *file)
{
    if (!file->failed)
        check(file, fflush(file->stream) == 0);
    return !file->failed;
}

/* Takes `event`. */
static void add(trace_file *file, json_t *event)
{
    if (!file->failed)
        check(file, fputs(",\n", file->stream) >= 0 && json_dumpf(event, file->stream, JSON_COMPACT) == 0);
    json_decref(event);
}

/* Whole microseconds: a reader that rounds fractions would see adjoining slices overlap. */
static json_int_t microseconds(const trace_file *file, int64_t at_ns)
{
    return MAX(at_ns - file->origin_ns, 0) / 1000;
}

static void add_name(trace_file *file, const char *kind, int process, int thread, const char *name)
{
    add(file, json_pack("{ss ss si si s{so}}", "ph", "M", "name", kind, "pid", process, "tid", thread, "args", "name",
                        value_text(name)));
}

void trace_file_name_process(trace_file *file, int process, const char *name)
{
    add_name(file, "process_name", process, process, name);
}

static int open_row(trace_file *file, trace_track *track)
{
    const int row = track->row_count++;
    g_autofree char *name = row ? g_strdup_printf("%s (%d)", track->name, row + 1) : g_strdup(track->name);
    add_name(file, "thread_name", track->process, track->first_thread + row, name);
    return row;
}

/* Returns the first row that is free, or a new one; past the limit, the one that is free soonest. */
static int choose_row(trace_file *file, trace_track *track, int64_t start_ns)
{
    int soonest = 0;
    for (int row = 0; row < track->row_count; row++) {
        if (track->row_end_ns[row] <= start_ns)
            return row;
        if (track->row_end_ns[row] < track->row_end_ns[soonest])
            soonest = row;
    }
    return track->row_count < TRACE_MOST_ROWS ? open_row(file, track) : soonest;
}

void trace_file_add_slices(trace_file *file, trace_track *track, int count, const char *const *names,
                           const int64_t *edges_ns, json_t *details)
{
    if (track->disjoint)
        track->row_end_ns[0] = 0;
    const int row = choose_row(file, track, edges_ns[0]);
    int64_t *end_ns = &track->row_end_ns[row];
    for (int i = 0; i < count; i++) {
        const int64_t start_ns = MAX(edges_ns[i], *end_ns);
        *end_ns = MAX(edges_ns[i + 1], start_ns);
        const json_int_t start = microseconds(file, start_ns), length = microseconds(file, *end_ns) - start;
        add(file, json_pack("{ss ss si si sI sI sO}", "ph", "X", "name", names[i], "pid", track->process, "tid",
                            track->first_thread + row, "ts", start, "dur", length, "args", details));
    }
    json_decref(details);
}

void trace_file_add_instant(trace_file *file, trace_track *track, const char *name, int64_t at_ns, json_t *details)
{
    if (!track->row_count)
        open_row(file, track);
    add(file, json_pack("{ss ss ss si si sI so}", "ph", "i", "s", "t", "name", name, "pid", track->process, "tid",
                        track->first_thread, "ts", microseconds(file, at_ns), "args", details));
}
