#include "health.h"

void health_note_outage(health *state, const options *opts, int camera, const char *name, const char *cause)
{
    state->up = false;
    state->faults++;
    if (!state->down_since_ns)
        state->down_since_ns = abr_now_ns();
    if (g_strcmp0(cause, state->cause) == 0)
        return;
    g_free(state->cause);
    state->cause = g_strdup(cause);
    options_log(opts, "camera %d, %s: %s; trying again", camera, name, cause);
}

void health_note_up(health *state, const options *opts, int camera, const char *name)
{
    if (state->down_since_ns)
        options_log(opts, "camera %d, %s: connected after %.1f s", camera, name,
                    (abr_now_ns() - state->down_since_ns) / 1e9);
    state->up = true;
    state->down_since_ns = 0;
    health_clear(state);
}

void health_clear(health *state)
{
    g_clear_pointer(&state->cause, g_free);
}
