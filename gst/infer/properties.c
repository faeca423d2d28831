#include "properties.h"

#include "media/bayer.h"

#define UNUSED "Accepted, and not needed"
#define MOST_CAMERAS 1000000

typedef enum { TEXT, FLAG, INT, UINT, REAL, MODE } kind;

typedef struct {
    const char *name;
    kind kind;
    const char *blurb;
    double least, most, usual;
    const char *key; /* Of a config file. */
} property;

static const property properties[] = {
    { "model", TEXT, "The ONNX file", .key = "onnx-file" },
    { "config-file-path", TEXT, .blurb = "An nvinfer config file, INI or YAML" },
    { "labels", TEXT, "A file of class names, one a line", .key = "labelfile-path" },
    { "layout", TEXT, .blurb = "How outputs become objects, such as yolov8; raw for tensors alone" },
    { "device", TEXT, .blurb = "cpu, cuda or cuda:N" },
    { "backend", TEXT, .blurb = "native, or ONNX Runtime as ort, ort:cpu, ort:cuda, ort:tensorrt or ort:openvino" },
    { "precision", TEXT, .blurb = "fp32, or fp16 on a CUDA device" },
    { "provider-options", TEXT, .blurb = "For ONNX Runtime's provider: NAME=VALUE,NAME=VALUE" },
    { "threads", INT, "Workers of the engine, if this element starts it (0: every core)", .most = ABR_MAX_THREADS },
    { "confidence", REAL, "Objects must score above it (-1: the model's own)", -1, 1, .usual = NOT_GIVEN },
    { "iou", REAL, "The overlap above which NMS removes a box (-1: the model's own)", -1, 1, .usual = NOT_GIVEN },
    { "incremental", FLAG, .blurb = "Compute again only what has changed in each camera" },
    { "tolerance", REAL, "For incremental: the change that is ignored (0: exact)", 0, ABR_MAX_TOLERANCE,
      .usual = ABR_DEFAULT_TOLERANCE },
    { "lifetime", INT, "For incremental: the most frames that anything is remembered for", ABR_MIN_LIFETIME,
      ABR_MAX_LIFETIME, .usual = ABR_DEFAULT_LIFETIME },
    { "deadline", REAL, "Milliseconds from capture; a live frame that cannot meet it does not run (0: none)",
      .most = ABR_MAX_DEADLINE_NS / 1e6 },
    { "priority", INT, "Each camera's share of an overloaded engine", 1, ABR_MAX_PRIORITY, .usual = 1 },
    { "group", INT, "Cameras with the same number are on one trigger (0: none)", .most = G_MAXINT },
    { "drop-frames", FLAG, "Let a live camera's newest frame replace one that waits", .usual = TRUE },
    { "track", FLAG, .blurb = "Give objects ids that last from frame to frame" },
    { "first-camera", INT, "The camera number of sink_0", .most = MOST_CAMERAS },

    { "bayer-stride", INT, "Bytes from one row of a Bayer frame to the next (0: not padded)", .most = G_MAXINT },
    { "bayer-shift", INT, "Bits under the sample in each Bayer word (-1: none, and check that)", -1, 6,
      .usual = NOT_GIVEN },
    { "black-level", REAL, "The Bayer sample that means no light", .most = G_MAXUINT16 },
    { "white-balance", TEXT, .blurb = "Gains for Bayer samples: R,G,B" },
    { "gamma", REAL, "Encode Bayer samples, from 1 to 4 (0: 2.2, or 1 with a config file or raw outputs)", .most = 4 },

    { "unique-id", UINT, "Marks this model's objects and tensors", .most = G_MAXINT, .key = "gie-unique-id" },
    { "process-mode", MODE, "Whole frames, or the objects found upstream", .usual = 1, .key = "process-mode" },
    { "interval", UINT, "Frames of each camera to skip after one that runs", .most = G_MAXINT, .key = "interval" },
    { "infer-on-gie-id", INT, "Secondary: only objects of this unique-id (-1: any)", -1, G_MAXINT, -1,
      "operate-on-gie-id" },
    { "infer-on-class-ids", TEXT, "Secondary: only these classes, such as 0:2:3", .key = "operate-on-class-ids" },
    { "filter-out-class-ids", TEXT, "Discard these classes, such as 0;2;3", .key = "filter-out-class-ids" },
    { "output-tensor-meta", FLAG, "Attach the raw output tensors too", .key = "output-tensor-meta" },
    { "crop-objects-to-roi-boundary", FLAG, "With a config file: clip a box at the bottom edge, not discard it",
      .key = "crop-objects-to-roi-boundary" },
    { "gpu-id", UINT, "The GPU to run on, as device=cuda:N", .most = G_MAXINT, .key = "gpu-id" },
    { "live-source", FLAG, .blurb = "Treat the cameras as live, even if they do not say so" },
    { "sync-inputs", FLAG, .blurb = "The cameras are on one trigger: as group=1" },
    { "frame-num-reset-on-eos", FLAG, .blurb = "Count a camera's frames from 0 again after its stream ends" },
    { "frame-num-reset-on-stream-reset", FLAG, .blurb = "Count a camera's frames from 0 again after a flush" },
    { "batch-size", UINT, UNUSED, .most = 1024 },
    { "batched-push-timeout", INT, UNUSED, -1, G_MAXINT, .usual = -1 },
    { "buffer-pool-size", UINT, UNUSED, .most = 1024 },
    { "nvbuf-memory-type", UINT, UNUSED, .most = 7 },
    { "clip-object-outside-roi", FLAG, UNUSED, .usual = TRUE },
    { "model-engine-file", TEXT, .blurb = UNUSED },
};

