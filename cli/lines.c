#include "lines.h"

#include "console.h"
#include "npy.h"
#include "util/files.h"

#include <stdatomic.h>

static bool add_file(json_t *output, const abr_tensor *tensor, const record_head *head, const char *outputs_folder,
                     GError **error)
{
    g_autofree char *camera = g_strdup_printf("camera-%d", head->camera);
    g_autofree char *folder = g_build_filename(outputs_folder, camera, NULL);
    g_autofree char *prefix = g_strdup_printf("%06" G_GINT64_FORMAT "-", head->frame);
    g_autofree char *path = npy_path(folder, prefix, tensor->name);
    json_object_set_new(output, "file", value_text(path));
    return file_make_folder(folder, error) && npy_write(path, tensor, error);
}

bool lines_write(const record_head *head, const abr_result *result, const GArray *findings, bool with_outputs,
                 const char *outputs_folder, GError **error)
{
    static atomic_flag explained = ATOMIC_FLAG_INIT;
    json_auto_t *line = record_create(head, result, findings, !outputs_folder);
    if (!with_outputs)
        json_object_del(line, "outputs");
    json_t *output;
    for (size_t i = 0; (output = json_array_get(json_object_get(line, "outputs"), i)); i++) {
        const abr_tensor *tensor = abr_result_output(result, i);
        if (outputs_folder && !add_file(output, tensor, head, outputs_folder, error))
            return false;
        if (!outputs_folder && !json_object_get(output, "data") && !atomic_flag_test_and_set(&explained))
            console_complain("output '%s' has more than %d values, so the lines leave them out: give --outputs DIR",
                             tensor->name, RECORD_MOST_ELEMENTS);
    }
    return console_print_json(json_incref(line), error);
}
