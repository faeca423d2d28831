/* Tracks the objects on any number of cameras, and runs a second model on each.
 *
 *     gcc track.c $(pkg-config --cflags --libs abreast-site) -o track
 *     ./track yolo11n.onnx car=type.onnx rtsp://gate/stream rtsp://yard/stream
 */
#include <abreast/site.h>
#include <stdio.h>

static bool print_tracks(abr_detections *found, abr_image *image, void *context, abr_error *err)
{
    (void)image, (void)context, (void)err;
    const abr_detection *object;
    for (size_t i = 0; (object = abr_detections_object(found, i)); i++)
        printf("camera %d: %s #%lld is %s\n", abr_detections_describe(found)->camera, object->label,
               (long long)object->track_id, object->attribute_count ? object->attributes[0].label : "not classified");
    fflush(stdout);
    return true;
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        fputs("Usage: track DETECTOR [CLASS=]CLASSIFIER SOURCE...\n", stderr);
        return 2;
    }
    abr_options *options = abr_options_create(ABR_SPELL_KEY);
    for (int i = 3; i < argc; i++)
        abr_options_add_camera(options, NULL, argv[i]);
    const abr_site_options how = { .struct_size = sizeof how, .on_frame = print_tracks };
    abr_error err;
    abr_site *site = NULL;
    const bool done = abr_options_set(options, "model", argv[1], &err) &&
                      abr_options_set(options, "classify", argv[2], &err) &&
                      abr_options_set(options, "track", NULL, &err) && abr_options_set(options, "fps", "5", &err) &&
                      (site = abr_site_create(options, &how, &err)) && abr_site_run(site, &err);
    if (!done)
        fprintf(stderr, "%s\n", err.message);
    if (abr_site_destroy(site))
        abr_options_destroy(options);
    return !done;
}
