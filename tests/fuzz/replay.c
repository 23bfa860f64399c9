/* Stands in for libFuzzer: runs each file that is named, once. */
#include <fcntl.h>
#include <stdio.h>

#include "fuzz.h"

int main(int count, char **arguments)
{
    LLVMFuzzerInitialize(&count, &arguments);
    for (int i = 1; i < count; i++) {
        AUTO_BUFFER struct buffer file = {0};
        printf("%s\n", arguments[i]);
        fflush(stdout);
        if (!read_file(AT_FDCWD, arguments[i], SIZE_MAX / 2, &file)) {
            perror(arguments[i]);
            return 1;
        }
        /* With no room to spare, so that a read past its end is seen. */
        AUTO_FREE uint8_t *input = heap_resize(NULL, file.length);
        memcpy(input, buffer_bytes(&file), file.length);
        LLVMFuzzerTestOneInput(input, file.length);
    }
    return count < 2;
}
