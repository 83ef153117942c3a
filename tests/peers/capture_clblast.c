/* A client of CLBlast: capture_clblast N COUNT multiplies two N×N matrices COUNT times, each time
 * with a matrix-vector product and an axpy. */
#include "../capture/harness.h"

#include <clblast_c.h>

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    size_t n = strtoul(argv[1], NULL, 10), count = strtoul(argv[2], NULL, 10);
    App app = app_open(0);
    cl_mem a = app_buffer(&app, 0, n * n, 1), b = app_buffer(&app, 0, n * n, 2);
    cl_mem c = app_buffer(&app, 0, n * n, 3), x = app_buffer(&app, 0, n, 4);
    cl_mem y = app_buffer(&app, 0, n, 5);
    for (size_t i = 0; i < count; i++) {
        CHECK(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, n, n, n,
                           1, a, 0, n, b, 0, n, 0, c, 0, n, &app.queue, NULL));
        CHECK(CLBlastSgemv(CLBlastLayoutRowMajor, CLBlastTransposeNo, n, n, 1, c, 0, n, x, 0, 1, 0,
                           y, 0, 1, &app.queue, NULL));
        CHECK(CLBlastSaxpy(n * n, 0.5F, a, 0, 1, c, 0, 1, &app.queue, NULL));
    }
    app_print(&app, "c", c);
    app_print(&app, "y", y);
    return 0;
}
