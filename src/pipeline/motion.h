/* A Kalman filter for a box whose centre and size change at a steady rate, with noise in proportion to its size. */
#ifndef PIPELINE_MOTION_H
#define PIPELINE_MOTION_H

/* The four quantities are independent, so each has a filter of its own. Time is in frames. */
typedef struct {
    double value, rate;
    double value_variance, covariance, rate_variance;
} estimate;

typedef struct {
    estimate of[4]; /* The centre's x and y, the width and the height. */
} motion;

/* Boxes are as in abr_object. */
motion motion_start(const float box[4]);
void motion_predict(motion *m, double frames);
void motion_correct(motion *m, const float box[4]);
void motion_box(const motion *m, float box[4]);

/* For a box that is out of sight, which would otherwise shrink to nothing or grow without end. */
void motion_hold_size(motion *m);

#endif
