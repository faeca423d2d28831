#include "options.h"

#include "configs.h"
#include "option_table.h"
#include "roster.h"
#include "server/common/limits.h"
#include "triton_flags.h"
#include "util/files.h"

#include <string.h>

#define BOUNDED_RUN_ATTEMPTS 8

double options_for_camera(const GArray *values, int camera)
{
    return values ? g_array_index(values, double, (guint)camera % values->len) : 0;
}

/* `name` is as it was typed: "--input" or "-i". NULL if it is no option of that command. */
static const option *find_option(const char *name, command_mask mask)
{
    if (name[0] != '-' || !name[1])
        return NULL;
    for (const option *opt = option_table; opt->name; opt++)
        if (opt->commands & mask && (name[1] == '-' ? strcmp(name + 2, opt->name) == 0 : name[1] == opt->letter))
            return opt;
    return NULL;
}

static gboolean on_option(const char *name, const char *text, gpointer data, GError **error)
{
    options *opts = data;
    const option *opt = find_option(name, opts->command);
    if (opt->commands & FOR_RUN && opt->placeholder && opt->offset != offsetof(options, report))
        g_ptr_array_add(opts->for_run, g_strdup_printf("--%s=%s", opt->name, text));
    void *field = (char *)opts + opt->offset;
    if (!opt->placeholder)
        return *(bool *)field = true;
    g_autoptr(GString) expected = g_string_new(NULL);
    return opt->read(opt, text, field, expected) ||
           fail_usage(error, "%s takes %s, not '%s'", name, expected->str, text);
}

static GOptionGroup *create_group(options *opts, const command *cmd, gboolean *wants_help)
{
    GOptionGroup *group = g_option_group_new(cmd->name, "", "", opts, NULL);
    for (const option *opt = option_table; opt->name; opt++) {
        /* GOption leaves the bytes of a file name alone, where it would convert other text from the locale. */
        const int flags = opt->placeholder ? G_OPTION_FLAG_FILENAME : G_OPTION_FLAG_NO_ARG;
        const GOptionEntry entry[] = {
            { opt->name, opt->letter, flags, G_OPTION_ARG_CALLBACK, on_option, opt->help, opt->placeholder },
            G_OPTION_ENTRY_NULL,
        };
        if (opt->commands & cmd->mask)
            g_option_group_add_entries(group, entry);
    }
    const GOptionEntry rest[] = {
        { "help", 'h', 0, G_OPTION_ARG_NONE, wants_help, "Show this help", NULL },
        { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &opts->words, NULL, NULL },
        G_OPTION_ENTRY_NULL,
    };
    g_option_group_add_entries(group, rest);
    return group;
}

/* GOption's own optional values take the next word, which may be the model or a source. */
static GStrv write_out_implied_values(char **arguments, const command *cmd)
{
    GStrv words = g_strdupv(arguments);
    for (char **word = words; *word && strcmp(*word, "--") != 0; word++) {
        const option *opt = find_option(*word, cmd->mask);
        if (!opt)
            continue;
        if (opt->implied) {
            g_free(*word);
            *word = g_strdup_printf("--%s=%g", opt->name, opt->implied);
        } else if (opt->placeholder && word[1]) {
            word++;
        }
    }
    return words;
}

static char *create_help(GOptionContext *context)
{
    g_autofree char *plain = g_option_context_get_help(context, TRUE, NULL);
    GString *help = g_string_new(g_strchomp(plain));
    for (const option *opt = option_table; opt->name; opt++) {
        if (!opt->implied)
            continue;
        g_autofree char *required = g_strdup_printf("--%s=%s  ", opt->name, opt->placeholder);
        g_autofree char *optional = g_strdup_printf("--%s[=%s]", opt->name, opt->placeholder);
        g_string_replace(help, required, optional, 1);
        g_autofree char *with_value = g_strdup_printf("%s (%g)", opt->help, opt->implied);
        g_string_replace(help, opt->help, with_value, 1);
    }
    return g_string_free(help, FALSE);
}

static bool check_companions(const options *opts, GError **error)
{
    const char *dependent = opts->lifetime          ? "--lifetime"
                            : opts->state_limit_mb  ? "--state-limit"
                            : opts->verify_interval ? "--verify"
                            : opts->show_changes    ? "--show-changes"
                                                    : NULL;
    if (dependent && opts->tolerance == NOT_GIVEN)
        return fail_usage(error, "%s needs --incremental", dependent);
    return !opts->show_changes || opts->save || fail_usage(error, "--show-changes needs --save");
}

static bool check_each_camera(const options *opts, const char *name, const GArray *values, GError **error)
{
    const guint sources = opts->listed_cameras;
    return !values || values->len == 1 || values->len == sources ||
           fail_usage(error, "%s has %u values for %u sources: give one, or one for each", name, values->len, sources);
}

/* Equal for all names of one file, even before it exists. NULL for what two outputs can share, such as /dev/null. */
static char *identify_output(const char *path)
{
    if (!path)
        return NULL;
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? file_identity(path) : NULL;
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *place = file_identity(folder);
    return g_strjoin("/", place ? place : folder, name, NULL);
}

