#include "engine/policy.h"

#include "base/numbers.h"

#include <math.h>

#define MILLISECOND INT64_C(1000000)
/* A queue that has used less than its share of the cores may catch up by this much, or by two of its requests. */
#define CREDIT_NS (250 * MILLISECOND)
/* A batch waits this long for the rest of its group. */
#define GATHERING_NS (2 * MILLISECOND)
/* Frames that are all dropped would never be measured again, so one runs this often. */
#define RETRY_NS (1000 * MILLISECOND)
/* A request waits for all cores only if they should be free within so many of its own runs. */
#define PATIENCE 4

static int64_t due_ns(const abr_queued_request *request)
{
    const int64_t deadline_ns = request->queue->deadline_ns;
    return deadline_ns && request->capture_ns < ABR_NEVER - deadline_ns ? request->capture_ns + deadline_ns : ABR_NEVER;
}

static double size_of(const abr_request_queue *queue)
{
    return queue->size ? queue->size : 1;
}

static int64_t expected_ns(const abr_policy *p, const abr_queued_request *request, abr_arrangement arrangement,
                           int64_t count)
{
    return llround(abr_costs_predict(request->costs, arrangement, count, p->cores) * size_of(request->queue));
}

static void leave_heap(abr_request_queue *queue)
{
    if (queue->heap)
        abr_heap_remove(queue->heap, &queue->node);
    queue->heap = NULL;
}

/* Puts a queue in the right heap, after a change to its first request or its debt. Of a group's frames the longest goes
 * first, so that the cores end together. */
static void place(abr_policy *p, abr_request_queue *queue)
{
    leave_heap(queue);
    const abr_queued_request *request = queue->first;
    if (!request)
        return;
    const int64_t cost_ns = expected_ns(p, request, ABR_ARRANGE_PER_CORE, p->cores);
    queue->debt_ns = abr_max(queue->debt_ns, p->fair_ns - abr_max(CREDIT_NS, 2 * cost_ns));
    const int64_t due = queue->group && queue->deadline_ns ? request->since_ns + queue->deadline_ns : due_ns(request);
    queue->heap = queue->debt_ns <= p->fair_ns ? &p->owed : &p->indebted;
    queue->node = queue->heap == &p->owed
                      ? (abr_heap_node){ .keys = { due, -queue->priority, request->since_ns, -cost_ns } }
                      : (abr_heap_node){ .keys = { queue->debt_ns } };
    abr_heap_add(queue->heap, &queue->node);
}

static abr_request_queue *queue_of(abr_heap_node *node)
{
    return node ? (abr_request_queue *)((char *)node - offsetof(abr_request_queue, node)) : NULL;
}

static void forgive_until(abr_policy *p, int64_t fair_ns)
{
    p->fair_ns = abr_max(p->fair_ns, fair_ns);
    for (abr_request_queue *queue; (queue = queue_of(p->indebted.first)) && queue->debt_ns <= p->fair_ns;)
        place(p, queue);
}

/* The request whose turn it is; NULL if none waits. */
static abr_queued_request *next_request(abr_policy *p)
{
    if (!p->owed.first && p->indebted.first)
        forgive_until(p, queue_of(p->indebted.first)->debt_ns);
    return p->owed.first ? queue_of(p->owed.first)->first : NULL;
}

static void join_round(abr_queued_request *request, int64_t now_ns)
{
    abr_request_queue *queue = request->queue;
    abr_group *group = queue->group;
    if (queue->round == group->round || group->arrived >= group->members) {
        group->expected = group->round ? group->arrived : group->members;
        group->round++;
        group->arrived = 0;
        group->since_ns = now_ns;
    }
    group->arrived++;
    request->round = queue->round = group->round;
    request->since_ns = group->since_ns;
}

/* How many frames of its round are yet to come. */
static int64_t still_expected(const abr_queued_request *request)
{
    const abr_group *group = request->queue->group;
    if (!group || group->round != request->round)
        return 0;
    return abr_max(abr_min(group->expected, group->members) - group->arrived, 0);
}

void abr_policy_add(abr_policy *p, abr_queued_request *request, int64_t now_ns)
{
    abr_request_queue *queue = request->queue;
    request->since_ns = now_ns;
    if (queue->group)
        join_round(request, now_ns);
    request->waiting = true;
    request->previous = queue->last;
    request->next = NULL;
    *(queue->last ? &queue->last->next : &queue->first) = request;
    queue->last = request;
    p->waiting++;
    if (request == queue->first)
        place(p, queue);
}

void abr_policy_remove(abr_policy *p, abr_queued_request *request)
{
    abr_request_queue *queue = request->queue;
    *(request->previous ? &request->previous->next : &queue->first) = request->next;
    *(request->next ? &request->next->previous : &queue->last) = request->previous;
    request->waiting = false;
    request->next = NULL;
    p->waiting--;
    if (!request->previous)
        place(p, queue);
}

void abr_policy_succeed(abr_policy *p, abr_queued_request *older, abr_queued_request *newer, int64_t now_ns)
{
    abr_policy_add(p, newer, now_ns);
    if (!newer->queue->group)
        newer->since_ns = older->since_ns;
    abr_policy_remove(p, older);
}

static bool may_be_dropped(const abr_queued_request *request)
{
    return request->queue->live && request->queue->deadline_ns;
}

static bool would_be_late(const abr_policy *p, const abr_queued_request *request, abr_arrangement arrangement,
                          int64_t count, int64_t now_ns)
{
    return may_be_dropped(request) && now_ns + expected_ns(p, request, arrangement, count) > due_ns(request);
}

