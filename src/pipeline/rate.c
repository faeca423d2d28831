#include "rate.h"

#include <glib.h>

bool rate_admits(rate_limiter *rate, int64_t pts_ns)
{
    const bool follows = rate->begun && pts_ns > rate->last_ns;
    /* Times are rounded and cameras jitter, so a frame may come a little before it is due. */
    const int64_t slack_ns = follows ? MIN(pts_ns - rate->last_ns, rate->period_ns) / 4 : 0;
    rate->begun = true;
    rate->last_ns = pts_ns;
    if (follows && pts_ns + slack_ns < rate->due_ns)
        return false;
    /* The next is due a period after this one was, so lateness does not add up, unless a whole period was missed. */
    const bool in_step = follows && pts_ns - rate->due_ns < rate->period_ns - slack_ns;
    rate->due_ns = (in_step ? rate->due_ns : pts_ns) + rate->period_ns;
    return true;
}
