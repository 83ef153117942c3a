/* Makes a launch as the plan says: with the first change that may be used for it, or else as the
 * application made it. Without a plan, every launch is the application's own. */
#ifndef HMEM_CAPTURE_CHANGES_H
#define HMEM_CAPTURE_CHANGES_H

#include "capture/launch.h"

/* Whether changes_launch will check changes on it, so that no other launch may be made meanwhile.
 */
bool changes_are_checked_on(const Launch *launch);

cl_int changes_launch(const Launch *launch, cl_event *event);

#endif
