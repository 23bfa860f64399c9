#include "host/snapshot/template.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/base/version.h"
#include "lib/formats/snapshot_file.h"

static int open_folder(struct error *error)
{
    AUTO_FREE char *cache = place_of_cache(error);
    AUTO_FREE char *path = cache ? path_join(cache, "templates") : NULL;
    return path ? private_folder_open(path, error) : -1;
}

static struct digest shape_of(const struct machine *machine, const struct kernel *kernel)
{
    AUTO_BUFFER struct buffer shape = {0};
    buffer_put_u32(&shape, machine->cpus);
    buffer_put_u32(&shape, machine->has_baseline_cpu);
    buffer_put_u64(&shape, machine->memory);
    buffer_put_string(&shape, machine->command_line);
    buffer_add_text(&shape, kernel->origin);
    for (uint32_t i = 0; i < machine->device_count; i++) {
        buffer_put_u32(&shape, machine->devices[i].kind);
        buffer_put_u32(&shape, machine->devices[i].read_only);
        buffer_put_string(&shape, machine->devices[i].name);
    }
    return digest_of(buffer_bytes(&shape), shape.length);
}

struct template template_for(const struct machine *machine, const struct kernel *kernel)
{
    struct error ignored;
    struct template template = {.folder = open_folder(&ignored)};
    struct utsname host = {0};
    struct stat agent = {0};
    uname(&host);
    fstat(kernel->initramfs, &agent);
    AUTO_FREE char *maker =
        heap_format(CORDON_VERSION " %d %s%s %ld %ld.%ld %s", SNAPSHOT_FORMAT, kernel->digest.hex,
                    kernel->modules_digest.hex, agent.st_size, agent.st_mtim.tv_sec,
                    agent.st_mtim.tv_nsec, host.release);
    template.maker = digest_of(maker, strlen(maker));
    snprintf(template.name, sizeof template.name, "%.24s", shape_of(machine, kernel).hex);
    return template;
}

void template_close(struct template *template)
{
    descriptor_close(&template->folder);
}

/* A stamp is a symlink's target, so it is made and read in one step. */
static char *stamp_name(const struct template *template)
{
    return heap_format("%s.stamp", template->name);
}

static char *stamp_of(const struct template *template, int file)
{
    struct stat status = {0};
    fstat(file, &status);
    return heap_format("%s-%s-%ld-%ld.%ld", template->name, template->maker.hex, status.st_size,
                       status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

int template_open(const struct template *template)
{
    AUTO_FREE char *name = stamp_name(template);
    AUTO_FREE char *stamp = read_link(template->folder, name);
    AUTO_CLOSE int file = stamp ? openat(template->folder, template->name,
                                         O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                                : -1;
    AUTO_FREE char *expected = stamp_of(template, file);
    return file >= 0 && strcmp(stamp, expected) == 0 ? descriptor_take(&file) : -1;
}

int template_begin(const struct template *template)
{
    return openat(template->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0400);
}

static void remove_files(const struct template *template)
{
    AUTO_FREE char *name = stamp_name(template);
    remove_tree(template->folder, name);
    remove_tree(template->folder, template->name);
}

void template_drop(const struct template *template, int file)
{
    struct stat status;
    if (fstat(file, &status) == 0 && status.st_nlink > 0)
        remove_files(template);
}

bool template_publish(const struct template *template, int file)
{
    remove_files(template);
    if (fsync(file) < 0 || !link_unnamed_file(file, template->folder, template->name))
        return false;
    AUTO_FREE char *name = stamp_name(template);
    AUTO_FREE char *stamp = stamp_of(template, file);
    return symlinkat(stamp, template->folder, name) == 0;
}

bool templates_remove_all(struct error *error)
{
    AUTO_CLOSE int folder = open_folder(error);
    return folder >= 0 &&
           (empty_folder(folder) || fail_errno(error, "cannot remove the templates"));
}
