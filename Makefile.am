ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/lib -I$(srcdir)/src $(ZLIB_CFLAGS) $(JANSSON_CFLAGS) \
    $(INIH_CFLAGS) $(ONEDNN_CFLAGS) $(MPI_CFLAGS) $(PMIX_CFLAGS) $(HDF5_CFLAGS) $(LIBCSV_CFLAGS) \
    $(CMOCKA_CFLAGS)
AM_CFLAGS = $(DPT_CFLAGS)

base_libs = $(JANSSON_LIBS) $(ZLIB_LIBS)
engine_libs = $(base_libs) $(INIH_LIBS) $(ONEDNN_LIBS) $(MPI_LIBS) $(PMIX_LIBS)

include lib/local.mk
include src/local.mk
