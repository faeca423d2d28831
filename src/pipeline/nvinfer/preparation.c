#include "pipeline/nvinfer/preparation.h"

#include "util/failure.h"

#include <math.h>

static bool is_channel_count(double size)
{
    return size == 1 || size == 3;
}

static guint channels_of(const abr_model *model)
{
    const int64_t *dims = abr_model_input(model, 0)->dims;
    return dims[1] == 1 || (dims[1] != 3 && dims[3] == 1) ? 1 : 3;
}

static bool apply_size(const GArray *given, const abr_model *model, abr_settings *settings, GError **error)
{
    const abr_model_info *info = abr_model_describe(model);
    const double *dims = &g_array_index(given, double, 0);
    /* The older keys add the order as a fourth. */
    if (given->len != 3 && given->len != 4)
        return fail(error, "infer-dims takes three numbers: channels;height;width");
    const bool last = !is_channel_count(dims[0]) && is_channel_count(dims[2]);
    settings->height = (int)dims[last ? 0 : 1];
    settings->width = (int)dims[last ? 1 : 2];
    const bool fits = info->free_size ? settings->height && settings->width
                                      : settings->height == info->height && settings->width == info->width;
    return (fits && dims[last ? 2 : 0] == channels_of(model)) ||
           fail(error, "infer-dims is %g;%g;%g, but the model takes %u;%d;%d", dims[0], dims[1], dims[2],
                channels_of(model), info->height, info->width);
}

bool preparation_apply(const properties *keys, const abr_model *model, abr_settings *settings, GError **error)
{
    const guint channels = channels_of(model);
    if ((keys->color_format == COLOR_GREY) != (channels == 1))
        return fail(error, "model-color-format is %d, but the model takes %s", keys->color_format,
                    channels == 1 ? "grey, which is 2" : "colour, which is 0 or 1");
    if (keys->offsets && keys->offsets->len != channels)
        return fail(error, "offsets needs a number for each of the model's channels: %u, not %u", channels,
                    keys->offsets->len);
    for (guint c = 0; c < 3; c++) {
        settings->mean[c] = keys->offsets ? (float)g_array_index(keys->offsets, double, c % channels) : 0;
        settings->deviation[c] = 1 / keys->scale;
    }
    settings->arithmetic = ABR_ARITHMETIC_NVINFER;
    settings->filter = keys->scaling_filter == SCALING_BILINEAR ? ABR_FILTER_BILINEAR : ABR_FILTER_NEAREST;
    settings->fit = !keys->keeps_aspect       ? ABR_FIT_STRETCH
                    : keys->symmetric_padding ? ABR_FIT_LETTERBOX
                                              : ABR_FIT_TOP_LEFT;
    settings->order = keys->color_format == COLOR_BGR ? ABR_ORDER_BGR : ABR_ORDER_RGB;
    settings->pad = 0;
    return !keys->dims || apply_size(keys->dims, model, settings, error);
}

static int within(float value, int most)
{
    return (int)fminf(fmaxf(value, 0), (float)most);
}

static void cut(float from, float to, int side, int *start, int *length)
{
    *start = (within(from, side) + 1) / 2 * 2;
    *length = within(to - fmaxf(from, 0), MAX(side - *start, 0)) / 2 * 2;
}

abr_rect preparation_crop(const float *box, int width, int height)
{
    if (!box)
        return (abr_rect){ 0, 0, MAX(width / 2 * 2, 1), MAX(height / 2 * 2, 1) };
    abr_rect crop;
    cut(box[0], box[2], width, &crop.x, &crop.width);
    cut(box[1], box[3], height, &crop.y, &crop.height);
    return crop;
}
