#include "format/events.h"

#include <string.h>

/* Protocol buffers' keys: a field's number times 8, plus its wire type. */
enum {
    WALL_TIME = 1 << 3 | 1,
    STEP = 2 << 3 | 0,
    FILE_VERSION = 3 << 3 | 2,
    SUMMARY = 5 << 3 | 2,
    SESSION_LOG = 7 << 3 | 2,
    SUMMARY_VALUE = 1 << 3 | 2,
    VALUE_TAG = 1 << 3 | 2,
    SIMPLE_VALUE = 2 << 3 | 5,
    SESSION_STATUS = 1 << 3 | 0,
};
enum { SESSION_START = 1 };
enum { HEAD = 12, TAIL = 4, STEP_AT = 10 };

/* CRC-32C, which is not zlib's. */
static uint32_t masked_crc(const void *data, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= ((const uint8_t *)data)[i];
        for (int bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ (0x82F63B78U & -(crc & 1));
        }
    }
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xA282EAD8U;
}

static dpt_error *add_number(dpt_buffer *message, uint8_t key, uint64_t number)
{
    uint8_t bytes[11] = {key};
    size_t size = 1;
    for (; number >= 0x80; number >>= 7) {
        bytes[size++] = (uint8_t)(number | 0x80);
    }
    bytes[size++] = (uint8_t)number;
    return dpt_buffer_add(message, bytes, size);
}

static dpt_error *add_fixed(dpt_buffer *message, uint8_t key, const void *data, size_t size)
{
    DPT_TRY(dpt_buffer_add(message, &key, 1));
    return dpt_buffer_add(message, data, size);
}

static dpt_error *add_bytes(dpt_buffer *message, uint8_t key, const void *data, size_t size)
{
    DPT_TRY(add_number(message, key, size));
    return dpt_buffer_add(message, data, size);
}

static dpt_error *add_checked(dpt_buffer *records, const void *data, size_t size)
{
    uint32_t crc = masked_crc(data, size);
    DPT_TRY(dpt_buffer_add(records, data, size));
    return dpt_buffer_add(records, &crc, sizeof crc);
}

static dpt_error *add_event(dpt_buffer *records, dpt_moment moment, uint8_t key,
                            const void *content, size_t size)
{
    DPT_SCOPED_POOL(scratch);
    dpt_buffer event = {.pool = scratch};
    DPT_TRY(add_fixed(&event, WALL_TIME, &moment.wall_time, sizeof moment.wall_time));
    DPT_TRY(add_number(&event, STEP, (uint64_t)moment.step));
    DPT_TRY(add_bytes(&event, key, content, size));
    uint64_t length = event.size;
    DPT_TRY(add_checked(records, &length, sizeof length));
    return add_checked(records, event.data, event.size);
}

dpt_error *dpt_events_start(dpt_buffer *records, dpt_moment moment)
{
    static const char version[] = "brain.Event:2";
    static const uint8_t started[] = {SESSION_STATUS, SESSION_START};
    DPT_TRY(add_event(records, moment, FILE_VERSION, version, strlen(version)));
    return add_event(records, moment, SESSION_LOG, started, sizeof started);
}

dpt_error *dpt_events_scalar(dpt_buffer *records, dpt_moment moment, const char *tag, double value)
{
    DPT_SCOPED_POOL(scratch);
    dpt_buffer entry = {.pool = scratch};
    dpt_buffer summary = {.pool = scratch};
    float single = (float)value;
    DPT_TRY(add_bytes(&entry, VALUE_TAG, tag, strlen(tag)));
    DPT_TRY(add_fixed(&entry, SIMPLE_VALUE, &single, sizeof single));
    DPT_TRY(add_bytes(&summary, SUMMARY_VALUE, entry.data, entry.size));
    return add_event(records, moment, SUMMARY, summary.data, summary.size);
}

static bool is_checked(const uint8_t *data, size_t size)
{
    uint32_t crc = masked_crc(data, size);
    return memcmp(&crc, data + size, sizeof crc) == 0;
}

static uint64_t step_of(const uint8_t *event, size_t size)
{
    uint64_t step = 0;
    for (size_t i = 0; i < 9 && STEP_AT + i < size && (i == 0 || event[STEP_AT + i - 1] & 0x80);
         i++) {
        step |= (uint64_t)(event[STEP_AT + i] & 0x7F) << 7 * i;
    }
    return step;
}

static bool is_beyond(const uint8_t *event, size_t size, uint64_t step, const char *unwanted)
{
    if (unwanted && step_of(event, size) == step) {
        return memmem(event, size, unwanted, strlen(unwanted)) != NULL;
    }
    return step_of(event, size) > step;
}

size_t dpt_events_until(dpt_bytes file, int64_t step, const char *unwanted)
{
    size_t end = 0;
    while (file.size - end >= HEAD + TAIL) {
        const uint8_t *event = file.data + end + HEAD;
        uint64_t length;
        memcpy(&length, file.data + end, sizeof length);
        if (length > file.size - end - HEAD - TAIL || !is_checked(event, length) ||
            is_beyond(event, length, (uint64_t)step, unwanted)) {
            break;
        }
        end += HEAD + length + TAIL;
    }
    return end;
}
