#include "plate.h"

#include <math.h>

#include "stencil.h"

enum { ARMS = 5, SPOTS_PER_ARM = 20 };

static const double TURN = 6.283185307179586;

/* A bell curve at `distance` from its middle, by the shorter way round a plate `length` long. */
static double bell(double distance, int length, double variance)
{
    distance = remainder(distance, length);
    return exp(-distance * distance / (2 * variance));
}

/* A Gaussian spot stays Gaussian as it spreads, and the equation is linear, so the spots simply add up. */
void plate_exact(struct region region, int steps, double *out, int pitch)
{
    for (int spot = 0; spot < ARMS * SPOTS_PER_ARM; spot++) {
        double along = (spot / ARMS + 1.0) / SPOTS_PER_ARM;
        double angle = TURN * ((double)(spot % ARMS) / ARMS + 0.55 * along);
        double x = PLATE_COLUMNS * (0.5 + 0.43 * along * cos(angle));
        double y = PLATE_ROWS * (0.5 + 0.38 * along * sin(angle));
        double initial = pow(7 + 8 * along * (2 - along), 2);
        double variance = initial + 2 * DIFFUSION_NUMBER * steps;
        double height = (1.25 - along) * initial / variance;

        double across[PLATE_COLUMNS];
        for (int column = 0; column < region.columns; column++)
            across[column] = height * bell(region.left + column - x, PLATE_COLUMNS, variance);
        for (int row = 0; row < region.rows; row++) {
            double down = bell(region.top + row - y, PLATE_ROWS, variance);
            for (int column = 0; down > 1e-30 && column < region.columns; column++)
                out[row * pitch + column] += down * across[column];
        }
    }
}
