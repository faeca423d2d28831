/* Three cameras through one model: detect MODEL PICTURE.ppm
 * Each camera here sends the same picture, which is a binary PPM so that the example needs no other library. */
#include <abreast/abreast.h>

#include <stdio.h>
#include <stdlib.h>

enum { CAMERAS = 3 };

static void print_objects(abr_result *result, void *context)
{
    const int camera = *(const int *)context;
    const abr_result_info *info = abr_result_describe(result);
    if (info->error)
        fprintf(stderr, "camera %d: %s\n", camera, info->error->message);
    const abr_object *object;
    for (size_t i = 0; (object = abr_result_object(result, i)); i++)
        printf("camera %d, %.1f ms: class %d (%s) %.2f at %.0f %.0f %.0f %.0f\n", camera, (double)info->total_ns / 1e6,
               object->class_id, object->label ? object->label : "no name", object->score, object->box[0],
               object->box[1], object->box[2], object->box[3]);
}

static bool read_picture(const char *path, abr_frame *frame)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    bool ok =
        fscanf(file, "P6 %5d %5d 255%*c", &frame->width, &frame->height) == 2 && frame->width > 0 && frame->height > 0;
    frame->format = ABR_FORMAT_RGB;
    frame->strides[0] = 3 * frame->width;
    ok = ok && (frame->planes[0] = calloc(frame->height, frame->strides[0])) &&
         fread(frame->planes[0], frame->strides[0], frame->height, file) == (size_t)frame->height;
    fclose(file);
    return ok;
}

int main(int argc, char **argv)
{
    abr_frame frame = ABR_INIT(abr_frame);
    if (argc != 3 || !read_picture(argv[2], &frame)) {
        fprintf(stderr, "usage: %s MODEL PICTURE.ppm\n", argv[0]);
        free(frame.planes[0]);
        return 2;
    }
    abr_error err;
    abr_engine *engine = abr_engine_create(NULL, &err);
    abr_model *model = engine ? abr_model_load(engine, argv[1], NULL, &err) : NULL;

    bool ok = model;
    int numbers[CAMERAS];
    abr_stream *cameras[CAMERAS] = { 0 };
    for (int i = 0; ok && i < CAMERAS; i++) {
        abr_stream_options options = ABR_INIT(abr_stream_options);
        numbers[i] = i;
        options.on_result = print_objects;
        options.context = &numbers[i];
        abr_request request = ABR_INIT(abr_request);
        request.frame = &frame;
        ok = (cameras[i] = abr_stream_create(model, &options, &err)) && abr_stream_submit(cameras[i], &request, &err);
    }
    if (!ok)
        fprintf(stderr, "%s\n", err.message);

    for (int i = 0; i < CAMERAS && cameras[i]; i++) {
        abr_stream_drain(cameras[i]);
        abr_stream_destroy(cameras[i]);
    }
    abr_model_destroy(model);
    abr_engine_destroy(engine);
    free(frame.planes[0]);
    return !ok;
}
