#!/usr/bin/env bats
# The manual covers what the tools offer.
load helpers

manual=$BATS_TEST_DIRNAME/../../man

@test "every command and option is in its manual page" {
    checked=0
    for tool in dpt-shard dpt-train dpt-eval dpt-ckpt; do
        commands=$("$tool" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
        for command in ${commands:---}; do
            [[ $command == -- ]] || grep -Eq "Cm (.* )?$command\b" "$manual/$tool.1"
            for option in $("$tool" "${command/#--/--help}" --help | sed -n 's/^  .\{4\}--\([a-z0-9-]*\).*/\1/p'); do
                echo "$tool $command --$option"
                grep -Eq "Fl -$option( |$)" "$manual/$tool.1"
                checked=$((checked + 1))
            done
        done
    done
    ((checked > 50))
}

@test "dpt-recipe(5) has exactly the keys that there are" {
    keys=$(dpt-train --help | grep -Eo '^  [a-z]+\.[a-z_]+' | xargs -n1 | sort)
    [[ $keys == *optimizer.lr* ]]
    same "$(grep '^.It Cm' "$manual/dpt-recipe.5" | grep -Eo '[a-z]+\.[a-z_]+' | sort)" "$keys"
}

@test "the example in dpt-recipe(5) trains" {
    sed -n '/^.Bd -literal/,/^.Ed/p' "$manual/dpt-recipe.5" | grep -v '^\.' >example.ini
    dpt-shard synth --samples 600 jets | dpt-shard split --valid 0.2 -o jets
    same "$(dpt-train example.ini)" runs/example/best.ckpt
}
