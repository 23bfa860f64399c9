#include <fcntl.h>
#include <unistd.h>

#include "host/images/image.h"
#include "host/images/store.h"
#include "host/images/store_writer.h"
#include "lib/base/descriptor.h"
#include "support.h"

static void enter_store(void)
{
    enter_scratch_folder();
    setenv("CORDON_HOME", "home", 1);
}

TestSuite(image_store, .init = enter_store, .fini = leave_scratch_folder);

/* Returns the blob's path. */
static char *store_image(const char *content)
{
    STORE_WORK(work);
    struct error error;
    json_auto_t *record =
        json_pack("{si ss ss si ss s[s] s[ss] s[s] ss ss}", "format", STORE_FORMAT, "name",
                  "app:latest", "sha256", digest_of(content, strlen(content)).hex, "size",
                  (int)strlen(content), "source", "a test", "env", "A=b", "entrypoint", "e", "",
                  "cmd", "c", "user", "dev", "workdir", "/work");
    cr_assert(store_work_begin(&work, &error), "%s", error.message);
    AUTO_CLOSE int blob = store_create_blob(&work, &error);
    cr_assert(write_all(blob, content, strlen(content)) && store_commit(&work, record, &error));
    return store_blob_path(work.store, record);
}

Test(image_store, an_image_opens_read_only_with_all_its_settings)
{
    __attribute__((cleanup(image_close))) struct image image = NO_IMAGE;
    struct error error;
    free(store_image("content"));
    cr_assert(image_open(&image, "app", &error), "%s", error.message);
    cr_assert((fcntl(image.fd, F_GETFL) & O_ACCMODE) == O_RDONLY);
    AUTO_FREE char *all =
        heap_format("%s|%s|%s|%zu|%s|%s|%s", image.source, image.environment.items[0],
                    image.entrypoint.items[0], image.entrypoint.count, image.command.items[0],
                    image.user, image.folder);
    cr_assert(strcmp(all, "a test|A=b|e|2|c|dev|/work") == 0, "%s", all);
    cr_assert(strcmp(image.digest.hex, digest_of("content", 7).hex) == 0);
}

Test(image_store, a_missing_blob_is_not_taken_for_a_missing_name)
{
    __attribute__((cleanup(image_close))) struct image image = NO_IMAGE;
    struct error error;
    AUTO_FREE char *blob = store_image("content");
    cr_assert(unlink(blob) == 0 && !image_open(&image, "app", &error));
    assert_contains(error.message, "import or pull app:latest again");
}

Test(image_store, pruning_takes_only_what_has_no_owner)
{
    STORE_WORK(running);
    struct error error;
    uint64_t freed = 0;
    cr_assert(image_prune(&freed, &error) && freed == 0 && access("home", F_OK) < 0);
    AUTO_FREE char *blob = store_image("content");
    cr_assert(store_work_begin(&running, &error));
    put_file("home/images/work/crashed/layout/blob", "12345");
    put_file("home/images/blobs/nameless.squashfs", "123");
    cr_assert(image_prune(&freed, &error) && freed == 8);
    cr_assert(access("home/images/work/crashed", F_OK) < 0);
    cr_assert(access(blob, F_OK) == 0 && access(running.path, F_OK) == 0);
}
