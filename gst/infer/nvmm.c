#include "nvmm.h"

#include "nvbufsurface.h"

#include <dlfcn.h>
#include <gst/video/video.h>

#define LIBRARY "libnvbufsurface.so"

typedef struct {
    GstBuffer *buffer;
    GstMapInfo map;
    nv_surface *mapped; /* NULL unless this holds a share in a mapping of ours. */
} hold;

static GMutex lock;
static nv_map_fn *map_planes;
static nv_plane_fn *sync_planes, *unmap_planes;
static GSList *readers; /* A surface has one set of addresses, and stands here once for each that reads them. */

bool nvmm_in_caps(const GstCaps *caps)
{
    return gst_caps_features_contains(gst_caps_get_features(caps, 0), NVMM_FEATURE);
}

static bool open_library(GError **error)
{
    static void *library;
    if (!library && !(library = dlopen(LIBRARY ".1.0.0", RTLD_NOW)) && !(library = dlopen(LIBRARY, RTLD_NOW)))
        return fail(error, "NVMM frames need NVIDIA's " LIBRARY ": %s", dlerror());
    if (!map_planes) {
        map_planes = (nv_map_fn *)dlsym(library, "NvBufSurfaceMap");
        sync_planes = (nv_plane_fn *)dlsym(library, "NvBufSurfaceSyncForCpu");
        unmap_planes = (nv_plane_fn *)dlsym(library, "NvBufSurfaceUnMap");
    }
    return (map_planes && sync_planes && unmap_planes) || fail(error, LIBRARY " lacks the functions that map frames");
}

static bool map_for_cpu(hold *held, nv_surface *surface, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!open_library(error))
        return false;
    const bool unmapped = !surface->pictures->mapped[0];
    if (unmapped && map_planes(surface, 0, NV_ALL_PLANES, NV_MAP_READ) != 0)
        return fail(error, "NvBufSurfaceMap failed");
    if (unmapped || g_slist_find(readers, surface))
        readers = g_slist_prepend(readers, held->mapped = surface);
    return sync_planes(surface, 0, NV_ALL_PLANES) == 0 || fail(error, "NvBufSurfaceSyncForCpu failed");
}

static void release(void *owner)
{
    hold *held = owner;
    g_mutex_lock(&lock);
    readers = g_slist_remove(readers, held->mapped);
    if (held->mapped && !g_slist_find(readers, held->mapped))
        unmap_planes(held->mapped, 0, NV_ALL_PLANES);
    g_mutex_unlock(&lock);
    gst_buffer_unmap(held->buffer, &held->map);
    gst_buffer_unref(held->buffer);
    g_free(held);
}

/* NVMM caps often leave the colours unsaid, but the surface's format never does. */
static bool read_format(const nv_picture *picture, GstVideoInfo *info, GError **error)
{
    static const struct {
        GstVideoFormat format;
        GstVideoColorMatrix matrix; /* Of YUV. */
        bool full_range;
    } formats[] = {
        [1] = { .format = GST_VIDEO_FORMAT_GRAY8 },
        [2] = { GST_VIDEO_FORMAT_I420, GST_VIDEO_COLOR_MATRIX_BT601, false },
        [4] = { GST_VIDEO_FORMAT_I420, GST_VIDEO_COLOR_MATRIX_BT601, true },
        [6] = { GST_VIDEO_FORMAT_NV12, GST_VIDEO_COLOR_MATRIX_BT601, false },
        [7] = { GST_VIDEO_FORMAT_NV12, GST_VIDEO_COLOR_MATRIX_BT601, true },
        [19] = { .format = GST_VIDEO_FORMAT_RGBx },
        [24] = { .format = GST_VIDEO_FORMAT_BGRx },
        [31] = { GST_VIDEO_FORMAT_I420, GST_VIDEO_COLOR_MATRIX_BT709, false },
        [32] = { GST_VIDEO_FORMAT_I420, GST_VIDEO_COLOR_MATRIX_BT709, true },
        [33] = { GST_VIDEO_FORMAT_NV12, GST_VIDEO_COLOR_MATRIX_BT709, false },
        [34] = { GST_VIDEO_FORMAT_NV12, GST_VIDEO_COLOR_MATRIX_BT709, true },
        [35] = { GST_VIDEO_FORMAT_I420, GST_VIDEO_COLOR_MATRIX_BT2020, false },
        [36] = { GST_VIDEO_FORMAT_NV12, GST_VIDEO_COLOR_MATRIX_BT2020, false },
    };
    if (picture->layout != NV_LAYOUT_PITCH)
        return fail(error, "its NVMM frames are block-linear: put 'nvvidconv bl-output=false' before this element");
    if (picture->format >= G_N_ELEMENTS(formats) || !formats[picture->format].format)
        return fail(error, "NvBufSurface colour format %u is not NV12, I420, RGBA, BGRx or GRAY8", picture->format);
    if (!picture->width || !picture->height || MAX(picture->width, picture->height) > ABR_MAX_FRAME_SIDE)
        return fail(error, "its NvBufSurface is %u wide and %u high", picture->width, picture->height);
    gst_video_info_set_format(info, formats[picture->format].format, picture->width, picture->height);
    if (GST_VIDEO_INFO_IS_YUV(info)) {
        info->colorimetry.matrix = formats[picture->format].matrix;
        info->colorimetry.range =
            formats[picture->format].full_range ? GST_VIDEO_COLOR_RANGE_0_255 : GST_VIDEO_COLOR_RANGE_16_235;
        info->chroma_site = GST_VIDEO_CHROMA_SITE_MPEG2;
    }
    return picture->planes.count >= GST_VIDEO_INFO_N_PLANES(info) ||
           fail(error, "its NvBufSurface has too few planes for %s", GST_VIDEO_INFO_NAME(info));
}

