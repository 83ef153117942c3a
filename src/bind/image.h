/* Images and samplers. An image has an array's description, but none of its methods. */
#ifndef HMEM_BIND_IMAGE_H
#define HMEM_BIND_IMAGE_H

#include "bind/handle.h"

extern const Class image_class;   /* an ArrayHandle */
extern const Class sampler_class; /* a Sampler */

/* image:copy(array, options) and array:copy(image, options) */
int image_copy(lua_State *L);

void open_image(lua_State *L);

#endif
