#include "support/rig.h"

#include <pthread.h>

static abr_result *run(abr_rig *rig)
{
    abr_error err;
    abr_result *result = abr_model_run(rig->model, &rig->request, &err);
    if (!result)
        fail_msg("%s", err.message);
    return result;
}

static void assert_refused(abr_rig *rig, const char *cause)
{
    abr_error err;
    assert_null(abr_model_run(rig->model, &rig->request, &err));
    assert_mentions(err.message, cause);
}

static void *run_in_thread(void *rig)
{
    return abr_model_run(((abr_rig *)rig)->model, &((abr_rig *)rig)->request, NULL);
}

static void any_number_of_callers_and_workers_give_the_same_bits(void **state)
{
    abr_rig *alone = abr_rig_create("detector", ABR_LAYOUT_AUTO, 1);
    abr_result *expected = run(alone);
    abr_rig_destroy(alone); /* A result outlives its model and its engine. */
    assert_string_equal(abr_result_object(expected, 0)->label,
                        abr_result_object(expected, 0)->class_id ? "dog" : "cat");

    pthread_t callers[16];
    for (int i = 0; i < 16; i++)
        assert_int_equal(pthread_create(&callers[i], NULL, run_in_thread, *state), 0);
    for (int i = 0; i < 16; i++) {
        void *result;
        pthread_join(callers[i], &result);
        abr_assert_same_objects(result, expected);
        abr_result_unref(result);
    }
    abr_result_unref(expected);
}

static void a_crop_is_a_frame_of_its_own_in_the_whole_frames_pixels(void **state)
{
    abr_rig *rig = *state;
    const abr_rect crop = rig->request.crop = (abr_rect){ 17, 9, 61, 70 };
    abr_result *cropped = run(rig);
    rig->request.crop = (abr_rect){ 0 };
    rig->frame.planes[0] = rig->pixels[crop.y][crop.x];
    rig->frame.width = crop.width;
    rig->frame.height = crop.height;
    abr_result *cut = run(rig);

    assert_true(abr_result_describe(cut)->object_count > 0);
    for (size_t i = 0; abr_result_object(cut, i); i++)
        for (int k = 0; k < 4; k++)
            assert_float_equal(abr_result_object(cropped, i)->box[k],
                               abr_result_object(cut, i)->box[k] + (k % 2 ? crop.y : crop.x), 1e-3);
    abr_result_unref(cropped);
    abr_result_unref(cut);
}

static void a_lent_frame_read_bottom_up_is_the_same_picture(void **state)
{
    abr_rig *rig = *state;
    abr_result *expected = run(rig);
    abr_frame lent = {
        .struct_size = sizeof lent, .format = ABR_FORMAT_RGB, .width = ABR_RIG_WIDTH, .height = ABR_RIG_HEIGHT
    };
    require(abr_model_lend_frame(rig->model, &lent, NULL));
    lent.planes[0] += (ABR_RIG_HEIGHT - 1) * lent.strides[0];
    lent.strides[0] *= -1;
    for (int y = 0; y < ABR_RIG_HEIGHT; y++)
        memcpy(lent.planes[0] + y * lent.strides[0], rig->pixels[y], sizeof rig->pixels[y]);
    rig->frame = lent;
    abr_result *result = run(rig);
    abr_assert_same_objects(result, expected);
    abr_result_unref(result);
    abr_result_unref(expected);
}

/* Each plane is exactly as large as its rows, so that the address sanitizer sees any byte read beyond them. */
static void assert_grey_stays_grey(abr_rig *rig, abr_format format, int width, int height)
{
    const int half = (width + 1) / 2,
              rows = format == ABR_FORMAT_NV12 || format == ABR_FORMAT_I420 ? (height + 1) / 2 : height;
    const int row_bytes[][3] = {
        [ABR_FORMAT_RGB] = { 3 * width },
        [ABR_FORMAT_BGR] = { 3 * width },
        [ABR_FORMAT_RGBX] = { 4 * width },
        [ABR_FORMAT_BGRX] = { 4 * width },
        [ABR_FORMAT_GRAY8] = { width },
        [ABR_FORMAT_NV12] = { width, 2 * half },
        [ABR_FORMAT_I420] = { width, half, half },
        [ABR_FORMAT_Y42B] = { width, half, half },
        [ABR_FORMAT_Y444] = { width, width, width },
        [ABR_FORMAT_YUY2] = { 4 * half },
        [ABR_FORMAT_UYVY] = { 4 * half },
        [ABR_FORMAT_RGGB] = { width },
        [ABR_FORMAT_GRBG] = { 2 * width },
        [ABR_FORMAT_GBRG] = { width },
        [ABR_FORMAT_BGGR] = { 2 * width },
    };
    abr_frame *frame = &rig->frame;
    *frame = (abr_frame){ .struct_size = sizeof *frame,
                          .format = format,
                          .width = width,
                          .height = height,
                          .range = ABR_RANGE_FULL,
                          .bits = row_bytes[format][0] > width ? 16 : 8 };
    if (format >= ABR_FORMAT_RGGB && (width < 2 || height < 2))
        return;
    for (int i = 0; i < 3 && row_bytes[format][i]; i++) {
        const size_t bytes = (frame->strides[i] = row_bytes[format][i]) * (i ? rows : height);
        require((frame->planes[i] = malloc(bytes)));
        memset(frame->planes[i], 128, bytes);
    }
    abr_result *result = run(rig);
    const float *input = abr_result_output(result, 0)->data;
    for (int i = 0; i < 3 * 12 * 20; i++)
        assert_float_equal(input[i], 128 / 255.0, 1e-6);
    abr_result_unref(result);
    for (int i = 0; i < 3; i++)
        free(frame->planes[i]);
}

