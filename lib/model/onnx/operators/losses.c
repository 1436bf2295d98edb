/* Cross entropy within a graph, for a class of each sample or of each position in it. */
#include "model/onnx/terms.h"

/* With the option the scores are logits, and else logarithms of probabilities. */
static onnx_term cross_entropy(onnx_call *n)
{
    enum { MEAN, SUM, NONE };
    int reduction = onnx_choice(n, "reduction", "mean sum none");
    onnx_term scores = onnx_input_with(n, 0, 2);
    int axes = scores.shape.axes;
    dpt_shape shape = scores.shape;
    shape.size[1] = 1;
    scores = n->option ? onnx_log_softmax(n, scores, 1) : scores;
    if (n->node->n_output > 1) {
        n->outputs[1] = scores;
    }
    onnx_term targets = onnx_reshape(n, onnx_input(n, 1), shape);
    double ignored =
        onnx_read_attribute(n, "ignore_index") ? (double)onnx_integer(n, "ignore_index", 0) : NAN;
    onnx_term is_ignored = onnx_with(n, DPT_EQUAL, targets, ignored);
    onnx_term own =
        onnx_binary(n, DPT_EQUAL, targets, onnx_positions(n, scores.shape.size[1], 1, axes));
    onnx_term valid = onnx_add(n, onnx_fold(n, DPT_SUM, own, 1U << 1), is_ignored);
    own = onnx_gate(n, own, onnx_not(n, is_ignored));
    onnx_term weights = onnx_has_input(n, 2)
                            ? onnx_multiply(n, own, onnx_along(n, onnx_input(n, 2), 1, axes))
                            : own;
    onnx_term picked = onnx_multiply(n, onnx_gate(n, scores, own), weights);
    onnx_term losses = onnx_unary(n, DPT_NEGATE, onnx_fold(n, DPT_SUM, picked, 1U << 1));
    losses = onnx_spoil_unless(n, losses, valid);
    unsigned folded = reduction == NONE ? 1U << 1 : onnx_axes_from(0, axes);
    losses = onnx_fold(n, DPT_SUM, losses, folded);
    if (reduction == MEAN) {
        losses = onnx_binary(n, DPT_DIVIDE, losses, onnx_fold(n, DPT_SUM, weights, folded));
    }
    return onnx_squeeze(n, losses, folded);
}

const onnx_operator onnx_loss_operators[] = {
    {"NegativeLogLikelihoodLoss", cross_entropy, false},
    {"SoftmaxCrossEntropyLoss", cross_entropy, true},
    {0},
};
