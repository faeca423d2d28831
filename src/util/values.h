/* Abreast's values as JSON and as text. The caller owns every result. */
#ifndef UTIL_VALUES_H
#define UTIL_VALUES_H

#include <abreast/abreast.h>
#include <glib.h>
#include <jansson.h>

/* Bytes that are not UTF-8 become U+FFFD, and NULL becomes null. */
json_t *value_text(const char *text);

/* null if it is not finite. */
json_t *value_rounded(double number, int decimals);
json_t *value_ms(double ns);

/* A GPU's part, as in abr_device_times. */
typedef struct {
    double upload_ns, launch_ns, compute_ns, download_ns;
} device_times;

/* {"upload","launch","compute","download"}, in ms. */
json_t *value_device_ms(device_times times);

/* {"name","type","shape"}. A free size is -1, and an unknown shape is null. */
json_t *value_tensor(const abr_tensor *tensor);

/* One element of a tensor. An int64 past 2^53 is rounded. */
double value_number(abr_type type, const void *element);

/* Every element, in one flat array. */
json_t *value_elements(const abr_tensor *tensor);

/* Such as "1x3x?x?". */
char *value_shape_text(const abr_tensor *tensor);

/* As one line, without its end. Takes `value`. NULL if memory ran out. */
char *value_line(json_t *value);

#endif
