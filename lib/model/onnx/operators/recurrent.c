/* RNN, GRU and LSTM, unrolled. The inputs of all positions go through one product. */
#include "model/onnx/terms.h"

enum { PLAIN = 1, GRU = 3, LSTM = 4 }; /* by their gates */
enum { X, WEIGHTS, RECURRENT, BIASES, LENGTHS, FIRST_HIDDEN, FIRST_CELL, PEEPHOLES };
enum { FORWARD, REVERSE, BOTH };
enum { HIDDEN, CELL, STATES };

static const dpt_permutation first_two_swapped = {{1, 0, 2, 3, 4, 5, 6, 7}};

/* One direction of a layer. */
struct cells {
    int64_t width;
    dpt_function functions[3];
    bool resets_after;
    onnx_term recurrent, recurrent_bias, peepholes;
    onnx_term states[STATES];
};

static onnx_term pick(onnx_call *n, onnx_term x, int64_t position)
{
    return onnx_squeeze(n, onnx_slice(n, x, 0, (dpt_range){position, 1}), 1);
}

static onnx_term gates_of(onnx_call *n, const struct cells *c, onnx_term x, int first, int count)
{
    return onnx_slice(n, x, x.shape.axes - 1, (dpt_range){first * c->width, count * c->width});
}

static onnx_term gate_of(onnx_call *n, const struct cells *c, onnx_term x, int number)
{
    return gates_of(n, c, x, number, 1);
}

static void step_gru(onnx_call *n, struct cells *c, onnx_term driven)
{
    onnx_term hidden = c->states[HIDDEN];
    onnx_term matrix = c->resets_after ? c->recurrent : gates_of(n, c, c->recurrent, 0, 2);
    onnx_term fed_back = onnx_matmul(n, hidden, matrix);
    onnx_term gates = gates_of(n, c, driven, 0, 2);
    gates = onnx_unary(n, c->functions[0], onnx_add(n, gates, gates_of(n, c, fed_back, 0, 2)));
    onnx_term update = gate_of(n, c, gates, 0);
    onnx_term reset = gate_of(n, c, gates, 1);
    onnx_term fresh = gate_of(n, c, driven, 2);
    if (c->resets_after) {
        fed_back = onnx_add(n, gate_of(n, c, fed_back, 2), c->recurrent_bias);
        fed_back = onnx_multiply(n, fed_back, reset);
    } else {
        matrix = gate_of(n, c, c->recurrent, 2);
        fed_back = onnx_matmul(n, onnx_multiply(n, hidden, reset), matrix);
    }
    fresh = onnx_unary(n, c->functions[1], onnx_add(n, fresh, fed_back));
    c->states[HIDDEN] =
        onnx_add(n, fresh, onnx_multiply(n, update, onnx_subtract(n, hidden, fresh)));
}

static onnx_term open_gate(onnx_call *n, const struct cells *c, const onnx_term *sums, int number)
{
    onnx_term sum = sums[number];
    if (onnx_is_given(c->peepholes)) {
        sum = onnx_add(n, sum,
                       onnx_multiply(n, c->states[CELL], gate_of(n, c, c->peepholes, number)));
    }
    return onnx_unary(n, c->functions[0], sum);
}

static void step_lstm(onnx_call *n, struct cells *c, onnx_term driven)
{
    enum { IN, OUT, FORGET, FRESH };
    onnx_term all = onnx_add(n, driven, onnx_matmul(n, c->states[HIDDEN], c->recurrent));
    onnx_term sums[LSTM];
    for (int i = 0; i < LSTM; i++) {
        sums[i] = gate_of(n, c, all, i);
    }
    onnx_term fresh = onnx_unary(n, c->functions[1], sums[FRESH]);
    fresh = onnx_multiply(n, fresh, open_gate(n, c, sums, IN));
    c->states[CELL] =
        onnx_add(n, fresh, onnx_multiply(n, c->states[CELL], open_gate(n, c, sums, FORGET)));
    onnx_term shown = onnx_unary(n, c->functions[2], c->states[CELL]);
    c->states[HIDDEN] = onnx_multiply(n, shown, open_gate(n, c, sums, OUT));
}

static void step_plain(onnx_call *n, struct cells *c, onnx_term driven)
{
    onnx_term sum = onnx_add(n, driven, onnx_matmul(n, c->states[HIDDEN], c->recurrent));
    c->states[HIDDEN] = onnx_unary(n, c->functions[0], sum);
}

/* An input that must have this shape, which starts with the directions; or zeros. */
static onnx_term part_of(onnx_call *n, size_t input, int64_t direction, dpt_shape shape)
{
    if (!onnx_has_input(n, input)) {
        return onnx_broadcast(n, onnx_number(n, 0), dpt_shape_drop_first(shape));
    }
    onnx_term x = onnx_input_with(n, input, 2);
    if ((input == FIRST_HIDDEN || input == FIRST_CELL) && onnx_integer(n, "layout", 0)) {
        x = onnx_transpose(n, x, first_two_swapped);
    }
    onnx_require_fit(n, dpt_shape_equal(x.shape, shape), "input %zu has shape %s, and not %s",
                     input + 1, dpt_shape_phrase(x.shape).text, dpt_shape_phrase(shape).text);
    return pick(n, x, direction);
}

static void read_functions(onnx_call *n, int64_t direction, struct cells *c)
{
    static const dpt_function known[] = {DPT_SIGMOID, DPT_TANH, DPT_RELU};
    const Onnx__Attribute *names = onnx_read_attribute(n, "activations");
    size_t count = n->option == PLAIN ? 1 : (size_t)n->option - 1;
    for (size_t i = 0; i < count; i++) {
        size_t place = (size_t)direction * count + i;
        c->functions[i] =
            names && place < names->n_strings
                ? known[onnx_word_among(n, names->strings[place], "Sigmoid Tanh Relu")]
                : known[i > 0 || n->option == PLAIN];
    }
}

