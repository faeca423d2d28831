#include "server/core/queue.h"

#include "server/core/response.h"
#include "server/core/submission.h"

/* Without a max_queue_size, the queue grows past its minimum only while it would drain within the delay. */
#define MIN_QUEUE_SIZE 64
#define MAX_QUEUE_DELAY_NS 1e9
#define MAX_QUEUE_SIZE 1024
#define MAX_QUEUE_SIZE_OF_ALL_LEVELS 16384
#define GPU_IN_FLIGHT 64
#define MAX_TIMEOUT_US UINT64_C(86400000000)

struct request_queue {
    model_version *version;
    abr_stream *stream;     /* For tensors, once one has come. */
    abr_pipeline *pipeline; /* The same for pictures. */
    char *camera;           /* Its name; NULL for a model's default queue. */
    int64_t frames;         /* A camera's pictures so far. */
    bool closed;
    bool reset; /* The next request starts a sequence. */
    GQueue waiting;
    GList in_blocked;         /* A link of the version's blocked_queues. Its `data` is set while it is linked. */
    int max_in_flight;        /* The most requests that are dispatched at once. */
    int in_flight, preparing; /* Dispatched requests, and those of them that a worker still prepares. */
    int calls;                /* Requests that are not yet answered, waiting or dispatched. */
};

struct infer_call {
    request_queue *queue;
    validated_request request;
    infer_done_fn *done;
    void *context;
    GList in_runtime, in_queue;
    uint64_t level;
    int64_t arrival_ns, deadline_ns;
    loop_timer *timeout;
    bool waiting, delayed, dispatched, preparing, ended, cancelled, resets;

    /* Written by the thread that submits the request. */
    uint64_t ticket;
    int64_t prepare_ns;

    /* Written by the thread that ends the request. */
    loop_task end_task;
    abr_result *result;
    infer_response *response;
    GError *error;
    failure_kind failure;
    int64_t response_ns;
};

static void dispatch(request_queue *self);

static void destroy_stream(void *context)
{
    request_queue *self = context;
    abr_stream_destroy(self->stream);
    abr_pipeline_destroy(self->pipeline);
    g_free(self->camera);
}

static void free_queue(void *context)
{
    version_unref(((request_queue *)context)->version);
    g_free(context);
}

static void free_if_finished(request_queue *self)
{
    if (!self->closed || self->calls)
        return;
    if (self->in_blocked.data)
        g_queue_unlink(&self->version->blocked_queues, &self->in_blocked);
    runtime_queue_work(self->version->runtime, destroy_stream, free_queue, self);
}

/* Bounds the staged requests of all a model's queues together. Otherwise their decoded pictures would take gigabytes,
 * and all the workers that other models need. */
static bool may_stage(const model_version *version)
{
    return version->staged < (abr_model_describe(version->model)->device_name ? GPU_IN_FLIGHT : 2 * version->cores);
}

static void end_staging(model_version *version)
{
    version->staged--;
    for (GList *link; may_stage(version) && (link = g_queue_pop_head_link(&version->blocked_queues));)
        dispatch(g_steal_pointer(&link->data));
}

static void count_outcome(const infer_call *call)
{
    model_version *version = call->queue->version;
    const int64_t total_ns = abr_now_ns() - call->arrival_ns;
    if (call->error) {
        statistics_add_failure(&version->statistics,
                               call->error->code == STATUS_CANCELLED ? FAILED_CANCELED : call->failure, total_ns);
        return;
    }
    const abr_result_info *info = abr_result_describe(call->result);
    const call_times times = { .total_ns = total_ns,
                               .queue_ns =
                                   MAX(info->capture_ns - call->arrival_ns - call->prepare_ns, 0) + info->queue_ns,
                               .input_ns = call->prepare_ns + info->pre_ns,
                               .infer_ns = info->infer_ns,
                               .output_ns = info->post_ns + call->response_ns };
    statistics_add_success(&version->statistics, call->request.samples, times, info);
    version->statistics.pictures += call->request.picture != NULL;
    const double cost_ns = (double)info->core_ns / version->cores;
    version->recent_cost_ns += (cost_ns - version->recent_cost_ns) / (double)MIN(version->statistics.successes, 16);
}

