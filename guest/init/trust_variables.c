#include "init/trust_variables.h"

#include <unistd.h>

#include "lib/base/heap.h"

/* What the task has asked for itself wins: Python takes the first folder, and Java the last word.
 */
void trust_variables_set(void)
{
    const char *folders = getenv("PYTHONPATH") ?: "", *options = getenv("JAVA_TOOL_OPTIONS") ?: "";
    AUTO_FREE char *python = heap_format("%s%s" GUEST_PYTHON_FOLDER, folders, *folders ? ":" : "");
    AUTO_FREE char *java = heap_format("-Djavax.net.ssl.trustStore=" GUEST_JAVA_STORE "%s%s",
                                       *options ? " " : "", options);
    if (access(GUEST_PYTHON_FOLDER, F_OK) == 0)
        setenv("PYTHONPATH", python, true);
    if (access(GUEST_JAVA_STORE, F_OK) == 0)
        setenv("JAVA_TOOL_OPTIONS", java, true);
}
