#include "exercises/exercise.h"

void print_value(const char *label, uint64_t number)
{
    print(label);
    print(" ");
    print_number(number);
    print("\n");
}

int program_run(const char *word)
{
    const struct exercise *lists[] = {device_exercises, fault_exercises, lie_exercises, NULL};
    for (size_t i = 0; lists[i]; i++) {
        for (const struct exercise *exercise = lists[i]; exercise->name; exercise++) {
            if (strcmp(exercise->name, word) == 0) {
                exercise->run();
                return 0;
            }
        }
    }
    return 127;
}
