#include "backend/cuda/tuning.h"

#include "base/numbers.h"

#include <assert.h>
#include <math.h>

/* Sizes up to this are measured even if they gain nothing, so that a small rig's tick is one launch. */
enum { USUAL_RIG = 8 };
#define LONGEST_LAUNCH_NS 100e6
#define CLEAR_GAIN 0.95
#define CLEAR_LOSS 1.1
/* What each launch adds on the device: the two copies of its parameter table, and its events. */
#define BETWEEN_LAUNCHES_NS 15e3
#define NEW_WEIGHT 0.25
/* A round has the jobs of a usual refresh. Once incremental has lost one, this many run dense, and twice as many after
 * each further loss. */
enum { ROUND_JOBS = 16, FIRST_DENSE_JOBS = 64, MOST_LOSSES = 5 };

bool abr_tuning_measure(abr_tuning *t, int size, double ns)
{
    const int before = t->measured;
    const double ratio = before ? ns / size / (t->launch_ns[before] / before) : 0;
    for (int i = before + 1; i <= ABR_MOST_LAUNCH; i++)
        t->launch_ns[i] = i >= size
                              ? ns * i / size
                              : t->launch_ns[before] + (ns - t->launch_ns[before]) * (i - before) / (size - before);
    t->measured = size;
    return ns < LONGEST_LAUNCH_NS && ratio < (size < USUAL_RIG ? CLEAR_LOSS : CLEAR_GAIN);
}

static double launch_ns(const abr_tuning *t, int64_t size, double work)
{
    return t->measured ? t->launch_ns[abr_clamp(llround((double)size * work), 1, size)] : (double)size;
}

/* Each launch is uploaded while the one before it computes. */
static double job_ns(const abr_tuning *t, int64_t count, int64_t size, double work)
{
    double uploaded = 0, computed = 0;
    for (int64_t left = count; left > 0; left -= size) {
        uploaded += t->upload_ns * (double)abr_min(left, size);
        computed = fmax(computed, uploaded) + launch_ns(t, abr_min(left, size), work) + BETWEEN_LAUNCHES_NS;
    }
    return computed;
}

int abr_tuning_size(const abr_tuning *t, int64_t count, int most, bool incremental)
{
    const double work = incremental && t->work ? t->work : 1;
    int best = (int)abr_min(count, most);
    double least = job_ns(t, count, best, work);
    for (int size = t->measured ? best - 1 : 0; size > 0; size--) {
        const double ns = job_ns(t, count, size, work);
        best = ns < least ? size : best;
        least = fmin(least, ns);
    }
    return best;
}

static abr_comparison *comparison_of(abr_tuning *t, int64_t count)
{
    return &t->comparisons[abr_min(ilogb((double)count), ABR_COUNT(t->comparisons) - 1)];
}

bool abr_tuning_prefers_dense(abr_tuning *t, int64_t count)
{
    abr_comparison *comparison = comparison_of(t, count);
    return comparison->dense_jobs_left && comparison->dense_jobs_left--;
}

static void follow(double *mean, double x)
{
    *mean = *mean ? *mean + NEW_WEIGHT * (x - *mean) : x;
}

static double dense_compute_ns(const abr_tuning *t, int64_t count, int size)
{
    assert(size > 0);
    const int64_t whole = count / size, rest = count % size;
    return (double)whole * launch_ns(t, size, 1) + (rest ? launch_ns(t, rest, 1) : 0);
}

void abr_tuning_note(abr_tuning *t, const abr_job_report *job, int most_dense)
{
    abr_comparison *c = comparison_of(t, job->count);
    follow(&t->upload_ns, job->upload_ns / (double)job->count);
    if (!job->incremental)
        follow(&c->dense_scale, job->compute_ns / dense_compute_ns(t, job->count, job->size));
    if (!job->incremental || !job->typical)
        return;
    follow(&t->work, job->work / (double)job->count);
    c->incremental_ns += job->compute_ns;
    c->dense_ns += dense_compute_ns(t, job->count, abr_tuning_size(t, job->count, most_dense, false));
    if (++c->jobs < ROUND_JOBS)
        return;
    const bool lost = c->incremental_ns > c->dense_ns * (c->dense_scale ? c->dense_scale : 1);
    *c = (abr_comparison){ .dense_scale = c->dense_scale,
                           .dense_jobs_left = lost ? FIRST_DENSE_JOBS << c->losses : 0,
                           .losses = lost ? (int)abr_min(c->losses + 1, MOST_LOSSES) : 0 };
}
