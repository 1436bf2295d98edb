unit_tests = tests/unit/test_augment tests/unit/test_calendar \
    tests/unit/test_formats tests/unit/test_metrics tests/unit/test_operators \
    tests/unit/test_optimizer tests/unit/test_order tests/unit/test_products \
    tests/unit/test_stages \
    tests/unit/test_lanes tests/unit/test_storage tests/unit/test_sums
# The slowest come first, so that they run beside the others.
bats_tests = tests/cluster/srun.bats tests/cluster/shells.bats tests/cli/data.bats \
    tests/cluster/hosts.bats \
    tests/cli/signals.bats tests/cli/completion.bats tests/cli/eval.bats tests/cli/examples.bats \
    tests/cli/files.bats tests/cli/images.bats tests/cli/kernels.bats tests/cli/large.bats \
    tests/cli/layers.bats tests/cli/manual.bats tests/cli/molecules.bats tests/cli/packing.bats \
    tests/cli/ranks.bats tests/cli/results.bats tests/cli/resume.bats tests/cli/saving.bats \
    tests/cli/sdf.bats tests/cli/shard.bats tests/cli/shared_storage.bats tests/cli/sources.bats \
    tests/cli/stored.bats tests/cli/text.bats tests/cli/train.bats tests/cli/folds.bats \
    tests/cli/smiles.bats tests/cli/shares.bats

LDADD = lib/libdpt.a $(engine_libs) $(CMOCKA_LIBS)
backends_sources = tests/unit/backends.c tests/unit/backends.h
tests_unit_test_operators_SOURCES = tests/unit/test_operators.c tests/unit/unit.h \
    tests/unit/cases.c tests/unit/cases.h tests/unit/oracle.c tests/unit/oracle.h \
    tests/unit/oracle_ragged.c tests/unit/oracle_spatial.c tests/unit/random_graph.c \
    tests/unit/trial.c tests/unit/trial.h $(backends_sources)
tests_unit_test_optimizer_SOURCES = tests/unit/test_optimizer.c $(backends_sources)

TESTS =
check_PROGRAMS =
if HAVE_CMOCKA
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)
endif
TESTS += $(bats_tests)

check_PROGRAMS += tests/cli/update_gap
tests_cli_update_gap_LDADD = lib/libdpt.a $(base_libs) $(recipe_libs)

# It is also loaded into mpirun, so no sanitizer in CFLAGS may reach it.
check_DATA = tests/cli/meddler.so
EXTRA_DIST += tests/README.md tests/cli/meddler.c
CLEANFILES += tests/cli/meddler.so
tests/cli/meddler.so: tests/cli/meddler.c
	$(AM_V_CC)$(MKDIR_P) tests/cli && $(COMPILE) -fno-sanitize=all -fPIC -U_FORTIFY_SOURCE -shared \
	    -o $@ $(srcdir)/tests/cli/meddler.c $(LIBS)

if HAVE_MPI
check_PROGRAMS += tests/cluster/late_rank.so
tests_cluster_late_rank_so_SOURCES = tests/cluster/late_rank.c
tests_cluster_late_rank_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_cluster_late_rank_so_LDFLAGS = -shared
tests_cluster_late_rank_so_LDADD = $(MPI_LIBS)
endif

# These wait for Slurm's clocks, or start dpt hundreds of times.
queue_tests = tests/cluster/limits.bats tests/cluster/requeue.bats tests/cli/kills.bats
check-queue:
	$(MAKE) $(AM_MAKEFLAGS) check TESTS='$(queue_tests)'

TEST_EXTENSIONS = .bats
AM_TESTS_ENVIRONMENT = export DPT_BUILD='$(abs_builddir)';
BATS_LOG_COMPILER = $(srcdir)/tests/on-loopback bats --tap
BATS_LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(srcdir)/build-aux/tap-driver.sh

EXTRA_DIST += $(bats_tests) $(queue_tests) \
    tests/cli/helpers.bash tests/cli/stops.bash tests/cluster/jobs.bash tests/cluster/lab.bash \
    tests/cluster/slurm-lab \
    tests/on-loopback tests/cli/odd.sdf tests/fuzz/run tests/fuzz/seeds.py tests/peer \
    tests/recipes tests/fixtures tests/install tests/manual

run_bats = $(srcdir)/tests/on-loopback bats --print-output-on-failure

