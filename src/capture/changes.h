/* Makes a launch as `hmem apply` has planned it. The application keeps its own program and kernel
 * objects, and whatever it asks about them has the same answer as before. */
#ifndef HMEM_CAPTURE_CHANGES_H
#define HMEM_CAPTURE_CHANGES_H

#include "capture/launch.h"

/* If no change holds for the launch, or the driver refuses the change, it is made as it was. */
cl_int changes_launch(const Launch *launch, cl_event *event);

#endif
