#include "timing.h"

#define NTP_TO_UNIX (G_GUINT64_CONSTANT(2208988800) * GST_SECOND)
#define OLDEST (60 * GST_SECOND)

static bool is_recent(GstClockTime time, GstClockTime now)
{
    return GST_CLOCK_TIME_IS_VALID(time) && GST_CLOCK_TIME_IS_VALID(now) && time <= now && now - time <= OLDEST;
}

int64_t capture_time(GstElement *element, GstBuffer *buffer, GstClockTime running_time, int64_t now_ns)
{
    const GstClockTime unix_time = g_get_real_time() * GST_USECOND;
    /* Applications name their reference as they like. These clocks are years apart, so the value tells which it is. */
    const GstClockTime clocks[] = { unix_time, unix_time + NTP_TO_UNIX, now_ns,
                                    gst_element_get_current_clock_time(element) };
    void *place = NULL;
    for (GstMeta *meta;
         (meta = gst_buffer_iterate_meta_filtered(buffer, &place, GST_REFERENCE_TIMESTAMP_META_API_TYPE));) {
        const GstClockTime time = ((GstReferenceTimestampMeta *)meta)->timestamp;
        for (size_t i = 0; i < G_N_ELEMENTS(clocks); i++)
            if (is_recent(time, clocks[i]))
                return now_ns - (int64_t)(clocks[i] - time);
    }
    const GstClockTime running = gst_element_get_current_running_time(element);
    return is_recent(running_time, running) ? now_ns - (int64_t)(running - running_time) : now_ns;
}

bool latency_window_add(latency_window *g, int64_t took_ns)
{
    g->recent_ns[g->count++ % LATENCY_WINDOW] = took_ns;
    int64_t worst_ns = 0;
    for (int i = 0; i < LATENCY_WINDOW; i++)
        worst_ns = MAX(worst_ns, g->recent_ns[i]);
    if (worst_ns <= g->latency_ns && worst_ns >= g->latency_ns / 3)
        return false;
    g->latency_ns = worst_ns + worst_ns / 4;
    return true;
}
