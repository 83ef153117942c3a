/* Copies, on the device, of the memory that a launch reaches. A checking run launches a change on
 * these, so that the application never sees what it wrote. All commands go to one in-order queue.
 */
#ifndef HMEM_CAPTURE_COPIES_H
#define HMEM_CAPTURE_COPIES_H

#include "capture/launch.h"

/* A region's bytes, with a guard zone on each side. It is a buffer, or coarse SVM if the region is
 * reached by an address. An image's pixels are tightly packed. */
typedef struct {
    cl_mem buffer;
    char *address;
    size_t bytes; /* of the region alone */
} Copy;

/* What the copies of one launch share. */
typedef struct {
    const Launch *launch; /* the application's */
    Region *regions;
    size_t count;
    cl_command_queue queue; /* the pool's */
} Copier;

/* Both make a new copy: of what a region holds now, or of another copy. A copy must be released
 * even if they fail. */
bool copy_region(const Copier *copier, size_t region, Copy *copy);
bool copy_again(const Copier *copier, const Copy *from, Copy *copy);
void copy_release(const Copier *copier, Copy *copy);

typedef enum { SAME, DIFFERENT, NOT_COMPARED } Likeness;

/* Compares the bits of two copies of a region, guard zones included, with a kernel. */
Likeness copies_compare(const Copier *copier, const Copy *a, const Copy *b);

/* Compares their guard zones alone. */
Likeness copies_compare_guards(const Copier *copier, const Copy *a, const Copy *b);

/* Writes the region's bytes to a file of the spool, in the form of a snapshot's. */
bool copy_save(const Copier *copier, const Copy *copy, const char *file);

/* The application's launch, moved to the copier's queue and onto copies, with the same overlaps. It
 * has a kernel object of its own, so the arguments of the application's are never touched. */
typedef struct {
    Launch launch;
    Kernel kernel;
    Queue queue;
} MovedLaunch;

/* `copies` has one for each region. The launch must be released even if this fails. */
bool moved_launch_make(MovedLaunch *moved, const Copier *copier, const Copy *copies);

/* Brings what it wrote to images back into the copies, and waits for all of it. */
cl_int moved_launch_finish(const MovedLaunch *moved, const Copier *copier, const Copy *copies);

void moved_launch_release(MovedLaunch *moved);

#endif