/* Whether the request would miss its deadline even on all cores. */
static bool is_hopeless(const abr_policy *p, const abr_queued_request *request, int64_t now_ns)
{
    const bool retries = now_ns - request->queue->started_ns > RETRY_NS;
    return !retries && would_be_late(p, request, ABR_ARRANGE_TOGETHER, 1, now_ns) &&
           would_be_late(p, request, ABR_ARRANGE_PER_CORE, p->cores, now_ns);
}

static abr_arrangement arrange(const abr_policy *p, const abr_queued_request *request, int64_t now_ns)
{
    if (p->arrangement != ABR_ARRANGE_AUTO)
        return p->arrangement;
    const int64_t patience_ns = PATIENCE * expected_ns(p, request, ABR_ARRANGE_PER_CORE, p->cores);
    if (p->running && (p->unmeasured || p->ends_ns > now_ns + patience_ns))
        return ABR_ARRANGE_PER_CORE;
    /* A request that meets its deadline only on all cores takes them now, before the next arrival can. */
    if (would_be_late(p, request, ABR_ARRANGE_PER_CORE, p->cores, now_ns))
        return ABR_ARRANGE_TOGETHER;
    const int64_t count = p->waiting + p->running + still_expected(request);
    const bool may_try = !p->running && !may_be_dropped(request);
    return abr_costs_choose(request->costs, count, p->cores, may_try);
}

/* Adds the requests that are next in turn, for as long as they fit the batch and its deadlines. */
static void fill_batch(abr_policy *p, abr_queued_request *first, int64_t most, int64_t now_ns)
{
    const abr_queued_request *tightest = first;
    abr_queued_request *last = first;
    for (int64_t count = 2; count <= most; count++) {
        abr_queued_request *request = next_request(p);
        if (!request || request->costs != first->costs)
            return;
        tightest = may_be_dropped(request) && (!may_be_dropped(tightest) || due_ns(request) < due_ns(tightest))
                       ? request
                       : tightest;
        if (would_be_late(p, tightest, ABR_ARRANGE_BATCH, count, now_ns))
            return;
        abr_policy_remove(p, request);
        request->queue->started_ns = now_ns;
        last = last->next = request;
    }
}

static abr_decision start(abr_policy *p, abr_queued_request *request, abr_arrangement arrangement, int64_t now_ns)
{
    abr_policy_remove(p, request);
    request->queue->started_ns = now_ns;
    const bool tries = p->arrangement == ABR_ARRANGE_AUTO && abr_costs_try(request->costs, arrangement);
    if (arrangement == ABR_ARRANGE_BATCH)
        fill_batch(p, request, tries ? 2 : ABR_MOST_BATCH, now_ns);
    request->arrangement = arrangement;
    request->takes_help = p->arrangement != ABR_ARRANGE_PER_CORE;
    const int64_t alone_ns = expected_ns(p, request, ABR_ARRANGE_PER_CORE, p->cores);
    p->unmeasured += request->unmeasured = !alone_ns;
    p->ends_ns = abr_max(p->running ? p->ends_ns : 0, now_ns + alone_ns);
    p->jobs++;
    request->solitary = p->running ? 0 : p->jobs;
    p->exclusive = arrangement != ABR_ARRANGE_PER_CORE;
    p->running++;
    p->bytes += request->bytes;
    return (abr_decision){ ABR_POLICY_START, .request = request };
}

abr_decision abr_policy_decide(abr_policy *p, int64_t now_ns)
{
    const abr_decision wait = { ABR_POLICY_WAIT, .until_ns = ABR_NEVER };
    if (p->running && (p->exclusive || p->running >= p->cores))
        return wait;
    /* An idle core shows that every queue gets the time that it asks for, so all debts are forgiven. */
    if (!p->waiting)
        forgive_until(p, p->most_debt_ns);
    abr_queued_request *request = next_request(p);
    if (!request)
        return wait;
    if (is_hopeless(p, request, now_ns)) {
        abr_policy_remove(p, request);
        return (abr_decision){ ABR_POLICY_DROP, .request = request };
    }
    const abr_arrangement arrangement = arrange(p, request, now_ns);
    if (p->running && (arrangement != ABR_ARRANGE_PER_CORE || p->bytes + request->bytes > p->most_bytes))
        return wait;
    if (arrangement == ABR_ARRANGE_BATCH && still_expected(request) && now_ns < request->since_ns + GATHERING_NS)
        return (abr_decision){ ABR_POLICY_WAIT, .until_ns = request->since_ns + GATHERING_NS };
    return start(p, request, arrangement, now_ns);
}

void abr_policy_charge(abr_policy *p, abr_queued_request *request, int64_t core_ns, double work)
{
    abr_request_queue *queue = request->queue;
    queue->debt_ns += abr_max(core_ns / queue->priority, 1);
    p->most_debt_ns = abr_max(p->most_debt_ns, queue->debt_ns);
    /* The estimate moves only halfway, since an incremental stream's first frame costs far more than its next. */
    if (work >= 0)
        queue->size = (size_of(queue) + abr_size_of_work(work)) / 2;
    place(p, queue);
}

void abr_policy_end(abr_policy *p, abr_queued_request *first, const abr_timing *timing)
{
    p->running--;
    p->unmeasured -= first->unmeasured;
    p->bytes -= first->bytes;
    if (!timing)
        return;
    abr_timing measured = *timing;
    measured.had_all_cores = p->cores > 1 && first->takes_help && first->solitary == p->jobs;
    abr_costs_add(first->costs, &measured);
}
