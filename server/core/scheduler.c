#include "server/core/scheduler.h"

typedef struct {
    model_scheduler *scheduler;
    char *id;
    request_queue *queue;
    loop_timer *expiry;
} camera;

static void close_camera(void *data)
{
    camera *self = data;
    loop_timer_clear(&self->expiry);
    queue_close(self->queue);
    g_free(self->id);
    g_free(self);
}

model_scheduler *scheduler_open(model_version *version)
{
    model_scheduler *self = g_new(model_scheduler, 1);
    *self = (model_scheduler){ version, queue_create(version, NULL),
                               g_hash_table_new_full(g_str_hash, g_str_equal, NULL, close_camera) };
    return self;
}

void scheduler_close(model_scheduler *self)
{
    g_hash_table_unref(self->cameras);
    queue_close(self->default_queue);
    g_free(self);
}

static void expire(void *context);

static void postpone_expiry(camera *self)
{
    const model_version *version = self->scheduler->version;
    loop_timer_clear(&self->expiry);
    self->expiry =
        loop_timer_start(version->runtime, (uint64_t)MAX(version->opts->idle_seconds * 1000, 10), expire, self);
}

static void expire(void *context)
{
    camera *self = context;
    if (queue_is_idle(self->queue))
        g_hash_table_remove(self->scheduler->cameras, self->id);
    else
        postpone_expiry(self);
}

static camera *open_camera(model_scheduler *self, const char *id, GError **error)
{
    request_queue *created = NULL;
    if (strlen(id) > LIMIT_NAME_BYTES)
        status_fail(error, STATUS_INVALID, "sequence_id is longer than %d bytes", LIMIT_NAME_BYTES);
    /* Each queue holds a reference, so this counts the cameras that have ended and still have a request, too. */
    else if (self->version->references > LIMIT_CAMERAS)
        status_fail(error, STATUS_OVERLOADED, "model '%s' already has %d cameras", self->version->config->name,
                    LIMIT_CAMERAS);
    else
        created = queue_create(self->version, id);
    if (!created) {
        statistics_add_failure(&self->version->statistics, FAILED_REJECTED, 0);
        return NULL;
    }
    camera *opened = g_new(camera, 1);
    *opened = (camera){ .scheduler = self, .id = g_strdup(id), .queue = created };
    g_hash_table_insert(self->cameras, opened->id, opened);
    return opened;
}

infer_call *scheduler_enqueue(model_scheduler *self, const infer_request *request, infer_done_fn *done, void *context,
                              GError **error)
{
    const char *id = request->sequence_id;
    if (!self->version->opts->has_cameras || !id || !*id || g_str_equal(id, "0"))
        return queue_add(self->default_queue, request, done, context, error);
    camera *known = g_hash_table_lookup(self->cameras, id);
    camera *named = known ? known : open_camera(self, id, error);
    if (!named)
        return NULL;
    infer_call *call = queue_add(named->queue, request, done, context, error);
    if (call ? request->sequence_end : !known)
        g_hash_table_remove(self->cameras, id);
    else
        postpone_expiry(named);
    return call;
}
