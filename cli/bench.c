/* abreast bench: times a model, and prints the result. */
#include "commands.h"
#include "console.h"
#include "report/bench/output.h"

static bool print(const benchmark *all, const options *opts, bool json, GError **error)
{
    if (json)
        return console_print_json(benchmark_as_json(all, opts), error);
    g_autoptr(GString) text = benchmark_as_text(all, opts);
    return console_print(text->str, error);
}

static bool bench(const arguments *args, GError **error)
{
    g_auto(benchmark) all = { 0 };
    return benchmark_run(&all, args->opts, error) && print(&all, args->opts, args->json, error) &&
           benchmark_write_report(&all, args->opts, error) && !all.failed;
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
