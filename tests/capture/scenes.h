/* The scenes of app.c that have a file of their own. */
#ifndef HMEM_TESTS_CAPTURE_SCENES_H
#define HMEM_TESTS_CAPTURE_SCENES_H

#include "harness.h"

void scene_arguments(void);
void scene_images(void);
void scene_svm(void);
void scene_usm(void);

#endif
