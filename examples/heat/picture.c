#include "picture.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>

static const uint8_t SHADES[][3] = {
    {10, 12, 36}, {44, 24, 96}, {122, 36, 126}, {204, 62, 100}, {248, 130, 62},
    {253, 204, 98}, {255, 252, 226},
};
enum { LAST_SHADE = sizeof SHADES / sizeof *SHADES - 1, CONTOURS = 12 };

/* From 0 to 1, on a scale that brings out the cool fringes. */
static double level(double temperature, double peak)
{
    return sqrt(fmin(fmax(temperature / peak, 0), 1));
}

/* `slope` is the change of level from one pixel to the next, which keeps contour lines one pixel wide. */
static void paint(uint8_t *pixel, double level, double slope)
{
    int shade = fmin(level * LAST_SHADE, LAST_SHADE - 1);
    double blend = level * LAST_SHADE - shade;
    double pixels_to_contour = fabs(remainder(level * CONTOURS - 0.5, 1)) / (slope * CONTOURS + 1e-12);
    double gleam = 0.22 * fmax(1 - pixels_to_contour, 0);
    for (int channel = 0; channel < 3; channel++) {
        double colour = (1 - blend) * SHADES[shade][channel] + blend * SHADES[shade + 1][channel];
        pixel[channel] = lround(colour + gleam * (255 - colour));
    }
}

/* A PNG file is a run of chunks: length, name, data, and a checksum of name and data. */
struct png {
    FILE *file;
    uint32_t crc;
};

static void put(struct png *png, const void *bytes, size_t length)
{
    fwrite(bytes, 1, length, png->file);
    for (size_t i = 0; i < length; i++) {
        png->crc ^= ((const uint8_t *)bytes)[i];
        for (int bit = 0; bit < 8; bit++)
            png->crc = (png->crc >> 1) ^ (png->crc & 1 ? 0xedb88320 : 0);
    }
}

static void put_word(struct png *png, uint32_t word)
{
    put(png, (uint8_t[]){word >> 24, word >> 16, word >> 8, word}, 4);
}

static void begin_chunk(struct png *png, const char *name, uint32_t length)
{
    put_word(png, length);
    png->crc = UINT32_MAX;
    put(png, name, 4);
}

static void end_chunk(struct png *png)
{
    put_word(png, ~png->crc);
}

/* The pixels are a zlib stream, here with one uncompressed block for each row. */
static void put_pixels(struct png *png, const double *cells, int rows, int columns, double peak)
{
    uint16_t length = 1 + 3 * columns, complement = ~length;
    uint8_t line[length];
    uint32_t sum = 1, sum_of_sums = 0;
    begin_chunk(png, "IDAT", 2 + rows * (5 + length) + 4);
    put(png, "\x78\x01", 2);
    for (int row = 0; row < rows; row++) {
        line[0] = 0; /* no filter */
        for (int column = 0; column < columns; column++) {
            double here = level(cells[row * columns + column], peak);
            double right = level(cells[row * columns + (column + 1) % columns], peak);
            double below = level(cells[(row + 1) % rows * columns + column], peak);
            paint(&line[1 + 3 * column], here, hypot(right - here, below - here));
        }
        put(png, (uint8_t[]){row == rows - 1, length, length >> 8, complement, complement >> 8}, 5);
        put(png, line, length);
        for (int i = 0; i < length; i++) {
            sum = (sum + line[i]) % 65521;
            sum_of_sums = (sum_of_sums + sum) % 65521;
        }
    }
    put_word(png, sum_of_sums << 16 | sum);
    end_chunk(png);
}

bool picture_write(const char *path, const double *cells, int rows, int columns, double peak)
{
    struct png png = {fopen(path, "wb"), 0};
    if (!png.file)
        return false;
    put(&png, "\x89PNG\r\n\x1a\n", 8);
    begin_chunk(&png, "IHDR", 13);
    put_word(&png, columns);
    put_word(&png, rows);
    put(&png, (uint8_t[]){8, 2, 0, 0, 0}, 5); /* 8-bit RGB, not interlaced */
    end_chunk(&png);
    put_pixels(&png, cells, rows, columns, peak);
    begin_chunk(&png, "IEND", 0);
    end_chunk(&png);
    bool written = !ferror(png.file);
    return fclose(png.file) == 0 && written;
}
