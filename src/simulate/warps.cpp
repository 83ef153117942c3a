#include "simulate/warps.hpp"
#include "simulate/channel.hpp"

#include <algorithm>
#include <functional>
#include <oclgrind/WorkItem.h>

using namespace oclgrind;

namespace {

// The instructions that a warp runs before the next has its turn.
const size_t TURN = 1024;
// Sending and reading a request or a barrier takes about as long as this many steps.
const size_t EVENT_STEPS = 16;

struct Lane {
    WorkItem *item;
    int64_t index; // in its work-group
    const Instruction *barrier = nullptr;
    std::vector<Instruction *> parted_from; // by lane, the branch at which they last parted

    bool is_ready() const {
        return !barrier && item->getState() == WorkItem::READY;
    }
    bool is_finished() const {
        return item->getState() == WorkItem::FINISHED;
    }
    // Lanes that are deeper in calls go first.
    auto rank() const {
        return std::pair(-int(item->getCallStack().size()),
                         rank_of(item->getCurrentBlock(), item->getPreviousBlock()));
    }
};

using Warp = std::vector<Lane>;

std::vector<const Instruction *> executed;

struct Group {
    WorkGroup &group;
    Accesses &accesses;
    std::vector<Warp> warps;
    size_t steps = 0;
    double warp_weight = 1, lane_weight = 1; // how many each one that still runs stands for

    // The lanes that run next.
    static std::vector<size_t> leaders(const Warp &warp) {
        std::vector<size_t> chosen;
        for (size_t i = 0; i < warp.size(); i++) {
            if (!warp[i].is_ready())
                continue;
            const Lane &best = warp[chosen.empty() ? i : chosen[0]];
            if (best.item->getCurrentInstruction() == warp[i].item->getCurrentInstruction())
                chosen.push_back(i);
            else if (warp[i].rank() < best.rank())
                chosen = {i};
        }
        return chosen;
    }

    Instruction &step(Warp &warp, const std::vector<size_t> &active) {
        Instruction &instruction = instruction_of(warp[active[0]].item->getCurrentInstruction());
        for (size_t i : active) {
            accesses.item = warp[i].index;
            warp[i].item->step();
            if (instruction.is_barrier)
                warp[i].barrier = &instruction;
        }
        accesses.item = -1;
        steps += active.size() + EVENT_STEPS * accesses.send(instruction);
        if (!instruction.is_free) {
            if (instruction.issued == 0)
                executed.push_back(&instruction);
            instruction.issued += warp_weight;
            instruction.done_flops +=
                warp_weight * lane_weight * double(instruction.flops * active.size());
        }
        return instruction;
    }

    // Charges the lanes that waited to the branches that parted them from the active ones.
    void charge_waiting(const Warp &warp, const std::vector<size_t> &active, size_t issued) const {
        for (size_t i = 0; i < warp.size(); i++)
            if (!std::binary_search(active.begin(), active.end(), i))
                if (Instruction *branch = warp[active[0]].parted_from[i])
                    branch->idle += warp_weight * double(issued) / double(warp.size());
    }

    static void note_parting(Warp &warp, const std::vector<size_t> &active, Instruction &branch) {
        auto differ = [&](size_t i, size_t j) {
            return warp[i].item->getCurrentBlock() != warp[j].item->getCurrentBlock();
        };
        if (std::adjacent_find(active.begin(), active.end(), differ) == active.end())
            return;
        for (size_t i : active)
            for (size_t j : active)
                if (differ(i, j))
                    warp[i].parted_from[j] = &branch;
    }

    // Returns whether the warp can run on.
    bool take_turn(Warp &warp) {
        for (size_t taken = 0; taken < TURN;) {
            std::vector<size_t> active = leaders(warp);
            if (active.empty())
                return false;
            size_t issued = 0;
            Instruction *last = nullptr;
            do {
                last = &step(warp, active);
                issued += !last->is_free;
            } while (!last->ends_run);
            charge_waiting(warp, active, issued);
            note_parting(warp, active, *last);
            taken += issued;
        }
        return true;
    }

    // Returns whether any work-item was waiting.
    bool pass_barrier() {
        const Instruction *barrier = nullptr;
        std::set<const Instruction *> places; // with null for the kernel's end
        for (Warp &warp : warps)
            for (Lane &lane : warp) {
                places.insert(lane.barrier);
                if (!barrier)
                    barrier = lane.barrier;
                lane.barrier = nullptr;
            }
        if (!barrier)
            return false;
        steps += EVENT_STEPS;
        Event("barrier")
            .text("file", barrier->file)
            .number("line", barrier->line)
            .flag("is_divergent", places.size() > 1);
        if (group.hasBarrier()) // it waits for an asynchronous copy
            group.clearBarrier();
        return true;
    }

    // Keeps the middle one of those that still run, and returns how many they were.
    template <typename T, typename Test>
    static double keep_one(std::vector<T> &all, Test has_ended) {
        all.erase(std::remove_if(all.begin(), all.end(), has_ended), all.end());
        size_t count = all.size();
        if (count > 1)
            all = {all[count / 2]};
        return double(count);
    }

    void keep_one_warp() {
        warp_weight = keep_one(warps, [](const Warp &warp) {
            return std::all_of(warp.begin(), warp.end(), std::mem_fn(&Lane::is_finished));
        });
    }

    void keep_one_lane() {
        lane_weight = keep_one(warps[0], std::mem_fn(&Lane::is_finished));
    }
};

std::vector<Warp> warps_of(WorkGroup &group, size_t lanes) {
    std::vector<Warp> warps;
    Size3 sides = group.getGroupSize();
    for (size_t i = 0; i < sides.x * sides.y * sides.z; i++) {
        if (i % lanes == 0)
            warps.emplace_back();
        warps.back().push_back({group.getWorkItem(Size3(i, sides)), int64_t(i), nullptr,
                                std::vector<Instruction *>(lanes)});
    }
    return warps;
}

} // namespace

size_t run_group(WorkGroup &group, Accesses &accesses, const Pace &pace) {
    Group run = {group, accesses, warps_of(group, pace.warp_lanes)};
    Event("group");
    size_t stages = pace.warp_lanes > 1 ? 2 : 1;
    for (size_t stage = 0, limit = pace.steps;;) {
        bool can_run = false;
        // Thinning needs every warp to have had as many turns, and leaving does not.
        for (Warp &warp : run.warps)
            can_run |= (pace.seeks_races && run.steps >= limit) || run.take_turn(warp);
        if (!can_run && !run.pass_barrier())
            return run.steps;
        if (run.steps < limit)
            continue;
        if (pace.seeks_races || stage == stages) {
            Event("cut");
            return run.steps;
        }
        if (stage++ == 0)
            run.keep_one_warp();
        else if (!run.warps.empty())
            run.keep_one_lane();
        limit = run.steps + 4 * pace.steps;
        Event("thinned").number("warps", run.warp_weight).number("lanes", run.lane_weight);
    }
}

void send_counts() {
    for (const Instruction *each : executed)
        Event("instruction")
            .text("file", each->file)
            .number("line", each->line)
            .number("issued", each->issued)
            .number("idle", each->idle)
            .number("flops", each->done_flops)
            .flag("is_vector", each->is_vector);
}