installcheck-local:
	DPT_BUILD='$(bindir)' DPT_BUILD_TREE='$(abs_builddir)' DPT_MODULEFILES='$(modulefilesdir)' \
	    DPT_SRUN_MPI='$(SRUN_MPI_TYPE)' $(run_bats) $(srcdir)/tests/install/installed.bats

check-variants: all dist tests/cli/update_gap
	DPT_BUILD='$(abs_builddir)' DPT_TARBALL='$(abs_builddir)/$(distdir).tar.gz' \
	    $(run_bats) $(srcdir)/tests/install/variants.bats

# PyTorch lives in an environment of its own, which several builds can share.
PEER_ENV = $(abs_builddir)/peer-env
peer_variables = DPT_BUILD='$(abs_builddir)' PYTHONDONTWRITEBYTECODE=1 \
    PYTHONPATH='$(abs_srcdir)/share/python'
peer_python = $(peer_variables) '$(PEER_ENV)/bin/python'

peer-env:
	$(srcdir)/tests/peer/install '$(PEER_ENV)' python=3.12 'pytorch-cpu>=2.10' numpy scipy \
	    scikit-learn pandas h5py anndata safetensors nibabel netcdf4 pillow tensorboard \
	    'rdkit>=2026.09' onnx onnxscript 'onnxruntime=*=*cpu*' \
	    pytest pytest-xdist ruff mypy pyarrow pytables xarray cftime monai scanpy \
	    pip:tifffile==2026.12.12

EXTRA_PROGRAMS += tests/peer/run_onnx

if HAVE_CUDA
peer_emulator = tests/emulator/dpt-cuda.so
endif

check-peer: all peer-env
	$(MAKE) $(AM_MAKEFLAGS) tests/peer/run_onnx $(peer_emulator)
	$(peer_python) -m pytest -q -n auto --maxprocesses 4 -p no:cacheprovider $(srcdir)/tests/peer

check-manual: all peer-env
	$(peer_variables) PYTHON='$(PEER_ENV)/bin/python' $(run_bats) $(srcdir)/tests/manual

EXTRA_PROGRAMS += tests/peer/peak
tests_peer_peak_CFLAGS = $(AM_CFLAGS) -march=native -ffp-contract=fast
tests_peer_peak_LDADD =

# This build again, but for the one switch.
without-avx512:
	$(MKDIR_P) $@
	test -e $@/Makefile || { switches=$$(./config.status --config) && cd $@ && \
	    eval "'$(abs_srcdir)/configure' $$switches --quiet --without-cuda --disable-avx512"; }
	$(MAKE) $(AM_MAKEFLAGS) -C $@ dpt-train

# Only the benchmark's parts of these names need them.
scvi-env:
	$(srcdir)/tests/peer/install '$(abs_builddir)/$@' python=3.12 pytorch-cpu scvi-tools

chemprop-env:
	$(srcdir)/tests/peer/install '$(abs_builddir)/$@' python=3.12 pytorch-cpu chemprop

bench: all peer-env without-avx512
	for part in $(WORKLOADS) ''; do \
	    case $$part in scvi | chemprop) $(MAKE) $(AM_MAKEFLAGS) $$part-env || exit ;; esac; \
	done
	$(MAKE) $(AM_MAKEFLAGS) tests/peer/peak
	$(peer_python) $(srcdir)/tests/peer/bench.py $(WORKLOADS)

bench-scale: all peer-env tests/cli/meddler.so
	$(peer_python) $(srcdir)/tests/peer/bench_scale.py

# Only the build that tests/fuzz/run configures can link it.
EXTRA_PROGRAMS += tests/fuzz/targets
tests_fuzz_targets_SOURCES = tests/fuzz/targets.c tests/fuzz/model.c tests/fuzz/model.h
tests_fuzz_targets_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_targets_LDADD = lib/libdpt.a $(io_libs) $(recipe_libs)
FUZZ_SECONDS = 600

fuzz: all peer-env
	$(peer_variables) $(srcdir)/tests/fuzz/run '$(PEER_ENV)/bin/python' $(FUZZ_SECONDS) $(TARGETS)

PHONY_TARGETS += check-queue check-variants peer-env check-peer check-manual without-avx512 bench \
    bench-scale fuzz scvi-env chemprop-env
