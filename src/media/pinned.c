#include "media/pinned.h"

/* Other kinds, such as a dma-buf or a texture, have an address only while they are mapped. */
static bool stays_in_place(GstMemory *memory)
{
    return gst_memory_is_type(memory, GST_ALLOCATOR_SYSMEM) || gst_memory_is_type(memory, "V4l2Memory");
}

static void notice(GstMemory *memory)
{
    static char seen, tried;
    static GMutex turn; /* After a tee, two cameras have the same memory. */
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&turn);
    const GQuark visits = g_quark_from_static_string("abreast-visits"), pin = g_quark_from_static_string("abreast-pin");
    GstMiniObject *object = GST_MINI_OBJECT(memory);
    const char *before = gst_mini_object_get_qdata(object, visits);
    if (before == &tried)
        return;
    gst_mini_object_set_qdata(object, visits, before ? &tried : &seen, NULL);
    GstMapInfo map;
    if (!before || !stays_in_place(memory) || !gst_memory_map(memory, &map, GST_MAP_READ))
        return;
    /* GStreamer drops an object's data before it frees the memory. */
    gst_mini_object_set_qdata(object, pin, pinned_adopt(map.data, map.size), pinned_free);
    gst_memory_unmap(memory, &map);
}

void pinning_notice(GstBuffer *buffer)
{
    for (guint i = 0; pinning_is_on() && i < gst_buffer_n_memory(buffer); i++)
        notice(gst_buffer_peek_memory(buffer, i));
}
