/* The engine on the real ONNX Runtime, with spies in place of a few of its calls. */
#include "support/rig.h"

#include "backend/ort/library.h"

#include <pthread.h>
#include <stdio.h>
#include <time.h>

enum { CLIENTS = 5, THREADS = 4, CALLERS = 16 };

static abr_ort_library real;
static struct {
    atomic_int sessions, runs, running, most_running;
    char providers[512];
} seen;

static OrtStatus *spy_on_session(const OrtEnv *env, const char *path, const OrtSessionOptions *options,
                                 OrtSession **out)
{
    seen.sessions++;
    return real.CreateSession(env, path, options, out);
}

/* Each run lingers, so that as many overlap as may. */
static OrtStatus *spy_on_run(OrtSession *session, const OrtRunOptions *options, const OrtIoBinding *binding)
{
    const int running = ++seen.running;
    for (int most = seen.most_running;
         most < running && !atomic_compare_exchange_weak(&seen.most_running, &most, running);)
        continue;
    seen.runs++;
    nanosleep(&(struct timespec){ .tv_nsec = 20000000 }, NULL);
    OrtStatus *status = real.RunWithBinding(session, options, binding);
    seen.running--;
    return status;
}

/* These claim NVIDIA's providers, note what they are told, and leave the work to the CPU's. */
static OrtStatus *list_providers(char ***names, int *count)
{
    static char *all[] = { "TensorrtExecutionProvider", "CUDAExecutionProvider" };
    *names = all;
    *count = 2;
    return NULL;
}

static OrtStatus *release_providers(char **names, int count)
{
    (void)names, (void)count;
    return NULL;
}

static OrtStatus *note(const char *first, const char *between, const char *second)
{
    const size_t at = strlen(seen.providers);
    snprintf(seen.providers + at, sizeof seen.providers - at, "%s%s%s ", first, between, second);
    return NULL;
}

