#include "timeline.h"

#include "report/launches.h"

#include <string.h>

/* A span names a ticket, and only that ticket's result, which comes before or after it, tells the frame's number. */
#define REMEMBERED_TICKETS 64
#define MOST_HELD_SPANS 1024

/* Perfetto tells threads apart by their numbers alone, so none is used in two processes. */
#define ENGINE_PROCESS 1
#define FIRST_CAMERA_PROCESS 100000
#define NUMBERS_PER_CAMERA 1000

typedef struct {
    int index;
    trace_track source, frames, output, events;
    struct {
        uint64_t ticket;
        int64_t frame;
    } answered[REMEMBERED_TICKETS];
    uint64_t last_ticket;
    GQueue held_spans; /* Of abr_span_info. */
} camera_tracks;

struct timeline {
    trace_file *file;
    trace_track ticks, gaps, device, workers[ABR_MAX_THREADS];
    launches launches;
    GHashTable *by_index, *by_context; /* Of camera_tracks, which the first owns. */
};

static void set_track(trace_track *track, int process, int position, const char *name)
{
    track->process = process;
    track->first_thread = process + 1 + position * TRACE_MOST_ROWS;
    g_strlcpy(track->name, name, sizeof track->name);
}

timeline *timeline_create(trace_file *file)
{
    timeline *line = g_new0(timeline, 1);
    line->file = file;
    line->by_index = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, g_free);
    line->by_context = g_hash_table_new(NULL, NULL);
    trace_file_name_process(file, ENGINE_PROCESS, "engine");
    set_track(&line->ticks, ENGINE_PROCESS, 0, "ticks");
    set_track(&line->gaps, ENGINE_PROCESS, 1, "gaps");
    set_track(&line->device, ENGINE_PROCESS, 2, "device");
    for (int i = 0; i < ABR_MAX_THREADS; i++) {
        g_autofree char *name = g_strdup_printf("worker %d", i);
        set_track(&line->workers[i], ENGINE_PROCESS, 3 + i, name);
        line->workers[i].disjoint = true;
    }
    return line;
}

static void add_slice(timeline *line, trace_track *track, const char *name, int64_t start_ns, int64_t end_ns,
                      json_t *details)
{
    trace_file_add_slices(line->file, track, 1, &name, (int64_t[]){ start_ns, end_ns }, details);
}

static void add_camera(timeline *line, const timeline_event *event)
{
    camera_tracks *cam = g_new0(camera_tracks, 1);
    cam->index = event->camera;
    const int process = FIRST_CAMERA_PROCESS + cam->index * NUMBERS_PER_CAMERA;
    trace_file_name_process(line->file, process, event->text);
    set_track(&cam->source, process, 0, "source");
    set_track(&cam->frames, process, 1, "frames");
    set_track(&cam->output, process, 2, "output");
    set_track(&cam->events, process, 3, "events");
    g_hash_table_insert(line->by_index, &cam->index, cam);
    g_hash_table_insert(line->by_context, (void *)event->stream_context, cam);
}

/* `cam` is NULL for a run that belongs to no camera. */
static void write_span(timeline *line, const camera_tracks *cam, const abr_span_info *span)
{
    json_t *details = json_pack("{sb}", "helping", span->helping);
    g_autoptr(GString) name = g_string_new(span->helping ? "helping " : "");
    if (cam) {
        g_string_append_printf(name, "camera %d", cam->index);
        json_object_set_new(details, "camera", json_integer(cam->index));
        const size_t slot = span->ticket % REMEMBERED_TICKETS;
        if (cam->answered[slot].ticket == span->ticket) {
            g_string_append_printf(name, ", frame %" G_GINT64_FORMAT, cam->answered[slot].frame);
            json_object_set_new(details, "frame", json_integer(cam->answered[slot].frame));
        }
    } else {
        g_string_append(name, "other work");
    }
    add_slice(line, &line->workers[span->worker], name->str, span->start_ns, span->end_ns, details);
}

static void release_spans(timeline *line, camera_tracks *cam, uint64_t last_ticket)
{
    for (abr_span_info *span; (span = g_queue_peek_head(&cam->held_spans));) {
        if (span->ticket > last_ticket && cam->held_spans.length <= MOST_HELD_SPANS)
            return;
        write_span(line, cam, span);
        g_free(g_queue_pop_head(&cam->held_spans));
    }
}

static void add_span(timeline *line, const abr_span_info *span)
{
    camera_tracks *cam = g_hash_table_lookup(line->by_context, span->stream_context);
    if (cam && span->ticket > cam->last_ticket) {
        g_queue_push_tail(&cam->held_spans, g_memdup2(span, sizeof *span));
        release_spans(line, cam, cam->last_ticket);
    } else {
        write_span(line, cam, span);
    }
}

static json_t *frame_details(const frame_times *frame)
{
    return json_pack("{sI}", "frame", (json_int_t)frame->frame);
}

/* Lays slices end to end from `edges_ns[0]`, and takes the one `omitted`, if any, out of `names`. Returns how many
 * stay. */
