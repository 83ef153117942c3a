#include "bind/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE_BYTES = 1 << 16 };

int relay_open(Relay *relay, const char *recording) {
    int ends[2] = {-1, -1};
    int file = open(recording, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    int failure = file < 0 || pipe2(ends, O_CLOEXEC) != 0 ? errno : 0;
    *relay = (Relay){.reading = ends[0], .writing = ends[1], .recording = file};
    return failure;
}

/* Copies the start of standard input into an empty pipe, without taking it out. */
static ssize_t lend(int to) {
    ssize_t count = tee(STDIN_FILENO, to, PIECE_BYTES, SPLICE_F_NONBLOCK);
    if (count >= 0 || errno != EINVAL)
        return count;
    char piece[PIPE_BUF];
    count = recv(STDIN_FILENO, piece, sizeof piece, MSG_PEEK | MSG_DONTWAIT);
    return count > 0 ? write(to, piece, (size_t)count) : count;
}

static void record_what_was_read(Relay *relay) {
    int unread = 0;
    if (ioctl(relay->reading, FIONREAD, &unread) != 0 || unread >= relay->lent)
        return;
    char piece[PIECE_BYTES];
    ssize_t count = read(STDIN_FILENO, piece, (size_t)(relay->lent - unread));
    relay->lent = unread;
    /* On a full disk, later runs get too little input, and fail by themselves. */
    if (count > 0 && write(relay->recording, piece, (size_t)count) < 0)
        return;
}

void relay_step(Relay *relay) {
    record_what_was_read(relay);
    if (relay->lent > 0 || relay->writing < 0)
        return;
    ssize_t count = lend(relay->writing);
    if (count > 0) {
        relay->lent = (int)count;
    } else if (count == 0 || errno != EAGAIN) {
        close(relay->writing);
        relay->writing = -1;
    }
}

void relay_close(Relay *relay) {
    record_what_was_read(relay);
    close(relay->reading);
    close(relay->writing);
    close(relay->recording);
}