/* A result may reach the loop before the worker that submitted its request has returned. The later event completes the
 * call. */
static void complete_if_ended(infer_call *call)
{
    if (!call->ended || call->preparing)
        return;
    request_queue *self = call->queue;
    model_version *version = self->version;
    self->in_flight -= call->dispatched;
    if (call->dispatched && call->request.needs_staging)
        end_staging(version);
    dispatch(self);
    count_outcome(call);
    statistics_count_open(&version->statistics, -1);
    version->held_bytes -= call->request.bytes;
    g_queue_unlink(&version->runtime->calls, &call->in_runtime);
    call->done(call->response, call->error, call->context);
    request_clear(&call->request);
    abr_result_unref(call->result);
    g_clear_error(&call->error);
    g_free(call);
    self->calls--;
    free_if_finished(self);
}

static void on_ended(void *context)
{
    infer_call *call = context;
    call->ended = true;
    complete_if_ended(call);
}

/* Safe from any thread. Afterwards only a worker that is preparing the call may touch it. */
static void end(infer_call *call, failure_kind failure)
{
    call->failure = failure;
    call->end_task = (loop_task){ .run = on_ended, .context = call };
    runtime_post(call->queue->version->runtime, &call->end_task);
}

/* `found` is NULL for tensors, and `failure` if the request ran. */
static void answer(infer_call *call, abr_result *result, const abr_detections *found, const abr_error *failure)
{
    const int64_t start_ns = abr_now_ns();
    call->result = abr_result_ref(result);
    if (failure)
        fail_as_library(&call->error, failure);
    else
        call->response = response_create(&call->request, result, found, &call->error);
    call->response_ns = abr_now_ns() - start_ns;
    end(call, failure ? FAILED_BACKEND : FAILED_OTHER);
}

static void on_result(abr_result *result, G_GNUC_UNUSED void *context)
{
    answer(abr_result_describe(result)->user, result, NULL, abr_result_describe(result)->error);
}

static void on_frame(abr_detections *found, G_GNUC_UNUSED void *context)
{
    const abr_detections_info *info = abr_detections_describe(found);
    answer(info->user, info->result, found, info->error);
}

static void cancel(const infer_call *call)
{
    if (call->request.picture)
        abr_pipeline_cancel(call->queue->pipeline, call->ticket);
    else
        abr_stream_cancel(call->queue->stream, call->ticket);
}

static void submit(void *context)
{
    infer_call *call = context;
    const int64_t start_ns = abr_now_ns();
    GError *error = NULL;
    call->ticket = call->request.picture
                       ? request_submit_picture(&call->request, call->queue->pipeline, call->resets, call, &error)
                       : request_submit_tensors(&call->request, call->queue->stream, call->resets, call, &error);
    call->prepare_ns = abr_now_ns() - start_ns;
    if (!call->ticket) {
        call->error = error;
        end(call, FAILED_OTHER);
    }
}

static void on_prepared(void *context)
{
    infer_call *call = context;
    request_queue *self = call->queue;
    call->preparing = false;
    self->preparing--;
    g_bytes_unref(self->version->planned);
    self->version->planned = call->ticket && !self->camera ? request_shapes(&call->request) : NULL;
    if (call->cancelled && call->ticket)
        cancel(call);
    dispatch(self);
    complete_if_ended(call);
}

static bool can_submit_at_once(const infer_call *call)
{
    const request_queue *self = call->queue;
    if (self->camera || self->preparing || !self->version->planned || !request_is_prepared(&call->request))
        return false;
    g_autoptr(GBytes) shapes = request_shapes(&call->request);
    return g_bytes_equal(shapes, self->version->planned);
}

static bool goes_before(const infer_call *a, const infer_call *b)
{
    return a->level != b->level ? a->level < b->level : !a->delayed && b->delayed;
}

static void start_waiting(infer_call *call)
{
    GList *ahead = call->queue->waiting.tail;
    while (ahead && goes_before(call, ahead->data))
        ahead = ahead->prev;
    g_queue_insert_after_link(&call->queue->waiting, ahead, &call->in_queue);
    call->waiting = true;
    call->queue->version->statistics.waiting++;
}

