#include "server/core/repository.h"

#include "server/core/filesystem.h"

#define FINGERPRINT_DEPTH 3
#define MAX_JOBS 1024

typedef struct {
    int64_t number;
    guint64 fingerprint;        /* Of the files that the version was loaded from. */
    model_scheduler *scheduler; /* NULL until the job that loaded the version ends. */
    model_version *version;     /* Set only until the scheduler is open. */
} version_slot;

typedef struct {
    char *name;
    GArray *slots;            /* By rising version. A job's worker reads it, so only the end of a job changes it. */
    char *reason;             /* Why the last job left it without what was asked for; or NULL. */
    bool wanted;              /* It is to be loaded, if it can be. */
    bool required;            /* Readiness waits for it. */
    guint64 last_fingerprint; /* Of the model's folder, at the last load. */
} model_entry;

typedef struct {
    repository *owner;
    char *name, *config;
    bool load, polled;
    service_done_fn *done; /* May be NULL. */
    void *context;

    const model_entry *before; /* May be NULL. */
    bool unchanged, emptied;
    guint64 fingerprint;
    GArray *slots;
    GError *error;
} load_job;

struct repository {
    model_runtime *runtime;
    const service_options *options;
    GTree *entries;   /* By name. */
    GPtrArray *first; /* The names to load at the start. */
    GQueue jobs;      /* The first is under way. */
    guint starting;   /* The jobs that the start still waits for. */
    GError *start_error;
    service_done_fn *started;
    void *context;
    loop_timer *timer;
    bool up, stopped;
};

static const version_slot *find_slot(const GArray *slots, int64_t number)
{
    for (guint i = 0; i < slots->len; i++)
        if (g_array_index(slots, version_slot, i).number == number)
            return &g_array_index(slots, version_slot, i);
    return NULL;
}

static bool load_slot(load_job *j, const char *directory, const model_config *config, int64_t number, GError **error)
{
    const service_options *given = j->owner->options;
    g_autofree char *folder = g_strdup_printf("%s/%" G_GINT64_FORMAT, directory, number);
    version_slot made = { .number = number,
                          .fingerprint = fs_fingerprint(directory, 0) + fs_fingerprint(folder, FINGERPRINT_DEPTH - 1) };
    /* A config that comes with the call matches no earlier load, and no later one. */
    made.fingerprint += j->config ? (guint64)abr_now_ns() : 0;
    const version_slot *old = j->before ? find_slot(j->before->slots, number) : NULL;
    const abr_model_options defaults = { .struct_size = sizeof defaults,
                                         .device = given->device,
                                         .backend = given->backend,
                                         .precision = given->precision };
    if (old && old->fingerprint == made.fingerprint) {
        made.scheduler = old->scheduler;
    } else if (!(made.version = version_load(j->owner->runtime, directory, number, config, &defaults, error))) {
        g_prefix_error(error, "version %" G_GINT64_FORMAT ": ", number);
        return false;
    }
    g_array_append_val(j->slots, made);
    return true;
}

static void do_job(void *context)
{
    load_job *j = context;
    if (!j->load || j->error)
        return;
    g_autofree char *directory = fs_find_model(j->owner->options->repositories, j->name, &j->error);
    j->fingerprint = directory ? fs_fingerprint(directory, FINGERPRINT_DEPTH) : 0;
    j->unchanged = j->polled && j->before && j->before->wanted && j->before->last_fingerprint == j->fingerprint;
    if (!directory || j->unchanged)
        return;
    g_autoptr(model_config) config =
        j->config ? config_from_json(directory, j->config, &j->error) : config_read(directory, &j->error);
    if (!config)
        return;
    g_autoptr(GArray) numbers = fs_list_versions(directory);
    config_choose_versions(config, numbers);
    j->emptied = j->polled && !numbers->len;
    if (!numbers->len && !j->emptied)
        status_fail(&j->error, STATUS_INVALID, "at least one version must be available under the version policy");
    for (guint i = 0; i < numbers->len && !j->error; i++)
        load_slot(j, directory, config, g_array_index(numbers, int64_t, i), &j->error);
}

