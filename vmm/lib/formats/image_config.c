#include "lib/formats/image_config.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"

static const char *const settings[][2] = {
    {"env", "Env"},     {"entrypoint", "Entrypoint"}, {"cmd", "Cmd"},         {"user", "User"},
    {"shell", "Shell"}, {"workdir", "WorkingDir"},    {"onbuild", "OnBuild"},
};

static json_int_t nanoseconds(const json_t *check, const char *key)
{
    return json_integer_value(json_object_get(check, key)) * MILLISECOND;
}

json_t *image_config_of(const json_t *record)
{
    json_t *config = json_object();
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        json_t *value = json_object_get(record, settings[i][0]);
        if (json_is_string(value) || json_array_size(value) > 0)
            json_object_set(config, settings[i][1], value);
    }
    const json_t *check = json_object_get(record, "healthcheck");
    if (json_is_object(check))
        json_object_set_new(config, "Healthcheck",
                            json_pack("{sO sI sI sI sO}", "Test", json_object_get(check, "test"),
                                      "Interval", nanoseconds(check, "interval_ms"), "Timeout",
                                      nanoseconds(check, "timeout_ms"), "StartPeriod",
                                      nanoseconds(check, "start_period_ms"), "Retries",
                                      json_object_get(check, "retries")));
    return config;
}
