/* Runs a user's program in the foreground, for `hmem capture` and `hmem apply`. */
#include "bind/arguments.h"
#include "bind/relay.h"
#include "bind/system.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* A list of strings as a C array, which lives on the stack as long as the call. */
static char **check_words(lua_State *L, int index, const char *what) {
    luaL_checktype(L, index, LUA_TTABLE);
    size_t count = lua_rawlen(L, index);
    luaL_argcheck(L, count > 0 && count < 1 << 24, index, "the list is empty or endless");
    char **words = lua_newuserdatauv(L, (count + 1) * sizeof *words, 0);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, index, (lua_Integer)i + 1);
        words[i] = (char *)check_text(L, lua_gettop(L), what);
        lua_pop(L, 1);
    }
    words[count] = NULL;
    return words;
}

/* The files for a program's standard input, output and error. NULL leaves it hmem's own. */
typedef struct {
    const char *paths[3];
    const char *recording; /* the file of a relay, which then is the program's input */
    Relay relay;
} Streams;

static Streams check_streams(lua_State *L, int index) {
    static const char *const names[] = {"input", "output", "errors"};
    Streams streams = {0};
    luaL_checktype(L, index, LUA_TTABLE);
    for (int i = 0; i < 3; i++)
        if (lua_getfield(L, index, names[i]) != LUA_TNIL)
            streams.paths[i] = check_text(L, lua_gettop(L), names[i]);
    if (lua_getfield(L, index, "recording") != LUA_TNIL)
        streams.recording = check_text(L, lua_gettop(L), "recording");
    return streams;
}

/* hmem ignores some signals itself. The program starts with those restored to their defaults. */
static int start(pid_t *child, char **arguments, char **environment, const Streams *streams,
                 const sigset_t *mask) {
    posix_spawnattr_t attributes;
    int failure = posix_spawnattr_init(&attributes);
    if (failure)
        return failure;
    sigset_t ignored;
    sigemptyset(&ignored);
    sigaddset(&ignored, SIGPIPE);
    sigaddset(&ignored, SIGXFSZ);
    posix_spawnattr_setsigdefault(&attributes, &ignored);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (streams->recording)
        failure = posix_spawn_file_actions_adddup2(&actions, streams->relay.reading, STDIN_FILENO);
    for (int i = 0; i < 3 && !failure; i++) {
        int flags = i == STDIN_FILENO ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC;
        if (streams->paths[i])
            failure = posix_spawn_file_actions_addopen(&actions, i, streams->paths[i], flags,
                                                       S_IRUSR | S_IWUSR);
    }
    if (!failure)
        failure = posix_spawnp(child, arguments[0], &actions, &attributes, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

/* The stack's slots for run_application's function, and for the error that it raised. */
enum { TICK = 4, TICK_ERROR, TICK_NANOSECONDS = 4000000, RELAY_NANOSECONDS = 500000 };

/* Calls the Lua function `tick`. If that raises an error, the program is killed, because it may be
 * waiting for something that the function does. */
static void tick(lua_State *L, pid_t child) {
    if (lua_isnil(L, TICK) || !lua_isnil(L, TICK_ERROR))
        return;
    lua_pushvalue(L, TICK);
    if (lua_pcall(L, 0, 0, 0) != LUA_OK) {
        lua_replace(L, TICK_ERROR);
        kill(child, SIGKILL);
    }
}

/* Waits for the program to end. A signal from a terminal has reached the program already, so only
 * signals that another process sent to hmem are passed on. */
static bool follow(lua_State *L, pid_t child, Streams *streams, const sigset_t *watched,
                   int *status) {
    bool interrupted = false;
    siginfo_t signal;
    struct timespec pause = {.tv_nsec = TICK_NANOSECONDS};
    if (streams->recording)
        pause.tv_nsec = RELAY_NANOSECONDS;
    else if (lua_isnil(L, TICK))
        pause = (struct timespec){.tv_sec = 1};
    while (waitpid(child, status, WNOHANG) == 0) {
        tick(L, child);
        if (streams->recording)
            relay_step(&streams->relay);
        int number = sigtimedwait(watched, &signal, &pause);
        if (number <= 0 || number == SIGCHLD)
            continue;
        interrupted = true;
        if (signal.si_code != SI_KERNEL)
            kill(child, number);
    }
    while (sigtimedwait(watched, &signal, &(struct timespec){0}) > 0)
        interrupted |= signal.si_signo != SIGCHLD;
    return interrupted;
}

/* run_application(arguments, environment, streams, tick?) -> the status as a shell gives it,
 * whether hmem was asked to stop meanwhile, and the name of the signal that ended the program; or
 * nil and a message. `streams` may name files as its `input`, `output`, `errors` and `recording`.
 * `tick` is called often while it runs. */
static int run_application(lua_State *L) {
    lua_settop(L, TICK);
    lua_pushnil(L);
    Streams streams = check_streams(L, 3);
    char **arguments = check_words(L, 1, "an argument");
    char **environment = check_words(L, 2, "a variable");
    static const int numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGHUP};
    sigset_t watched, previous;
    sigemptyset(&watched);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaddset(&watched, numbers[i]);
    pthread_sigmask(SIG_BLOCK, &watched, &previous);
    pid_t child = 0;
    int status = 0, failure = streams.recording ? relay_open(&streams.relay, streams.recording) : 0;
    if (!failure)
        failure = start(&child, arguments, environment, &streams, &previous);
    bool interrupted = !failure && follow(L, child, &streams, &watched, &status);
    if (streams.recording)
        relay_close(&streams.relay);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!lua_isnil(L, TICK_ERROR)) {
        lua_settop(L, TICK_ERROR);
        return lua_error(L);
    }
    errno = failure;
    if (failure)
        return luaL_fileresult(L, false, arguments[0]);
    lua_pushinteger(L, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    lua_pushboolean(L, interrupted);
    lua_pushstring(L, WIFEXITED(status) ? NULL : strsignal(WTERMSIG(status)));
    return 3;
}

/* make_link(target, path): a symbolic one */
static int make_link(lua_State *L) {
    const char *target = check_text(L, 1, "the target"), *path = check_text(L, 2, "the path");
    return luaL_fileresult(L, symlink(target, path) == 0, path);
}

/* file_stamp(path) -> a text that changes whenever the file is written: its size and its time */
static int file_stamp(lua_State *L) {
    const char *path = check_text(L, 1, "the path");
    struct stat status;
    if (stat(path, &status) != 0)
        return luaL_fileresult(L, false, path);
    lua_pushfstring(L, "%I %I %I", (lua_Integer)status.st_size, (lua_Integer)status.st_mtim.tv_sec,
                    (lua_Integer)status.st_mtim.tv_nsec);
    return 1;
}

/* change_directory(path): for a worker, as it moves the whole process */
static int change_directory(lua_State *L) {
    const char *path = check_text(L, 1, "the path");
    return luaL_fileresult(L, chdir(path) == 0, path);
}

void open_application(lua_State *L) {
    static const luaL_Reg functions[] = {{"run_application", run_application},
                                         {"make_link", make_link},
                                         {"file_stamp", file_stamp},
                                         {"change_directory", change_directory},
                                         {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
