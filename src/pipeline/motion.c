#include "pipeline/motion.h"

#include <math.h>

/* Standard deviations as shares of the box's size, from the ByteTrack paper's filter. */
#define VALUE_NOISE (1.0 / 20)
#define RATE_NOISE (1.0 / 160)

static double quantity(const float box[4], int which)
{
    return which < 2 ? ((double)box[which] + box[which + 2]) / 2 : (double)box[which] - box[which - 2];
}

static double variance(const motion *m, int which, double share)
{
    const double deviation = share * fmax(m->of[2 + which % 2].value, 1);
    return deviation * deviation;
}

motion motion_start(const float box[4])
{
    motion m = { 0 };
    for (int i = 0; i < 4; i++)
        m.of[i].value = quantity(box, i);
    for (int i = 0; i < 4; i++) {
        m.of[i].value_variance = variance(&m, i, 2 * VALUE_NOISE);
        m.of[i].rate_variance = variance(&m, i, 10 * RATE_NOISE);
    }
    return m;
}

void motion_predict(motion *m, double frames)
{
    for (int i = 0; i < 4; i++) {
        estimate *e = &m->of[i];
        e->value_variance += frames * (2 * e->covariance + frames * e->rate_variance + variance(m, i, VALUE_NOISE));
        e->covariance += frames * e->rate_variance;
        e->rate_variance += frames * variance(m, i, RATE_NOISE);
        e->value += frames * e->rate;
    }
}

void motion_correct(motion *m, const float box[4])
{
    for (int i = 0; i < 4; i++) {
        estimate *e = &m->of[i];
        const double spread = e->value_variance + variance(m, i, VALUE_NOISE), surprise = quantity(box, i) - e->value;
        const double value_gain = e->value_variance / spread, rate_gain = e->covariance / spread;
        e->value += value_gain * surprise;
        e->rate += rate_gain * surprise;
        e->rate_variance -= rate_gain * e->covariance;
        e->covariance *= 1 - value_gain;
        e->value_variance *= 1 - value_gain;
    }
}

void motion_box(const motion *m, float box[4])
{
    for (int i = 0; i < 2; i++) {
        box[i] = (float)(m->of[i].value - m->of[i + 2].value / 2);
        box[i + 2] = (float)(m->of[i].value + m->of[i + 2].value / 2);
    }
}

void motion_hold_size(motion *m)
{
    m->of[2].rate = m->of[3].rate = 0;
}