#define PRETEND(Name)                                                                                        \
    static OrtStatus *create_##Name(Ort##Name##ProviderOptionsV2 **options)                                  \
    {                                                                                                        \
        *options = NULL;                                                                                     \
        return NULL;                                                                                         \
    }                                                                                                        \
    static OrtStatus *update_##Name(Ort##Name##ProviderOptionsV2 *options, const char *const *keys,          \
                                    const char *const *values, size_t count)                                 \
    {                                                                                                        \
        (void)options;                                                                                       \
        for (size_t i = 0; i < count; i++)                                                                   \
            note(keys[i], "=", values[i]);                                                                   \
        return NULL;                                                                                         \
    }                                                                                                        \
    static OrtStatus *append_##Name(OrtSessionOptions *session, const Ort##Name##ProviderOptionsV2 *options) \
    {                                                                                                        \
        (void)session, (void)options;                                                                        \
        return note(#Name, "", "");                                                                          \
    }                                                                                                        \
    static void release_##Name(Ort##Name##ProviderOptionsV2 *options)                                        \
    {                                                                                                        \
        (void)options;                                                                                       \
    }                                                                                                        \
    static void pretend_##Name(void)                                                                         \
    {                                                                                                        \
        abr_ort.GetAvailableProviders = list_providers;                                                      \
        abr_ort.ReleaseAvailableProviders = release_providers;                                               \
        abr_ort.Create##Name##ProviderOptions = create_##Name;                                               \
        abr_ort.Update##Name##ProviderOptions = update_##Name;                                               \
        abr_ort.SessionOptionsAppendExecutionProvider_##Name##_V2 = append_##Name;                           \
        abr_ort.Release##Name##ProviderOptions = release_##Name;                                             \
    }
PRETEND(CUDA)
PRETEND(TensorRT)

static abr_rig *rig_on(const char *model, int threads, abr_model_options options)
{
    abr_rig *rig = abr_rig_create("detector", ABR_LAYOUT_AUTO, threads);
    abr_model_destroy(rig->model);
    memset(&seen, 0, sizeof seen);
    options.struct_size = sizeof options;
    abr_error err;
    if (!(rig->model = abr_model_load(rig->engine, model, &options, &err)))
        fail_msg("%s", err.message);
    return rig;
}

/* Holds the rig's only worker while `count` requests gather, and then lets them run as one batch. */
static void run_as_batch(abr_rig *rig, const abr_request *requests, int count, abr_camera *camera)
{
    abr_rig blocker = *rig;
    require((blocker.model =
                 abr_model_load(rig->engine, "picture.onnx",
                                &(abr_model_options){ sizeof(abr_model_options), .layout = ABR_LAYOUT_RAW }, NULL)));
    require(abr_engine_arrange(rig->engine, ABR_ARRANGE_BATCH, NULL));
    abr_roadblock block;
    abr_roadblock_begin(&block, &blocker);
    require(abr_stream_submit(block.camera.stream, &rig->request, NULL));
    abr_camera_open(camera, rig, count, false, false);
    for (int i = 0; i < count; i++)
        require(abr_stream_submit(camera->stream, &requests[i], NULL));
    seen.runs = 0;
    abr_roadblock_end(&block);
    abr_stream_drain(camera->stream);
    abr_model_destroy(blocker.model);
    for (int i = 0; i < count; i++)
        assert_int_equal(abr_result_describe(camera->results[i])->batch_size, count);
}

static float first_value(const abr_result *result)
{
    const abr_tensor *output = abr_result_output(result, 0);
    require(output);
    return *(const float *)output->data;
}

/* Both models give element `id` of 10, 20, 30, plus the client's number. Returns ONNX Runtime's runs. */
static int look_up(const char *backend, bool by_rows, const int64_t ids[CLIENTS])
{
    abr_rig *rig = rig_on(by_rows ? "pick.onnx" : "lookup.onnx", 1, (abr_model_options){ .backend = backend });
    float numbers[CLIENTS][3];
    abr_tensor tensors[CLIENTS][2];
    const abr_tensor *inputs[CLIENTS][2];
    abr_request requests[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) {
        for (int k = 0; k < 3; k++)
            numbers[i][k] = (float)(i + by_rows * 10 * (k + 1));
        tensors[i][0] = (abr_tensor){ sizeof(abr_tensor), NULL, ABR_INT64, 1 + by_rows, { 1, 1 }, .data = &ids[i] };
        tensors[i][1] =
            (abr_tensor){ sizeof(abr_tensor), NULL, ABR_FLOAT32, 1 + by_rows, { 1, 3 }, .data = numbers[i] };
        inputs[i][0] = &tensors[i][0];
        inputs[i][1] = &tensors[i][1];
        requests[i] = (abr_request){ sizeof(abr_request), .inputs = inputs[i], .input_count = 2 };
    }
    abr_camera camera;
    run_as_batch(rig, requests, CLIENTS, &camera);
    for (int i = 0; i < CLIENTS; i++) {
        const bool bad = ids[i] < -3 || ids[i] > 2;
        assert_int_equal(abr_camera_code(&camera, i), bad ? ABR_BAD_ARGUMENT : ABR_OK);
        if (!bad)
            assert_float_equal(first_value(camera.results[i]), 10 * ((ids[i] + 3) % 3 + 1) + i, 0);
    }
    abr_camera_close(&camera);
    abr_rig_destroy(rig);
    return seen.runs;
}

static void an_index_out_of_range_fails_its_request_and_no_other_of_the_batch(void **state)
{
    (void)state;
    static const int64_t cases[][CLIENTS] = { { 3, 0, 1, 2, -1 },
                                              { 2, INT64_MAX, 0, -4, 1 },
                                              { 0, 1, 2, -3, INT64_MIN } };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++)
        for (int by_rows = 0; by_rows < 2; by_rows++) {
            assert_int_equal(look_up("native", by_rows, cases[i]), 0);
            assert_int_not_equal(look_up("ort", by_rows, cases[i]), 0);
        }
}

static void requests_that_stay_apart_share_a_run(void **state)
{
    (void)state;
    assert_int_equal(look_up("ort", true, (int64_t[]){ 0, 1, 2, -1, -2 }), 1);
}

static void a_token_out_of_range_never_reaches_the_provider(void **state)
{
    (void)state;
    assert_int_equal(look_up("ort", false, (int64_t[]){ 3, -4, 1, 1000, INT64_MIN }), 1);
}

static void no_more_share_a_run_than_stay_apart(void **state)
{
    (void)state;
    abr_rig *rig = rig_on("first_two.onnx", 1, (abr_model_options){ .backend = "ort" });
    const float numbers[CLIENTS] = { 1, 2, 3, 4, 5 };
    abr_tensor tensors[CLIENTS];
    const abr_tensor *inputs[CLIENTS];
    abr_request requests[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) {
        tensors[i] = (abr_tensor){ sizeof(abr_tensor), NULL, ABR_FLOAT32, 2, { 1, 1 }, .data = &numbers[i] };
        inputs[i] = &tensors[i];
        requests[i] = (abr_request){ sizeof(abr_request), .inputs = &inputs[i], .input_count = 1 };
    }
    abr_camera camera;
    run_as_batch(rig, requests, CLIENTS, &camera);
    assert_int_equal(seen.runs, 3);
    for (int i = 0; i < CLIENTS; i++)
        assert_float_equal(first_value(camera.results[i]), numbers[i], 0);
    abr_camera_close(&camera);
    abr_rig_destroy(rig);
}

