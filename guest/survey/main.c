/* Usage: cordon-survey [HOST PORT HEX]... */
#include <stdio.h>

#include "survey/survey.h"

int main(int argc, char **argv)
{
    struct error error;
    if (!survey_machine(&error) || !survey_addresses(&error)) {
        printf("error %s\n", error.message);
        return 1;
    }
    for (int i = 1; i + 2 < argc; i += 3)
        survey_attempt(argv[i], argv[i + 1], argv[i + 2]);
    return 0;
}
