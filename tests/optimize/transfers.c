/* Moves a large array up and down in the ways that staging must keep, and checks every byte.
 *
 *   transfers BYTES          prints "right", or the first thing that is wrong
 *   transfers BYTES ROUNDS   also prints the median seconds of an upload and of a download
 */
#include "../capture/harness.h"

#include <string.h>
#include <time.h>

enum { EDGE = 4099, MAX_ROUNDS = 1000 };

static void require(int holds, const char *what) {
    if (!holds) {
        printf("wrong: %s\n", what);
        exit(1);
    }
}

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void time_rounds(cl_command_queue queue, cl_mem buffer, size_t bytes, const char *from,
                        char *to, size_t rounds) {
    static double times[2][MAX_ROUNDS];
    for (size_t round = 0; round < rounds; round++) {
        double started = seconds();
        CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, bytes, from, 0, NULL, NULL));
        CHECK(clFinish(queue));
        double between = seconds();
        CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, to, 0, NULL, NULL));
        times[0][round] = between - started;
        times[1][round] = seconds() - between;
    }
    for (int way = 0; way < 2; way++) {
        qsort(times[way], rounds, sizeof(double), by_value);
        printf("%.9f\n", times[way][rounds / 2]);
    }
}

int main(int argc, char **argv) {
    size_t bytes = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
    size_t rounds = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    require(bytes > 0 && rounds <= MAX_ROUNDS, "the arguments");
    App app = app_open(0);
    cl_command_queue queue = app.queue;
    char *sent = malloc(bytes), *relayed = calloc(bytes, 1), *received = calloc(bytes, 1);
    require(sent && relayed && received, "allocating");
    for (size_t i = 0; i < bytes; i++)
        sent[i] = (char)(i * 2654435761U >> 13);
    cl_mem first = clCreateBuffer(app.context, 0, bytes + EDGE, NULL, NULL);
    cl_mem second = clCreateBuffer(app.context, 0, bytes, NULL, NULL);

    cl_event event = NULL;
    cl_int status = CL_QUEUED;
    cl_command_type type = 0;
    CHECK(clEnqueueWriteBuffer(queue, first, CL_TRUE, EDGE, bytes, sent, 0, NULL, &event));
    CHECK(clWaitForEvents(1, &event));
    CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    require(status == CL_COMPLETE && type == CL_COMMAND_WRITE_BUFFER, "the event");

    /* The upload must wait for the download that fills its memory. */
    CHECK(clEnqueueReadBuffer(queue, first, CL_FALSE, EDGE, bytes, relayed, 1, &event, NULL));
    CHECK(clEnqueueWriteBuffer(queue, second, CL_TRUE, 0, bytes, relayed, 0, NULL, NULL));
    require(clEnqueueWriteBuffer(queue, second, CL_TRUE, 1, bytes, received, 0, NULL, NULL) ==
                CL_INVALID_VALUE,
            "a transfer past the end");
    CHECK(clEnqueueReadBuffer(queue, second, CL_TRUE, 0, bytes, received, 0, NULL, NULL));
    require(memcmp(sent, received, bytes) == 0, "the bytes");

    if (rounds > 0)
        time_rounds(queue, second, bytes, sent, received, rounds);
    require(memcmp(sent, received, bytes) == 0, "the bytes of the timed rounds");
    puts("right");
    free(sent);
    free(relayed);
    free(received);
    return 0;
}
