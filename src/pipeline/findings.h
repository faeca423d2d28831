/* What has been found in one frame: a detector's objects, and what trackers and further models add to them. */
#ifndef PIPELINE_FINDINGS_H
#define PIPELINE_FINDINGS_H

#include <abreast/abreast.h>
#include <glib.h>

#define NO_PARENT (-1)

/* A classifier's word on an object. */
typedef struct {
    int model_id; /* nvinfer's `unique-id`; 0 for none. */
    int class_id;
    float score;
    char *label; /* Valid UTF-8: the class's name, or else its number. */
} attribute;

typedef struct {
    int model_id, class_id;
    float score;
    char *label;        /* As an attribute's. */
    float box[4];       /* As in abr_object. */
    int64_t track_id;   /* From 1; 0 if it is not tracked. */
    int parent;         /* The place in the list of the object that it was found in, or NO_PARENT. */
    GArray *attributes; /* Of attribute; NULL if it has none. */
} finding;

/* The caller owns each result: an array of finding, which owns all that they point to. */
GArray *findings_create(void);
GArray *findings_copy(const GArray *findings);

/* The result is valid until the next is added. */
finding *findings_add(GArray *findings, const abr_object *object, int model_id, int parent);
/* All of a result's objects, without a parent. */
void findings_add_result(GArray *findings, const abr_result *result, int model_id);

/* From a classifier's object. */
void finding_describe(finding *found, const abr_object *object, int model_id);

#endif