/* Closes the schedulers of `slots` that are not also in `kept`, which may be NULL. */
static void close_slots(const GArray *slots, const GArray *kept)
{
    for (guint i = 0; i < slots->len; i++) {
        const version_slot *s = &g_array_index(slots, version_slot, i),
                           *other = kept ? find_slot(kept, s->number) : NULL;
        if (s->scheduler && !(other && other->scheduler == s->scheduler))
            scheduler_close(s->scheduler);
    }
}

static void open_slots(load_job *j)
{
    bool logged = false;
    for (guint i = 0; i < j->slots->len; i++) {
        version_slot *s = &g_array_index(j->slots, version_slot, i);
        model_version *version = g_steal_pointer(&s->version);
        if (!version)
            continue;
        if (!j->error) {
            s->scheduler = scheduler_open(version);
            for (guint k = 0; !logged && k < version->config->ignored->len; k++)
                g_message("model '%s': %s", j->name, (const char *)version->config->ignored->pdata[k]);
            logged = true;
            g_message("model '%s' version %s is ready on %s, after %.0f ms", j->name, version->number,
                      abr_model_describe(version->model)->device, (double)version->load_ns / 1e6);
        }
        version_unref(version);
    }
}

static model_entry *add_entry(repository *self, const char *name)
{
    model_entry *e = g_new(model_entry, 1);
    *e = (model_entry){ .name = g_strdup(name), .slots = g_array_new(FALSE, FALSE, sizeof(version_slot)) };
    g_tree_insert(self->entries, e->name, e);
    return e;
}

static void free_entry(void *data)
{
    model_entry *e = data;
    g_array_unref(e->slots);
    g_free(e->reason);
    g_free(e->name);
    g_free(e);
}

static void apply(repository *self, load_job *j)
{
    model_entry *e = g_tree_lookup(self->entries, j->name);
    j->load &= !j->emptied;
    open_slots(j);
    /* A client's request for a model that does not exist adds no entry to the index. */
    if (!e && (!j->load || g_error_matches(j->error, STATUS_ERROR, STATUS_NOT_FOUND)) && self->up)
        return;
    e = e ? e : add_entry(self, j->name);
    e->last_fingerprint = j->fingerprint;
    if (!j->error || j->polled || !self->up)
        e->wanted = j->load;
    /* A model that fails after the start does not make the server unready: it may still be being copied. */
    if (!j->error || !self->up)
        e->required = j->load;
    g_free(e->reason);
    e->reason = j->error ? g_utf8_make_valid(j->error->message, -1) : j->load ? NULL : g_strdup("unloaded");
    if (j->error) {
        g_warning("failed to load '%s': %s", j->name, j->error->message);
        close_slots(j->slots, e->slots);
        return;
    }
    if (!j->load && e->slots->len)
        g_message("model '%s' is unloaded", j->name);
    close_slots(e->slots, j->slots);
    g_array_unref(e->slots);
    e->slots = g_array_ref(j->slots);
}

static void answer_job(load_job *j)
{
    g_prefix_error(&j->error, "failed to %s '%s': ", j->load ? "load" : "unload", j->name);
    if (j->done)
        j->done(j->error, j->context);
    g_clear_error(&j->error);
    g_array_unref(j->slots);
    g_free(j->config);
    g_free(j->name);
    g_free(j);
}

static void end_job(void *context);

static void begin_job(repository *self)
{
    load_job *j = g_queue_peek_head(&self->jobs);
    if (!j)
        return;
    j->before = g_tree_lookup(self->entries, j->name);
    if (self->stopped) {
        status_fail(&j->error, STATUS_UNAVAILABLE, "the server is shutting down");
        j->unchanged = true;
    }
    runtime_queue_work(self->runtime, do_job, end_job, j);
}

static void end_job(void *context)
{
    load_job *j = context;
    repository *self = j->owner;
    if (!j->unchanged)
        apply(self, j);
    g_queue_pop_head(&self->jobs);
    begin_job(self);
    answer_job(j);
}

