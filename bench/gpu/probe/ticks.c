#include "probe.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    FILE *clip;
    abr_stream *stream;
    abr_frame frame;
    abr_result *result;
    int64_t end_ns;
} camera;

static void keep_result(abr_result *result, void *context)
{
    camera *c = context;
    c->end_ns = abr_now_ns();
    c->result = abr_result_ref(result);
}

static void open_camera(camera *c, abr_model *model, const char *clip, bool incremental)
{
    c->clip = fopen(clip, "rb");
    require(c->clip, "a clip cannot be opened");
    abr_incremental remembering = ABR_INIT(abr_incremental);
    remembering.tolerance = ABR_DEFAULT_TOLERANCE;
    abr_stream_options options = ABR_INIT(abr_stream_options);
    options.on_result = keep_result;
    options.context = c;
    options.group = 1;
    options.incremental = incremental ? &remembering : NULL;
    c->stream = abr_stream_create(model, &options, &failure);
    require(c->stream, failure.message);
}

static void read_plane(camera *c, int plane, int rows, size_t row_bytes)
{
    for (int y = 0; y < rows; y++)
        require(fread(c->frame.planes[plane] + y * c->frame.strides[plane], row_bytes, 1, c->clip) == 1,
                "a clip is cut short");
}

static void read_frame(camera *c, abr_model *model)
{
    int32_t header[3];
    if (fread(header, sizeof header, 1, c->clip) != 1) {
        rewind(c->clip);
        require(fread(header, sizeof header, 1, c->clip) == 1, "a clip is empty");
    }
    const abr_format format = (abr_format)header[0];
    const int width = header[1], height = header[2];
    c->frame = (abr_frame){ .struct_size = sizeof(abr_frame), .format = format, .width = width, .height = height };
    if (format == ABR_FORMAT_GRBG) {
        c->frame.bits = 10;
        c->frame.shift = 6;
        c->frame.gamma = 2.2f;
    }
    require(abr_model_lend_frame(model, &c->frame, &failure), failure.message);
    read_plane(c, 0, height, (size_t)width * (format == ABR_FORMAT_RGB ? 3 : format == ABR_FORMAT_GRBG ? 2 : 1));
    if (format == ABR_FORMAT_NV12)
        read_plane(c, 1, height / 2, width);
}

static int64_t tick(camera *cameras, int count, const abr_settings *settings)
{
    abr_request request = ABR_INIT(abr_request);
    request.settings = settings;
    const int64_t start_ns = abr_now_ns();
    for (int i = 0; i < count; i++) {
        request.frame = &cameras[i].frame;
        require(abr_stream_submit(cameras[i].stream, &request, &failure), failure.message);
    }
    int64_t end_ns = start_ns;
    for (int i = 0; i < count; i++) {
        abr_stream_drain(cameras[i].stream);
        end_ns = cameras[i].end_ns > end_ns ? cameras[i].end_ns : end_ns;
    }
    return end_ns - start_ns;
}

static void print_result(const abr_result *result, bool with_objects)
{
    const abr_result_info *info = abr_result_describe(result);
    require(!info->error, info->error ? info->error->message : "");
    const abr_device_times times = info->device ? *info->device : (abr_device_times){ 0 };
    printf("{\"work\":%g,\"state_bytes\":%zu,\"launch\":%" PRId64 ",\"compute_ns\":%" PRId64 ",\"objects\":[",
           info->work, info->state_bytes, times.start_ns, times.compute_ns);
    const abr_object *o;
    for (size_t i = 0; with_objects && (o = abr_result_object(result, i)); i++)
        printf("%s[%g,%g,%g,%g,%g,%d]", i ? "," : "", o->box[0], o->box[1], o->box[2], o->box[3], o->score,
               o->class_id);
    printf("]}");
}

void probe_ticks(abr_model *model, const tick_options *options)
{
    abr_settings settings = ABR_INIT(abr_settings);
    abr_model_settings(model, &settings);
    settings.confidence = options->confidence;
    if (options->side)
        settings.height = settings.width = options->side;
    const int count = options->cameras;
    require(count > 0, "there must be a camera");
    camera *cameras = allocate(count, sizeof *cameras);
    for (int i = 0; i < count; i++)
        open_camera(&cameras[i], model, options->clips[i % options->clip_count], options->incremental);

    for (int t = 0; t < options->ticks; t++) {
        for (int i = 0; i < count; i++)
            read_frame(&cameras[i], model);
        printf("{\"ns\":%" PRId64 ",\"cameras\":[", tick(cameras, count, &settings));
        for (int i = 0; i < count; i++) {
            print_result(cameras[i].result, i < options->clip_count);
            printf(i + 1 < count ? "," : "]}\n");
            abr_result_unref(cameras[i].result);
        }
    }
    for (int i = 0; i < count; i++) {
        abr_stream_destroy(cameras[i].stream);
        fclose(cameras[i].clip);
    }
    free(cameras);
}
