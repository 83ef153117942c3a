#include "capture/referee.h"

#include "capture/settings.h"
#include "capture/spool.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

enum { PAUSE_NANOSECONDS = 200000, BILLION = 1000000000 };

/* A mapped file, which hmem reads and writes while the process runs, and reads once more after it.
 */
typedef struct {
    _Atomic uint64_t state, detail, deadline, checks;
} Exchange;

static Exchange *exchange;

bool referee_begin(const Change *change, const Copier *copier) {
    if (!exchange)
        exchange = spool_map("exchange", 0, sizeof *exchange);
    Record record;
    record_begin(&record, "check");
    record_number(&record, "change", change->number);
    record_number(&record, "launch", copier->launch->site->tally->count + 1);
    launch_describe(&record, copier->launch, copier->regions, copier->count);
    regions_describe(&record, copier->regions, copier->count);
    spool_remove("check");
    if (!record_save(&record, "check") || !exchange)
        return false;
    exchange->state = RUNNING;
    return true;
}

void referee_set_deadline(uint64_t nanoseconds) {
    static timer_t timer;
    static bool has_timer;
    if (!has_timer) {
        struct sigevent end = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
        has_timer = timer_create(CLOCK_MONOTONIC, &end, &timer) == 0;
    }
    exchange->deadline = nanoseconds ? now() + nanoseconds : 0;
    struct itimerspec when = {
        .it_value = {(time_t)(nanoseconds / BILLION), (long)(nanoseconds % BILLION)}};
    if (has_timer)
        timer_settime(timer, 0, &when, NULL);
}

CheckState referee_ask(CheckState question, int64_t detail) {
    exchange->detail = (uint64_t)detail;
    exchange->state = question;
    while (exchange->state == question) {
        if (kill(settings()->referee, 0) != 0 && errno == ESRCH)
            return UNDECIDED;
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
    }
    return (CheckState)exchange->state;
}

void referee_end(void) {
    exchange->checks++;
    exchange->state = IDLE;
}