static void add_job(repository *self, const char *name, load_job given)
{
    load_job *j = g_memdup2(&given, sizeof given);
    j->owner = self;
    j->name = g_strdup(name);
    j->slots = g_array_new(FALSE, FALSE, sizeof(version_slot));
    g_queue_push_tail(&self->jobs, j);
    if (self->jobs.length == 1)
        begin_job(self);
}

bool repository_change(repository *self, const char *model, bool load, const char *config, service_done_fn *done,
                       void *context, GError **error)
{
    if (self->options->control != CONTROL_EXPLICIT)
        return status_fail(error, STATUS_UNAVAILABLE,
                           "explicit model load / unload is not allowed without --model-control-mode explicit");
    if (!fs_is_model_name(model))
        return status_fail(error, STATUS_INVALID, "a model's name is that of a folder, with no '/' and no leading '.'");
    if (self->jobs.length >= MAX_JOBS)
        return status_fail(error, STATUS_OVERLOADED, "%d loads and unloads are waiting", MAX_JOBS);
    add_job(self, model, (load_job){ .load = load, .config = g_strdup(config), .done = done, .context = context });
    return true;
}

static void poll_folders(void *context);

static void schedule_poll(repository *self)
{
    const double seconds = self->options->poll_seconds > 0 ? self->options->poll_seconds : 15;
    loop_timer_clear(&self->timer);
    if (self->options->control == CONTROL_POLL && !self->stopped)
        self->timer = loop_timer_start(self->runtime, (uint64_t)CLAMP(seconds * 1000, 1, 1e12), poll_folders, self);
}

static void poll_folders(void *context)
{
    repository *self = context;
    schedule_poll(self);
    if (self->jobs.length)
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) names = fs_list_models(self->options->repositories, &error);
    if (!names) {
        g_warning("%s", error->message);
        return;
    }
    for (guint i = 0; i < names->len; i++)
        add_job(self, names->pdata[i], (load_job){ .load = true, .polled = true });
    for (GTreeNode *node = g_tree_node_first(self->entries); node; node = g_tree_node_next(node)) {
        const model_entry *e = g_tree_node_value(node);
        if (e->wanted && !g_ptr_array_find_with_equal_func(names, e->name, g_str_equal, NULL))
            add_job(self, e->name, (load_job){ .polled = true });
    }
}

static void count_started(const GError *error, void *context)
{
    repository *self = context;
    if (error && !self->start_error && self->options->exit_on_error && !self->stopped)
        self->start_error = g_error_copy(error);
    if (--self->starting)
        return;
    self->up = true;
    schedule_poll(self);
    self->started(self->start_error, self->context);
}

static int by_name(const void *a, const void *b, void *context)
{
    (void)context;
    return strcmp(a, b);
}

repository *repository_create(model_runtime *runtime, const service_options *given, GError **error)
{
    g_autoptr(GPtrArray) names = fs_list_models(given->repositories, error);
    if (!names)
        return NULL;
    const char *const *chosen = given->load_models;
    if (given->control == CONTROL_EXPLICIT && !(chosen && g_strv_contains(chosen, "*"))) {
        g_ptr_array_set_size(names, 0);
        for (; chosen && *chosen; chosen++) {
            if (!fs_is_model_name(*chosen)) {
                status_fail(error, STATUS_INVALID, "'%s' cannot be a model's name", *chosen);
                return NULL;
            }
            g_ptr_array_add(names, g_strdup(*chosen));
        }
    }
    repository *self = g_new(repository, 1);
    *self = (repository){ .runtime = runtime,
                          .options = given,
                          .entries = g_tree_new_full(by_name, NULL, NULL, free_entry),
                          .first = g_steal_pointer(&names) };
    return self;
}

void repository_start(repository *self, service_done_fn *started, void *context)
{
    self->started = started;
    self->context = context;
    self->starting = self->first->len + 1;
    for (guint i = 0; i < self->first->len; i++)
        add_job(self, self->first->pdata[i], (load_job){ .load = true, .done = count_started, .context = self });
    /* An empty job, so that `started` is called even for an empty repository. */
    add_job(self, "", (load_job){ .unchanged = true, .done = count_started, .context = self });
}

void repository_stop(repository *self)
{
    self->stopped = true;
    loop_timer_clear(&self->timer);
}