static bool check_outputs(const options *opts, GError **error)
{
    const struct {
        const char *name, *path;
    } outputs[] = { { "--trace", opts->trace },
                    { "--report", opts->report },
                    { "--save", opts->save },
                    { "standard output", "/dev/stdout" } };
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++) {
        g_autofree char *one = identify_output(outputs[i].path);
        for (size_t k = i + 1; one && k < G_N_ELEMENTS(outputs); k++) {
            g_autofree char *other = identify_output(outputs[k].path);
            if (!g_strcmp0(one, other))
                return fail_usage(error, "%s and %s would both write to %s", outputs[i].name, outputs[k].name,
                                  outputs[i].path);
        }
    }
    return true;
}

static serve_options serve_defaults(void)
{
    return (serve_options){ .repositories = g_ptr_array_new_with_free_func(g_free),
                            .load_models = g_ptr_array_new_with_free_func(g_free),
                            .ignored = g_ptr_array_new_with_free_func(g_free),
                            .exit_seconds = 30,
                            .stall_seconds = LIMIT_STALL_MS / 1000.0,
                            .exit_on_error = true,
                            .strict_readiness = true,
                            .http = { true, .port = 8000 },
                            .grpc = { true, .port = 8001 },
                            .metrics = { true, .port = 8002 },
                            .body_bytes = LIMIT_BODY_BYTES,
                            .transit_mb = 1024,
                            .connections = LIMIT_CONNECTIONS,
                            .log_info = true,
                            .log_warning = true,
                            .log_error = true };
}

bool options_parse(options *opts, const command *cmd, char **arguments, GError **error)
{
    *opts = (options){ .command = cmd->mask,
                       .for_run = g_ptr_array_new_with_free_func(g_free),
                       .frames = cmd->mask == FOR_PLAN ? DEFAULT_PLAN_FRAMES : 0,
                       .pin_limit_mb = NOT_GIVEN,
                       .confidence = NOT_GIVEN,
                       .iou = NOT_GIVEN,
                       .pad = NOT_GIVEN,
                       .fit = NOT_GIVEN,
                       .order = NOT_GIVEN,
                       .bayer.shift = NOT_GIVEN,
                       .tolerance = NOT_GIVEN,
                       .patience = { DEFAULT_TIMEOUT_MS, DEFAULT_RETRY_MS, NOT_GIVEN },
                       .preload_limit_mb = DEFAULT_PRELOAD_LIMIT_MB,
                       .configs = g_ptr_array_new_with_free_func(g_free),
                       .secondaries = g_ptr_array_new_with_free_func((GDestroyNotify)nvinfer_config_destroy),
                       .inputs = g_ptr_array_new_with_free_func(g_free),
                       .serve = serve_defaults() };
    gboolean wants_help = FALSE;
    g_autofree char *program = g_strconcat("abreast ", cmd->name, NULL);
    g_set_prgname(program);
    g_autoptr(GOptionContext) context = g_option_context_new(cmd->usage);
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_set_summary(context, cmd->summary);
    g_option_context_set_description(context, cmd->examples);
    g_option_context_set_main_group(context, create_group(opts, cmd, &wants_help));
    g_auto(GStrv) copy = write_out_implied_values(arguments, cmd);
    if (cmd->mask == FOR_SERVE && !triton_flags_sift(copy, opts->serve.ignored, error))
        return false;
    if (!g_option_context_parse_strv(context, &copy, error))
        return false;

    if (wants_help) {
        opts->help = create_help(context);
        return true;
    }
    if (cmd->mask == FOR_SERVE)
        return !opts->words ||
               fail_usage(error, "'%s' is one word too many: %s %s", opts->words[0], program, cmd->usage);
    if (!configs_read(opts, error))
        return false;
    const guint word_count = (opts->words ? g_strv_length(opts->words) : 0) + (opts->model != NULL);
    const bool takes_sources = cmd->mask & FOR_CAMERAS;
    if (word_count == 0 || (takes_sources && word_count == 1 && !opts->source_list))
        return fail_usage(error, "%s is missing: %s %s", word_count ? "SOURCE" : "MODEL", program, cmd->usage);
    if (!takes_sources && word_count > 1)
        return fail_usage(error, "'%s' is one word too many: %s %s", opts->words[1], program, cmd->usage);
    if (!roster_draw_up(opts, opts->model ? opts->words : opts->words + 1, error))
        return false;
    opts->model = opts->model ? opts->model : opts->words[0];
    if (opts->patience.attempts == NOT_GIVEN) /* Only a run without an end of its own can wait for ever. */
        opts->patience.attempts = cmd->mask != FOR_RUN ? 1 : opts->frames ? BOUNDED_RUN_ATTEMPTS : 0;
    return check_companions(opts, error) && check_outputs(opts, error) &&
           check_each_camera(opts, "--deadline-ms", opts->deadlines_ms, error) &&
           check_each_camera(opts, "--priority", opts->priorities, error) &&
           check_each_camera(opts, "--group", opts->groups, error);
}

void options_clear(options *opts)
{
    for (const option *opt = option_table; opt->name; opt++)
        option_clear_value(opt, (char *)opts + opt->offset);
    g_clear_pointer(&opts->serve.ignored, g_ptr_array_unref);
    g_clear_pointer(&opts->for_run, g_ptr_array_unref);
    g_clear_pointer(&opts->secondaries, g_ptr_array_unref);
    nvinfer_config_destroy(opts->primary);
    g_free(opts->help);
    g_free(opts->camera_numbers);
    g_strfreev(opts->sources);
    g_strfreev(opts->words);
}
