/* Stands in for libFuzzer: runs each file that is named, once, and then lists the milestones that
 * none of them reached. */
#include <fcntl.h>
#include <stdio.h>

#include "fuzz.h"
#include "lib/base/descriptor.h"

extern const char *first_milestone[] __asm__("__start_milestones");
extern const char *end_of_milestones[] __asm__("__stop_milestones");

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
    for (const char **milestone = first_milestone; milestone < end_of_milestones; milestone++)
        if (*milestone)
            printf("not reached: %s\n", *milestone);
    return count < 2;
}
