#include "roster.h"

#include "source.h"
#include "util/files.h"
#include "util/secrets.h"

#define MOST_LISTED 100000

static bool read_list(const char *path, GPtrArray *listed, GError **error)
{
    g_autofree char *text = file_read_text(path, error);
    if (!text) {
        g_prefix_error(error, "%s: ", path);
        return false;
    }
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (!*g_strstrip(line) || *line == '#')
            continue;
        if (listed->len == MOST_LISTED)
            return fail(error, "%s: it lists more sources than the limit of %d", path, MOST_LISTED);
        g_ptr_array_add(listed, g_strdup(line));
    }
    return listed->len || fail(error, "%s: it lists no source", path);
}

static char *bid(int shard, const char *name)
{
    g_autofree char *text = g_strdup_printf("%d %s", shard, name);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

/* Rendezvous hashing: the highest bid wins. A new password does not move a camera. */
static bool falls_to(shard_options shard, const char *text)
{
    if (shard.count <= 1)
        return true;
    g_autofree char *name = secrets_identity(text), *own = bid(shard.index, name);
    for (int other = 0; other < shard.count; other++) {
        g_autofree char *rival = bid(other, name);
        if (strcmp(rival, own) > 0)
            return false;
    }
    return true;
}

bool roster_draw_up(options *opts, char **words, GError **error)
{
    g_autoptr(GPtrArray) listed = g_ptr_array_new_with_free_func(g_free);
    for (; words && *words; words++)
        g_ptr_array_add(listed, g_strdup(*words));
    if (opts->source_list && !read_list(opts->source_list, listed, error))
        return false;
    opts->listed_cameras = (int)listed->len;
    opts->sources = g_new0(char *, listed->len + 1);
    opts->camera_numbers = g_new(int, listed->len);
    for (int number = 0, kept = 0; number < opts->listed_cameras; number++) {
        if (opts->save || opts->outputs || opts->trace || opts->report)
            source_protect(listed->pdata[number]);
        if (!falls_to(opts->shard, listed->pdata[number]))
            continue;
        opts->sources[kept] = g_steal_pointer(&listed->pdata[number]);
        opts->camera_numbers[kept++] = number;
    }
    return true;
}
