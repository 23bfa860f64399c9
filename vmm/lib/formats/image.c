#include "lib/formats/image.h"

#include "lib/base/descriptor.h"

void image_close(struct image *image)
{
    descriptor_close(&image->fd);
    free(image->source);
    string_list_free(&image->environment);
    string_list_free(&image->entrypoint);
    string_list_free(&image->command);
    free(image->user);
    free(image->folder);
}

void kernel_close(struct kernel *kernel)
{
    descriptor_close(&kernel->fd);
    descriptor_close(&kernel->initramfs);
    descriptor_close(&kernel->modules);
    free(kernel->release);
}
