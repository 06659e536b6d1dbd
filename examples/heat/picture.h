/* Draws temperatures as a PNG file, with no library. */
#ifndef PICTURE_H
#define PICTURE_H

#include <stdbool.h>

/* Draws 0 as night blue and `peak` as white heat. On failure gives false, with errno set. */
bool picture_write(const char *path, const double *cells, int rows, int columns, double peak);

#endif
