/* The two variables for the gateway's CA that are added to, and so are set in the guest. The
 * supervisor sets those that only name a file. */
#pragma once

#define GUEST_PYTHON_FOLDER "/etc/cordon/python"
#define GUEST_JAVA_STORE "/etc/cordon/cacerts"

/* Changes this process's environment, for each of those that is there. */
void trust_variables_set(void);