/* Returns what the inputs add to the gates, as positions x samples x gates. */
static onnx_term prepare(onnx_call *n, onnx_term x, int64_t direction, int64_t directions,
                         struct cells *c)
{
    int64_t width = onnx_input_with(n, RECURRENT, 3).shape.size[2];
    int64_t gates = n->option * width;
    *c = (struct cells){.width = width,
                        .resets_after =
                            n->option == GRU && onnx_integer(n, "linear_before_reset", 0)};
    onnx_require(n, onnx_integer(n, "hidden_size", width) == width, "its hidden_size is wrong");
    read_functions(n, direction, c);
    c->recurrent = part_of(n, RECURRENT, direction, DPT_SHAPE(directions, gates, width));
    c->recurrent = onnx_transpose(n, c->recurrent, first_two_swapped);
    for (size_t i = 0; i < STATES; i++) {
        c->states[i] =
            part_of(n, FIRST_HIDDEN + i, direction, DPT_SHAPE(directions, x.shape.size[1], width));
    }
    if (onnx_has_input(n, PEEPHOLES)) {
        c->peepholes = part_of(n, PEEPHOLES, direction, DPT_SHAPE(directions, 3 * width));
    }
    onnx_term biases = part_of(n, BIASES, direction, DPT_SHAPE(directions, 2 * gates));
    onnx_term second = gates_of(n, c, biases, n->option, n->option);
    if (c->resets_after) { /* so the third gate's is added before the reset, and not here */
        c->recurrent_bias = gate_of(n, c, second, 2);
        second = gates_of(n, c, gates_of(n, c, second, 0, 2), 0, 3);
    }
    biases = onnx_add(n, second, gates_of(n, c, biases, 0, n->option));
    onnx_term weights =
        part_of(n, WEIGHTS, direction, DPT_SHAPE(directions, gates, x.shape.size[2]));
    return onnx_add(n, onnx_matmul(n, x, onnx_transpose(n, weights, first_two_swapped)), biases);
}

/* Beyond its length a sample keeps its states, and its output is 0. */
static onnx_term advance(onnx_call *n, struct cells *c, onnx_term driven, int64_t position)
{
    struct cells before = *c;
    (n->option == LSTM ? step_lstm : n->option == GRU ? step_gru : step_plain)(n, c, driven);
    if (!onnx_has_input(n, LENGTHS)) {
        return c->states[HIDDEN];
    }
    onnx_term lengths = onnx_reshape(n, onnx_input(n, LENGTHS), DPT_SHAPE(driven.shape.size[0], 1));
    onnx_term goes_on = onnx_with(n, DPT_GREATER, lengths, (double)position);
    for (int i = 0; i < STATES; i++) {
        c->states[i] = onnx_where(n, goes_on, c->states[i], before.states[i]);
    }
    return onnx_gate(n, c->states[HIDDEN], goes_on);
}

static onnx_term stack(onnx_call *n, onnx_term *parts, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        parts[i] = onnx_reshape(n, parts[i], dpt_shape_prepend(1, parts[i].shape));
    }
    return onnx_join(n, parts, count, 0);
}

static onnx_term recur(onnx_call *n)
{
    enum { LONGEST = 1 << 16 };
    bool samples_first = onnx_integer(n, "layout", 0);
    int way = onnx_choice(n, "direction", "forward reverse bidirectional");
    int64_t directions = way == BOTH ? 2 : 1;
    onnx_term x = onnx_input_with(n, X, 3);
    x = samples_first ? onnx_transpose(n, x, first_two_swapped) : x;
    int64_t length = x.shape.size[0];
    onnx_require(n, x.shape.axes == 3 && length > 0 && length <= LONGEST,
                 "it takes sequences of 1 to %d vectors", LONGEST);
    onnx_require(n, !onnx_integer(n, "input_forget", 0), "dpt lacks its attribute input_forget");
    n->crossed = 1U << samples_first;
    x = onnx_relaid(n, x, DPT_UNPERMUTED);
    onnx_term *outputs = NULL;
    onnx_term results[1 + STATES][2];
    onnx_try(n, DPT_NEW(n->pool, outputs, length));
    for (int64_t direction = 0; direction < directions; direction++) {
        struct cells c;
        onnx_term driven = prepare(n, x, direction, directions, &c);
        for (int64_t i = 0; i < length; i++) {
            int64_t position = way == REVERSE || direction == 1 ? length - 1 - i : i;
            outputs[position] = advance(n, &c, pick(n, driven, position), position);
        }
        results[0][direction] = stack(n, outputs, length);
        results[1 + HIDDEN][direction] = c.states[HIDDEN];
        results[1 + CELL][direction] = c.states[CELL];
    }
    for (size_t i = 1; i < n->node->n_output && i <= (n->option == LSTM ? 2 : 1); i++) {
        n->outputs[i] = onnx_transpose(n, stack(n, results[i], directions),
                                       samples_first ? first_two_swapped : DPT_UNPERMUTED);
    }
    return onnx_transpose(n, stack(n, results[0], directions),
                          samples_first ? (dpt_permutation){{2, 1, 0, 3, 4, 5, 6, 7}}
                                        : first_two_swapped);
}

const onnx_operator onnx_recurrent_operators[] = {
    {"GRU", recur, GRU},
    {"LSTM", recur, LSTM},
    {"RNN", recur, PLAIN},
    {0},
};