/* Gives `pixels` a memory for each plane. */
static bool read_surface(hold *held, GstBuffer *pixels, GstVideoInfo *info, abr_memory *memory, GError **error)
{
    nv_surface *surface = (nv_surface *)held->map.data;
    if (held->map.size < sizeof *surface || !surface->capacity || !surface->pictures)
        return fail(error, "its NVMM buffer holds no NvBufSurface");
    if (surface->filled > 1)
        return fail(error, "its buffers are batches of %u: take nvstreammux out, and give each camera a pad",
                    surface->filled);
    if (surface->memory > NV_SYSTEM)
        return fail(error, "NvBufSurface memory type %u cannot be read", surface->memory);
    const nv_picture *picture = surface->pictures;
    const bool opaque = surface->memory == NV_SURFACE_ARRAY || surface->memory == NV_HANDLE || !surface->memory;
    if (!read_format(picture, info, error) || (opaque && !map_for_cpu(held, surface, error)))
        return false;
    *memory = surface->memory == NV_CUDA_DEVICE ? ABR_MEMORY_CUDA : ABR_MEMORY_HOST;
    for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES(info); i++) {
        void *plane = opaque ? picture->mapped[i] : (uint8_t *)picture->data + picture->planes.offsets[i];
        const size_t bytes = (size_t)picture->planes.pitches[i] * GST_VIDEO_INFO_COMP_HEIGHT(info, i);
        if (!plane || !bytes)
            return fail(error, "its NvBufSurface has no pixels");
        info->offset[i] = gst_buffer_get_size(pixels);
        info->stride[i] = (int)picture->planes.pitches[i];
        gst_buffer_append_memory(pixels,
                                 gst_memory_new_wrapped(GST_MEMORY_FLAG_READONLY, plane, bytes, 0, bytes, NULL, NULL));
    }
    gst_buffer_add_video_meta_full(pixels, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_INFO_FORMAT(info), info->width,
                                   info->height, GST_VIDEO_INFO_N_PLANES(info), info->offset, info->stride);
    return true;
}

GstSample *nvmm_map(GstBuffer *buffer, const GstCaps *caps, abr_memory *memory, GError **error)
{
    GstMapInfo map;
    if (!gst_buffer_map(buffer, &map, GST_MAP_READ)) {
        fail(error, "its NVMM buffer cannot be read");
        return NULL;
    }
    hold *held = g_memdup2(&(hold){ gst_buffer_ref(buffer), .map = map }, sizeof(hold));
    g_autoptr(GstBuffer) pixels = gst_buffer_new();
    gst_mini_object_set_qdata(GST_MINI_OBJECT(pixels), g_quark_from_static_string("abreast-surface"), held, release);
    GstVideoInfo info;
    gst_video_info_init(&info);
    if (!read_surface(held, pixels, &info, memory, error))
        return NULL;
    gst_structure_get_fraction(gst_caps_get_structure(caps, 0), "pixel-aspect-ratio", &info.par_n, &info.par_d);
    g_autoptr(GstCaps) ordinary = gst_video_info_to_caps(&info);
    return gst_sample_new(pixels, ordinary, NULL, NULL);
}