static GObjectClass *owner;

static GType mode_type(void)
{
    static const GEnumValue modes[] = { { 1, "Whole frames", "primary" }, { 2, "Objects", "secondary" }, { 0 } };
    return g_enum_register_static("AbreastProcessMode", modes);
}

static GParamSpec *specify(const property *p)
{
    const GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING;
    switch (p->kind) {
    case TEXT:
        return g_param_spec_string(p->name, NULL, p->blurb, NULL, flags);
    case FLAG:
        return g_param_spec_boolean(p->name, NULL, p->blurb, p->usual != 0, flags);
    case INT:
        return g_param_spec_int(p->name, NULL, p->blurb, (int)p->least, (int)p->most, (int)p->usual, flags);
    case UINT:
        return g_param_spec_uint(p->name, NULL, p->blurb, (guint)p->least, (guint)p->most, (guint)p->usual, flags);
    case REAL:
        return g_param_spec_double(p->name, NULL, p->blurb, p->least, p->most, p->usual, flags);
    default:
        return g_param_spec_enum(p->name, NULL, p->blurb, mode_type(), (int)p->usual, flags);
    }
}

void properties_install(GObjectClass *element_class)
{
    owner = element_class;
    for (guint i = 0; i < G_N_ELEMENTS(properties); i++)
        g_object_class_install_property(owner, i + 1, specify(&properties[i]));
}

const GValue *property_value(const GstStructure *given, const char *name)
{
    const GValue *value = gst_structure_get_value(given, name);
    return value ? value : g_param_spec_get_default_value(g_object_class_find_property(owner, name));
}

const char *property_text(const GstStructure *given, const char *name)
{
    const char *text = g_value_get_string(property_value(given, name));
    return text && *text ? text : NULL;
}

int property_int(const GstStructure *given, const char *name)
{
    GValue number = G_VALUE_INIT;
    g_value_transform(property_value(given, name), g_value_init(&number, G_TYPE_INT));
    return g_value_get_int(&number);
}

double property_real(const GstStructure *given, const char *name)
{
    return g_value_get_double(property_value(given, name));
}

bool property_is_changed(const GstStructure *given, const char *name)
{
    GParamSpec *spec = g_object_class_find_property(owner, name);
    return !g_param_value_defaults(spec, property_value(given, name));
}

static bool set_key(nvinfer_config *config, const GstStructure *given, const property *p, GError **error)
{
    g_autofree char *text =
        p->kind == TEXT ? g_strdup(property_text(given, p->name)) : g_strdup_printf("%d", property_int(given, p->name));
    if (!text || nvinfer_config_set(config, p->key, text, error))
        return true;
    g_prefix_error(error, "property %s: ", p->name);
    return false;
}

nvinfer_config *properties_to_config(const GstStructure *given, GError **error)
{
    const char *path = property_text(given, "config-file-path");
    g_autoptr(nvinfer_config) config = path ? nvinfer_config_read(path, error) : nvinfer_config_create();
    for (const property *p = properties; config && p < properties + G_N_ELEMENTS(properties); p++)
        if (p->key && gst_structure_has_field(given, p->name) && !set_key(config, given, p, error))
            return NULL;
    const double confidence = property_real(given, "confidence"), iou = property_real(given, "iou");
    return config && nvinfer_config_set_thresholds(config, confidence, iou, error) ? g_steal_pointer(&config) : NULL;
}
