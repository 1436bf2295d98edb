# In a checkout each small.ini links to its recipe in share/; an installed example has a copy.
workloads = examples/cells examples/jets examples/molecules examples/radar examples/volumes

nobase_dist_pkgdata_SCRIPTS = $(workloads:=/run) examples/own-model/run
nobase_dist_pkgdata_DATA = $(workloads:=/README.md) $(workloads:=/small.ini) \
    $(workloads:=/full.ini) $(workloads:=/job.sbatch) \
    examples/own-model/README.md examples/own-model/after.py examples/own-model/before.py \
    examples/own-model/dpt_onnx.py examples/own-model/tracks.ini examples/own-model/tracks.py
EXTRA_DIST += examples/molecules/curves.svg
