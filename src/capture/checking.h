/* One launch of a checking run. The original runs on the application's own memory, and each change
 * that is for the launch runs on copies of what that memory held before. The application sees only
 * the original's results. */
#ifndef HMEM_CAPTURE_CHECKING_H
#define HMEM_CAPTURE_CHECKING_H

#include "capture/plan.h"

/* `first` is the kernel's first change. The caller keeps other threads' launches out. */
cl_int checking_launch(Change *first, const Launch *launch, cl_event *event);

#endif