void repository_empty(repository *self)
{
    for (GTreeNode *node = g_tree_node_first(self->entries); node; node = g_tree_node_next(node))
        close_slots(((model_entry *)g_tree_node_value(node))->slots, NULL);
    g_tree_remove_all(self->entries);
}

void repository_free(repository *self)
{
    if (!self)
        return;
    g_tree_unref(self->entries);
    g_ptr_array_unref(self->first);
    g_clear_error(&self->start_error);
    g_free(self);
}

bool repository_ready(const repository *self)
{
    for (GTreeNode *node = g_tree_node_first(self->entries); node; node = g_tree_node_next(node)) {
        const model_entry *e = g_tree_node_value(node);
        if (self->options->strict_readiness && e->required && !e->slots->len)
            return false;
    }
    return self->up && !self->stopped && !self->start_error;
}

static bool is_loading(const repository *self, const char *name)
{
    for (const GList *link = self->jobs.head; link; link = link->next) {
        const load_job *j = link->data;
        if (j->load && g_str_equal(j->name, name) && !(j->polled && g_tree_lookup(self->entries, name)))
            return true;
    }
    return false;
}

json_t *repository_index(const repository *self, bool only_ready)
{
    json_t *index = json_array();
    g_autoptr(GPtrArray) schedulers = repository_schedulers(self, NULL);
    for (guint i = 0; i < schedulers->len; i++) {
        const model_version *version = ((model_scheduler *)schedulers->pdata[i])->version;
        json_array_append_new(index, json_pack("{ss ss ss}", "name", version->config->name, "version", version->number,
                                               "state", "READY"));
    }
    g_autoptr(GPtrArray) names = only_ready ? NULL : fs_list_models(self->options->repositories, NULL);
    for (guint i = 0; names && i < names->len; i++) {
        const char *name = names->pdata[i];
        const model_entry *e = g_tree_lookup(self->entries, name);
        const bool loading = is_loading(self, name);
        const char *state = loading ? "LOADING" : e ? "UNAVAILABLE" : NULL, *reason = e && !loading ? e->reason : NULL;
        if (!e || !e->slots->len)
            json_array_append_new(index, json_pack("{ss ss* ss*}", "name", name, "state", state, "reason", reason));
    }
    return index;
}

model_scheduler *repository_find(const repository *self, const char *model, const char *version, GError **error)
{
    if (!model || !fs_is_model_name(model)) {
        status_fail(error, STATUS_NOT_FOUND, "Request for unknown model: no model can have that name");
        return NULL;
    }
    const model_entry *e = g_tree_lookup(self->entries, model);
    if (!e || !e->slots->len) {
        if (is_loading(self, model))
            status_fail(error, STATUS_UNAVAILABLE, "model '%s' is still loading", model);
        else
            status_fail(error, STATUS_NOT_FOUND, "Request for unknown model: '%s' %s", model,
                        e ? "has no available versions" : "is not found");
        return NULL;
    }
    if (!version || !*version)
        return g_array_index(e->slots, version_slot, e->slots->len - 1).scheduler;
    gint64 number;
    if (!g_ascii_string_to_signed(version, 10, 0, G_MAXINT64, &number, NULL)) {
        status_fail(error, STATUS_INVALID, "invalid model version for '%s': it must be a whole number", model);
        return NULL;
    }
    const version_slot *found = find_slot(e->slots, number);
    if (!found)
        status_fail(error, STATUS_NOT_FOUND,
                    "Request for unknown model: '%s' version %" G_GINT64_FORMAT " is not found", model, number);
    return found ? found->scheduler : NULL;
}

GPtrArray *repository_schedulers(const repository *self, const char *model)
{
    GPtrArray *schedulers = g_ptr_array_new();
    for (GTreeNode *node = g_tree_node_first(self->entries); node; node = g_tree_node_next(node)) {
        const model_entry *e = g_tree_node_value(node);
        for (guint i = 0; i < e->slots->len && (!model || g_str_equal(model, e->name)); i++)
            g_ptr_array_add(schedulers, g_array_index(e->slots, version_slot, i).scheduler);
    }
    return schedulers;
}
