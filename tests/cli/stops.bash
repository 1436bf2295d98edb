# Stop signals at seeded instants. Load it after helpers.

# Convolutions long enough for a signal to land in one. With AVX2, oneDNN gives the gradient of their
# weights to the kernels that a handler once corrupted.
wide_problem() {
    dpt-shard synth --samples 8 -o volumes volumes
    printf '%s\n' '[data]' 'train = volumes' 'transform = standardize_sample' \
        '[model]' 'family = resnet3d' 'block = basic' 'depths = 1' 'head = 64' '[loss]' 'name = mse' \
        '[train]' 'batch = 4' 'epochs = 1000000' '[checkpoint]' 'compression = none' \
        '[log]' 'every = 1' >wide.ini
    export ONEDNN_MAX_CPU_ISA=AVX2
}

# Until the program's first instruction, nothing can keep a signal from ending it.
heeds_signals() { [[ $(<"/proc/$1/comm") == dpt-train ]] && grep -q '^SigBlk:.*[4-7c-f]...$' "/proc/$1/status"; }

has_trained_past() { [[ -e run/metrics.jsonl ]] && (($(wc -l <run/metrics.jsonl) > $1)); }

# stop_often COUNT OPTION...: every third signal comes during the start. All exit 75, and the run ends
# with the bits of one that was never stopped.
stop_often() {
    local signals=(TERM INT USR1 USR2 HUP) stop lines steps
    RANDOM=18
    for ((stop = 0; stop < $1; stop++)); do
        lines=$(wc -l 2>/dev/null <run/metrics.jsonl || echo 0)
        env --default-signal=HUP "$DPT_BUILD/dpt-train" "${@:2}" -o run wide.ini 2>err 3>&- &
        trainer=$!
        until heeds_signals "$trainer"; do kill -0 "$trainer"; done
        ((stop % 3 == 0)) || eventually has_trained_past "$lines"
        sleep "0.$(printf %03d $((RANDOM % 120)))"
        kill -s "${signals[stop % 5]}" "$trainer"
        await_trainer 75
        grep -o 'stopped [a-z ]*' err >>reasons
    done
    steps=$(($(step_of run/last.ckpt) / 2 * 2 + 2))
    timeout 900 "$DPT_BUILD/dpt-train" "${@:2}" -o run wide.ini train.steps=$steps 2>err
    timeout 900 "$DPT_BUILD/dpt-train" "${@:2}" -o whole wide.ini train.steps=$steps 2>err
    same_run run whole
    echo "# $steps steps; $(sort reasons | uniq -c | xargs)" >&3
}
