/* What the family onnx adds to a setup: the graph, and the fields that its inputs take. */
#ifndef DPT_TRAIN_IMPORTED_H
#define DPT_TRAIN_IMPORTED_H

#include "train/setup.h"

/* Points into the file. */
DPT_CHECKED dpt_error *dpt_imported_graph(const dpt_safetensors *file, dpt_bytes *stored);
/* Takes the graph from a checkpoint that has its data. */
DPT_CHECKED dpt_error *dpt_imported_open(const dpt_safetensors *file, dpt_setup *setup);

/* Gives one of the graph's further inputs its field. */
DPT_CHECKED dpt_error *dpt_imported_bind(dpt_setup *setup, int input, const dpt_field *field);
/* Once all are bound, checks the graph against them, and gives the shape of a sample's output. */
DPT_CHECKED dpt_error *dpt_imported_fit(dpt_setup *setup, dpt_shape *output);
/* Fails unless the set has the fields that the graph takes, with or without those of its loss. */
DPT_CHECKED dpt_error *dpt_imported_check_set(const dpt_setup *setup, const dpt_dataset *set,
                                              bool with_loss);

#endif