static void stop_waiting(infer_call *call)
{
    g_queue_unlink(&call->queue->waiting, &call->in_queue);
    call->waiting = false;
    call->deadline_ns = 0;
    call->queue->version->statistics.waiting--;
    loop_timer_clear(&call->timeout);
}

static void reject(infer_call *call, status_code code, const char *why)
{
    stop_waiting(call);
    status_fail(&call->error, code, "%s", why);
    end(call, FAILED_REJECTED);
}

static void time_out(void *context)
{
    infer_call *call = context;
    if (!config_queue(call->queue->version->config, call->level).delay_on_timeout) {
        reject(call, STATUS_UNAVAILABLE, "Request timeout expired");
        return;
    }
    stop_waiting(call);
    call->delayed = true;
    start_waiting(call);
}

static void dispatch(request_queue *self)
{
    /* To preserve the order, only one request is with a worker at a time: workers may overtake each other. */
    const bool in_order = self->version->config->preserve_ordering;
    while (self->waiting.head && self->in_flight < self->max_in_flight && !(in_order && self->preparing)) {
        infer_call *call = self->waiting.head->data;
        if (call->deadline_ns && abr_now_ns() > call->deadline_ns) {
            time_out(call);
            continue;
        }
        if (call->request.needs_staging && !may_stage(self->version)) {
            if (!self->in_blocked.data) {
                self->in_blocked.data = self;
                g_queue_push_tail_link(&self->version->blocked_queues, &self->in_blocked);
            }
            return;
        }
        stop_waiting(call);
        self->version->staged += call->request.needs_staging;
        self->in_flight++;
        call->dispatched = true;
        call->resets = self->reset;
        self->reset = false;
        if (can_submit_at_once(call)) {
            submit(call);
        } else {
            self->preparing++;
            call->preparing = true;
            runtime_queue_work(self->version->runtime, submit, on_prepared, call);
        }
    }
}

static int in_flight_limit(const model_version *version)
{
    const model_config *config = version->config;
    const config_queue_policy policy = config_queue(config, 0);
    const bool has_policy = config->priority_levels > 1 || policy.max_queue_size || policy.timeout_us;
    if (abr_model_describe(version->model)->device_name)
        return has_policy ? CLAMP(config->max_batch_size, 2, GPU_IN_FLIGHT) : GPU_IN_FLIGHT;
    /* A second request for each core hides the loop's latency, but a dispatched request escapes the queue policy. */
    return has_policy ? version->cores : 2 * version->cores;
}

request_queue *queue_create(model_version *version, const char *camera)
{
    request_queue *self = g_new(request_queue, 1);
    *self = (request_queue){ .version = version_ref(version),
                             .camera = g_strdup(camera),
                             .max_in_flight = camera ? 1 : in_flight_limit(version) };
    return self;
}

/* Opens the stream or the pipeline that the request needs. */
static bool open_for(request_queue *self, const validated_request *request, GError **error)
{
    const options *opts = self->version->opts;
    /* The depth counts a request that is still in its result callback, so that a submission never blocks. */
    const int depth = self->max_in_flight + 1;
    const abr_pipeline_options pictures = { sizeof pictures, on_frame, .name = self->camera, .depth = depth,
                                            .unrelated = !self->camera };
    const abr_incremental incremental = { sizeof incremental, (float)opts->tolerance, opts->lifetime };
    const abr_stream_options tensors = { sizeof tensors, on_result, .depth = depth,
                                         .incremental =
                                             self->camera && opts->tolerance != NOT_GIVEN ? &incremental : NULL };
    abr_error cause;
    if (request->picture)
        return self->pipeline || (self->pipeline = abr_pipeline_create(self->version->cascade, &pictures, &cause)) ||
               fail_as_library(error, &cause);
    return self->stream || (self->stream = abr_stream_create(self->version->model, &tensors, &cause)) ||
           fail_as_library(error, &cause);
}

static bool admit_picture(request_queue *self, validated_request *request, GError **error)
{
    request->frame = self->camera ? self->frames++ : 0;
    return abr_pipeline_admit(self->pipeline, request->pts_ns) != ABR_FRAME_SKIPPED ||
           status_fail(error, STATUS_UNAVAILABLE, "the frame was skipped by abreast_fps");
}

void queue_close(request_queue *self)
{
    self->closed = true;
    free_if_finished(self);
}

