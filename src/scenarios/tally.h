/* The exact histogram that a device's counts are checked against. */
#ifndef HMEM_SCENARIOS_TALLY_H
#define HMEM_SCENARIOS_TALLY_H

#include "core/array.h"

/* Counts value v of `samples`, which are integers, in element v of `counts`, which are ulong. A
 * value outside the bins is the input's fault. */
bool tally_samples(const Array *samples, const Array *counts, Error *error);

#endif
