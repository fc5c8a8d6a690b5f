# The process that serves both.
service_sources += files('supervisor_dialer.cpp', 'worker.cpp')
