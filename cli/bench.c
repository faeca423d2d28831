/* abreast bench: runs a sweep, and shows it. */
#include "commands.h"
#include "console.h"
#include "explain/sweep_output.h"
#include "util/output.h"

static bool print(const sweep *all, const options *opts, bool json, GError **error)
{
    if (json)
        return console_print_json(sweep_as_json(all, opts), error);
    g_autoptr(GString) text = sweep_as_text(all, opts);
    return console_print(text->str, error);
}

static bool bench(const arguments *args, GError **error)
{
    options *opts = args->opts;
    g_autofree char *model = g_path_get_basename(opts->model), *title = g_strconcat("abreast bench ", model, NULL);
    g_autoptr(report) page = NULL;
    if (!output_check_distinct(&(named_path){ "--report", opts->report }, 1, error) ||
        (opts->report && !(page = report_create(opts->report, title, error))))
        return false;
    g_auto(sweep) all = { 0 };
    return sweep_run(&all, opts, error) && print(&all, opts, args->json, error) &&
           (!page || sweep_write_report(&all, opts, page, error)) && !all.failed;
}

const command bench_command = {
    .name = "bench",
    .mask = FOR_BENCH,
    .usage = "MODEL",
    .summary = "Times a model on seeded random inputs, tensor in to tensor out, at each batch, size, precision\n"
               "and device. Fits the fixed and per-image costs, names the best batch, and says what limits it.",
    .examples = "Examples:\n"
                "  abreast bench yolo11n.onnx --threads 1\n"
                "  abreast bench yolo11n_dynamic.onnx --batch 1,2,4 --size 384x640 --json\n"
                "  abreast bench yolo11n_dynamic.onnx --batch 1,2,4,8 --size 320,640 --report bench.html\n"
                "  abreast bench yolo11n.onnx --layers",
    .main = bench,
};
