#!/usr/bin/env bats
# Learning. The tests on public data take its directory from DPT_DATA.
load helpers

recipes=$BATS_TEST_DIRNAME/../recipes

needs_data() {
    [[ -n ${DPT_DATA:-} ]] || skip "DPT_DATA does not name the public data"
    needs_package HDF5 MPI
}

total() { dpt-shard pack "x=$1" | dpt-shard dump --field x | tail -n +2 | tr , '\n' | jq -s add; }

@test "the installed recipes learn their synthetic sets" {
    dpt-shard synth --samples 4000 jets | dpt-shard split --valid 0.2 -o jets
    dpt-eval "$(dpt-train "$BATS_TEST_DIRNAME/../../share/recipes/jets.ini")" jets/valid |
        holds '.accuracy > 0.8'
    dpt-shard synth --samples 400 -o cells cells
    last=$(dpt-train "$BATS_TEST_DIRNAME/../../share/recipes/cells.ini" train.batch=40)
    dpt-eval "$last" cells | holds '.ari > 0.8'
}

@test "public cells: the embedding separates the cell types" {
    needs_data
    file=$DPT_DATA/cells/worm_neurons.h5ad
    dpt-shard pack -o cells "x=$file" "label=$file:obs/cell_type"
    best=$(dpt-train -n 2 "$recipes/learn-cells.ini")
    dpt-eval "$best" cells | tee one.json | holds '.ari >= 0.35'
    dpt-eval -n 3 "$best" cells | cmp - one.json
    echo "# $(cat one.json)" >&3
}

@test "public jets: the classifier beats the one-feature rule" {
    needs_data
    file=$DPT_DATA/jets/ttbar_jets.h5
    dpt-shard pack "x=$file:features" "y=$file:label" | dpt-shard split --valid 0.2 -o jets
    best=$(dpt-train -n 2 "$recipes/learn-jets.ini")
    dpt-eval "$best" jets/valid | tee one.json | holds '.accuracy >= 0.70'
    dpt-eval -n 3 "$best" jets/valid | cmp - one.json
    echo "# $(cat one.json)" >&3
}

@test "public format samples have their published sums" {
    needs_data
    for name in v2.h5 v2_mtx; do same "$(total "$DPT_DATA/formats/10x/$name")" 12; done
    for name in v3.h5 v3_mtx; do same "$(total "$DPT_DATA/formats/10x/$name")" 41549; done
    for file in "$DPT_DATA"/formats/npy/example_*; do same "$(total "$file")" 276; done
}
