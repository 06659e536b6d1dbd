/* The problem: a spiral of hot spots on a plate whose opposite edges are joined. */
#ifndef PLATE_H
#define PLATE_H

enum { PLATE_ROWS = 600, PLATE_COLUMNS = 1000 };

struct region {
    int top, left, rows, columns;
};

/* Adds the exact temperatures of `region` after `steps` to `out`, whose rows are `pitch` cells apart. */
void plate_exact(struct region region, int steps, double *out, int pitch);

#endif