static void frames_that_share_a_run_keep_their_own_pictures_and_thresholds(void **state)
{
    (void)state;
    abr_rig *rig = rig_on("detector.onnx", 1, (abr_model_options){ .backend = "ort" });
    abr_settings settings[CLIENTS];
    abr_request requests[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) {
        settings[i] = (abr_settings)ABR_INIT(abr_settings);
        abr_model_settings(rig->model, &settings[i]);
        settings[i].confidence = 0.1f * (float)i;
        settings[i].raw_outputs = true;
        requests[i] = (abr_request){ sizeof(abr_request), &rig->frame, { 8 * i, i, 80, 80 }, .settings = &settings[i] };
    }
    abr_camera camera;
    run_as_batch(rig, requests, CLIENTS, &camera);
    assert_int_equal(seen.runs, 1);
    for (int i = 0; i < CLIENTS; i++) {
        abr_result *alone = abr_model_run(rig->model, &requests[i], NULL);
        abr_assert_same_objects(camera.results[i], alone);
        assert_float_equal(first_value(camera.results[i]), first_value(alone), 0);
        abr_result_unref(alone);
    }
    abr_camera_close(&camera);
    abr_rig_destroy(rig);
}

static void *call(void *rig)
{
    return abr_model_run(((abr_rig *)rig)->model, &((abr_rig *)rig)->request, NULL);
}

/* Returns the most runs that were in flight. */
static int crowd(abr_model_options options)
{
    abr_rig *rig = rig_on("detector.onnx", THREADS, options);
    require(abr_engine_arrange(rig->engine, ABR_ARRANGE_PER_CORE, NULL));
    abr_result *expected = call(rig);
    pthread_t callers[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_create(&callers[i], NULL, call, rig), 0);
    for (int i = 0; i < CALLERS; i++) {
        void *result;
        pthread_join(callers[i], &result);
        abr_assert_same_objects(result, expected);
        abr_result_unref(result);
    }
    assert_int_equal(seen.sessions, 1);
    abr_rig_destroy(rig);
    abr_result_unref(expected); /* A result outlives its model and its engine. */
    return seen.most_running;
}

static void any_number_of_callers_share_one_session_and_a_run_for_each_workspace(void **state)
{
    (void)state;
    assert_in_range(crowd((abr_model_options){ .backend = "ort" }), 2, THREADS);
}

static void a_gpu_has_two_workspaces_and_its_providers_are_told_the_options(void **state)
{
    (void)state;
    pretend_CUDA();
    pretend_TensorRT();
    assert_int_equal(crowd((abr_model_options){ .backend = "ort", .device = "cuda:3" }), 2);
    assert_string_equal(seen.providers, "device_id=3 use_tf32=0 CUDA ");
    abr_rig_destroy(
        rig_on("detector.onnx", 1,
               (abr_model_options){ .backend = "ort:tensorrt",
                                    .precision = "fp16",
                                    .provider_options = "trt_profile_min_shapes=a:1x3,b:1x4,device_id=1" }));
    assert_string_equal(seen.providers, "trt_profile_min_shapes=a:1x3,b:1x4 device_id=1 trt_fp16_enable=1 TensorRT "
                                        "device_id=1 use_tf32=0 CUDA ");
}

static int plant_spies(void **state)
{
    (void)state;
    abr_ort = real;
    abr_ort.CreateSession = spy_on_session;
    abr_ort.RunWithBinding = spy_on_run;
    return 0;
}

int main(void)
{
    abr_error err;
    if (!abr_ort_open(&err)) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    real = abr_ort;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_index_out_of_range_fails_its_request_and_no_other_of_the_batch, plant_spies),
        cmocka_unit_test_setup(requests_that_stay_apart_share_a_run, plant_spies),
        cmocka_unit_test_setup(a_token_out_of_range_never_reaches_the_provider, plant_spies),
        cmocka_unit_test_setup(no_more_share_a_run_than_stay_apart, plant_spies),
        cmocka_unit_test_setup(frames_that_share_a_run_keep_their_own_pictures_and_thresholds, plant_spies),
        cmocka_unit_test_setup(any_number_of_callers_share_one_session_and_a_run_for_each_workspace, plant_spies),
        cmocka_unit_test_setup(a_gpu_has_two_workspaces_and_its_providers_are_told_the_options, plant_spies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