static void every_format_is_read_within_its_planes_at_any_size(void **state)
{
    (void)state;
    abr_rig *rig = abr_rig_create("picture", ABR_LAYOUT_RAW, 1);
    abr_settings settings = ABR_INIT(abr_settings);
    abr_model_settings(rig->model, &settings);
    settings.pad = 128;
    rig->request.settings = &settings;
    static const int sizes[][2] = {
        { 1, 1 }, { 2, 3 }, { 19, 11 }, { 20, 12 }, { 67, 1 }, { 1, 67 }, { ABR_MAX_FRAME_SIDE, 2 }
    };
    for (abr_format format = ABR_FORMAT_RGB; format <= ABR_FORMAT_BGGR; format++)
        for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++)
            for (settings.fit = ABR_FIT_LETTERBOX; settings.fit <= ABR_FIT_CROP; settings.fit++)
                for (settings.filter = ABR_FILTER_BILINEAR; settings.filter <= ABR_FILTER_ANTIALIAS; settings.filter++)
                    assert_grey_stays_grey(rig, format, sizes[i][0], sizes[i][1]);
    abr_rig_destroy(rig);
}

static float first_output(abr_rig *rig, float gamma)
{
    rig->frame.gamma = gamma;
    abr_result *result = run(rig);
    const float first = *(const float *)abr_result_output(result, 0)->data;
    abr_result_unref(result);
    return first;
}

static void a_mosaic_that_gives_no_gamma_gets_the_model_s(void **state)
{
    abr_rig *rig = *state;
    abr_settings settings = ABR_INIT(abr_settings);
    abr_model_settings(rig->model, &settings);
    settings.raw_outputs = true;
    settings.fit = ABR_FIT_STRETCH;
    rig->request.settings = &settings;
    rig->frame.format = ABR_FORMAT_RGGB;
    assert_true(first_output(rig, 0) == first_output(rig, 2.2f));
    assert_true(first_output(rig, 0) != first_output(rig, 1));
    settings.arithmetic = ABR_ARITHMETIC_NVINFER;
    assert_true(first_output(rig, 0) == first_output(rig, 1));
}

static void a_bad_frame_is_refused_by_name_and_released(void **state)
{
    abr_rig *rig = *state;
    rig->request.crop = (abr_rect){ 100, 0, 21, 10 };
    assert_refused(rig, "not within the frame");
    rig->frame.planes[0] = NULL;
    assert_refused(rig, "plane 0");
    rig->frame.width = ABR_MAX_FRAME_SIDE + 1;
    assert_refused(rig, "32769");
    rig->frame.format = ABR_FORMAT_NONE;
    assert_refused(rig, "format");
    assert_int_equal(rig->releases, 4);
}

static void structs_of_other_releases_are_read_by_their_size(void **state)
{
    abr_rig *rig = *state;
    rig->request.struct_size = offsetof(abr_request, crop);
    rig->request.crop.x = -1;
    abr_result_unref(run(rig));

    struct {
        abr_frame frame;
        int later_field;
    } newer;
    memset(&newer, 0, sizeof newer);
    newer.frame = rig->frame;
    newer.frame.struct_size = sizeof newer;
    rig->request.frame = &newer.frame;
    abr_result_unref(run(rig));
    newer.later_field = 1;
    assert_refused(rig, "abr_frame sets a field");
    rig->request.struct_size = 0;
    assert_refused(rig, "ABR_INIT(abr_request)");
}

static void tensors_are_matched_by_name_and_a_bad_one_fails_alone(void **state)
{
    (void)state;
    abr_rig *rig = abr_rig_create("lookup", ABR_LAYOUT_AUTO, 2);
    assert_refused(rig, "2 inputs");
    int64_t ids[] = { 2, -3, 3 };
    abr_tensor indices = { sizeof indices, "ids", ABR_INT64, 1, { 3 }, .data = ids };
    abr_tensor shift = { sizeof shift, "shift", ABR_FLOAT32, 1, { 1 }, .data = (float[]){ 0.5f } };
    rig->request = (abr_request){ .struct_size = sizeof(abr_request),
                                  .inputs = (const abr_tensor *[]){ &shift, &indices },
                                  .input_count = 2 };
    assert_refused(rig, "index 3 is outside");

    ids[2] = 1;
    abr_result *result = run(rig);
    assert_memory_equal(abr_result_output(result, 0)->data, ((float[]){ 30.5f, 10.5f, 20.5f }), 3 * sizeof(float));
    abr_result_unref(result);

    indices.type = ABR_INT32;
    assert_refused(rig, "is int32 3, but the model takes int64 ?");
    indices.name = "shift";
    assert_refused(rig, "twice");
    rig->request.input_count = 1;
    assert_refused(rig, "'ids' is missing");
    abr_rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        abr_rig_test(any_number_of_callers_and_workers_give_the_same_bits),
        abr_rig_test(a_crop_is_a_frame_of_its_own_in_the_whole_frames_pixels),
        abr_rig_test(a_lent_frame_read_bottom_up_is_the_same_picture),
        cmocka_unit_test(every_format_is_read_within_its_planes_at_any_size),
        abr_rig_test(a_bad_frame_is_refused_by_name_and_released),
        abr_rig_test(a_mosaic_that_gives_no_gamma_gets_the_model_s),
        abr_rig_test(structs_of_other_releases_are_read_by_their_size),
        cmocka_unit_test(tensors_are_matched_by_name_and_a_bad_one_fails_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
