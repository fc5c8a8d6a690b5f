# Logs that never make their writer wait.
net_sources += files('line_tally.cpp', 'log_writer.cpp')
