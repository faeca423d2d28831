/* check-doubles SCENE [ARGUMENT...] */
#include "scene.h"

#include "outside.h"

#include <pthread.h>

cu_context context;
cu_stream first, second;
cu_event events[2];
cu_address device;
unsigned *pinned;
char **scene_arguments;

enum { MOST = 128 };
static struct {
    const char *name;
    void (*play)(void);
    int bare;
} scenes[MOST];
static cu_module modules[MOST];
static int scene_count, module_count;

void add_scene(const char *name, void (*play)(void), int bare)
{
    scenes[scene_count].name = name;
    scenes[scene_count].play = play;
    scenes[scene_count++].bare = bare;
}

void expect(long long want, long long got, const char *what)
{
    if (got != want) {
        fprintf(stderr, "%s gives %lld, not %lld\n", what, got, want);
        _Exit(1);
    }
}

void set_up(void)
{
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxPushCurrent_v2(context));
    OK(cuStreamCreate(&first, ABR_CU_STREAM_NON_BLOCKING));
    OK(cuStreamCreate(&second, ABR_CU_STREAM_NON_BLOCKING));
    OK(cuEventCreate(&events[0], 0));
    OK(cuEventCreate(&events[1], 0));
    OK(cuMemAlloc_v2(&device, BYTES));
    OK(cuMemHostAlloc((void **)&pinned, BYTES, 0));
    memset(pinned, 0, BYTES);
}

/* A lost device answers each of these with its error. A refusal is a misuse, which shows in the exit status. */
void tear_down(void)
{
    cuCtxSynchronize();
    while (module_count > 0)
        unload_probe();
    cuMemFreeHost(pinned);
    cuMemFree_v2(device);
    cuEventDestroy_v2(events[0]);
    cuEventDestroy_v2(events[1]);
    cuStreamDestroy_v2(first);
    cuStreamDestroy_v2(second);
    OK(cuCtxPopCurrent_v2(NULL));
    OK(cuDevicePrimaryCtxRelease_v2(0));
}

cu_function load_probe(const char *entry)
{
    char *image = fake_image_make((unsigned)fake_setting("FAKE_CUDA_SM", 87), entry);
    cu_function function;
    OK(cuModuleLoadData(&modules[module_count], image));
    OK(cuModuleGetFunction(&function, modules[module_count++], entry));
    free(image);
    return function;
}

void unload_probe(void)
{
    cuModuleUnload(modules[--module_count]);
}

unsigned launch(const char *entry, unsigned blocks, cu_stream stream, cu_address out, cu_address in)
{
    probe_arguments arguments = { out, in };
    return cuLaunchKernel(load_probe(entry), blocks, 1, 1, 128, 1, 1, 0, stream, (void *[]){ &arguments }, NULL);
}

unsigned run(const char *entry, unsigned blocks)
{
    OK(launch(entry, blocks, first, device, device));
    OK(cuMemcpyDtoHAsync_v2(pinned, device, BYTES, first));
    return cuStreamSynchronize(first);
}

unsigned begin_capture(cu_stream stream)
{
    return cuStreamBeginCapture_v2(stream, ABR_CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

cu_executable end_capture(cu_stream stream)
{
    cu_graph graph;
    cu_executable executable;
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    return executable;
}

void follow(cu_stream stream, cu_stream other)
{
    cu_event event;
    OK(cuEventCreate(&event, ABR_CU_EVENT_DISABLE_TIMING));
    OK(cuEventRecord(event, other));
    OK(cuStreamWaitEvent(stream, event, 0));
    OK(cuEventDestroy_v2(event));
}

typedef struct {
    unsigned (*body)(void), result;
} task;

static void *run_task(void *what)
{
    ((task *)what)->result = ((task *)what)->body();
    return NULL;
}

unsigned on_another_thread(unsigned (*body)(void))
{
    task what = { body, 0 };
    pthread_t thread;
    OK(pthread_create(&thread, NULL, run_task, &what));
    OK(pthread_join(thread, NULL));
    return what.result;
}

char *read_file(const char *path)
{
    static char contents[1 << 20];
    FILE *file = fopen(path, "rb");
    if (!file)
        abort();
    contents[fread(contents, 1, sizeof contents - 1, file)] = 0;
    fclose(file);
    return contents;
}

int main(int count, char **arguments)
{
    for (int i = 0; i < scene_count; i++) {
        if (count == 1) {
            puts(scenes[i].name);
        } else if (strcmp(scenes[i].name, arguments[1]) == 0) {
            scene_arguments = arguments + 2;
            if (!scenes[i].bare)
                set_up();
            scenes[i].play();
            if (!scenes[i].bare)
                tear_down();
            return 0;
        }
    }
    return count == 1 ? 0 : 2;
}
