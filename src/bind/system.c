#include "bind/system.h"

#include "bind/arguments.h"
#include "core/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

static FILE *check_file(lua_State *L) {
    const luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
    luaL_argcheck(L, stream->closef, 1, "the file is closed");
    return stream->f;
}

/* terminal_width(file) -> columns, or nothing if it is no terminal */
static int terminal_width(lua_State *L) {
    int descriptor = fileno(check_file(L));
    struct winsize size = {0};
    if (!isatty(descriptor))
        return 0;
    bool known = ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    lua_pushinteger(L, known ? size.ws_col : 80);
    return 1;
}

/* sync(file): puts it on the disk */
static int sync_file(lua_State *L) {
    FILE *file = check_file(L);
    return luaL_fileresult(L, fflush(file) == 0 && fsync(fileno(file)) == 0, NULL);
}

/* lock(file, path, impatient) -> whether the path still names that file
 * Waits until no other process holds the file, and holds it until it is closed. If `impatient`, it
 * returns nothing rather than wait. On a file system that has no locks it returns at once. */
static int lock_file(lua_State *L) {
    int descriptor = fileno(check_file(L));
    const char *path = check_text(L, 2, "the path");
    int operation = lua_toboolean(L, 3) ? LOCK_EX | LOCK_NB : LOCK_EX;
    /* A child process that outlives this one would keep the lock. */
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    while (flock(descriptor, operation) != 0) {
        if (errno == EWOULDBLOCK)
            return 0;
        if (errno != EINTR)
            break;
    }
    struct stat held;
    struct stat named;
    lua_pushboolean(L, fstat(descriptor, &held) == 0 && stat(path, &named) == 0 &&
                           held.st_dev == named.st_dev && held.st_ino == named.st_ino);
    return 1;
}

/* file_kind(path) -> "file", "directory" or "other", and its permission bits */
static int file_kind(lua_State *L) {
    const char *path = check_text(L, 1, "the path");
    struct stat status;
    if (stat(path, &status) != 0)
        return luaL_fileresult(L, false, path);
    lua_pushstring(L, S_ISREG(status.st_mode)   ? "file"
                      : S_ISDIR(status.st_mode) ? "directory"
                                                : "other");
    lua_pushinteger(L, status.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
    return 2;
}

/* hash(bytes) -> FNV-1a. Stored files hold such hashes, so it cannot change. */
static int hash(lua_State *L) {
    size_t size = 0;
    const char *bytes = luaL_checklstring(L, 1, &size);
    lua_Unsigned state = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        state = (state ^ (unsigned char)bytes[i]) * 0x100000001b3;
    lua_pushinteger(L, (lua_Integer)state);
    return 1;
}

static int set_permissions(lua_State *L) {
    const char *path = check_text(L, 1, "the path");
    return luaL_fileresult(L, chmod(path, (mode_t)luaL_checkinteger(L, 2)) == 0, path);
}

static int real_path(lua_State *L) {
    const char *path = check_text(L, 1, "the path");
    char resolved[PATH_MAX];
    if (!realpath(path, resolved))
        return luaL_fileresult(L, false, path);
    lua_pushstring(L, resolved);
    return 1;
}

static int make_directory(lua_State *L) {
    const char *path = check_text(L, 1, "the path");
    return luaL_fileresult(L, mkdir(path, S_IRWXU | S_IRWXG | S_IRWXO) == 0 || errno == EEXIST,
                           path);
}

static int free_matches(lua_State *L) {
    globfree(lua_touserdata(L, 1));
    return 0;
}

/* glob(pattern) -> the sorted paths */
static int match_paths(lua_State *L) {
    const char *pattern = check_text(L, 1, "the pattern");
    glob_t *matches = lua_newuserdatauv(L, sizeof *matches, 0);
    *matches = (glob_t){0};
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, free_matches);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    if (glob(pattern, 0, NULL, matches) == GLOB_NOSPACE)
        raise_error(L, ERROR_MEMORY, "not enough host memory to list %s", pattern);
    lua_newtable(L);
    for (size_t i = 0; i < matches->gl_pathc; i++) {
        lua_pushstring(L, matches->gl_pathv[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

/* usable_cpus() -> how many CPUs this process may run on. A batch job may get only a few. */
static int count_cpus(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)usable_cpus());
    return 1;
}

static int machine(lua_State *L) {
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, HOST_NAME_MAX);
    lua_createtable(L, 0, 3);
    set_string(L, "host_name", name);
    set_integer(L, "cpus", (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
    set_integer(L, "pid", (uint64_t)getpid());
    return 1;
}

void open_system(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"terminal_width", terminal_width},
        {"sync", sync_file},
        {"lock", lock_file},
        {"file_kind", file_kind},
        {"hash", hash},
        {"set_permissions", set_permissions},
        {"real_path", real_path},
        {"make_directory", make_directory},
        {"glob", match_paths},
        {"usable_cpus", count_cpus},
        {"machine", machine},
        {NULL, NULL},
    };
    luaL_setfuncs(L, functions, 0);
}
