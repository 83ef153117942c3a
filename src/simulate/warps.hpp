// Runs one work-group as a GPU would: in warps, whose lanes take each instruction together.
#pragma once

#include "simulate/accesses.hpp"

#include <oclgrind/WorkGroup.h>

struct Pace {
    size_t warp_lanes;
    size_t steps;     // of all work-items together, after which a work-group is thinned or left
    bool seeks_races; // which a thinned work-group could not show
};

// Returns the steps that it took. A work-group that outlasts `pace.steps` goes on with one warp,
// which stands for all. If that too takes long, one lane goes on, only to count.
size_t run_group(oclgrind::WorkGroup &group, Accesses &accesses, const Pace &pace);

// Sends what was counted for each instruction.
void send_counts();
