/* --verify: runs some frames again, dense and on a thread of its own, and compares. */
#ifndef SITE_VERIFY_H
#define SITE_VERIFY_H

#include "agreement.h"
#include "difference.h"
#include "media/picture.h"
#include "pipeline/cascade.h"
#include "report/monitor/monitor.h"

typedef struct verifier verifier;

typedef struct {
    difference worst; /* Each figure is the worst of any frame. */
    int64_t frame;    /* The first to reach `worst.largest`. */
} output_error;

/* What was found for one camera. */
typedef struct {
    int64_t frames;
    agreement objects;
    output_error *outputs; /* One for each of the model's; NULL if the results have no tensors. */
} verification;

/* The caller owns the result, which verifies one frame in `interval` of each camera. Borrows `loaded`.
 * Messages name the cameras by their `numbers`. */
verifier *verifier_create(const abr_cascade *cascade, const int *numbers, int cameras, int interval, GError **error);
void verifier_destroy(verifier *ver); /* Accepts NULL. */

/* Give it every frame that ran, in order; it keeps a reference to those that it picks. Never waits. */
void verifier_offer(verifier *ver, int camera, bool live, picture *pic, abr_result *result);

/* Files and their dense runs take turns, so that neither slows the other. This waits for the dense runs that are due,
 * and no other starts until every hold is released. Live cameras cannot wait, and take no part. Both accept NULL. */
void verifier_hold(verifier *ver);
void verifier_release(verifier *ver);

/* Waits for the last dense run. False if one failed, which has been reported, except that a lost device sets `error`.
 * Accepts NULL. */
bool verifier_finish(verifier *ver, GError **error);

/* Read it only after verifier_finish(). Accepts NULL. */
verifying_cost verifier_cost(const verifier *ver);

/* Borrowed. Read it only after verifier_finish(). */
const verification *verifier_result(const verifier *ver, int camera);

#endif
