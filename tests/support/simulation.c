#include "support/simulation.h"

#include "base/numbers.h"

#include <math.h>

enum { CALLBACK_NS = 50000, SUBMISSION_NS = 1000 };

abr_simulation *abr_simulation_create(abr_machine machine, int count, int64_t period_ns, bool triggered)
{
    abr_simulation *sim = calloc(1, sizeof *sim);
    require(sim);
    *sim = (abr_simulation){ machine,
                             { machine.cores, .most_bytes = SIZE_MAX },
                             .group.members = count,
                             .cameras = calloc(count, sizeof *sim->cameras),
                             .count = count,
                             .now_ns = ABR_SECOND,
                             .alarm_ns = ABR_NEVER };
    require(sim->cameras);
    for (int i = 0; i < count; i++)
        sim->cameras[i] =
            (abr_simulated_camera){ period_ns, sim->now_ns + i * (triggered ? SUBMISSION_NS : period_ns / count), 1,
                                    .queue = { 1, .live = true, .group = triggered ? &sim->group : NULL } };
    return sim;
}

void abr_simulation_destroy(abr_simulation *sim)
{
    free(sim->cameras);
    free(sim);
}

static abr_simulated_camera *camera_of(const abr_queued_request *request)
{
    return (abr_simulated_camera *)((char *)request->queue - offsetof(abr_simulated_camera, queue));
}

static void submit(abr_simulation *sim, abr_simulated_camera *c, int64_t capture_ns)
{
    abr_queued_request *older = c->request;
    c->request = &c->claims[older == c->claims];
    *c->request = (abr_queued_request){ &c->queue, c->costs ? c->costs : &sim->costs, 1, .capture_ns = capture_ns };
    if (older)
        abr_policy_succeed(&sim->policy, older, c->request, sim->now_ns);
    else
        abr_policy_add(&sim->policy, c->request, sim->now_ns);
}

static void capture(abr_simulation *sim, abr_simulated_camera *c)
{
    c->frames++;
    c->next_ns += c->period_ns;
    if (!c->request || c->request->waiting) {
        c->displaced += c->request != NULL;
        submit(sim, c, sim->now_ns);
        return;
    }
    c->displaced += c->has_pending;
    c->has_pending = true;
    c->pending_ns = sim->now_ns;
}

static double width_of(const abr_simulation *sim, const abr_queued_request *job)
{
    return job->takes_help ? (double)sim->machine.cores / (double)sim->policy.running : 1;
}

/* The whole job's time, if things stayed as they are. */
static double duration_ns(const abr_simulation *sim, const abr_queued_request *job)
{
    const abr_machine *m = &sim->machine;
    double size = abr_size_of_work(camera_of(job)->work);
    for (const abr_queued_request *request = job->next; request; request = request->next)
        size += abr_size_of_work(camera_of(request)->work) * (1 - m->batching);
    const double crowd = m->cores > 1 ? (double)(sim->policy.running - 1) / (m->cores - 1) : 0;
    return size * (double)m->frame_ns * (m->serial + (1 - m->serial) / width_of(sim, job)) * (1 + m->crowding * crowd);
}

/* A pending frame goes on at once. One that comes during the callback waits for it. */
static void hand_over(abr_simulation *sim, abr_simulated_camera *c)
{
    c->returns_ns = sim->now_ns + (c->has_pending ? 0 : CALLBACK_NS);
}

static void end_job(abr_simulation *sim, abr_simulated_camera *leader)
{
    abr_timing timing = { sim->now_ns - leader->started_ns, .core_ns = (int64_t)leader->core_ns };
    for (const abr_queued_request *request = leader->request; request; request = request->next, timing.requests++)
        timing.size += abr_size_of_work(camera_of(request)->work);
    for (abr_queued_request *request = leader->request; request; request = request->next) {
        abr_simulated_camera *c = camera_of(request);
        const int64_t core_ns = (int64_t)(leader->core_ns * abr_size_of_work(c->work) / timing.size);
        abr_policy_charge(&sim->policy, request, core_ns, c->work);
        assert_true(request->capture_ns > c->last_capture_ns);
        c->last_capture_ns = request->capture_ns;
        c->results++;
        c->total_core_ns += core_ns;
        c->latency_ns = sim->now_ns - request->capture_ns;
        c->most_latency_ns = abr_max(c->most_latency_ns, c->latency_ns);
        c->late += c->queue.deadline_ns && c->latency_ns > c->queue.deadline_ns;
        hand_over(sim, c);
    }
    leader->left = 0;
    abr_policy_end(&sim->policy, leader->request, &timing);
}

static void decide(abr_simulation *sim)
{
    abr_decision d;
    while ((d = abr_policy_decide(&sim->policy, sim->now_ns)).action != ABR_POLICY_WAIT) {
        abr_simulated_camera *c = camera_of(d.request);
        if (d.action == ABR_POLICY_DROP) {
            c->hopeless++;
            hand_over(sim, c);
            continue;
        }
        c->left = 1;
        c->core_ns = 0;
        c->started_ns = sim->now_ns;
    }
    sim->alarm_ns = d.until_ns;
    sim->most_running = abr_max(sim->most_running, sim->policy.running);
}

static void advance(abr_simulation *sim, int64_t end_ns)
{
    int64_t next_ns = abr_min(end_ns, sim->alarm_ns);
    for (const abr_simulated_camera *c = sim->cameras; c != sim->cameras + sim->count; c++) {
        next_ns = abr_min(next_ns, abr_min(c->next_ns, c->returns_ns ? c->returns_ns : ABR_NEVER));
        if (c->left > 0)
            next_ns = abr_min(next_ns, sim->now_ns + (int64_t)ceil(c->left * duration_ns(sim, c->request)));
    }
    const double passed_ns = (double)(next_ns - sim->now_ns);
    for (abr_simulated_camera *c = sim->cameras; c != sim->cameras + sim->count; c++)
        if (c->left > 0) {
            const double left = c->left - passed_ns / duration_ns(sim, c->request);
            c->left = left * duration_ns(sim, c->request) < 1 ? -1 : left;
            c->core_ns += passed_ns * width_of(sim, c->request);
        }
    sim->now_ns = next_ns;
}

static int64_t under_way(const abr_simulated_camera *c)
{
    return c->has_pending + (c->request && !c->returns_ns);
}

void abr_simulation_run(abr_simulation *sim, int64_t duration)
{
    abr_simulated_camera *const end = sim->cameras + sim->count;
    for (const int64_t end_ns = sim->now_ns + duration; sim->now_ns < end_ns; advance(sim, end_ns)) {
        for (abr_simulated_camera *c = sim->cameras; c != end; c++)
            if (c->left < 0)
                end_job(sim, c);
        for (abr_simulated_camera *c = sim->cameras; c != end; c++) {
            if (c->returns_ns == sim->now_ns) {
                c->returns_ns = 0;
                c->request = NULL;
                if (c->has_pending)
                    submit(sim, c, c->pending_ns);
                c->has_pending = false;
            }
            if (c->next_ns == sim->now_ns)
                capture(sim, c);
        }
        decide(sim);
    }
    for (const abr_simulated_camera *c = sim->cameras; c != end; c++)
        assert_int_equal(c->frames, c->results + c->displaced + c->hopeless + under_way(c));
}

void abr_simulation_forget(abr_simulation *sim)
{
    for (abr_simulated_camera *c = sim->cameras; c != sim->cameras + sim->count; c++) {
        c->frames = under_way(c);
        c->results = c->displaced = c->hopeless = c->late = c->total_core_ns = c->most_latency_ns = 0;
    }
}
