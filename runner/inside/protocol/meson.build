# What Postern and the programs inside say to each other. Both sides are built from these files.
protocol_sources = files('multiplexer.cpp', 'rendezvous.cpp', 'transfer.cpp')
runner_sources += protocol_sources
