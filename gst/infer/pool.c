#include "pool.h"

#include "media/pinned.h"
#include "nvmm.h"

#include <string.h>

#define LOAN g_quark_from_static_string("abreast-loan")

G_DECLARE_FINAL_TYPE(AbreastAllocator, abreast_allocator, ABREAST, ALLOCATOR, GstAllocator)
struct _AbreastAllocator {
    GstAllocator parent;
    shared_model *shared;
};
G_DEFINE_TYPE(AbreastAllocator, abreast_allocator, GST_TYPE_ALLOCATOR)

typedef struct {
    abr_frame frame;
    shared_model *shared;
} loan;

static void give_back(void *data)
{
    g_autofree loan *lent = data;
    lent->frame.release(lent->frame.owner);
    shared_model_unref(lent->shared);
}

/* To GStreamer it is ordinary memory, which any element can map. */
static GstMemory *lend(shared_model *shared, gsize size, GstAllocationParams *params)
{
    const gsize whole = params->prefix + size + params->padding;
    abr_frame frame;
    if (!pinned_lend(shared->model, whole + params->align, &frame))
        return gst_allocator_alloc(NULL, size, params);
    uint8_t *data = frame.planes[0] + (-(uintptr_t)frame.planes[0] & params->align);
    memset(data, 0, params->prefix);
    memset(data + params->prefix + size, 0, params->padding);
    loan *lent = g_memdup2(&(loan){ frame, shared_model_ref(shared) }, sizeof(loan));
    GstMemory *memory = gst_memory_new_wrapped(params->flags, data, whole, params->prefix, size, lent, give_back);
    gst_mini_object_set_qdata(GST_MINI_OBJECT(memory), LOAN, lent, NULL);
    return memory;
}

static GstMemory *allocate(GstAllocator *allocator, gsize size, GstAllocationParams *params)
{
    return lend(ABREAST_ALLOCATOR(allocator)->shared, size, params);
}

static void finalize(GObject *object)
{
    shared_model_unref(ABREAST_ALLOCATOR(object)->shared);
    G_OBJECT_CLASS(abreast_allocator_parent_class)->finalize(object);
}

static void abreast_allocator_class_init(AbreastAllocatorClass *class)
{
    G_OBJECT_CLASS(class)->finalize = finalize;
    GST_ALLOCATOR_CLASS(class)->alloc = allocate;
}

static void abreast_allocator_init(G_GNUC_UNUSED AbreastAllocator *self)
{
}

bool pool_lent(GstBuffer *buffer)
{
    return gst_buffer_n_memory(buffer) &&
           gst_mini_object_get_qdata(GST_MINI_OBJECT(gst_buffer_peek_memory(buffer, 0)), LOAN);
}

GstBuffer *pool_copy(GstBuffer *buffer, shared_model *shared)
{
    g_autoptr(GstBuffer) original = buffer;
    const gsize size = gst_buffer_get_size(original);
    GstMemory *memory = lend(shared, size, &(GstAllocationParams){ 0 });
    GstMapInfo map;
    if (!gst_memory_map(memory, &map, GST_MAP_WRITE)) {
        gst_memory_unref(memory);
        return g_steal_pointer(&original);
    }
    gst_buffer_extract(original, 0, map.data, size);
    gst_memory_unmap(memory, &map);
    /* A copy without the memory would leave out the metadata that says where the planes lie. */
    GstBuffer *copy = gst_buffer_copy(original);
    gst_buffer_replace_all_memory(copy, memory);
    for (GstMeta *parent; (parent = gst_buffer_get_meta(copy, GST_PARENT_BUFFER_META_API_TYPE));)
        gst_buffer_remove_meta(copy, parent);
    return copy;
}

/* Returns whether downstream has a pool of its own. */
static bool ask_for_more(GstQuery *query, guint held)
{
    bool offered = false;
    for (guint i = 0; i < gst_query_get_n_allocation_pools(query); i++) {
        g_autoptr(GstBufferPool) pool = NULL;
        guint size, least, most;
        gst_query_parse_nth_allocation_pool(query, i, &pool, &size, &least, &most);
        gst_query_set_nth_allocation_pool(query, i, pool, size, most ? MIN(least + held, most) : least + held, most);
        offered |= pool != NULL;
    }
    return offered;
}

static void offer(GstQuery *query, GstCaps *caps, shared_model *shared, GstBufferPool *pool, guint size, guint least)
{
    g_autoptr(AbreastAllocator) frames_allocator =
        gst_object_ref_sink(g_object_new(abreast_allocator_get_type(), NULL));
    frames_allocator->shared = shared_model_ref(shared);
    GstAllocationParams params;
    gst_allocation_params_init(&params);
    if (gst_query_get_n_allocation_params(query)) {
        gst_query_parse_nth_allocation_param(query, 0, NULL, &params);
        gst_query_set_nth_allocation_param(query, 0, GST_ALLOCATOR(frames_allocator), &params);
    } else {
        gst_query_add_allocation_param(query, GST_ALLOCATOR(frames_allocator), &params);
    }
    GstStructure *config = gst_buffer_pool_get_config(pool);
    gst_buffer_pool_config_set_params(config, caps, size, least, 0);
    gst_buffer_pool_config_set_allocator(config, GST_ALLOCATOR(frames_allocator), &params);
    gst_buffer_pool_set_config(pool, config);
    gst_query_set_nth_allocation_pool(query, 0, pool, size, least, 0);
}

void pool_propose(GstQuery *query, const setup *s, guint held)
{
    /* Upstream must crop the pixels itself, or the model would see what lies around them. */
    for (guint at; gst_query_find_allocation_meta(query, GST_VIDEO_CROP_META_API_TYPE, &at);)
        gst_query_remove_nth_allocation_meta(query, at);
    GstCaps *caps;
    gst_query_parse_allocation(query, &caps, NULL);
    if (!caps || !gst_caps_is_fixed(caps))
        return;
    const GstStructure *format = gst_caps_get_structure(caps, 0);
    const bool mosaic = gst_structure_has_name(format, BAYER_MEDIA_TYPE);
    GstVideoInfo info;
    const size_t size = mosaic                                  ? bayer_frame_bytes(format, &s->cascade->bayer)
                        : gst_video_info_from_caps(&info, caps) ? info.size
                                                                : 0;
    if (!size || size > G_MAXUINT)
        return;
    if (!gst_query_get_n_allocation_pools(query))
        gst_query_add_allocation_pool(query, NULL, size, 0, 0);
    /* The CPU reads any memory as quickly, so there a display's or an encoder's own is worth more. */
    const bool offered = ask_for_more(query, held);
    if (nvmm_in_caps(caps) || (offered && !abr_model_describe(s->shared->model)->device_name))
        return;
    guint least;
    gst_query_parse_nth_allocation_pool(query, 0, NULL, NULL, &least, NULL);
    g_autoptr(GstBufferPool) pool = mosaic ? gst_buffer_pool_new() : gst_video_buffer_pool_new();
    offer(query, caps, s->shared, pool, size, least);
}