bool queue_is_idle(const request_queue *self)
{
    return !self->calls;
}

static bool is_full(const request_queue *self, uint64_t level)
{
    const model_version *version = self->version;
    guint count = self->waiting.length;
    if (version->config->priority_levels > 1)
        for (const GList *link = self->waiting.head; link; link = link->next)
            count -= ((const infer_call *)link->data)->level != level;
    const uint32_t limit = config_queue(version->config, level).max_queue_size;
    if (limit)
        return count >= limit;
    const bool slow = !version->statistics.successes || count * version->recent_cost_ns > MAX_QUEUE_DELAY_NS;
    return count >= (slow ? MIN_QUEUE_SIZE : MAX_QUEUE_SIZE);
}

/* `level` is NULL where a request's priority is not yet known. */
static bool check_room(request_queue *self, const uint64_t *level, size_t bytes, GError **error)
{
    model_version *version = self->version;
    const bool over_memory = version->held_bytes && version->held_bytes + bytes > LIMIT_HELD_BYTES;
    const bool over_length = self->waiting.length >= MAX_QUEUE_SIZE_OF_ALL_LEVELS || (level && is_full(self, *level));
    if (!over_memory && (self->camera || !over_length))
        return true;
    statistics_add_failure(&version->statistics, FAILED_REJECTED, 0);
    return status_fail(error, STATUS_OVERLOADED, "Exceeds maximum queue size: model '%s' has %u requests waiting%s",
                       version->config->name, self->waiting.length,
                       over_memory ? ", and no memory to spare for more" : "");
}

bool queue_admit(request_queue *self, GError **error)
{
    const model_config *config = self->version->config;
    const bool one_level = config->priority_levels <= 1 && !self->version->opts->has_cameras;
    return check_room(self, one_level ? &config->default_priority : NULL, 0, error);
}

static void set_timeout(infer_call *call, uint64_t asked_us)
{
    const model_version *version = call->queue->version;
    const config_queue_policy policy = config_queue(version->config, call->level);
    const uint64_t timeout_us =
        policy.allow_timeout_override && asked_us ? MIN(asked_us, policy.timeout_us) : policy.timeout_us;
    if (!timeout_us || timeout_us > MAX_TIMEOUT_US)
        return;
    call->deadline_ns = call->arrival_ns + (int64_t)timeout_us * 1000;
    call->timeout = loop_timer_start(version->runtime, timeout_us / 1000 + 1, time_out, call);
}

infer_call *queue_add(request_queue *self, const infer_request *request, infer_done_fn *done, void *context,
                      GError **error)
{
    model_version *version = self->version;
    const model_config *config = version->config;
    const bool ranked = request->priority && request->priority <= config->priority_levels;
    infer_call *call = g_new(infer_call, 1);
    *call = (infer_call){ .queue = self,
                          .done = done,
                          .context = context,
                          .in_runtime.data = call,
                          .in_queue.data = call,
                          .level = ranked ? request->priority : config->default_priority,
                          .arrival_ns = abr_now_ns() };
    const bool valid =
        request_validate(&call->request, version, request, error) && open_for(self, &call->request, error);
    if (!valid)
        statistics_add_failure(&version->statistics, FAILED_OTHER, 0);
    if (!valid || !check_room(self, &call->level, call->request.bytes, error) ||
        (call->request.picture && !admit_picture(self, &call->request, error))) {
        request_clear(&call->request);
        g_free(call);
        return NULL;
    }
    if (self->camera && self->waiting.head)
        reject(self->waiting.head->data, STATUS_UNAVAILABLE, "the frame gave way to a newer one");
    self->reset |= self->camera && request->sequence_start;
    self->calls++;
    version->held_bytes += call->request.bytes;
    statistics_count_open(&version->statistics, 1);
    g_queue_push_tail_link(&version->runtime->calls, &call->in_runtime);
    start_waiting(call);
    dispatch(self);
    if (call->waiting)
        set_timeout(call, request->timeout_us);
    return call;
}

void queue_cancel(infer_call *call)
{
    call->cancelled = true;
    if (call->waiting)
        reject(call, STATUS_CANCELLED, "the request was cancelled");
    else if (call->dispatched && !call->preparing && call->ticket)
        cancel(call);
}
