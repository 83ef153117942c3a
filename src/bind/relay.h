/* Passes hmem's standard input, a pipe or a socket, on to a program, and records what the program
 * reads. The rest stays unread, as it may be meant for someone else: a shell's next command. */
#ifndef HMEM_BIND_RELAY_H
#define HMEM_BIND_RELAY_H

typedef struct {
    int reading, writing; /* the ends of the program's pipe; `writing` is -1 once input has ended */
    int recording;
    int lent; /* the bytes that have been copied into that pipe, and are still in standard input */
} Relay;

/* Returns 0 or an errno. The relay must be closed either way. */
int relay_open(Relay *relay, const char *recording);

/* Call this often while the program runs. It never waits. */
void relay_step(Relay *relay);

void relay_close(Relay *relay);

#endif
