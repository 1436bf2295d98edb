#!/usr/bin/env bats
# The files that dpt-shard pack reads. tests/peer has those that NumPy, h5py and AnnData write.
load helpers

packed() { dpt-shard pack "$@" | dpt-shard dump; }

@test "a table reads the same however it was saved" {
    needs_package LIBCSV
    printf 'name,a,b,y\n"Ng, A",1,2.5,dog\n007,-3,4e2,cat\n' >plain.csv
    printf '\xef\xbb\xbfname,a,b,y\r\n"Ng, A", 1 ,"2.5",dog\r\n\r\n007,-3,400,cat' >windows.csv
    printf 'sep=;\nname;a;b;y\nNg, A;1;2,5;dog\n007;-3;400,0;cat\n' >european.csv
    printf 'name\ta\tb\ty\nNg, A\t1\t2.5\tdog\n007\t-3\t400\tcat\n' | gzip >tabs.tsv.gz
    for file in plain.csv windows.csv european.csv tabs.tsv.gz; do
        same "$(packed "id=$file:name" "x=$file:a..b" "y=$file:y")" \
            $'id,a,b,y\n"Ng, A",1,2.5,dog\n007,-3,400,cat'
    done
    dpt-shard pack y=plain.csv:y | dpt-shard info --json | holds '.fields.y.classes == ["cat", "dog"]'
}

@test "a table without a header keeps its first row" {
    needs_package LIBCSV
    printf '0.5,7\n1.5,8\n' >t.csv
    printf '5.0e-01 7\n1.5e+00 8\n' >t.txt
    for file in t.csv t.txt; do
        same "$(packed "x=$file:1" "y=$file:2")" $'x,y\n0.5,7\n1.5,8'
    done
}

@test "a table's faults are named with their place" {
    needs_package LIBCSV
    printf 'age,dose\n1,2\n3,4 mg\n' >unit.csv
    refuses 1 "unit.csv: line 3, column dose: '4 mg' is not a number" dpt-shard pack -o a x=unit.csv:age,dose
    refuses 1 "did you mean 'dose'" dpt-shard pack -o a x=unit.csv:dsoe
    refuses 1 "it has age, dose" dpt-shard pack -o a x=unit.csv
    printf 'a,b\n1,2\n3\n' >short.csv
    refuses 1 "line 3 has 1 cell where the first row has 2" dpt-shard pack -o a x=short.csv:a
    printf 'a;b\n1,234;2.5\n' >mixed.csv
    refuses 1 "thousands separators" dpt-shard pack -o a x=mixed.csv:a,b
    [[ ! -e a ]]
}

@test "missing values are counted, filled or kept" {
    needs_package LIBCSV
    printf 'a,b\n1,NA\n,4\n5,6\n' >t.csv
    refuses 1 "x has 2 missing or infinite values, the first in sample 1 of t.csv" \
        dpt-shard pack -o a x=t.csv:a,b
    same "$(packed --fill -1 x=t.csv:a,b)" $'a,b\n1,-1\n-1,4\n5,6'
    dpt-shard pack --fill nan x=t.csv:a,b | dpt-shard info --json | holds '.fields.x.missing == 2'
}

@test "fields of different lengths, and missing or damaged files, leave nothing" {
    dpt-shard synth --samples 5 jets | dpt-shard dump -o x.npy
    dpt-shard synth --samples 4 jets | dpt-shard dump --field y -o y.npy
    mkdir out
    refuses 1 "x has 5 samples (x.npy) but y has 4 (y.npy)" dpt-shard pack -o out/a x=x.npy y=y.npy
    refuses 1 "gone.npy: cannot open it: No such file" dpt-shard pack -o out/a x=gone.npy
    head -c -3 x.npy >short.npy
    refuses 1 "short.npy: cut short" dpt-shard pack -o out/a x=short.npy
    same "$(ls -A out)" ""
}

@test "a 10x matrix is turned to cells by genes" {
    mkdir tenx
    printf 'AAC-1\nAAG-1\n' | gzip >tenx/barcodes.tsv.gz
    printf 'E1\tCD4\tGene\nE2\tCD8\tGene\nE3\tCD4\tGene\n' | gzip >tenx/features.tsv.gz
    printf '%%%%MatrixMarket matrix coordinate integer general\n%%\n3 2 3\n3 2 7\n1 1 5\n2 2 1\n' \
        >tenx/matrix.mtx
    same "$(packed x=tenx)" $'CD4,CD8,CD4-1,id\n5,0,0,AAC-1\n0,1,7,AAG-1'
    if grep -q "define HAVE_LIBCSV" "$DPT_BUILD/config.h"; then
        printf 'barcode,kind\nAAG-1,B\nAAC-1,T\n' >turned.csv
        refuses 1 "'AAG-1' is sample 2 of tenx but sample 1 of turned.csv" \
            dpt-shard pack -o a x=tenx label=turned.csv:kind
    fi
    sed -i 's/^3 2 7/4 2 7/' tenx/matrix.mtx
    refuses 1 "matrix.mtx: line 4" dpt-shard pack -o a x=tenx
}

@test "an HDF5 file gives the array that is named" {
    needs_package HDF5
    command -v h5import >/dev/null || lacking "h5import is not installed"
    echo 1 2 3 4 5 6.5 >x.txt
    echo 1 0 >y.txt
    h5import x.txt -dims 2,3 -path jets/features -type TEXTFP -size 32 \
        y.txt -dims 2 -path jets/label -type TEXTIN -size 32 -o f.h5
    same "$(packed x=f.h5:jets/features y=f.h5:/jets/label)" $'x_0,x_1,x_2,y\n1,2,3,1\n4,5,6.5,0'
    refuses 1 "it has jets/features, jets/label" dpt-shard pack -o a x=f.h5
    refuses 1 "did you mean 'jets/label'" dpt-shard pack -o a x=f.h5:jets/labels
    head -c 1500 f.h5 >short.h5
    refuses 1 "short.h5: HDF5 cannot read it" dpt-shard pack -o a x=short.h5:jets/label
}
