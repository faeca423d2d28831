/* What GStreamer's decoders do not tell about a file. They end a truncated one as if it were whole, and take no notice
 * of a photograph's orientation. */
#ifndef CLI_CONTAINER_H
#define CLI_CONTAINER_H

#include <gst/video/video.h>
#include <stdbool.h>

typedef struct {
    bool truncated;                        /* It is shorter than its own structure says. */
    GstVideoOrientationMethod orientation; /* What turns a JPEG upright. */
} container_facts;

/* Knows AVI, MP4, Matroska, JPEG, PNG, BMP and binary PNM. Anything else passes as whole and upright. */
container_facts container_examine(const char *path);

#endif
