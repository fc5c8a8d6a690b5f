# The checks of this host's protections.
selftest_sources += files('containers.cpp', 'primitives.cpp')
