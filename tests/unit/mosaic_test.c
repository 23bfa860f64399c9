#include <criterion/criterion.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/heap.h"
#include "lib/formats/mosaic_making.h"
#include "support.h"

enum { SIZE = 1 << 16 };

static void assert_reads_as(int bundle, const uint8_t *expected)
{
    static uint8_t found[SIZE];
    AUTO_MOSAIC struct mosaic opened = {0};
    cr_assert(mosaic_open(&opened, bundle) && mosaic_read(&opened, found, SIZE, 0));
    cr_assert(memcmp(found, expected, SIZE) == 0);
}

Test(mosaic, a_thousand_layers_read_as_they_were_laid_and_leave_earlier_bundles_alone)
{
    static uint8_t model[SIZE], earlier[SIZE];
    AUTO_MOSAIC struct mosaic mosaic = {.size = SIZE};
    AUTO_CLOSE int last = -1;
    for (int round = 1; round <= 1000; round++) {
        AUTO_CLOSE int layer = memory_file("", 0);
        struct piece pieces[2];
        cr_assert(ftruncate(layer, SIZE) == 0);
        for (size_t i = 0; i < 2; i++) {
            uint64_t size = 1 + random_below(round % 300 ? 200 : 20000);
            uint64_t at = i * SIZE / 2 + random_below(SIZE / 2 - size);
            pieces[i] = (struct piece){.offset = at, .size = size};
            memset(model + at, round % 7, size);
            cr_assert(write_all_at(layer, model + at, size, at));
        }
        cr_assert(mosaic_lay(&mosaic, layer, pieces, 2) && mosaic_is_sound(&mosaic));
        if (last >= 0)
            assert_reads_as(last, earlier);
        descriptor_close(&last);
        assert_reads_as(last = mosaic_bundle(&mosaic), model);
        memcpy(earlier, model, SIZE);
    }
}