static int lay_out(int given, const char **names, const int64_t *lengths_ns, const char *omitted, int64_t *edges_ns)
{
    int count = 0;
    for (int i = 0; i < given; i++) {
        if (omitted && strcmp(names[i], omitted) == 0)
            continue;
        names[count] = names[i];
        edges_ns[count + 1] = edges_ns[count] + lengths_ns[i];
        count++;
    }
    return count;
}

static void add_stages(timeline *line, camera_tracks *cam, const frame_times *frame, const abr_result_info *info)
{
    const char *names[] = { "queue", "pre", "infer", "batch", "post" };
    int64_t edges_ns[G_N_ELEMENTS(names) + 1] = { info->capture_ns };
    const int64_t lengths_ns[] = { info->queue_ns - info->batch_wait_ns, info->pre_ns, info->infer_ns,
                                   info->batch_wait_ns, info->post_ns };
    const int count = lay_out(G_N_ELEMENTS(names), names, lengths_ns, info->batch_size == 1 ? "batch" : NULL, edges_ns);
    trace_file_add_slices(line->file, &cam->frames, count, names, edges_ns,
                          json_pack("{sI ss si sb}", "frame", (json_int_t)frame->frame, "arrangement",
                                    abr_arrangement_name(info->arrangement), "batch", info->batch_size, "late",
                                    info->late));
    add_slice(line, &cam->output, "output", frame->answered_ns, frame->written_ns, frame_details(frame));
}

/* The GPU's events give the length of each part, and the host's clock only the two ends. Any time that is left over was
 * spent waiting for the launch before. */
static void add_launch(timeline *line, const abr_device_times *d)
{
    const char *names[] = { "upload", "wait", "launch", "compute", "download" };
    const int64_t spare_ns = d->end_ns - d->start_ns - d->upload_ns - d->launch_ns - d->compute_ns - d->download_ns;
    const int64_t lengths_ns[] = { d->upload_ns, MAX(spare_ns, 0), d->launch_ns, d->compute_ns, d->download_ns };
    int64_t edges_ns[G_N_ELEMENTS(names) + 1] = { d->start_ns };
    const int count = lay_out(G_N_ELEMENTS(names), names, lengths_ns, spare_ns < 1000 ? "wait" : NULL, edges_ns);
    trace_file_add_slices(line->file, &line->device, count, names, edges_ns,
                          json_pack("{sI si si sI}", "launch", (json_int_t)line->launches.count - 1, "images",
                                    d->launch_size, "kernels", d->kernels, "upload_bytes",
                                    (json_int_t)d->upload_bytes));
}

static void add_result(timeline *line, camera_tracks *cam, const timeline_event *event)
{
    const frame_times *frame = &event->result.frame;
    const abr_result_info *info = &event->result.info;
    if (frame->decoded_ns)
        add_slice(line, &cam->source, "source", frame->asked_ns, frame->decoded_ns, frame_details(frame));
    if (event->result.outcome) {
        json_t *details = frame_details(frame);
        json_object_set_new(details, "why", value_text(event->text));
        trace_file_add_instant(line->file, &cam->events, event->result.outcome, event->at_ns, details);
    } else {
        add_stages(line, cam, frame, info);
    }
    if (event->result.device.launch_size && launches_add(&line->launches, &event->result.device))
        add_launch(line, &event->result.device);
    const size_t slot = info->ticket % REMEMBERED_TICKETS;
    cam->answered[slot].ticket = cam->last_ticket = info->ticket;
    cam->answered[slot].frame = frame->frame;
    release_spans(line, cam, cam->last_ticket);
}

void timeline_add(timeline *line, const timeline_event *event)
{
    camera_tracks *cam = g_hash_table_lookup(line->by_index, &event->camera);
    switch (event->kind) {
    case EVENT_CAMERA:
        add_camera(line, event);
        break;
    case EVENT_RESULT:
        add_result(line, cam, event);
        break;
    case EVENT_LOST:
        trace_file_add_instant(line->file, &cam->events, "drop", event->at_ns, json_pack("{ss}", "why", "refused"));
        break;
    case EVENT_CONNECTION:
        trace_file_add_instant(line->file, &cam->events, event->text ? "fault" : "connected", event->at_ns,
                               event->text ? json_pack("{so}", "why", value_text(event->text)) : json_object());
        break;
    case EVENT_TICK:
        add_slice(line, &line->ticks, "tick", event->at_ns, event->at_ns + event->tick_ns, json_object());
        break;
    case EVENT_SPAN:
        add_span(line, &event->span);
        break;
    case EVENT_GAP:
        trace_file_add_instant(line->file, &line->gaps, "gap", event->at_ns,
                               json_pack("{sI}", "events", (json_int_t)event->missing));
        break;
    }
}

void timeline_destroy(timeline *line)
{
    GHashTableIter cameras;
    g_hash_table_iter_init(&cameras, line->by_index);
    for (gpointer cam; g_hash_table_iter_next(&cameras, NULL, &cam);)
        release_spans(line, cam, UINT64_MAX);
    g_hash_table_unref(line->by_context);
    g_hash_table_unref(line->by_index);
    g_free(line);
}
