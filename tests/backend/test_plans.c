/* The CPU plan of a small detector, seen from inside. */
#include "support/rig.h"

#include "backend/cpu/plan.h"
#include "base/numbers.h"
#include "engine/model.h"

enum { HEIGHT = 96, WIDTH = 160 };

static abr_compiled_graph *bind_frames(const abr_rig *rig)
{
    abr_compiled_graph *compiled =
        abr_model_compile(rig->model, &(abr_plan_key){ NULL, HEIGHT, WIDTH, .raw_outputs = true }, NULL);
    require(compiled);
    return compiled;
}

static void activations_residuals_and_concatenations_take_no_step(void **state)
{
    abr_compiled_graph *compiled = bind_frames(*state);
    static const char *const spatial[] = { "frame to tensor", "3x3/2", "3x3/2",  "3x3/1", "max pool", "1x1",
                                           "depthwise",       "1x1",   "resize", "1x1" };
    for (size_t i = 0; i < ABR_COUNT(spatial); i++)
        assert_mentions(compiled->plan->steps[i].kind, spatial[i]);
    abr_compiled_graph_unref(compiled);
}

static void a_workspace_holds_only_what_is_alive(void **state)
{
    abr_compiled_graph *compiled = bind_frames(*state);
    const size_t input = 3 * HEIGHT * WIDTH, first = 32 * HEIGHT * WIDTH / 4;
    assert_int_equal(compiled->plan->workspace_bytes, (input + first) * sizeof(float));
    abr_compiled_graph_unref(compiled);
}

static void run_step(const abr_step *step, abr_pass *pass, void *scratch)
{
    pass->region = step->region;
    pass->grain = step->grain;
    for (size_t tile = abr_step_tiles(step, pass); tile--;)
        step->run(step, pass, tile, scratch);
}

/* Cuts a region's rows at random, and deals the pieces to two regions. */
static void deal(const abr_region *whole, abr_region halves[2])
{
    static uint32_t noise = 7;
    halves[0].run_count = halves[1].run_count = halves[0].pixels = halves[1].pixels = 0;
    for (const abr_run *run = whole->runs; run < whole->runs + whole->run_count; run++)
        for (int32_t x = 0, length; x < run->length; x += length) {
            noise = noise * 1664525 + 1013904223;
            length = (int32_t)abr_min(1 + (noise >> 28), run->length - x);
            abr_region_add(&halves[noise >> 20 & 1], run->image, run->y, x, length);
        }
}

static size_t floats_changed(const char *a, const char *b, size_t bytes)
{
    size_t changed = 0;
    for (size_t i = 0; i < bytes; i += sizeof(float))
        changed += memcmp(a + i, b + i, sizeof(float)) != 0;
    return changed;
}

static void two_regions_that_cover_an_output_give_the_dense_bits(void **state)
{
    abr_rig *rig = *state;
    abr_compiled_graph *compiled = bind_frames(rig);
    abr_settings settings = rig->model->settings;
    settings.height = HEIGHT;
    settings.width = WIDTH;
    abr_fitting fitting;
    require(abr_input_fit(&rig->model->input, &rig->frame, (abr_rect){ 0 }, &settings, &fitting, NULL));

    abr_arena arena = { 0 };
    const size_t bytes = compiled->plan->workspace_bytes;
    char *dense = ABR_NEW(&arena, char, bytes, NULL), *pieced = ABR_NEW(&arena, char, bytes, NULL);
    void *scratch = ABR_NEW(&arena, char, ABR_SCRATCH_BYTES, NULL);
    abr_region halves[2];
    for (int i = 0; i < 2; i++)
        halves[i].runs = ABR_NEW(&arena, abr_run, HEIGHT * WIDTH, NULL);
    abr_sample sample = { .picture = &fitting.picture };
    const abr_kernels *kernels = abr_kernels_choose(NULL);

    int checked = 0;
    for (abr_step *step = ((const abr_cpu_plan *)compiled->plan)->steps; step->region; step = step->next, checked++) {
        memcpy(pieced, dense, bytes);
        run_step(step, &(abr_pass){ kernels, &sample, .workspace = dense }, scratch);
        const abr_region *whole = step->region;
        deal(whole, halves);
        for (int i = 0; i < 2; i++) {
            assert_true(floats_changed(dense, pieced, bytes) > 0);
            step->region = &halves[i];
            run_step(step, &(abr_pass){ kernels, &sample, .workspace = pieced }, scratch);
        }
        step->region = whole;
        assert_int_equal(floats_changed(dense, pieced, bytes), 0);
    }
    assert_int_equal(checked, 10);
    abr_arena_free(&arena);
    abr_compiled_graph_unref(compiled);
}

static void a_batch_runs_as_a_loop_in_the_memory_of_one_sample(void **state)
{
    abr_rig *rig = *state;
    abr_compiled_graph *one =
        abr_model_compile(rig->model, &(abr_plan_key){ .inputs = &ABR_SHAPE(1, 3, HEIGHT, WIDTH) }, NULL);
    abr_compiled_graph *five =
        abr_model_compile(rig->model, &(abr_plan_key){ .inputs = &ABR_SHAPE(5, 3, HEIGHT, WIDTH) }, NULL);
    require(one && five);
    assert_int_equal(five->plan->samples, 5);
    assert_int_equal(five->plan->workspace_bytes, one->plan->workspace_bytes);
    abr_compiled_graph_unref(one);
    abr_compiled_graph_unref(five);
}

static int deferred_convolutions(abr_rig *rig, bool raw_outputs)
{
    abr_compiled_graph *compiled =
        abr_model_compile(rig->model, &(abr_plan_key){ NULL, 64, 64, .raw_outputs = raw_outputs }, NULL);
    require(compiled);
    int count = 0;
    for (const abr_step *step = ((const abr_cpu_plan *)compiled->plan)->steps; step; step = step->next)
        count += step->found_region != NULL;
    abr_compiled_graph_unref(compiled);
    return count;
}

static void the_box_branch_is_deferred_unless_outputs_are_asked_for(void **state)
{
    (void)state;
    abr_rig *rig = abr_rig_create("joined", ABR_LAYOUT_AUTO, 1);
    assert_int_equal(deferred_convolutions(rig, false), 6);
    assert_int_equal(deferred_convolutions(rig, true), 0);
    abr_rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        abr_rig_test(activations_residuals_and_concatenations_take_no_step),
        cmocka_unit_test(the_box_branch_is_deferred_unless_outputs_are_asked_for),
        abr_rig_test(a_workspace_holds_only_what_is_alive),
        abr_rig_test(two_regions_that_cover_an_output_give_the_dense_bits),
        abr_rig_test(a_batch_runs_as_a_loop_in_the_memory_of_one_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
