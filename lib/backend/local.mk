lib_libdpt_a_SOURCES += \
    lib/backend/backend.c lib/backend/backend.h lib/backend/cpu/attention.c \
    lib/backend/cpu/blocks.c lib/backend/cpu/blocks.h lib/backend/cpu/contract.c \
    lib/backend/cpu/convolution.c lib/backend/cpu/cpu.c lib/backend/cpu/cpu.h \
    lib/backend/cpu/kernel.c lib/backend/cpu/kernel.h lib/backend/cpu/axis_ops.c \
    lib/backend/cpu/lookup.c lib/backend/cpu/functions.c lib/backend/cpu/functions.h \
    lib/backend/cpu/map.c lib/backend/cpu/matmul.c \
    lib/backend/cpu/max_pool.c lib/backend/cpu/statistics.c \
    lib/backend/cpu/matrix.c lib/backend/cpu/matrix.h lib/backend/cpu/product.c \
    lib/backend/cpu/products.h lib/backend/cpu/dense_product.c lib/backend/cpu/sparse_product.c \
    lib/backend/cpu/tap_convolution.c \
    lib/backend/cpu/stencil.h lib/backend/cpu/uniform.c lib/backend/cpu/update.c \
    lib/backend/cpu/winograd.c lib/backend/cpu/winograd_tiles.c lib/backend/cpu/winograd_tiles.h \
    lib/backend/formulas.h lib/backend/gpus.c lib/backend/gpus.h lib/backend/kept_set.h \
    lib/backend/collectives.c lib/backend/plugin.h lib/backend/profile.c lib/backend/profile.h lib/backend/team.c \
    lib/backend/team.h lib/backend/transport.h \
    lib/backend/tree.c lib/backend/tree.h \
    lib/backend/totals.c lib/backend/totals.h lib/backend/cpu/collectives.c lib/backend/cpu/program.c lib/backend/cpu/program.h
if HAVE_MPI
lib_libdpt_a_SOURCES += \
    lib/backend/mpi.c lib/backend/mpi_exchange.c lib/backend/mpi_exchange.h
endif
if HAVE_ONEDNN
lib_libdpt_a_SOURCES += \
    lib/backend/cpu/onednn.c lib/backend/cpu/onednn.h lib/backend/cpu/onednn_convolution.c \
    lib/backend/cpu/onednn_matmul.c
endif
