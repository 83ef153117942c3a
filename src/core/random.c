#include "core/random.h"

#include "core/normal.h"
#include "core/parallel.h"

#include <math.h>
#include <string.h>

/* Fewer values than this take less time to make than a thread takes to start. */
enum { LEAST_VALUES_IN_THREAD = 1 << 15 };

typedef struct {
    RandomRecipe recipe;
    const Type *type;
    size_t values_each; /* in one element */
    uint64_t stream;
    char *block;    /* where the next values go */
    uint64_t drawn; /* the place in the stream of the first of them */
    Error *error;
} Generator;

/* In [0, 1). */
static double unit(uint64_t bits) {
    return (double)(int64_t)(bits >> 11) * 0x1p-53;
}

static void shape_normals(Scalar scalar, const uint64_t *bits, double *values, size_t count) {
    double fractions[SCALAR_BLOCK], turns[SCALAR_BLOCK];
    for (size_t i = 0; i < count; i++) {
        fractions[i] = unit(bits[i]);
        turns[i] = unit(random_bits(bits[i], 0));
    }
    if (scalar == SCALAR_FLOAT)
        normal_floats(fractions, turns, values, count);
    else
        normal_doubles(fractions, turns, values, count);
}

static void shape_reals(const RandomRecipe *recipe, Scalar scalar, const uint64_t *bits,
                        double *values, size_t count) {
    double min = recipe->has_range ? recipe->min : -1, max = recipe->has_range ? recipe->max : 1;
    switch (recipe->distribution) {
    case RANDOM_UNIFORM:
        for (size_t i = 0; i < count; i++)
            values[i] = min * (1 - unit(bits[i])) + max * unit(bits[i]);
        break;
    case RANDOM_NORMAL:
        shape_normals(scalar, bits, values, count);
        break;
    case RANDOM_LOG_UNIFORM: {
        double low = log2(min), span = log2(max) - low;
        for (size_t i = 0; i < count; i++)
            values[i] = exp2(low + span * unit(bits[i]));
    }
    }
    if (recipe->random_sign)
        for (size_t i = 0; i < count; i++)
            values[i] *= 1 - 2 * (int)(bits[i] & 1);
}

static void shape_integers(const RandomRecipe *recipe, uint64_t min, uint64_t *bits, size_t count) {
    double span = recipe->max - recipe->min + 1, octaves = log2(span + 1);
    bool skewed = recipe->distribution == RANDOM_LOG_UNIFORM;
    for (size_t i = 0; i < count; i++) {
        double place = skewed ? exp2(octaves * unit(bits[i])) - 1 : span * unit(bits[i]);
        bits[i] = min + (uint64_t)(int64_t)(place < span ? place : span - 1);
    }
}

static bool check_recipe(void *context, size_t offset, Scalar scalar, size_t count) {
    (void)offset, (void)count;
    const Generator *generator = context;
    const RandomRecipe *recipe = &generator->recipe;
    Error *error = generator->error;
    bool real = scalar_is_real(scalar), logarithmic = recipe->distribution == RANDOM_LOG_UNIFORM;
    uint64_t bits = 0;
    if (recipe->distribution == RANDOM_NORMAL && (!real || recipe->has_range))
        return FAIL(error, ERROR_MISUSE,
                    "the normal distribution is for reals, and takes no min or max");
    if (recipe->random_sign && !real)
        return FAIL(error, ERROR_MISUSE, "`signed` is for reals; give integers a negative min");
    if (logarithmic && (!recipe->has_range || (real && recipe->min <= 0)))
        return FAIL(error, ERROR_MISUSE, "log_uniform needs a min and a max, above 0 for reals");
    if (!recipe->has_range)
        return true;
    bool fits =
        real ? scalar_holds_real(scalar, recipe->min) && scalar_holds_real(scalar, recipe->max)
             : scalar_from_real(scalar, recipe->min, &bits) &&
                   scalar_from_real(scalar, recipe->max, &bits) &&
                   recipe->max - recipe->min < 0x1p53;
    if (!fits || !isfinite(recipe->min) || !isfinite(recipe->max) || recipe->min > recipe->max)
        return FAIL(error, ERROR_MISUSE, "%g to %g is no range of %s", recipe->min, recipe->max,
                    scalars[scalar].name);
    return true;
}

static bool fill_run(void *context, size_t offset, Scalar scalar, size_t count) {
    Generator *generator = context;
    const RandomRecipe *recipe = &generator->recipe;
    uint64_t bits[SCALAR_BLOCK], min = 0;
    double reals[SCALAR_BLOCK];
    for (size_t done = 0; done < count; done += SCALAR_BLOCK) {
        size_t n = count - done < SCALAR_BLOCK ? count - done : SCALAR_BLOCK;
        char *data = generator->block + offset + done * scalars[scalar].size;
        for (size_t i = 0; i < n; i++)
            bits[i] = random_bits(generator->stream, generator->drawn + i);
        generator->drawn += n;
        if (scalar_is_real(scalar)) {
            shape_reals(recipe, scalar, bits, reals, n);
            scalar_store_reals(scalar, data, reals, n);
            continue;
        }
        if (recipe->has_range && scalar_from_real(scalar, recipe->min, &min))
            shape_integers(recipe, min, bits, n);
        scalar_store_integers(scalar, data, bits, n);
    }
    return true;
}

static bool count_values(void *context, size_t offset, Scalar scalar, size_t count) {
    (void)offset, (void)scalar;
    *(size_t *)context += count;
    return true;
}

static void fill_part(const void *context, size_t first, size_t count) {
    Generator generator = *(const Generator *)context;
    generator.drawn += first * generator.values_each;
    type_each_run(generator.type, first * generator.type->size, count, fill_run, &generator);
}

static bool fill_block(void *context, void *block, size_t first, size_t count, Error *error) {
    (void)error;
    Generator *generator = context;
    generator->block = block;
    generator->drawn = first * generator->values_each;
    parallel_for(count, LEAST_VALUES_IN_THREAD / (generator->values_each + 1) + 1, fill_part,
                 generator);
    return true;
}

bool random_fill(const Array *array, const RandomRecipe *recipe, Error *error) {
    uint64_t run_seed = array->memory->object.runtime->seed;
    Generator generator = {.recipe = *recipe,
                           .type = array->type,
                           .stream = random_bits(random_bits(run_seed, 0), recipe->seed),
                           .error = error};
    type_each_run(array->type, 0, 1, count_values, &generator.values_each);
    return type_each_run(array->type, 0, 1, check_recipe, &generator) &&
           array_write_blocks(array, fill_block, &generator, error);
}
